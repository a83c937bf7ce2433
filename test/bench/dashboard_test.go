//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/connectors/all"
	"github.com/blinklist/blinklist/internal/browsertest"
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/offload"
)

const watchedGateways = 5000

// timing runs an action in the page, and gives the milliseconds until a frame has been drawn in which a condition holds.
const timing = `(async ($, frame) => {
	const began = performance.now();
	%s;
	while (!(%s)) await frame();
	await frame();
	return performance.now() - began;
})(s => document.querySelector(s), () => new Promise(done => requestAnimationFrame(() => setTimeout(done))))`

// BenchmarkDashboard gives the figures of docs/dashboard.md. Run it with -benchtime 5x.
func BenchmarkDashboard(b *testing.B) {
	browser := browsertest.Start(b)
	p := browser.Open(b, startWatchedFleet(b))
	p.Sees(".tile", "5,000 of 5,000")
	const search = `$("[type=search]").value = %q, $("[type=search]").dispatchEvent(new Event("input"))`
	steps := []struct{ unit, action, condition string }{
		{"job-ms", `location.hash = "#/jobs/job"`, `$(".step")`},
		{"view-ms", `location.hash = "#/results/stats"`, `$(".chart svg") && $(".grid td")`},
		{"gateway-ms", `location.hash = "#/fleet/g04321"`, `$(".facts")`},
		{"fleet-ms", `location.hash = "#/fleet"`, `$(".fleet td")`},
		{"sort-ms", `$("th.numeric button").click()`, `$("th.numeric[aria-sort]")`},
		{"scroll-ms", `$(".grid").scrollTop = 52 * 2500`, `$("[aria-rowindex='2505']")`},
		{"search-ms", fmt.Sprintf(search, "site=7"), `$("table").ariaRowCount < 5000`},
	}
	took := map[string][]float64{}
	for b.Loop() {
		for _, step := range steps {
			took[step.unit] = append(took[step.unit], browsertest.Eval[float64](p, fmt.Sprintf(timing, step.action, step.condition)))
		}
	}
	for unit, times := range took {
		b.ReportMetric(slices.Sorted(slices.Values(times))[len(times)/2], unit)
	}
	b.ReportMetric(browsertest.Eval[float64](p, `document.querySelectorAll("*").length`), "elements")
	b.ReportMetric(browsertest.Eval[float64](p, `Math.max(...performance.getEntriesByType("resource").map(r => r.encodedBodySize)) / 1024`), "largest-KiB")
}

// startWatchedFleet returns the dashboard's address, signed in, once every gateway has delivered.
func startWatchedFleet(b *testing.B) string {
	must := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	const interval = time.Minute
	job, token := fleetJob(workload{window: interval}), rand.Text()
	node, err := cloud.Open(b.Context(), cloud.Config{
		Dir: b.TempDir(), Listen: "127.0.0.1:0", Token: token, Connectors: all.Connectors(), Log: slog.New(slog.DiscardHandler),
	})
	must(err)
	b.Cleanup(node.Close)
	served := make(chan error)
	go func() { served <- node.Serve(b.Context()) }()
	b.Cleanup(func() { must(<-served) })
	_, err = node.ApplyJob(b.Context(), "job.sql", job)
	must(err)

	s, err := newSwarm(job, interval, false)
	must(err)
	s.nodes.Store(&[]net.Addr{node.Addr()})
	s.vitals = madeUpVitals
	for i := range watchedGateways {
		labels := map[string]string{"site": fmt.Sprint(i % 40), "link": []string{"cellular", "satellite", "fibre"}[i%3]}
		invitation, err := node.Invite(b.Context(), cloud.Invitation{Name: fmt.Sprintf("g%05d", i), Labels: labels})
		must(err)
		parsed, err := trust.ParseToken(invitation)
		must(err)
		s.add(b.Context(), parsed)
	}
	ctx, cancel := context.WithTimeout(b.Context(), 5*time.Minute)
	defer cancel()
	for answer := new(strings.Builder); answer.String() != fmt.Sprintln("n\n"+fmt.Sprint(watchedGateways)); time.Sleep(time.Second) {
		answer.Reset()
		must(node.Query(ctx, "SELECT COUNT(*) AS n FROM _gateways WHERE segments > 0", "csv", answer))
	}
	server := httptest.NewServer(node.Handler())
	b.Cleanup(server.Close)
	return server.URL + "/#token=" + token
}

func madeUpVitals(gateway int) *offload.Vitals {
	n := int64(gateway) * 7919 % 1000
	return &offload.Vitals{
		UptimeSeconds: 86400 + 977*n, MilliCores: 10 + n/4, MemoryBytes: 20<<20 + 20011*n, MemoryBudget: 64 << 20,
		BacklogBytes: 37 * n, BacklogRoom: 896 << 20, HourlyBytes: 1<<20 + 3001*n, ReceivedBytes: 1<<30 + 1000003*n, LinkBytes: 9<<20 + 10007*n,
		Rates: map[string]float32{"job.readings": 3 + float32(n)/100},
	}
}
