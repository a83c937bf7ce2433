package system

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	psutil "github.com/shirou/gopsutil/v3/process"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/mqtt"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/outgoing"
)

// costlyJob weighs each reading by its age in each of 60 overlapping windows, so no pane is shared.
const costlyJob = `SET 'sync.interval' = '2 s';
CREATE TABLE meters (device STRING, ts TIMESTAMP(3), v BIGINT, gateway STRING METADATA, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'meters', 'format' = 'json');
CREATE MATERIALIZED VIEW weighted AS
SELECT gateway, device, window_end, COUNT(*) AS n, SUM(v * TIMESTAMPDIFF(SECOND, window_start, ts)) AS total,
  MAX(EXP(v / 1000.0) * TIMESTAMPDIFF(SECOND, ts, window_end)) AS peak, PERCENTILE(v % 10, 0.9) AS p90
FROM HOP(TABLE meters, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '1' HOUR) GROUP BY gateway, device, window_start, window_end;`

func (g *gateway) status() (status edge.Status) {
	_, body, _ := strings.Cut(get(g.http, "/status"), "\n")
	must(g.t, json.Unmarshal([]byte(body), &status))
	return status
}

func (g *gateway) awaitCut(offloaded bool) {
	g.t.Helper()
	await(g.t, fmt.Sprint("offloaded ", offloaded), func() string {
		query := g.status().Queries[0]
		return fmt.Sprintf("offloaded %t: %+v", query.Cut != "partials", query)
	})
}

// publishSteadily sends readings at a rate until stop, which returns how many.
func publishSteadily(t testing.TB, broker *mqtttest.Server, rate int) (stop func() int) {
	const burst = 50
	sink, err := mqtt.Connector().Sink.New(connectors.Config{Options: connectors.Options{"url": broker.URL, "topic": "meters"}, Dial: new(net.Dialer).DialContext})
	must(t, err)
	done, sent := make(chan struct{}), make(chan int, 1)
	go func() {
		count, random, ticker := 0, rand.New(rand.NewPCG(1, 0)), time.NewTicker(burst*time.Second/time.Duration(rate))
		defer func() { ticker.Stop(); _ = sink.Close(); sent <- count }()
		for ; ; count += burst {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			payloads := make([][]byte, burst)
			for i := range payloads {
				payloads[i] = fmt.Appendf(nil, `{"device":"d%d","ts":%d,"v":%d}`, i%4, time.Now().UnixMilli(), random.IntN(1000))
			}
			if _, err := sink.Write(t.Context(), outgoing.Bare(uint64(time.Now().UnixNano()), payloads)); err != nil {
				return
			}
		}
	}()
	stop = sync.OnceValue(func() int { close(done); return <-sent })
	t.Cleanup(func() { stop() })
	return stop
}

// twins are a gateway that may move its query, and one that doesn't. The second is stopped, and
// reads the same messages from the broker's queue at the end.
func twins(t testing.TB, command ...string) (c *cloud, broker *mqtttest.Server, moving *gateway, compare func(sent int)) {
	broker = mqtttest.Mosquitto(t)
	c = startCloud(t, "--job", write(t, "costly.sql", costlyJob))
	still := c.join("still", broker, "blinklist-edge")
	still.terminate()
	return c, broker, c.join("moving", broker, command...), func(sent int) {
		t.Helper()
		still.env = append(still.env, "BLINKLIST_OFFLOAD=partials")
		still.start(t)
		var answers []string
		for _, name := range []string{"still", "moving"} {
			c.awaitRow("SELECT SUM(n) AS n FROM weighted WHERE gateway = '"+name+"'", fmt.Sprintf(`{"n":%d}`, 60*sent))
			answers = append(answers, c.cli("query", "SELECT device, window_end, n, total, peak, p90 FROM weighted WHERE gateway = '"+name+"' ORDER BY 1, 2").output())
		}
		equal(t, answers[1], answers[0])
	}
}

func TestCPUBudgetFromTheCloudMovesAQuery(t *testing.T) {
	c, broker, g, compare := twins(t, "blinklist-edge")
	c.cli("settings", "set", "--gateway", "moving", "--cpu", "1%").output()
	await(t, "the cloud changed the settings", g.stderr.String)
	stop := publishSteadily(t, broker, 2000)
	g.awaitCut(true)
	contains(t, g.stderr.String(), "moved a query", "over its CPU budget")
	contains(t, start(t, nil, "blinklist-edge", "status", "--data", g.dir).output(), "costly.weighted", "over its CPU budget")
	contains(t, get(g.http, "/metrics"), `blinklist_edge_query_cut{cut="partials",query="costly.weighted"} 0`, "blinklist_edge_moves_total")
	await(t, "costly.weighted", func() string { return c.cli("gateway", "list").output() })
	c.cli("settings", "set", "--gateway", "moving", "--offload", "partials").output()
	g.awaitCut(false)
	compare(stop())
}

// BenchmarkStarvedGateway is the method behind docs/performance.md. The gateway has one core, and
// for a while shares it with three busy loops. It needs two cores and taskset, and about 90 s.
func BenchmarkStarvedGateway(b *testing.B) {
	taskset, err := exec.LookPath("taskset")
	if err != nil || runtime.NumCPU() < 2 {
		b.Skip("needs taskset and two cores")
	}
	_, broker, g, compare := twins(b, taskset, "-c", "0", binaries+"/blinklist-edge")
	stop := publishSteadily(b, broker, 10_000)
	use := func(during func()) (cores float64) {
		before, began := cpuTimes(b, g.process.command.Process.Pid), time.Now()
		during()
		after := cpuTimes(b, g.process.command.Process.Pid)
		return (after.User + after.System - before.User - before.System) / time.Since(began).Seconds()
	}
	aWhile := func() { time.Sleep(10 * time.Second) }
	alone := use(aWhile)
	if status := g.status(); status.Moves > 0 {
		b.Fatalf("it moved with a core to itself: %+v", status.Queries)
	}

	var rivals []*process
	for range 3 {
		rivals = append(rivals, start(b, nil, taskset, "-c", "0", "/bin/sh", "-c", "while :; do :; done"))
	}
	began := time.Now()
	starved := use(func() { g.awaitCut(true) })
	movedAfter := time.Since(began)
	b.Log(g.status().Queries[0].Cut, g.status().Queries[0].Reason)
	offloaded := use(aWhile)
	aWhile() // it must stay away for as long as the rivals run
	for _, rival := range rivals {
		rival.kill()
	}
	began = time.Now()
	g.awaitCut(false)
	returnedAfter := time.Since(began)
	compare(stop())

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(movedAfter.Seconds(), "s-to-move")
	b.ReportMetric(alone, "cores-alone")
	b.ReportMetric(starved, "cores-starved")
	b.ReportMetric(offloaded, "cores-offloaded")
	b.ReportMetric(returnedAfter.Seconds(), "s-to-return")
	b.ReportMetric(float64(g.status().Moves), "moves")
}

func cpuTimes(b *testing.B, pid int) *cpu.TimesStat {
	times, err := (&psutil.Process{Pid: int32(pid)}).Times()
	must(b, err)
	return times
}
