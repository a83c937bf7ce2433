package streamlog

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/natstest"
)

func wantDoubts(t *testing.T, j *JetStream, parts ...string) {
	t.Helper()
	open(t, j, "test")
	doubts := j.Doubts(t.Context())
	if len(doubts) != len(parts) || strings.Contains(strings.Join(doubts, ""), secret) {
		t.Fatalf("got the doubts %q, want %q", doubts, parts)
	}
	for i, part := range parts {
		wantError(t, errors.New(doubts[i]), part)
	}
}

func TestDoubts(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"embedded": func(t *testing.T) { wantDoubts(t, embed(t, t.TempDir())) },
		"all sync": func(t *testing.T) {
			cluster := natstest.Start(t, natstest.Config{})
			wantDoubts(t, connect(t, Remote{URLs: cluster.URLs()}), "on n0, n1, n2: set sync_interval: always on each, and let it be verified")
			wantDoubts(t, connect(t, Remote{URLs: cluster.URLs(), MonitorURLs: cluster.MonitorURLs()}))
			nowhere := mqtttest.FreeAddress(t)
			wantDoubts(t, connect(t, Remote{URLs: cluster.URLs(), MonitorURLs: cluster[:2].MonitorURLs() + signedIn(",http://"+nowhere, secret)}), "on n2: "+nowhere)
		},
		"one does not": func(t *testing.T) {
			cluster := natstest.Start(t, natstest.Config{Unsynced: []string{"n1"}})
			wantDoubts(t, connect(t, Remote{URLs: cluster.URLs(), MonitorURLs: cluster.MonitorURLs()}), "n1 acknowledges without fsync, so a power cut can lose up to 2m0s")
		},
		"weak streams": func(t *testing.T) {
			cluster := natstest.Start(t, natstest.Config{Servers: 1})
			j := connect(t, Remote{URLs: cluster.URLs(), MonitorURLs: cluster.MonitorURLs()})
			for name, config := range map[string]jetstream.StreamConfig{"A": {PersistMode: jetstream.AsyncPersistMode}, "B": {Storage: jetstream.MemoryStorage}} {
				config.Name = "BLINKLIST_" + name
				_, err := ask[struct{}](t.Context(), j, "STREAM.CREATE."+config.Name, config)
				must(t, err)
				open(t, j, name)
			}
			wantDoubts(t, j, "BLINKLIST_A: asynchronous", "BLINKLIST_A, BLINKLIST_B, BLINKLIST_TEST: fewer than three", "BLINKLIST_B: stored in memory")
		},
	})
}

func TestTheDocumentedAccountAllowsEverythingAndVerifies(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/jetstream.md")
	must(t, err)
	_, accounts, _ := strings.Cut(string(page), "```\naccounts")
	accounts, _, _ = strings.Cut(accounts, "```")
	cluster := natstest.Start(t, natstest.Config{Unsynced: []string{"n2"}, Extra: "NATS_PASSWORD: " + secret + "\naccounts" + accounts})
	j := connect(t, Remote{URLs: signedIn(cluster.URLs(), "blinklist:"+secret)})
	w := startWorkload(t, j, "work")
	w.goesOn(t)
	must(t, w.stop())
	wantDoubts(t, j, "n2 acknowledges without fsync")
	_, err = j.Names(t.Context()) // as a restore does
	must(t, errors.Join(err, j.Remove(t.Context(), "work"), j.conn.LastError()))
}
