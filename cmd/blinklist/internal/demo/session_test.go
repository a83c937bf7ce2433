package demo

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/internal/browsertest"
)

const kept = `JSON.stringify([location.href, localStorage, sessionStorage, document.cookie])`

func (s scene) signingIn(t *testing.T) {
	p := s.Open(t, s.url+"#/rejects", "status of 401")
	p.Type("#token", s.token+"x\r")
	p.Sees("[role=alert]", "doesn't know this token")
	p.Until(`!document.querySelector("nav") && !` + kept + `.includes("blinklist~")`)

	p.Type("#token", s.token+"\r")
	p.Sees("h1", "Rejects")
	p.Sees("header", "demo · read-only")
	p.Do(chromedp.Reload())
	p.Sees("h1", "Rejects")
	p.Until(`!location.href.includes("blinklist~") && !JSON.stringify(localStorage).includes("blinklist~")`)

	browsertest.Eval[bool](p, `localStorage.setItem("blinklist.token", "blinklist~of an earlier visit"), true`)
	p.Click("[aria-label='Sign out']")
	p.Sees("h1", "Sign in")
	p.Until(`!` + kept + `.includes("blinklist~") && !document.querySelector("#token").value`)
}

func (s scene) revokedToken(t *testing.T) {
	token, err := s.newToken(t.Context(), "visitor")
	must(t, err)
	p := s.Open(t, s.url+"#token="+token, "status of 401")
	p.Sees(".grid", "harbour")
	p.Until(`location.hash == "#/"`)
	p.Go("#/results/temperature")
	p.Sees(".grid")
	_, err = s.call(t.Context(), "Bearer "+s.adminToken, "DELETE", "tokens/visitor", nil, new(any))
	must(t, err)
	p.Sees("[role=alert]", "signed out", "visitor is revoked")
	p.Until(`!document.querySelector(".grid")`)
}

// cloudDown goes through a proxy that has the dashboard under a prefix.
func (s scene) cloudDown(t *testing.T) {
	target, err := url.Parse(s.url)
	must(t, err)
	var down atomic.Bool
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	proxy := httptest.NewServer(http.StripPrefix("/fleet", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	})))
	t.Cleanup(proxy.Close)

	p := s.Open(t, proxy.URL+"/fleet/#token="+s.token, "net::ERR_")
	p.Click("nav a", "Results")
	p.Sees(".grid tr", "Complete")
	down.Store(true)
	proxy.CloseClientConnections()
	p.Sees("[role=alert]", "can't be reached", "What you see is from")
	p.Sees("main.stale .grid tr", "Complete")
	const newest = `document.querySelector(".grid td:nth-child(2)").textContent`
	stale := browsertest.Eval[string](p, newest)
	down.Store(false)
	p.Sees(".pulse", "Live")
	p.Until(`!document.querySelector("[role=alert], .stale") && ` + newest + ` > "` + stale + `"`)
}

func (s scene) emptyCloud(t *testing.T) {
	token := strings.Repeat("t", 16)
	node, err := cloud.Open(t.Context(), cloud.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", Token: token, Log: s.Log})
	must(t, err)
	t.Cleanup(node.Close)
	server := httptest.NewServer(node.Handler())
	t.Cleanup(server.Close)

	p := s.Open(t, server.URL+"/#token="+token, "status of 404")
	p.Sees(".empty", "No gateways yet", "blinklist gateway invite")
	for _, page := range []string{"#/jobs", "#/results"} {
		p.Go(page)
		p.Sees(".empty", "No jobs yet", "blinklist job apply")
	}
	p.Go("#/fleet/nobody")
	p.Sees(".empty", "no such gateway")
	p.Until(`!document.querySelector(".demo")`)
	if status := browsertest.Eval[int](p, `fetch("demo/links", {headers: {Authorization: "Bearer `+token+`"}}).then(r => r.status)`); status != 404 {
		t.Errorf("a real cloud answers for the demo's switches with %d", status)
	}
}
