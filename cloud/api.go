package cloud

import (
	"cmp"
	"context"
	_ "embed"
	"net/http"
	"slices"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/dashboard"
	"github.com/blinklist/blinklist/internal/monitor"
)

const requestTimeout = 2 * time.Minute

// openAPI describes every route. A test keeps the two alike.
//
//go:embed openapi.yaml
var openAPI []byte

// route is one of the API's. Every call of one that takes an admin is in the audit log; see auditDetail.
type route struct {
	pattern string
	role    role
	serve   func(http.ResponseWriter, *http.Request) error
	// unhurried routes have no requestTimeout. Instead they end when their token does.
	unhurried bool
	// stall, if set, replaces defaultStall.
	stall time.Duration
}

func (c *Cloud) routes() []route {
	return slices.Concat(c.fleetRoutes(), c.jobRoutes(), c.upgradeRoutes(), []route{
		{pattern: "GET /readyz", role: anyone, serve: serveWith(monitor.Readiness(c.notReady))},
		{pattern: "GET /metrics", role: anyone, serve: serveWith(monitor.Scrape(c.collect))},
		{pattern: "GET /ca.pem", role: anyone, serve: c.serveAuthority},
		{pattern: "GET /api/v1/openapi.yaml", role: readOnly, serve: serveOpenAPI},
		{pattern: "GET /api/v1/whoami", role: readOnly, serve: c.serveWhoAmI},
		{pattern: "POST /api/v1/query", role: readOnly, serve: c.serveQuery},
		{pattern: "POST /api/v1/subscribe", role: readOnly, unhurried: true, serve: c.serveSubscription},
		{pattern: "POST /api/v1/tokens", role: admin, serve: c.serveCreateToken},
		{pattern: "DELETE /api/v1/tokens/{name}", role: admin, serve: c.serveRevokeToken},
		{pattern: "POST /api/v1/settings", role: admin, serve: c.serveSet},
		{pattern: "POST /api/v1/settings/unset", role: admin, serve: c.serveUnset},
		{pattern: "POST /api/v1/cluster", role: admin, serve: c.serveGrow},
		{pattern: "POST /api/v1/history", role: admin, serve: c.serveRequestHistory},
		{pattern: "GET /api/v1/history/{number}", role: readOnly, serve: c.serveAwaitHistory},
		{pattern: "DELETE /api/v1/history/{number}", role: admin, serve: c.serveRemoveHistory},
		{pattern: "GET /api/v1/backup", role: admin, unhurried: true, stall: backupStall, serve: c.serveBackup},
	})
}

// Handler serves the API that docs/api.md describes, and the dashboard.
func (c *Cloud) Handler() http.Handler {
	// A stranger is refused alike, whether or not there is such a route.
	unknown := route{pattern: "/", role: readOnly, serve: func(_ http.ResponseWriter, r *http.Request) error {
		return refuse(http.StatusNotFound, "there is no route %.20s %.200q; /api/v1/openapi.yaml lists them all", r.Method, r.URL.Path)
	}}
	mux := http.NewServeMux()
	dashboard.Register(mux)
	for _, route := range append(c.routes(), unknown) {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			to := &response{ResponseWriter: w, stall: cmp.Or(route.stall, defaultStall)}
			to.end(c.serveRoute(route, to, r))
		})
	}
	return mux
}

// call is what is known of a request that has signed in.
type call struct {
	bearer
	detail string
}

type callKey struct{}

func callOf(r *http.Request) *call { return r.Context().Value(callKey{}).(*call) }

func (c *Cloud) serveRoute(route route, w http.ResponseWriter, r *http.Request) error {
	if route.role == anyone {
		return route.serve(w, r)
	}
	who, err := c.signIn(r, route.role)
	if err != nil {
		if statusOf(err) != http.StatusServiceUnavailable {
			c.auditRefusal(r, who.name, err)
		}
		return err
	}
	ctx := context.WithValue(r.Context(), callKey{}, &call{bearer: who})
	var cancel func()
	if route.unhurried {
		ctx, cancel = c.whileValid(ctx, who)
	} else {
		ctx, cancel = context.WithTimeout(ctx, requestTimeout)
	}
	defer cancel()
	if r = r.WithContext(ctx); route.role == admin {
		return c.audited(r, func() error { return route.serve(w, r) })
	}
	return route.serve(w, r)
}

func serveWith(handler http.Handler) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		handler.ServeHTTP(w, r)
		return nil
	}
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(openAPI) // it fails only if the client has gone
	return nil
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
