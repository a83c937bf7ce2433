package system

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/natstest"
	"github.com/blinklist/blinklist/internal/pgtest"
)

const (
	clusterToken = "the-cluster-admin-token"
	// clusterPoll is slow, as each answer costs several processes some work.
	clusterPoll = 250 * time.Millisecond
)

// cluster is three NATS servers, three nodes with a gateway each, and a PostgreSQL.
type cluster struct {
	t     *testing.T
	nats  natstest.Cluster
	db    database
	nodes []*node
}

// node is a place in a cluster, which one process after another may fill.
type node struct {
	cloud
	name string
	// away says that it can't be expected to answer.
	away bool
	// All its traffic to NATS and to PostgreSQL passes these. The servers don't advertise their own addresses.
	toNATS     []*relay
	toDatabase *relay
	// Its gateway has every node's address, and tries this one's first.
	gateway     *gateway
	gatewayName string
	broker      *mqtttest.Server
}

func startCluster(t *testing.T, job string) *cluster {
	c := &cluster{t: t, db: database{pgtest.Start(t)}, nats: natstest.StartProcesses(t, natstest.Build(t), natstest.Config{})}
	var addresses []string
	for i := range 3 {
		n := &node{name: fmt.Sprint("node", i), toDatabase: startRelay(t, c.db.Address()), broker: mqtttest.Mosquitto(t)}
		n.dir, n.listen, n.http = t.TempDir(), mqtttest.FreeAddress(t), mqtttest.FreeAddress(t)
		n.env = []string{"BLINKLIST_URL=" + n.http, "BLINKLIST_TOKEN=" + clusterToken, "DATABASE_URL=jdbc:postgresql://" + n.toDatabase.address + "/postgres"}
		for _, server := range c.nats {
			n.toNATS = append(n.toNATS, startRelay(t, server.Address))
		}
		c.nodes, addresses = append(c.nodes, n), append(addresses, n.listen)
	}
	c.launch(c.nodes...)
	c.nodes[0].cli("job", "apply", write(t, "plant.sql", job)).output()
	for i, n := range c.nodes {
		all := n.cloud
		all.listen, n.gatewayName = strings.Join(addresses, ","), nameThatPrefers(n.listen, addresses)
		n.gateway = all.join(n.gatewayName, n.broker, "blinklist-edge", "--offload="+[]string{"partials", "rows", "raw"}[i])
	}
	return c
}

// nameThatPrefers ranks addresses as a gateway does.
func nameThatPrefers(address string, all []string) string {
	for i := 0; ; i++ {
		name := fmt.Sprint("gateway", i)
		rank := func(address string) uint64 { return xxhash.Sum64String(name + " " + address) }
		if slices.MinFunc(all, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) }) == address {
			return name
		}
	}
}

// launch starts some nodes at once, and waits until they are ready.
func (c *cluster) launch(nodes ...*node) {
	c.t.Helper()
	for _, n := range nodes {
		var urls []string
		for _, r := range n.toNATS {
			urls = append(urls, "nats://"+r.address)
		}
		n.process = start(c.t, n.env, "blinklist", "cloud", "--node", n.name, "--data", n.dir, "--listen", n.listen, "--http", n.http,
			"--nats", strings.Join(urls, ","), "--nats-monitor", c.nats.MonitorURLs())
	}
	for _, n := range nodes {
		c.awaitReady(n)
	}
}

func (c *cluster) await(want string, ask func() string) {
	c.t.Helper()
	awaitEvery(c.t, clusterPoll, want, ask)
}

func (c *cluster) awaitReady(n *node) {
	c.t.Helper()
	c.await("200 OK", func() string { return get(n.http, "/readyz") })
	n.away = false
}

// query returns CSV, or else the trouble.
func (n *node) query(sql string) string {
	body, _ := json.Marshal(map[string]string{"sql": sql, "format": "csv"})
	request, err := http.NewRequestWithContext(n.t.Context(), http.MethodPost, "http://"+n.http+"/api/v1/query", strings.NewReader(string(body)))
	must(n.t, err)
	request.Header.Set("Authorization", "Bearer "+clusterToken)
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	rows, _ := io.ReadAll(response.Body)
	if response.StatusCode == http.StatusBadRequest {
		n.t.Fatalf("%s: %s", sql, rows)
	}
	return string(rows)
}

// query asks a node that is not away.
func (c *cluster) query(sql string) string {
	return c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return !n.away })].query(sql)
}

func (c *cluster) awaitCount(want int, from string) {
	c.t.Helper()
	c.await(fmt.Sprintf("n\n%d\n", want), func() string { return c.query("SELECT COUNT(*) AS n FROM " + from) })
}

func (n *node) writes(sink string) bool {
	return strings.Contains(get(n.http, "/metrics"), `blinklist_cloud_sink_waiting_rows{sink="plant.`+sink+`"}`)
}

// aim returns the node that writes a sink, once it also has a gateway.
func (c *cluster) aim(sink string) (target *node) {
	c.t.Helper()
	restarted := map[*node]bool{}
	c.await("found", func() string {
		i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.writes(sink) })
		if i < 0 {
			return "no node writes " + sink
		}
		target = c.nodes[i]
		connected := c.query("SELECT node FROM _gateways WHERE state = 'connected'")
		if strings.Contains(connected, "\n"+target.name+"\n") {
			return "found"
		}
		if !restarted[target] { // only then does a gateway go back to a node that it has left
			restarted[target] = true
			target.gateway.terminate()
			target.gateway.start(c.t)
		}
		return target.name + " has no gateway: " + connected
	})
	return target
}

// leader returns the NATS server that leads a stream.
func (c *cluster) leader(stream string) (leader *natstest.Server) {
	c.t.Helper()
	c.await("found", func() string {
		var report struct {
			Accounts []struct {
				Streams []struct {
					Name    string
					Cluster struct{ Leader string }
				} `json:"stream_detail"`
			} `json:"account_details"`
		}
		must(c.t, json.Unmarshal(callJSON(c.t, http.MethodGet, "http://"+c.nats[0].Monitor+"/jsz?streams=true", ""), &report))
		for _, account := range report.Accounts {
			for _, s := range account.Streams {
				if i := slices.IndexFunc(c.nats, func(n *natstest.Server) bool { return n.Name == s.Cluster.Leader }); i >= 0 && s.Name == stream {
					leader = c.nats[i]
					return "found"
				}
			}
		}
		return fmt.Sprint(report)
	})
	return leader
}
