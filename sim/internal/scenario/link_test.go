package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/blinklist/blinklist/internal/netsim"
)

func TestParseLink(t *testing.T) {
	lossy := builtIn["lte"]
	lossy.Loss, lossy.NATTimeout = 0.05, 0
	for spec, want := range map[string]netsim.Conditions{
		"nb-iot": builtIn["nb-iot"],
		"{loss: 5%, nat-timeout: none, like: lte}": lossy,
		"rate-up: 8kbit, rate: 1MB, delay: 1s, jitter: 2s, burst: 2.5, reorder: 1%, duplicate: 2%, mtu: 576, nat-timeout: 30s, tcp: blocked": {
			RateUp: 1000, RateDown: 1e6, Delay: time.Second, Jitter: 2 * time.Second, Burst: 2.5, Reorder: 0.01, Duplicate: 0.02,
			MTU: 576, NATTimeout: 30 * time.Second, NoTCP: true,
		},
	} {
		if got, err := ParseLink(spec); err != nil || got != want {
			t.Errorf("%s gave %+v, %v", spec, got, err)
		}
	}
	for spec, want := range map[string]string{"": "no link is given", "4g": `--link "4g": there is no link profile`, "{loss: 5%": "not YAML"} {
		if _, err := ParseLink(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", spec, err)
		}
	}
}

func linkFaults(t *testing.T, entries ...string) []Fault {
	t.Helper()
	faults, err := ParseLinkFaults(entries)
	if err != nil {
		t.Fatal(err)
	}
	return faults
}

func TestParseLinkFaults(t *testing.T) {
	if faults := linkFaults(t, "do: rebind, at: 1h, every: 1h"); len(faults) != 24 || faults[23].At != day {
		t.Errorf("got %+v", faults)
	}
	for entry, want := range map[string]string{
		"{do: crash}": "partition, flap, degrade, rebind", "{do: flap, on: a}": "one link", "": "do is missing", "partition": "keys and values",
	} {
		if _, err := ParseLinkFaults([]string{entry}); err == nil || !strings.HasPrefix(err.Error(), "--fault ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", entry, err)
		}
	}
}

func TestOverlappingFaultsCombine(t *testing.T) {
	type link = netsim.Conditions
	const s = time.Second
	faults := append(linkFaults(t,
		"{do: partition, direction: up, for: 30s}",
		"{do: partition, direction: up, at: 5s, for: 1s}",
		"{do: degrade, at: 10s, for: 15s, link: {loss: 50%}}",
		"{do: degrade, at: 12s, for: 1s, link: perfect}",
		"{do: flap, at: 20s, for: 22s, period: 10s}",
		"{do: rebind, at: 35s}",
		"{do: rebind, at: 50s, every: 10s}",
	), Fault{Kind: Crash, At: s, For: s})
	want := []LinkChange{
		{0, link{Delay: s, NoUp: true}, false},
		{10 * s, link{Delay: s, NoUp: true, Loss: 0.5}, false},
		{12 * s, link{NoUp: true}, false},
		{13 * s, link{Delay: s, NoUp: true, Loss: 0.5}, false},
		{20 * s, link{Delay: s, NoUp: true, NoDown: true, Loss: 0.5}, false},
		{25 * s, link{Delay: s, NoUp: true}, false},
		{30 * s, link{Delay: s, NoUp: true, NoDown: true}, false},
		{35 * s, link{Delay: s}, true},
		{40 * s, link{Delay: s, NoUp: true, NoDown: true}, false},
		{42 * s, link{Delay: s}, false},
		{50 * s, link{Delay: s}, true},
		{60 * s, link{Delay: s}, true},
	}
	changes := LinkChanges(link{Delay: s}, faults, time.Minute)
	for range 2 {
		if diff := cmp.Diff(want, slices.Collect(changes)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestEndlessFlapIsLazy(t *testing.T) {
	for change := range LinkChanges(netsim.Conditions{}, linkFaults(t, "{do: flap, period: 1s, direction: down}"), Forever) {
		if down := change.At%time.Second == 0; change.Conditions != (netsim.Conditions{NoDown: down}) {
			t.Fatalf("got %+v", change)
		}
		if change.At == time.Minute {
			return
		}
	}
	t.Error("the flap ended")
}
