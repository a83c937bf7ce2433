package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/blinklist/blinklist/internal/monitor"
	"github.com/blinklist/blinklist/internal/output"
)

const (
	maxRequestBytes = 2 << 20
	requestTimeout  = 2 * time.Minute
)

// requestError is the caller's mistake.
type requestError struct {
	status int
	error
}

func (e requestError) Unwrap() error { return e.error }

func refuse(status int, format string, args ...any) error {
	return requestError{status, fmt.Errorf(format, args...)}
}

// role is what a token may do.
type role string

const (
	readOnly role = "read-only"
	admin    role = "admin"
)

// route is one of the API's.
type route struct {
	pattern string
	role    role
	serve   func(http.ResponseWriter, *http.Request) error
	// unhurried routes have no requestTimeout.
	unhurried bool
}

func (c *Cloud) routes() []route {
	return slices.Concat(c.jobRoutes(), c.upgradeRoutes(), []route{
		{pattern: "POST /api/v1/query", role: readOnly, serve: c.serveQuery},
		{pattern: "POST /api/v1/gateways", role: admin, serve: c.serveInvite},
		{pattern: "POST /api/v1/settings", role: admin, serve: c.serveSet},
		{pattern: "POST /api/v1/settings/unset", role: admin, serve: c.serveUnset},
		{pattern: "POST /api/v1/cluster", role: admin, serve: c.serveGrow},
		{pattern: "POST /api/v1/history", role: admin, serve: c.serveRequestHistory},
		{pattern: "GET /api/v1/history/{number}", role: readOnly, serve: c.serveAwaitHistory},
		{pattern: "DELETE /api/v1/history/{number}", role: admin, serve: c.serveRemoveHistory},
		{pattern: "DELETE /api/v1/gateways/{name}", role: admin, serve: func(w http.ResponseWriter, r *http.Request) error {
			return reply(w, struct{}{}, c.RemoveGateway(r.Context(), r.PathValue("name")))
		}},
		{pattern: "GET /api/v1/backup", role: admin, unhurried: true, serve: func(w http.ResponseWriter, r *http.Request) error {
			c.serveBackup(w, r)
			return nil
		}},
	})
}

// Handler serves the API that docs/cloud.md describes. Only /readyz and /metrics need no token.
func (c *Cloud) Handler() http.Handler {
	api := http.NewServeMux()
	for _, route := range c.routes() {
		api.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			if !route.unhurried {
				ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
				defer cancel()
				r = r.WithContext(ctx)
			}
			if err := route.serve(w, r); err != nil {
				writeError(w, err)
			}
		})
	}
	mux := http.NewServeMux()
	mux.Handle("GET /readyz", monitor.Readiness(c.notReady))
	mux.Handle("GET /metrics", monitor.Scrape(c.collect))
	mux.Handle("/", c.admit(api))
	return mux
}

// notReady ignores stopped views: a balancer would cut off the gateways, whose segments are still taken.
func (c *Cloud) notReady() string {
	if err := context.Cause(c.life); err != nil {
		return err.Error()
	}
	if err := c.unfit(); err != nil {
		return err.Error()
	}
	if err := c.intake.Failure(); err != nil {
		return "the store can't be written: " + err.Error()
	}
	return ""
}

var contentTypes = map[string]string{"jsonl": "application/jsonl", "csv": "text/csv; charset=utf-8", "table": "text/plain; charset=utf-8"}

func (c *Cloud) serveQuery(w http.ResponseWriter, r *http.Request) error {
	var request struct{ SQL, Format string }
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	format := cmp.Or(request.Format, "jsonl")
	if err := output.Check(format); err != nil {
		return requestError{http.StatusBadRequest, err}
	}
	answer, err := c.query(r.Context(), request.SQL)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", contentTypes[format])
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if answer.Warning != "" {
		w.Header().Set("Blinklist-Warning", url.PathEscape(answer.Warning))
	}
	_ = output.Print(w, format, answer.Columns, answer.Rows) // it fails only if the client has gone
	return nil
}

func (c *Cloud) serveInvite(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Name    string
		Labels  map[string]string
		Expires string
	}
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	life, err := model.ParseDuration(cmp.Or(request.Expires, "1d"))
	if err != nil || life <= 0 {
		return refuse(http.StatusBadRequest, "an invitation can't expire after %.40q; give a duration such as 30m, 12h or 7d", request.Expires)
	}
	token, err := c.Invite(r.Context(), Invitation{Name: request.Name, Labels: request.Labels, Life: time.Duration(life)})
	return reply(w, map[string]string{"token": token}, err)
}

func readRequest(w http.ResponseWriter, r *http.Request, into any) error {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, "the request is over the limit of %d MiB", maxRequestBytes>>20)
	} else if err != nil {
		return refuse(http.StatusBadRequest, "the request's body must be a JSON object, as docs/cloud.md describes: %w", err)
	}
	return nil
}

// reply sends value, unless there is an error to return.
func reply(w http.ResponseWriter, value any, err error) error {
	if err == nil {
		writeJSON(w, http.StatusOK, value)
	}
	return err
}

func statusOf(err error) int {
	if mistake, ok := errors.AsType[requestError](err); ok {
		return mistake.status
	}
	return http.StatusServiceUnavailable
}

func writeError(w http.ResponseWriter, err error) {
	writeJSON(w, statusOf(err), map[string]string{"error": err.Error()})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}
