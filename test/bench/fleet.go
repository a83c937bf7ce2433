//go:build linux

package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

type fleetOptions struct {
	gateways, partitions, nodes int
	embedded, hotKey            bool
	steady, interval            time.Duration
}

func (o *fleetOptions) addFlags(flags *pflag.FlagSet) {
	flags.IntVar(&o.gateways, "gateways", 0, "how many gateways the fleet has (default 5000)")
	flags.DurationVar(&o.steady, "steady", 0, "how long each of the fleet's steady states is measured (default 20s)")
	flags.BoolVar(&o.embedded, "embedded", true, "run the fleet on a cloud with an embedded JetStream")
	flags.IntVar(&o.nodes, "nodes", 3, "then run it on a NATS cluster, with one cloud node and up to this many")
	flags.BoolVar(&o.hotKey, "hot-key", false, "give nine tenths of the fleet's readings one device's name")
	flags.IntVar(&o.partitions, "partitions", 1, "how many partitions the fleet's cloud has")
}

func (o *fleetOptions) settle(quick bool) error {
	usual := fleetOptions{gateways: 5000, steady: 20 * time.Second, interval: 10 * time.Second}
	if quick {
		usual = fleetOptions{gateways: 20, steady: time.Second, interval: time.Second}
	}
	o.gateways, o.steady, o.interval = cmp.Or(o.gateways, usual.gateways), cmp.Or(o.steady, usual.steady), usual.interval
	if o.gateways < 1 || o.partitions < 1 || o.nodes < 0 || o.steady < o.interval {
		return fmt.Errorf("--gateways and --partitions must be 1 or more, --nodes 0 or more, and --steady %v or more", o.interval)
	}
	return nil
}

// A fleetRun is a swarm and its cloud.
type fleetRun struct {
	*fleetCloud
	swarm *swarm
	// column names the present arrangement.
	column   contender
	segments int
}

func measureFleet(b *bench) {
	b.note(fmt.Sprintf("The fleet is one run of %d light gateways on QUIC, in the benchmark's own process, which shares the cores. "+
		"Each has %d devices, and syncs every %v at a phase of its own. The cloud has --state-memory %s, and partitions: %d. One key has 90%% of the readings: %t. "+
		"Every device's count, mean, minimum and maximum are checked in the end.",
		b.fleet.gateways, devicesOfAGateway, b.fleet.interval, fleetStateMemory, b.fleet.partitions, b.fleet.hotKey))
	if b.fleet.embedded {
		b.try(blinklist, []*row{fleetMemory}, func(t *trial) error { return t.runFleet(false, 1) })
	}
	if b.fleet.nodes > 0 {
		b.try(blinklist, []*row{clusterMemory}, func(t *trial) error { return t.runFleet(true, b.fleet.nodes) })
	}
}

// runFleet adds one node at a time, so that the gateways join only once.
func (t *trial) runFleet(external bool, nodes int) (err error) {
	job := fleetJob(workload{window: t.fleet.interval})
	r := &fleetRun{fleetCloud: &fleetCloud{site: &site{trial: t, token: rand.Text()}}}
	r.swarm, err = newSwarm(job, t.fleet.interval, t.fleet.hotKey)
	if err = errors.Join(err, t.write(map[string]string{"job.sql": job})); err == nil && external {
		err = r.startNATS()
	}
	for n := 1; n <= nodes && err == nil; n++ {
		if r.column = "Embedded"; external {
			r.column = contender(fmt.Sprint("NATS, nodes: ", n))
		}
		t.fleetColumns = append(t.fleetColumns, r.column)
		for _, phase := range []func() error{r.grow, r.dropAll, r.holdSteady, r.restart, r.recordMemory} {
			if err = phase(); err != nil {
				break
			}
		}
	}
	if err != nil {
		return err
	}
	return r.checkTotals()
}

func (r *fleetRun) figure(of *row, value float64) {
	log.Printf("%s: %s: %s", r.column, of.title, number(value))
	r.add(of, r.column, value)
}

// grow adds a node, and with the first one the gateways.
func (r *fleetRun) grow() error {
	for _, n := range r.nodes {
		if err := n.forgetPeak(); err != nil {
			return err
		}
	}
	addresses, err := r.addNode()
	if r.swarm.nodes.Store(&addresses); err != nil || len(addresses) > 1 {
		return err
	}
	if r.fleet.partitions > 1 {
		if _, err := r.call(r.cloudHTTP, "/api/v1/cluster", r.token, fmt.Appendf(nil, `{"partitions":%d}`, r.fleet.partitions)); err != nil {
			return err
		}
	}
	began := time.Now()
	for i := range r.fleet.gateways {
		token, err := r.invite(fmt.Sprintf("g%05d", i))
		if err != nil {
			return err
		}
		r.swarm.add(r.ctx, token)
	}
	return r.timeReturn(fleetEnrol, began, r.swarm.gateways)
}

// awaitNone waits until something holds of no gateway.
func (r *fleetRun) awaitNone(what string, holds func(*lightGateway) bool) error {
	err := r.await(50*time.Millisecond, 5*patience, func() error {
		if n := len(r.swarm.those(holds)); n > 0 && r.swarm.failure.Load() == nil {
			return fmt.Errorf("%d gateways %s", n, what)
		}
		return nil
	})
	if failure := r.swarm.failure.Load(); failure != nil {
		return *failure
	}
	return err
}

// timeReturn waits until all gateways deliver, and those that were cut off do so on a new connection.
func (r *fleetRun) timeReturn(of *row, since time.Time, cutOff []*lightGateway) error {
	notBefore := make([]time.Time, len(r.swarm.gateways))
	for _, g := range cutOff {
		notBefore[g.number] = since
	}
	err := r.awaitNone("don't deliver", func(g *lightGateway) bool {
		return g.node == nil || g.linkedAt.Before(notBefore[g.number]) || g.deliveredAt.IsZero() ||
			len(g.outbox) > 0 && g.outbox[0].at.Before(time.Now().Add(-r.fleet.interval))
	})
	if err == nil {
		r.figure(of, time.Since(since).Seconds())
	}
	return err
}

func (r *fleetRun) dropAll() error {
	began := time.Now()
	r.swarm.dropAll()
	return r.timeReturn(fleetDrop, began, r.swarm.gateways)
}

func (r *fleetRun) holdSteady() error {
	busyBefore, err0 := r.busySeconds()
	r.segments += len(r.swarm.takeTally().waits)
	nodesBefore, err1 := spentBy(r.nodeProcesses())
	serversBefore, err2 := spentBy(r.servers)
	err := r.sleep(r.fleet.steady)
	nodes, err3 := spentBy(r.nodeProcesses())
	servers, err4 := spentBy(r.servers)
	confirmed := r.swarm.takeTally()
	busy, err5 := r.busySeconds()
	if err := errors.Join(err, err0, err1, err2, err3, err4, err5); err != nil || len(confirmed.waits) == 0 {
		return cmp.Or(err, errors.New("no segment was confirmed"))
	}
	count := float64(len(confirmed.waits))
	r.segments += len(confirmed.waits)
	r.figure(fleetMedian, median(confirmed.waits))
	r.figure(fleetP99, percentile(confirmed.waits, 99))
	r.figure(fleetNodeCPU, microsEach(nodes.cpu-nodesBefore.cpu, len(confirmed.waits)))
	var all, views []float64
	for task, seconds := range busy {
		if all = append(all, seconds-busyBefore[task]); strings.HasPrefix(task, "views") {
			views = append(views, seconds-busyBefore[task])
		}
	}
	r.figure(fleetTaskCPU, 1e6*sumOf(all)/count)
	r.figure(fleetSkew, slices.Max(all)/sumOf(all)*float64(len(all)))
	r.figure(fleetViewSkew, slices.Max(views)/sumOf(views)*float64(len(views)))
	r.figure(fleetSegment, float64(confirmed.bytes)/count)
	r.figure(fleetWritten, (nodes.written-nodesBefore.written+servers.written-serversBefore.written)/count)
	if r.servers == nil {
		return nil
	}
	r.figure(fleetServerCPU, microsEach(servers.cpu-serversBefore.cpu, len(confirmed.waits)))
	stored, err := r.storedBytes()
	if err == nil {
		r.figure(fleetStored, stored/float64(r.segments))
	}
	return err
}

func sumOf(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum
}

// busySeconds is by task and node, as a task that moves counts from zero.
func (r *fleetRun) busySeconds() (map[string]float64, error) {
	rows, err := query[struct {
		Place   string
		Seconds float64
	}](r.site, "SELECT task || COALESCE(node, '') AS place, busy_seconds AS seconds FROM _tasks")
	busy := map[string]float64{}
	for _, row := range rows {
		busy[row.Place] = row.Seconds
	}
	return busy, err
}

// restart kills the first node. Its gateways notice at their next packet, which may be an interval away.
func (r *fleetRun) restart() error {
	n := r.nodes[0]
	cutOff := r.swarm.those(func(g *lightGateway) bool { return g.node != nil && g.node.String() == n.listen })
	if err := n.notePeak(); err != nil {
		return err
	}
	n.kill()
	began := time.Now()
	if err := r.startNode(n); err != nil {
		return err
	}
	return r.timeReturn(fleetRestart, began, cutOff)
}

func (r *fleetRun) recordMemory() error {
	peak := 0.0
	for _, n := range r.nodes {
		if err := n.notePeak(); err != nil {
			return err
		}
		peak = max(peak, n.peakMiB)
	}
	if r.figure(fleetNodeMemory, peak); len(r.nodes) == 1 {
		r.record(r.rows[0], peak)
	}
	return nil
}

func (r *fleetRun) checkTotals() error {
	r.swarm.quiet.Store(true)
	if err := r.awaitNone("hold segments", func(g *lightGateway) bool { return len(g.outbox) > 0 }); err != nil {
		return err
	}
	truth := r.swarm.truth()
	if err := r.await(200*time.Millisecond, patience, func() error { return r.hasCounted("stats", counted(truth.rows())) }); err != nil {
		return err
	}
	rows, err := query[stats](r.site, "SELECT device, SUM(n) AS n, SUM(mean * n) / SUM(n) AS mean, MIN(lo) AS lo, MAX(hi) AS hi FROM stats GROUP BY device")
	if err == nil {
		r.judge(truth.check(rows))
	}
	return err
}
