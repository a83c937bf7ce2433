package field

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/internal/disk"
)

var clusterSeeds = flag.Int("cluster-seeds", 4, "how many runs of random faults to try on a cluster")

// everyKind has a view of each kind that partitions treat differently, two sinks and a source.
var everyKind = "SET 'sync.interval' = '1 s';" + readings + minutes + orders + sales + forwarded + upserted + `
CREATE MATERIALIZED VIEW hops AS SELECT window_start, COUNT(DISTINCT v) AS kinds, SUM(v) AS total
FROM HOP(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '2' MINUTE) GROUP BY window_start, window_end;
CREATE MATERIALIZED VIEW own AS SELECT gateway, window_start, SUM(v) AS total
FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY gateway, window_start, window_end;
CREATE MATERIALIZED VIEW sites AS SELECT site, window_start, SUM(v) AS total
FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY site, window_start, window_end;
CREATE MATERIALIZED VIEW sums AS SELECT device, SUM(v) AS total FROM readings GROUP BY device;
CREATE MATERIALIZED VIEW plain AS SELECT device, v FROM readings;
CREATE MATERIALIZED VIEW leaders AS SELECT v FROM readings ORDER BY v DESC LIMIT 2;
`

// traffic publishes the numbers from 1 on, each once, so any that is lost or repeated shows.
type traffic struct {
	*cluster
	gateways []*gateway
	count    int
	byMinute map[int]int
}

func (c *cluster) traffic() *traffic {
	x := &traffic{cluster: c, byMinute: map[int]int{}}
	for i, cut := range []string{"partials", "rows", "raw", "partials"} {
		x.gateways = append(x.gateways, c.joinAll(fmt.Sprint("g", i), cut, "site", fmt.Sprint("s", i/2)))
	}
	return x
}

func (x *traffic) round() {
	for _, g := range x.gateways {
		x.count++
		x.byMinute[x.now().Minute()] += x.count
		g.read("d", x.count)
		x.order(x.count)
	}
}

func (x *traffic) run(seconds int) {
	for range seconds {
		x.round()
		x.pass(time.Second)
	}
}

func (x *traffic) total() int { return x.count * (x.count + 1) / 2 }

// untilFresh returns how long it takes until a new reading of every gateway is in the views and the sink.
func (x *traffic) untilFresh() time.Duration {
	x.t.Helper()
	began := time.Now()
	x.round()
	x.await(totals, fmt.Sprintf("%d,%d", x.count, x.total()))
	x.until(func() string {
		if rows := len(x.destination.rows("forwarded")); rows != x.count {
			return fmt.Sprintf("the sink has %d rows of %d", rows, x.count)
		}
		return ""
	})
	return time.Since(began)
}

func (x *traffic) expectExact() {
	x.t.Helper()
	x.untilFresh()
	x.pass(patience)
	total, windows := fmt.Sprint(x.total()), fmt.Sprint(len(x.byMinute))
	for sql, want := range map[string]string{
		"SELECT COUNT(*), SUM(total) FROM minutes WHERE _complete":        windows + "," + total,
		"SELECT SUM(kinds) / 2, SUM(total) / 2 FROM hops WHERE _complete": fmt.Sprint(x.count, ",", total),
		"SELECT COUNT(*) / 4, SUM(total) FROM own WHERE _complete":        windows + "," + total,
		"SELECT COUNT(*) / 2, SUM(total) FROM sites WHERE _complete":      windows + "," + total,
		"SELECT * FROM sums":                                                                   "d," + total,
		"SELECT COUNT(*), SUM(v) FROM plain":                                                   fmt.Sprint(x.count, ",", total),
		"SELECT v FROM leaders ORDER BY v":                                                     fmt.Sprint(x.count-1, "; ", x.count),
		"SELECT SUM(total) FROM sales WHERE _complete":                                         total,
		"SELECT COUNT(*) FROM leaders JOIN plain ON leaders.v = plain.v":                       "2",
		"SELECT reason FROM _rejects":                                                          "",
		"SELECT COUNT(*), SUM(waiting_rows), COUNT(problem) FROM _sinks":                       "2,0,0",
		"SELECT COUNT(*) FROM _watermarks WHERE `view` IN ('minutes', 'own', 'upserted')":      "12",
		"SELECT COUNT(*) FROM _gateways WHERE state = 'connected' AND node IS NOT NULL":        "4",
		"SELECT COUNT(*) FROM _tasks WHERE state <> 'running'":                                 "0",
		"SELECT state_bytes > 0, CARDINALITY(queries) FROM _jobs":                              "true,10",
		"SELECT COUNT(*) FROM minutes m JOIN own o ON m.window_start = o.window_start LIMIT 1": fmt.Sprint(4 * len(x.byMinute)),
	} {
		x.onEach(sql, want)
	}
	var appended, byKey []string
	for v := 1; v <= x.count; v++ {
		appended = append(appended, fmt.Sprint("d,", v))
	}
	if got := slices.Sorted(slices.Values(x.destination.rows("forwarded"))); !slices.Equal(got, slices.Sorted(slices.Values(appended))) {
		x.t.Fatalf("of %d rows, the sink has %v", x.count, got)
	}
	for minute, sum := range x.byMinute {
		byKey = append(byKey, fmt.Sprintf("%d,%d,true", minute, sum))
	}
	slices.Sort(byKey)
	x.awaitRows("upserted", strings.Join(byKey, "; "))
}

func eachPartitioning(t *testing.T, job string, test func(*testing.T, *cluster)) {
	for _, partitions := range []int{1, 4} {
		t.Run(fmt.Sprint(partitions, " partitions"), func(t *testing.T) { simulateCluster(t, 1, partitions, job, test) })
	}
}

func TestResultsFlowSoonAfterANodesDeath(t *testing.T) {
	eachPartitioning(t, everyKind, func(t *testing.T, c *cluster) {
		x := c.traffic()
		for round := range 3 {
			x.run(15)
			victim := c.owner("views-0")
			victim.kill()
			if took := x.untilFresh(); took > 10*time.Second {
				t.Fatalf("it took %s", took)
			}
			c.add(fmt.Sprint("new", round), victim.ip, disk.NewMemory())
		}
		x.expectExact()
	})
}

func TestNodeThatStopsOrRestartsHandsOverAtOnce(t *testing.T) {
	eachPartitioning(t, everyKind, func(t *testing.T, c *cluster) {
		x := c.traffic()
		for _, end := range []func(*node){(*node).stop, (*node).kill} {
			x.run(15)
			old, began := c.owner("views-0"), time.Now()
			end(old)
			if c.add(old.name, old.ip, old.disk); time.Since(began) > time.Second {
				t.Fatalf("the views were away for %s", time.Since(began))
			}
			c.expect("SELECT name, state FROM _nodes WHERE name IN ('a', 'b', 'c')", "a,alive; b,alive; c,alive")
		}
		x.expectExact()
	})
}

func TestPausedOrCutOffNodeIsFenced(t *testing.T) {
	eachPartitioning(t, everyKind, func(t *testing.T, c *cluster) {
		x := c.traffic()
		for _, paused := range []bool{true, false} {
			x.run(15)
			old := c.owner("views-0")
			heal := old.cutOff(paused)
			if took := x.untilFresh(); took > 15*time.Second {
				t.Fatalf("it took %s", took)
			}
			x.run(12)
			c.expect(fmt.Sprintf("SELECT state FROM _nodes WHERE name = '%s'", old.name), "dead")
			c.use(old)
			c.expect(fmt.Sprintf("SELECT state FROM _nodes WHERE name = '%s'", old.name), "cut off")
			c.contains("the error", fmt.Sprint(old.Query(t.Context(), totals, "csv", io.Discard)), "cut off from JetStream")
			if ready := c.cloudPage("/readyz"); ready.Code != http.StatusServiceUnavailable {
				t.Fatalf("it says %s", ready.Body)
			}
			heal()
			x.run(3)
		}
		x.expectExact()
	})
}

func TestPartitionsGrowUnderTraffic(t *testing.T) {
	simulateCluster(t, 1, 1, everyKind, func(t *testing.T, c *cluster) {
		x := c.traffic()
		c.destination.setDown("forwarded", true)
		x.run(5)
		x.gateways[1].link(0, 0) // it misses a whole generation
		for _, partitions := range []int{2, 8} {
			x.run(40)
			x.round()
			c.must(c.cloud.SetPartitions(t.Context(), partitions))
		}
		c.destination.setDown("forwarded", false)
		x.run(20)
		c.onEach("SELECT _missing FROM minutes ORDER BY window_start LIMIT 1", "[g1]")
		x.gateways[1].link(1, 1)
		x.expectExact()
		if spread := c.tasksByNode(); spread != "6 5 5" {
			t.Errorf("the nodes have %s tasks", spread)
		}
		c.contains("the error", fmt.Sprint(c.cloud.SetPartitions(t.Context(), 4)), "there are 8", "only grow")
		c.contains("the error", fmt.Sprint(c.cloud.SetPartitions(t.Context(), 12)), "give 1, 2, 4")
	})
}

func TestClusterStaysExactUnderRandomFaults(t *testing.T) {
	for seed := range uint64(*clusterSeeds) {
		t.Run(fmt.Sprint(seed+1), func(t *testing.T) {
			simulateCluster(t, seed+1, 1+int(seed%2), everyKind, func(t *testing.T, c *cluster) {
				x, partitions := c.traffic(), 1+int(seed%2)
				for step := range 10 {
					n, moment := c.nodes[c.random.IntN(len(c.nodes))], func() { c.pass(time.Duration(c.random.IntN(1200)) * time.Millisecond) }
					grown := make(chan error, 1)
					if c.useOther(n); partitions < 8 && c.random.IntN(4) == 0 {
						partitions *= 2
						go func(through *cloud.Cloud, to int) { grown <- through.SetPartitions(t.Context(), to) }(c.cloud, partitions)
						c.pass(time.Duration(c.random.IntN(20)) * time.Millisecond)
					} else {
						grown <- nil
						x.round()
						moment()
					}
					switch fault := c.random.IntN(5); fault {
					case 0, 1:
						heal := n.cutOff(fault == 0)
						x.run(c.random.IntN(20))
						moment()
						heal()
					case 2:
						n.kill()
						x.run(c.random.IntN(10))
						c.add(fmt.Sprint("new", step), n.ip, disk.NewMemory())
					default:
						[]func(){n.kill, n.stop}[fault-3]()
						moment()
						c.add(n.name, n.ip, n.disk)
					}
					c.must(<-grown)
					x.run(1 + c.random.IntN(15))
				}
				x.expectExact()
			})
		})
	}
}

func TestTasksFollowNodesAndTheirCaches(t *testing.T) {
	simulateCluster(t, 1, 1, readings+"CREATE MATERIALIZED VIEW plain AS SELECT device FROM readings;", func(t *testing.T, c *cluster) {
		g := c.joinAll("north", "partials")
		for range 4 {
			g.read(c.noise(50_000), 1)
		}
		c.pass(7 * time.Minute) // a commit, and a look at it
		for range 4 {
			understudy, old := c.query("SELECT cached_on[1], CARDINALITY(cached_on) FROM _tasks"), c.owner("views-0")
			old.kill()
			c.await("SELECT COUNT(*) FROM plain", "4")
			if heir := c.owner("views-0").name; understudy != heir+",1" {
				t.Fatalf("the state was cached on %s, and the task went to %s", understudy, heir)
			}
			c.pass(time.Minute)
			c.add(old.name+"2", old.ip, disk.NewMemory())
			c.pass(time.Minute)
			if c.query("SELECT CARDINALITY(cached_on) FROM _tasks") != "1" {
				break // the newcomer understudies too, and either may inherit
			}
		}

		c.must(c.cloud.SetPartitions(t.Context(), 4))
		c.nodes[0].stop()
		c.nodes[0].stop()
		c.await("SELECT COUNT(DISTINCT node), COUNT(*) FROM _tasks WHERE state = 'running'", "1,8")
		for i, want := range []string{"4 4", "3 3 2"} {
			c.add(fmt.Sprint("late", i), fmt.Sprintf("127.0.2.%d:7400", 10+i), disk.NewMemory())
			if c.pass(30 * time.Second); c.tasksByNode() != want {
				t.Fatalf("the nodes have %s tasks, not %s", c.tasksByNode(), want)
			}
		}
		c.onEach("SELECT COUNT(*) FROM plain", "4")
	})
}

func TestAnyNodeTakesAnyCommand(t *testing.T) {
	eachPartitioning(t, countAndSum, func(t *testing.T, c *cluster) {
		first := c.owner("views-0")
		c.useOther(first)
		g := c.prepare("north")
		g.addresses = []string{c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n != first && n.Cloud != c.cloud })].ip}
		g.start()
		g.read("d0", 7)
		c.onEach(totals, "1,7")

		c.useOther(first)
		c.directory.set(owned("ann", 0, 0))
		c.apply(devices(whole) + minutes + byOwner + "CREATE MATERIALIZED VIEW again WITH ('backfill' = 'true') AS SELECT SUM(v) AS total FROM readings;")
		c.use(first)
		c.await("SELECT synced_rows FROM _lookups", "1")
		c.onEach("SELECT total FROM again", "7")
		c.onEach("SELECT state FROM _backfills WHERE name = 'again'", "done")

		c.useOther(first)
		answer := c.fetch("north", 0, 59)
		c.onEach("SELECT h.v, m.total FROM "+answer+" h JOIN minutes m ON h.v = m.total", "7,7")
		c.useOther(first)
		_, err := c.cloud.ApplyJob(t.Context(), "bad.sql", "SELEC")
		c.contains("the error", fmt.Sprint(err), "bad.sql:1:1")
		c.contains("the error", fmt.Sprint(c.cloud.RemoveHistory(t.Context(), 9)), "there is no request 9")

		token, err := c.nodes[0].disk.Read("/cloud/admin.token", 0)
		c.must(err)
		for _, n := range c.nodes {
			for sql, want := range map[string]int{totals: http.StatusOK, "SELECT nothing FROM minutes": http.StatusBadRequest} {
				request := httptest.NewRequestWithContext(t.Context(), "POST", "/api/v1/query", strings.NewReader(fmt.Sprintf(`{"sql":%q}`, sql)))
				request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
				response := httptest.NewRecorder()
				if n.Handler().ServeHTTP(response, request); response.Code != want {
					t.Fatalf("%s answers %d, %s", n.name, response.Code, response.Body)
				}
			}
		}
		c.must(c.cloud.RemoveGateway(t.Context(), "north"))
		g.awaitProblem("not in the cloud's fleet")
	})
}
