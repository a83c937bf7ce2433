package cloud

import (
	"net/http"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
)

func (c *Cloud) jobRoutes() []route {
	return []route{
		{pattern: "POST /api/v1/jobs", role: admin, serve: c.serveApply},
		{pattern: "DELETE /api/v1/jobs/{name}", role: admin, serve: func(w http.ResponseWriter, r *http.Request) error {
			return reply(w, struct{}{}, c.RemoveJob(r.Context(), r.PathValue("name")))
		}},
	}
}

func (c *Cloud) serveApply(w http.ResponseWriter, r *http.Request) error {
	var request struct{ File, SQL string }
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	applied, err := c.ApplyJob(r.Context(), request.File, request.SQL)
	return reply(w, applied, err)
}

func (t *viewTask) stagedJobs(*catalog.State) []staged { return nil }
