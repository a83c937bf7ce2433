package edge

import (
	"cmp"
	"encoding/json"
	"net"
	"net/http"
	"strings"

	"github.com/blinklist/blinklist/internal/monitor"
	"github.com/blinklist/blinklist/internal/output"
	"github.com/blinklist/blinklist/internal/rejects"
)

// Handler serves /readyz, /metrics, /status, /rejects and /query. None of them changes anything.
func (g *Gateway) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /readyz", monitor.Readiness(g.NotReady))
	mux.Handle("GET /metrics", monitor.Scrape(g.collect))
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(g.Status()) // it fails only if the client has gone
	})
	mux.HandleFunc("GET /rejects", onLoopback(g.serveRejects,
		"rejects hold payloads and are served on loopback only; ask on the gateway, or query _rejects in the cloud"))
	mux.HandleFunc("POST /query", onLoopback(g.serveQuery,
		"history holds payloads and is served on loopback only; ask on the gateway, or run `blinklist history` against the cloud"))
	return mux
}

// NotReady returns why /readyz does not answer 200, or "".
func (g *Gateway) NotReady() string {
	switch status := g.Status(); {
	case status.Ready:
		return ""
	case len(status.Problems) > 0:
		return strings.Join(status.Problems, "\n")
	case len(status.Tables) == 0:
		return "waiting for the cloud to send the jobs: " + status.Link
	default:
		return "subscribing"
	}
}

// onLoopback guards what shows payloads: it answers only on this machine, even where metrics are
// public. The Host header is checked too: a web page can point its own name at the loopback address.
func onLoopback(serve http.HandlerFunc, refusal string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, address := range []string{r.RemoteAddr, r.Host} {
			if name, _, _ := net.SplitHostPort(address); name != "localhost" && !net.ParseIP(name).IsLoopback() {
				http.Error(w, refusal, http.StatusForbidden)
				return
			}
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		serve(w, r)
	}
}

func (g *Gateway) serveRejects(w http.ResponseWriter, r *http.Request) {
	format := cmp.Or(r.FormValue("format"), "jsonl")
	if err := output.Check(format); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_ = output.Print(w, format, rejects.Columns, rejects.Table(g.rejects.Entries())) // it fails only if the client has gone
}
