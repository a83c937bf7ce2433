//go:build linux

package main

import (
	"fmt"
	"strings"
)

// A row is one line of the table. One with no limits is there to explain the others.
type row struct {
	title  string
	limits []limit
}

// A limit is the most that Blinklist's figure may be: by itself, or as a share of a peer's.
type limit struct {
	most float64
	of   contender
}

// allRows is in the order of their declarations.
var allRows []*row

func newRow(title string, limits ...limit) *row {
	allRows = append(allRows, &row{title, limits})
	return allRows[len(allRows)-1]
}

func atMost(most float64) limit { return limit{most: most} }

var (
	liveCPU    = newRow("CPU for a message at 20,000/s, µs", limit{1.0 / 3, ekuiper})
	liveRatio  = newRow("The same, as a multiple of the broker's")
	liveMemory = newRow("Peak anonymous memory at 20,000/s, MiB", atMost(32))
	idleMemory = newRow("Peak anonymous memory when idle, MiB", atMost(16))

	linkPartials   = newRow("Link bytes for a message at 5,000/s, as partials", atMost(0.3))
	linkRows       = newRow("Link bytes for a message at 5,000/s, as rows", atMost(3))
	linkRaw        = newRow("Link bytes for a message at 5,000/s, as raw", atMost(10))
	dayIdle        = newRow("Link MB in an idle day, simulated", atMost(1))
	dayTrickle     = newRow("Link MB in a day at 10 messages/s, simulated", atMost(5))
	diskPerMessage = newRow("Disk bytes for a message at 5,000/s", atMost(30))
	diskPerDay     = newRow("Disk MB in a day at 10 messages/s, projected", atMost(500))

	fileCPU  = newRow("CPU for a line of the file job, µs", limit{1, duckdb}, limit{0.1, flink})
	fileWall = newRow("Wall time for its 5 million lines, s")

	nexmarkCPU = newRow("CPU for a Nexmark event, geometric mean of the queries, µs", limit{0.2, flink})

	alertMedian = newRow("Message in to alert out at 1,000/s, median, ms", atMost(1))
	alertP99    = newRow("Message in to alert out at 1,000/s, p99, ms", atMost(10))
	windowP50   = newRow("Window's end to a complete result, median, ms")
	windowP99   = newRow("Window's end to a complete result, p99, ms", atMost(1000))

	restartReady   = newRow("Restart to ready with a 1 GB backlog, s", atMost(2))
	restartSlowest = newRow("The slowest of those restarts, s")
	drainTime      = newRow("Draining that backlog, s")
	drainMemory    = newRow("Peak anonymous memory while it drains, with --memory 24MiB, MiB")

	scaleBase      = newRow("CPU for 40,000 rows, 1,000 keys and one query, ms")
	scaleKeys      = newRow("CPU with ten times the keys, as a multiple", atMost(10))
	scaleRows      = newRow("CPU with ten times the rows, as a multiple", atMost(10))
	scaleQueries   = newRow("CPU with ten times the queries on one table, as a multiple", atMost(10))
	scaleDrainCPU  = newRow("CPU to drain ten times the backlog, as a multiple", atMost(10))
	scaleDrainTime = newRow("Time to drain ten times the backlog, as a multiple", atMost(10))

	fleetMemory   = newRow("Peak resident memory of a cloud that holds the fleet, MiB", atMost(1024))
	clusterMemory = newRow("The same, of one node on a NATS cluster, MiB", atMost(1024))
)

func (r *row) target() string {
	var parts []string
	for _, l := range r.limits {
		switch {
		case l.of == "":
			parts = append(parts, fmt.Sprint(l.most))
		case l.most == 1:
			parts = append(parts, fmt.Sprintf("%s's", l.of))
		default:
			parts = append(parts, fmt.Sprintf("1/%.0f of %s's", 1/l.most, l.of))
		}
	}
	return strings.Join(parts, ", and ")
}
