package field

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
)

var doubling = strings.NewReplacer("SUM(v)", "SUM(2 * v)")

// measureUntil has a gateway take a reading of 1 in each minute, from one through another.
func (g *gateway) measureUntil(first, last int) {
	for minute := first; minute <= last; minute++ {
		g.atMinute(minute)
		g.measure(1)
		g.pass(10 * time.Second)
	}
}

func TestLateRowOverwritesNoWindowOfAnEarlierInsert(t *testing.T) {
	eachNumberOfPartitions(t, readings+upserted+appended, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measureUntil(0, 2)
		f.apply(readings + doubling.Replace(upserted+appended))
		f.await(gatewayJob, "north,[job@2]")
		f.stopCloud(true)
		f.startCloud()
		g.broker.Publish(reading("d", dawn.Add(30*time.Second), 100))
		f.settleRows("upserted", "0,1,true; 1,1,true; 2,2,true")
		f.awaitRows("appended", "0,1; 1,1; 2,2")
		f.expect("SELECT source, kind FROM _rejects ORDER BY source", "job.appended,late; job.upserted,late")
	})
}

func TestGatewayThatReturnsToAJobRepeatsNoWindow(t *testing.T) {
	byGateway := strings.NewReplacer("GROUP BY", "GROUP BY gateway,")
	eachNumberOfPartitions(t, readings+byGateway.Replace(appended), func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measureUntil(0, 2)
		f.awaitRows("appended", "0,1; 1,1")
		f.apply("SET 'gateway.label.site' = 'elsewhere';" + readings + byGateway.Replace(appended))
		f.await(gatewayJob, "north,[]")
		next := readings + minutes + byGateway.Replace(doubling.Replace(appended))
		f.apply("SET 'gateway.label.site' = 'elsewhere';" + next)
		f.apply(next)
		g.measureUntil(4, 4)
		g.broker.Publish(reading("d", dawn.Add(30*time.Second), 100))
		f.settleRows("appended", "0,1; 1,1; 4,2")
		f.expect(sums, "0,100,[north]; 4,1,[]")
		f.expect("SELECT source, kind FROM _rejects", "job.appended,late")
	})
}

func TestBackfillThatIsSetLaterReachesTheSink(t *testing.T) {
	simulate(t, readings+upserted, func(t *testing.T, f *fleet) {
		f.join("north").measureUntil(0, 2)
		f.apply(readings + doubling.Replace(upserted))
		f.settleRows("upserted", "0,1,true; 1,1,true; 2,2,true")
		f.apply(readings + strings.Replace(doubling.Replace(upserted), "'database'", "'database', 'backfill' = 'true'", 1))
		f.settleRows("upserted", "0,2,true; 1,2,true; 2,2,true")
		f.expect("SELECT source, kind FROM _rejects", "")
	})
}

func TestEveryWindowThatIsOpenAtAChangeCatchesUp(t *testing.T) {
	const byMinute = "TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE)"
	over := func(windows string) string { return strings.Replace(upserted, byMinute, windows, 1) }
	hopping := over("HOP(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '2' MINUTE)")
	cascade := "CREATE VIEW inner_minutes AS SELECT window_time AS ts, SUM(v) AS v FROM " + byMinute + " GROUP BY window_start, window_end, window_time;\n" +
		over("TUMBLE(TABLE inner_minutes, DESCRIPTOR(ts), INTERVAL '3' MINUTE)")
	for name, c := range map[string]struct{ before, after, want string }{
		"hop":     {hopping, doubling.Replace(hopping), "1,1,true; 2,2,true; 3,2,true; 4,4,true; 5,2,true"},
		"cascade": {cascade, doubling.Replace(cascade), "0,1,true; 3,12,true"},
		"shorter": {over(strings.Replace(byMinute, "'1'", "'3'", 1)), doubling.Replace(upserted), "0,1,true; 3,2,true; 4,2,true; 5,2,true"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, readings+c.before, func(t *testing.T, f *fleet) {
				f.join("north").measureUntil(2, 5)
				f.apply(readings + c.after)
				f.settleRows("upserted", c.want)
			})
		})
	}
}

func TestGatewayThatWasBehindAtAChangeHasEachOfItsWindowsWritten(t *testing.T) {
	each := into("appended", "at TIMESTAMP(3), gateway STRING, total BIGINT, _complete BOOLEAN", "") +
		"SELECT window_start, gateway, SUM(v) FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY gateway, window_start, window_end;"
	simulate(t, "SET 'table.exec.source.idle-timeout' = '0';"+readings+each, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		south.measureUntil(0, 0)
		north.measureUntil(3, 3)
		f.apply("SET 'table.exec.source.idle-timeout' = '0';" + readings + doubling.Replace(each))
		f.await(gatewayJob, "north,[job@2]; south,[job@2]")
		f.awaitRows("appended", "0,south,1,false")
		south.broker.Publish(reading("d", dawn.Add(90*time.Second), 10))
		south.measureUntil(5, 5)
		f.settleRows("appended", "0,south,1,false; 1,south,20,true")
	})
}

func TestGatewayThatNeverHeardOfBeingLeftOutStaysMissing(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		north, south := f.join("north", "site", "a"), f.join("south", "site", "b")
		south.measure(10)
		north.measureUntil(0, 0)
		south.link(0, 0)
		south.broker.SetDown(true)
		south.measure(10)
		f.apply("SET 'gateway.label.site' = 'a';" + countAndSum)
		north.measureUntil(3, 3)
		f.apply(countAndSum)
		south.link(1, 1)
		f.await(gatewayJob, "north,[job@3]; south,[job@3]")
		f.expect("SELECT total, _missing FROM minutes ORDER BY window_start LIMIT 1", "11,[south]")
		south.broker.SetDown(false)
		f.settle(sums, "0,21,[]; 3,1,[]")
	})
}

func TestRollbackToTheVersionOnTrialIsRefused(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.join("north")
		_, err := f.change(cloud.JobChange{SQL: readings + twofold, Stages: []string{"1"}, Soak: "manual"})
		f.must(err)
		_, err = f.cloud.RollBackJob(t.Context(), "job", cloud.Rollback{To: 2})
		f.contains("the refusal", fmt.Sprint(err), "is on trial")
		f.expect("SELECT version, on_trial FROM _jobs", "1,2")
	})
}

func TestGatewayThatGoesStraightToATrialIsNotBehind(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(0, 0)
		f.apply(readings + twofold)
		_, err := f.change(cloud.JobChange{SQL: readings + twofold + forwarded, Stages: []string{"1"}, Soak: "manual"})
		f.must(err)
		g.link(1, 1)
		f.settle("SELECT version, on_trial, behind FROM _jobs", "2,3,0")
	})
}

func TestBackfillOfAViewThatWasAlwaysThereAddsNothing(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.join("north").measureUntil(0, 1)
		f.apply(readings + strings.Replace(minutes, "minutes AS", "minutes WITH ('backfill' = 'true') AS", 1))
		f.await(backfills, "done")
		f.settle(sums, "0,1,[]; 1,1,[]")
	})
}
