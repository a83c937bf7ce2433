package system

import (
	"flag"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const promisedRecovery = 15 * time.Second

var timed = flag.Bool("timed", false, "fail if the cluster's results pause for over 15 s; for an idle machine")

func TestClusterStaysExactThroughFaults(t *testing.T) {
	t.Parallel()
	c := startCluster(t, clusterJob)
	c.db.Exec(`CREATE TABLE appended (device text, turn bigint, v bigint);
CREATE TABLE upserted (device text, began timestamptz, n bigint, total bigint, earliest bigint, latest bigint, PRIMARY KEY (device, began))`)
	l := c.startLoad()
	c.through(l, "the start", func() {})
	c.killAndReplace(l)
	c.through(l, "growth to 4 partitions", func() { c.nodes[0].cli("cluster", "partitions", "4").output() })
	c.awaitCount(8, "_tasks WHERE state = 'running'")
	c.pauseInATransaction(l)
	c.cutOff(l)
	c.stopAndRestart(l)
	c.killNATSServer(l)
	l.stop()
	c.checkResults(l)
}

// through waits until readings from after a fault, of every gateway, are in both views and both tables.
func (c *cluster) through(l *load, name string, fault func()) {
	c.t.Helper()
	began := time.Now()
	fault()
	fresh := func(table, column string) string {
		return fmt.Sprintf("(SELECT DISTINCT device FROM %s WHERE device LIKE 'gateway%%' AND %s > %d) AS fresh", table, column, l.begun.Load())
	}
	views, tables := []string{fresh("windows", "latest"), fresh("devices", "latest")}, []string{fresh("appended", "turn"), fresh("upserted", "latest")}
	for _, from := range views {
		c.awaitCount(len(c.nodes), from)
	}
	inViews := time.Since(began)
	for _, from := range tables {
		c.await(fmt.Sprint(len(c.nodes)), func() string { return c.db.text("SELECT count(*) FROM " + from) })
	}
	took := time.Since(began)
	c.t.Logf("%s: fresh readings were in the views after %.1f s, and in PostgreSQL after %.1f s", name, inViews.Seconds(), took.Seconds())
	if *timed && took > promisedRecovery {
		c.t.Errorf("%s: results paused for over %v", name, promisedRecovery)
	}
}

func (c *cluster) killAndReplace(l *load) {
	n := c.aim("appended")
	n.away = true
	c.through(l, "a killed node", n.kill)
	n.dir = c.t.TempDir()
	c.through(l, "a new node with an empty disk", func() { c.launch(n) })
}

// pauseInATransaction stops a node that has written its rows and holds their locks, but has not committed.
func (c *cluster) pauseInATransaction(l *load) {
	var n *node
	var reconnect func()
	c.await("reached", func() string {
		var reached <-chan struct{}
		n = c.aim("upserted")
		reached, reconnect = n.toDatabase.interruptAt(1, "UPDATE 1")
		select {
		case <-reached:
			return "reached"
		case <-time.After(5 * time.Second): // the sink may just have moved for balance
			reconnect()
			return n.name + " wrote nothing"
		}
	})
	n.away = true
	c.through(l, "a paused node", func() { must(c.t, n.command.Process.Signal(syscall.SIGSTOP)) })
	c.awaitTasksLeft(n)
	c.rejoin(l, n, "its waking", func() {
		reconnect()
		must(c.t, n.command.Process.Signal(syscall.SIGCONT))
	})
}

// cutOff loses only what NATS sends, so the node can't tell which of its last writes were stored. It still reaches PostgreSQL.
func (c *cluster) cutOff(l *load) {
	n := c.aim("appended")
	n.away = true
	c.through(l, "a node cut off from NATS", func() {
		for _, r := range n.toNATS {
			r.interrupt(1)
		}
	})
	c.awaitTasksLeft(n)
	c.await("503 Service Unavailable", func() string { return get(n.http, "/readyz") })
	c.rejoin(l, n, "its return", func() {
		for _, r := range n.toNATS {
			r.setDown(false)
		}
	})
}

func (c *cluster) awaitTasksLeft(n *node) {
	c.t.Helper()
	c.awaitCount(8, "_tasks WHERE state = 'running' AND node <> '"+n.name+"'")
}

// rejoin lets a node go on that takes itself for the owner of some tasks, and waits until it has given them up.
func (c *cluster) rejoin(l *load, n *node, name string, release func()) {
	c.t.Helper()
	logged := len(n.stderr.String())
	c.through(l, name, release)
	c.await("a task has moved to another node", func() string { return n.stderr.String()[logged:] })
	c.awaitReady(n)
}

func (c *cluster) stopAndRestart(l *load) {
	n := c.aim("upserted")
	n.away = true
	c.through(l, "a graceful stop", n.terminate)
	c.through(l, "its restart", func() { c.launch(n) })
}

func (c *cluster) killNATSServer(l *load) {
	server := c.leader("BLINKLIST_INTAKE")
	c.through(l, "a killed NATS server", server.Kill)
	c.through(l, "its restart", server.Restart)
}

func (c *cluster) checkResults(l *load) {
	windows, devices, appended := l.answers()
	same := func(want []string, ask func() string) {
		c.t.Helper()
		c.await("(-want +got)\n.", func() string { return "(-want +got)\n" + cmp.Diff(want, sortedRows(ask())) + "." })
	}
	inDatabase := func(query string) func() string {
		return func() string { return "header\n" + strings.ReplaceAll(c.db.text(query), "|", ",") }
	}
	// Only once all is in and nothing waits can no repeat still come.
	for _, settled := range []bool{false, true} {
		if settled {
			c.awaitCount(2, "_sinks WHERE waiting_rows = 0 AND refused_rows = 0 AND problem IS NULL")
		}
		for _, n := range c.nodes {
			same(windows, func() string { return n.query("SELECT device, n, total, earliest, latest FROM windows") })
			same(devices, func() string { return n.query("SELECT device, spans, n, peak, latest FROM devices") })
		}
		same(appended, inDatabase("SELECT device, turn, v FROM appended"))
		same(windows, inDatabase("SELECT device, n, total, earliest, latest FROM upserted"))
	}
	equal(c.t, c.query("SELECT reason FROM _rejects"), "reason\n")
	c.awaitCount(len(c.nodes), "_nodes WHERE state = 'alive'")
	contains(c.t, c.nodes[1].cli("cluster", "status").output(), "node0", "node2", "views-3", "intake-3")
}
