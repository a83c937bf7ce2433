package field

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/offload"
)

// steadily has some gateways each take four readings a second.
func (f *fleet) steadily(d time.Duration, gateways ...*gateway) {
	for range d / time.Second {
		for _, g := range gateways {
			g.measure(1, 2, 3, 4)
		}
		f.pass(time.Second)
	}
}

func TestVitalsTellWhatAnOfflineGatewayMustHaveGathered(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		f.steadily(3*time.Minute, g)
		f.expect("SELECT gateway, estimated, ROUND(messages_per_second), backlog_bytes < 2000, disk_left_seconds > 86400, "+
			"received_bytes BETWEEN 20000 AND 40000, saved_bytes = received_bytes - link_bytes FROM _vitals", "north,false,4.0,true,true,true,true")
		g.link(0, 0)
		f.steadily(10*time.Minute, g)
		f.expect(fmt.Sprintf("SELECT estimated, backlog_bytes / %d.0 BETWEEN 0.7 AND 1.3 FROM _vitals", g.edge.Status().BacklogBytes), "true,true")
	})
}

func TestVitalsKeepToTheirShareOfABudgetButTellOfAReturn(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		const reportedAt = "SELECT reported_at FROM _vitals"
		g := f.joinOver(offload.QUIC, frugal)
		f.steadily(5*time.Minute, g)
		f.expect("SELECT ROUND(messages_per_second), disk_left_seconds > 0 FROM _vitals", "4.0,true")
		last := f.query(reportedAt)
		f.steadily(5*time.Minute, g)
		f.expect(reportedAt, last)
		g.link(0, 0)
		f.steadily(2*time.Minute, g)
		g.link(1, 1)
		f.await(totals, "2880,7200")
		if f.query(reportedAt) == last {
			t.Fatal("it came back, and told nothing")
		}
	})
}

func TestVitalsFollowALargerBudgetAtOnce(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.joinOver(offload.QUIC, frugal)
		f.steadily(6*time.Minute, g)
		f.setFor(labelled(), offload.Settings{LinkBytes: 1000 * linkBudget}, 1)
		f.steadily(2*time.Minute, g)
		f.expect("SELECT reported_at > NOW() - INTERVAL '1' MINUTE FROM _vitals", "true")
	})
}

func TestVitalsTellOfAStallThoughNoSegmentBegins(t *testing.T) {
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.diskBytes = 4 << 20
		g.start()
		f.pass(5 * time.Second)
		g.wire.setRate(1000) // a segment then takes two minutes
		for !strings.Contains(strings.Join(g.edge.Status().Problems, ""), "backlog fills the budget") {
			g.publishNoise(300_000)
			f.pass(2 * time.Second)
		}
		if f.pass(time.Minute); f.cloudMetric("fleet_stalled_gateways") != 1 {
			t.Fatal("the cloud has not heard of the stall")
		}
	})
}

func TestEstimatedBacklogOutlastsACallInTheReserve(t *testing.T) {
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		g := f.joinOver(offload.QUIC, frugal)
		for range time.Hour / (5 * time.Second) {
			g.publishRows(1, rowBytes)
			f.pass(5 * time.Second)
		}
		g.awaitProblem("only the reserve")
		g.alarm(1, time.Minute)
		f.await("SELECT estimated FROM _vitals", "true")
		backlog := g.edge.Status().BacklogBytes
		f.expect(fmt.Sprintf("SELECT backlog_bytes / %d.0 BETWEEN 0.7 AND 1.3 FROM _vitals", backlog), "true")
		if shown := f.cloudMetric("fleet_backlog_bytes"); shown < 0.7*float64(backlog) {
			t.Fatalf("the metric has %.0f of %d bytes", shown, backlog)
		}
	})
}

func TestGraphShowsTheSplitAndWhatHoldsItBack(t *testing.T) {
	eachNumberOfPartitions(t, countAndSum+forwarded, func(t *testing.T, f *fleet) {
		north, south := f.joinAt("north", "partials"), f.joinAt("south", "rows")
		f.steadily(2*time.Minute, north, south)
		f.expect("SELECT node, side, inputs, cuts, backpressure FROM _graph", "table:readings,gateway,[],[],[]; "+
			"part:minutes,gateway,[table:readings],[partials=1,rows=1],[]; view:minutes,cloud,[part:minutes],[],[]; "+
			"part:forwarded/1,gateway,[table:readings],[partials=1,rows=1],[]; insert:forwarded,cloud,[part:forwarded/1],[],[]; sink:forwarded,cloud,[insert:forwarded],[],[]")
		f.expect("SELECT node FROM _graph WHERE rate BETWEEN 6 AND 10", "table:readings; part:forwarded/1; insert:forwarded; sink:forwarded")
		f.expect("SELECT lag_seconds < 10, state_bytes > 0 FROM _graph WHERE kind = 'view'", "true,true")

		south.link(0, 0)
		f.destination.setDown("forwarded", true)
		f.steadily(2*time.Minute, north, south)
		f.expect("SELECT slowest, lag_seconds BETWEEN 120 AND 130 FROM _graph WHERE kind = 'view'", "south,true")
		f.contains("the backpressure", f.query("SELECT backpressure FROM _graph"), "1 of 2 gateways offline", "rows wait: connection refused")
	})
}

func TestMissingGatewaysCanBeCountedAndSampled(t *testing.T) {
	eachNumberOfPartitions(t, countAndSum, func(t *testing.T, f *fleet) {
		var all []*gateway
		for i := range 10 {
			all = append(all, f.join(fmt.Sprint("g", i)))
		}
		f.steadily(10*time.Second, all...)
		const newest = " FROM minutes ORDER BY window_start DESC LIMIT 1"
		f.expect("SELECT _missing_count"+newest, "10")
		f.expect("SELECT _missing_first"+newest, "[g0,g1,g2,g3,g4,g5,g6,g7]")
		all[9].link(0, 0)
		f.steadily(2*time.Minute, all[:9]...)
		f.expect("SELECT _complete, _missing_count, _missing_first, _missing FROM minutes ORDER BY window_start LIMIT 1", "false,1,[g9],[g9]")
	})
}

func TestVersionOnTrialCountsTheGatewaysThatRunIt(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.join("first")
		away := f.join("away")
		f.join("third")
		away.link(0, 0)
		_, err := f.change(cloud.JobChange{SQL: readings + twofold, Stages: []string{"name:first,away"}, Soak: "manual"})
		f.must(err)
		const counts = "SELECT version, state, gateways FROM _versions"
		f.settle(counts, "1,in force,3; 2,on trial,1")
		away.link(1, 1)
		f.await(counts, "1,in force,3; 2,on trial,2")
	})
}

func TestGatewayWithNoJobIsKnownToHaveDelivered(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.join("north").measure(1)
		f.await(totals, "1,1")
		f.apply("SET 'gateway.label.site' = 'elsewhere';" + countAndSum)
		f.join("south")
		f.pass(20 * time.Minute)
		f.expect("SELECT name, jobs, delivered_through > NOW() - INTERVAL '6' MINUTE FROM _gateways", "north,[],true; south,[],true")
		f.expect("SELECT kind FROM _rejects", "")
		f.apply(countAndSum)
		f.await(gatewayJob, "north,[job@3]; south,[job@3]")
		f.expect(totals, "1,1")
	})
}
