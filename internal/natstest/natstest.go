// Package natstest gives tests real NATS servers on loopback: inside the test's process, or as
// processes that can be killed and paused.
package natstest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

// patience bounds every wait for a server.
const patience = time.Minute

// Config describes servers. The zero value is a cluster of three with JetStream, which syncs each write.
type Config struct {
	// Servers is their number. One alone is no cluster.
	Servers int
	// NoJetStream turns it off.
	NoJetStream bool
	// Unsynced names those that acknowledge without fsync.
	Unsynced []string
	// Extra is added to each one's configuration file.
	Extra string
}

// Server is one of a Cluster.
type Server struct {
	// Name is n0, n1 and so on.
	Name string
	// Address is host:port for clients, and Monitor is for HTTP.
	Address, Monitor string

	t    testing.TB
	file string
	// binary and process are for a server that StartProcesses made.
	binary  string
	process *exec.Cmd
}

// Cluster is a set of servers, which stop when the test ends. They don't tell clients of one
// another, so a client can be kept to one of them, or behind a proxy.
type Cluster []*Server

// URLs is what --nats takes.
func (c Cluster) URLs() string { return c.join("nats://", func(s *Server) string { return s.Address }) }

// MonitorURLs is what --nats-monitor takes.
func (c Cluster) MonitorURLs() string {
	return c.join("http://", func(s *Server) string { return s.Monitor })
}

func (c Cluster) join(scheme string, address func(*Server) string) string {
	var urls []string
	for _, s := range c {
		urls = append(urls, scheme+address(s))
	}
	return strings.Join(urls, ",")
}

func configure(t testing.TB, config Config) (cluster Cluster) {
	t.Helper()
	routes := make([]string, cmp.Or(config.Servers, 3))
	for i := range routes {
		routes[i] = mqtttest.FreeAddress(t)
	}
	for i, route := range routes {
		dir := t.TempDir()
		s := &Server{Name: fmt.Sprint("n", i), Address: mqtttest.FreeAddress(t), Monitor: mqtttest.FreeAddress(t), t: t, file: filepath.Join(dir, "nats.conf")}
		text := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\n%s\n", s.Name, s.Address, s.Monitor, config.Extra)
		if !config.NoJetStream {
			interval := "always"
			if slices.Contains(config.Unsynced, s.Name) {
				interval = "2m"
			}
			text += fmt.Sprintf("jetstream { store_dir: %q, sync_interval: %q }\n", dir, interval)
		}
		if len(routes) > 1 {
			text += fmt.Sprintf("cluster { name: test, listen: %q, no_advertise: true, routes: [\"nats://%s\"] }\n", route, strings.Join(routes, `", "nats://`))
		}
		must(t, os.WriteFile(s.file, []byte(text), 0o600))
		cluster = append(cluster, s)
	}
	return cluster
}

// Start runs servers in this process. They take connections, but may have no leader yet.
func Start(t testing.TB, config Config) Cluster {
	t.Helper()
	cluster := configure(t, config)
	for _, s := range cluster {
		options, err := server.ProcessConfigFile(s.file)
		must(t, err)
		options.NoSigs, options.NoLog = true, true
		running, err := server.NewServer(options)
		must(t, err)
		running.Start()
		t.Cleanup(func() {
			running.Shutdown()
			running.WaitForShutdown()
		})
		if !running.ReadyForConnections(patience) {
			t.Fatalf("the NATS server %s did not start", s.Name)
		}
	}
	return cluster
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
