package cloud

import (
	"cmp"
	"net/http"
	"time"

	"github.com/prometheus/common/model"
)

func (c *Cloud) fleetRoutes() []route {
	return []route{
		{pattern: "POST /api/v1/gateways", role: admin, serve: c.serveInvite},
		{pattern: "POST /api/v1/gateways/{name}/replace", role: admin, serve: c.serveReplace},
		{pattern: "DELETE /api/v1/gateways/{name}", role: admin, serve: func(w http.ResponseWriter, r *http.Request) error {
			return reply(w, struct{}{}, c.RemoveGateway(r.Context(), r.PathValue("name")))
		}},
		{pattern: "DELETE /api/v1/batches/{name}", role: admin, serve: func(w http.ResponseWriter, r *http.Request) error {
			return reply(w, struct{}{}, c.RevokeBatch(r.Context(), r.PathValue("name")))
		}},
	}
}

func (c *Cloud) serveInvite(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Name    string
		Labels  map[string]string
		Expires string
		Count   int
	}
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	if auditDetail(r, "invite %s with labels %v", request.Name, spellLabels(request.Labels)); request.Count != 0 {
		auditDetail(r, "invite %d gateways as %s with labels %v", request.Count, request.Name, spellLabels(request.Labels))
	}
	life, err := invitationLife(request.Expires)
	if err != nil {
		return err
	}
	token, err := c.Invite(r.Context(), Invitation{Name: request.Name, Labels: request.Labels, Life: life, Count: request.Count})
	return reply(w, map[string]string{"token": token}, err)
}

func (c *Cloud) serveReplace(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Expires string
		Force   bool
	}
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	auditDetail(r, "forced: %t", request.Force)
	life, err := invitationLife(request.Expires)
	if err != nil {
		return err
	}
	token, err := c.ReplaceGateway(r.Context(), Replacement{Name: r.PathValue("name"), Life: life, Force: request.Force})
	return reply(w, map[string]string{"token": token}, err)
}

func invitationLife(expires string) (time.Duration, error) {
	life, err := model.ParseDuration(cmp.Or(expires, "1d"))
	if err != nil || life <= 0 {
		return 0, refuse(http.StatusBadRequest, "an invitation can't expire after %.40q; give a duration such as 30m, 12h or 7d", expires)
	}
	return time.Duration(life), nil
}
