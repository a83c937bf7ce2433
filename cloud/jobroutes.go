package cloud

import "net/http"

// maxJobRequestBytes has room for modules in base64.
const maxJobRequestBytes = 48 << 20

func (c *Cloud) jobRoutes() []route {
	return []route{
		{pattern: "POST /api/v1/jobs", role: admin, serve: c.serveApply},
		{pattern: "POST /api/v1/jobs/{name}/rollback", role: admin, serve: c.serveRollBack},
		{pattern: "POST /api/v1/jobs/{name}/promote", role: admin, serve: func(w http.ResponseWriter, r *http.Request) error {
			return reply(w, struct{}{}, c.PromoteJob(r.Context(), r.PathValue("name")))
		}},
		{pattern: "DELETE /api/v1/jobs/{name}", role: admin, serve: func(w http.ResponseWriter, r *http.Request) error {
			return reply(w, struct{}{}, c.RemoveJob(r.Context(), r.PathValue("name")))
		}},
	}
}

func (c *Cloud) serveApply(w http.ResponseWriter, r *http.Request) error {
	var change JobChange
	if err := readLargeRequest(w, r, maxJobRequestBytes, &change); err != nil {
		return err
	}
	applied, err := c.ChangeJob(r.Context(), change)
	auditDetail(r, "%s, version %d, dry run: %t, stages: %q, breaking changes allowed: %t", change.File, applied.Version, change.DryRun, change.Stages, change.AllowBreaking)
	return reply(w, applied, err)
}

func (c *Cloud) serveRollBack(w http.ResponseWriter, r *http.Request) error {
	var back Rollback
	if err := readRequest(w, r, &back); err != nil {
		return err
	}
	applied, err := c.RollBackJob(r.Context(), r.PathValue("name"), back)
	auditDetail(r, "the job is then at version %d, dry run: %t", applied.Version, back.DryRun)
	return reply(w, applied, err)
}
