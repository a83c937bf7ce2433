package streamlog

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/blinklist/blinklist/internal/natstest"
)

func connect(t *testing.T, remote Remote) *JetStream {
	t.Helper()
	j, err := Connect(t.Context(), remote, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(j.Close)
	return j
}

func open(t *testing.T, log Log, name string) Stream {
	t.Helper()
	stream, err := log.Stream(t.Context(), name)
	must(t, err)
	return stream
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for", what)
		}
	}
}

// Most of these tests wait for elections, so more may run at once than there are cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

func together(t *testing.T, tests map[string]func(*testing.T)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func command[Answer any](t *testing.T, j *JetStream, subject string, request any) Answer {
	t.Helper()
	answer, err := persist(t.Context(), j, slowly, func(ctx context.Context) (Answer, error) { return ask[Answer](ctx, j, subject, request) })
	must(t, err)
	return answer
}

func metaLeader(t *testing.T, cluster natstest.Cluster) (index int) {
	await(t, "a meta leader", func() bool {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+cluster[0].Monitor+"/jsz", nil)
		must(t, err)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		var state server.JSInfo
		must(t, errors.Join(json.NewDecoder(response.Body).Decode(&state), response.Body.Close()))
		index = slices.IndexFunc(cluster, func(s *natstest.Server) bool { return state.Meta != nil && s.Name == state.Meta.Leader })
		return index >= 0
	})
	return index
}

// lead makes a server the leader of a stream.
func lead(t *testing.T, j *JetStream, name, leader string) {
	s := open(t, j, name).(*natsStream)
	await(t, "the leader to move", func() bool {
		info, err := s.describe(t.Context(), quickly, nil)
		if must(t, err); info.Cluster.Leader != leader {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, _ = ask[struct{}](ctx, j, "STREAM.LEADER.STEPDOWN."+s.name, server.JSApiLeaderStepdownRequest{Placement: &server.Placement{Preferred: leader}})
		}
		return info.Cluster.Leader == leader
	})
}

// host deletes a stream's consumers until one is made on a server.
func host(t *testing.T, j *JetStream, stream, host string) {
	await(t, "the consumer to move", func() bool {
		for _, c := range command[struct{ Consumers []jetstream.ConsumerInfo }](t, j, "CONSUMER.LIST."+stream, nil).Consumers {
			if c.Cluster != nil && c.Cluster.Leader == host {
				return true
			}
			must(t, j.conn.PublishRequest("$JS.API.CONSUMER.DELETE."+stream+"."+c.Name, j.conn.NewInbox(), nil))
		}
		return false
	})
}

// The victim is the meta leader, leads the streams, hosts their consumers, and has one of the two clients.
func failOver(t *testing.T, binary string, fault, mend func(*natstest.Server)) {
	cluster := natstest.StartProcesses(t, binary, natstest.Config{})
	at := metaLeader(t, cluster)
	victim, clients, workloads := cluster[at], map[string]*JetStream{}, map[string]*workload{}
	for name, at := range map[string]int{"NEAR": at, "FAR": (at + 1) % len(cluster)} {
		j := connect(t, Remote{URLs: cluster[at:][:1].URLs()})
		must(t, j.conn.SetServerPool(strings.Split(cluster.URLs(), ",")))
		clients[name], workloads[name] = j, startWorkload(t, j, name)
		lead(t, j, name, victim.Name)
		lead(t, j, name+"2", victim.Name)
		host(t, j, "BLINKLIST_"+name, victim.Name)
	}
	goOn := func(when string) {
		started := time.Now()
		for _, w := range workloads {
			w.goesOn(t)
		}
		t.Logf("all went on %v after the %s", time.Since(started).Round(100*time.Millisecond), when)
	}
	fault(victim)
	goOn("fault")
	add(t, open(t, clients["NEAR"], "late"), "a")
	mend(victim)
	goOn("return")
	for name, w := range workloads {
		must(t, w.stop())
		await(t, "the consumers to go", func() bool {
			return command[struct{ Total int }](t, clients[name], "CONSUMER.NAMES.BLINKLIST_"+name, nil).Total == 0
		})
	}
}

func TestEverythingGoesOnWithoutAnyOneServer(t *testing.T) {
	if testing.Short() {
		t.Skip("elections take many seconds")
	}
	t.Parallel()
	binary := natstest.Build(t)
	together(t, map[string]func(*testing.T){
		"killed":    func(t *testing.T) { failOver(t, binary, (*natstest.Server).Kill, (*natstest.Server).Restart) },
		"paused":    func(t *testing.T) { failOver(t, binary, (*natstest.Server).Pause, (*natstest.Server).Resume) },
		"restarted": func(t *testing.T) { failOver(t, binary, (*natstest.Server).Restart, func(*natstest.Server) {}) },
		"cut off from the others": func(t *testing.T) {
			stranded := natstest.StartProcesses(t, binary, natstest.Config{Servers: 2})
			stranded[1].Kill()
			j := connect(t, Remote{URLs: stranded[:1].URLs()})
			must(t, j.conn.SetServerPool([]string{stranded[:1].URLs(), lone(t).URLs}))
			add(t, open(t, j, "test"), "a")
		},
	})
}
