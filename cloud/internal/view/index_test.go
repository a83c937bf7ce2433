package view

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	minute = int64(time.Minute / time.Microsecond)
	epoch  = 28_000_000 * minute

	fleetTables = `CREATE TABLE t (ts TIMESTAMP(3), gateway STRING METADATA, WATERMARK FOR ts AS ts) WITH ('connector' = 'mqtt', 'format' = 'json');
CREATE TABLE counts (window_end TIMESTAMP(3), n BIGINT) WITH ('connector' = 'kafka', 'format' = 'json');`
	fleetWindows = ` window_end, COUNT(*) AS n FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end`
)

func planFleet(t testing.TB, statement string) *plan.Job {
	t.Helper()
	job, err := plan.Compile("job.sql", fleetTables+statement)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// walk works out the plain way what the index keeps for advance and unlessBackfilling.
func walk(v *View, s *scope, now int64) (slowest, fastest, delivered int64, backfilling bool) {
	slowest, fastest, delivered = never, watermark.None, never
	for _, m := range s.members {
		fastest, backfilling = max(fastest, m.Watermark), backfilling || m.RemovedAt == 0 && m.Backfill.running()
		if m.RemovedAt != 0 || v.Settings.MaxWait != 0 && now-m.Heard > v.Settings.MaxWait.Microseconds() {
			continue
		}
		if backfilling = backfilling || m.CatchUp.running(); m.Backfill.running() || m.CatchUp.running() {
			delivered = watermark.None
		}
		if delivered = min(delivered, m.Delivered); !m.Idle {
			slowest = min(slowest, m.Watermark)
		}
	}
	return slowest, fastest, delivered, backfilling
}

func waitedByWalk(v *View) map[uint64]int64 {
	waited, w := map[uint64]int64{}, v.Query.Window
	for id, m := range v.members {
		end := max(m.scope.wanted, m.scope.timer)
		if m.Watermark != watermark.None && m.RemovedAt == 0 && m.Watermark < end && w.LastEnd(w.PaneOf(m.Newest)) < end {
			waited[id] = end
		}
	}
	return waited
}

func compareWithWalk(t *testing.T, v *View, now int64) {
	t.Helper()
	want, got, waits := waitedByWalk(v), map[uint64]int64{}, map[*scope]bool{}
	if v.EachWaiting(func(id uint64, end int64) { got[id] = end }); !maps.Equal(got, want) {
		t.Fatalf("waits for %v, want %v", got, want)
	}
	for id, m := range v.members {
		if end, waiting := v.Waiting(id); waiting != (want[id] != 0) || waiting && end != want[id] {
			t.Fatalf("Waiting(%d) = %d, %t, want %d", id, end, waiting, want[id])
		}
		waits[m.scope] = waits[m.scope] || want[id] != 0
	}
	for _, s := range v.scopes {
		all := v.summaryAt(s, now)
		slowest, fastest, delivered, backfilling := walk(v, s, now)
		if all.slowest != slowest || all.fastest != fastest || all.delivered != delivered || all.backfilling != backfilling || s.waits() != waits[s] {
			t.Fatalf("the summary is %+v, want %d, %d, %d, %t and %t", *all, slowest, fastest, delivered, backfilling, waits[s])
		}
		for start := now - now%minute - 12*minute; start < now+2*minute; start += minute {
			if missing := s.missing(start, start+minute); s.complete(start, start+minute) != (len(missing) == 0) {
				t.Fatalf("complete is wrong for the window at %d, which lacks %v", start, missing)
			}
		}
	}
}

func changeAtRandom(t *testing.T, random *rand.Rand, v *View, id uint64, now int64) {
	recent := func() int64 { return v.Query.Window.PaneOf(now) - random.Int64N(8)*minute - random.Int64N(2) }
	v.Join(id, ingest.Gateway{Name: fmt.Sprint(id)}, now)
	switch random.IntN(60) {
	case 0:
		v.Remove(id, now)
	case 1:
		v.Lose(id, offload.Bulk, now)
	case 2:
		at := recent()
		v.Lack(id, offload.Span{First: at, Last: at})
	case 3:
		v.Predate(id, recent())
	case 4:
		v.Park(id, offload.Part{Cut: []offload.Cut{offload.Partials, offload.Rows}[random.IntN(2)], Pane: recent()}, now)
	case 5, 6:
		v.RetryParked(now, func(uint64, offload.Part) ([]offload.Part, bool) { return nil, true })
	case 7:
		if random.IntN(3) == 0 {
			v.AwaitCatchUps(recent())
		}
		v.AwaitBackfills()
	case 8:
		v.AbandonBackfills()
	case 9, 10, 11, 12, 13:
		scan := &offload.Scan{Number: random.Uint64N(5) / 4, Done: random.IntN(3) > 0, Lacks: offload.Spans{{First: now - 8*minute, Last: recent()}}[:random.IntN(2)]}
		scan.ID = []offload.QueryID{v.ID, CatchUpID(v.ID)}[random.IntN(2)]
		v.TakeBackfill(id, scan, []offload.Part{{Query: v.ID, Cut: offload.Partials, Pane: recent()}}, now, func([]offload.Part) { compareWithWalk(t, v, now) })
	case 14, 15:
		v.Settings.MaxWait = time.Duration(random.IntN(4)) * time.Minute
	case 16, 17:
		v.Tick(now)
	case 24:
		if random.IntN(4) == 0 {
			v.Release(id, now)
		} else if !v.members[id].Left {
			v.Rejoin(id, now)
		}
	case 18, 19, 20:
		v.want(v.members[id].scope.name, recent())
	case 21, 22, 23:
		if _, err := v.Merge(id, offload.Bulk, offload.Part{Cut: offload.Partials, Pane: v.Query.Window.PaneOf(now), Rows: column.NewBatch(v.Query.Shipped).Encode()}, now); err != nil {
			t.Log(err) // the time has gone back to a closed window
		}
	default:
		var ask bool
		before := waitedByWalk(v)
		if random.IntN(5) == 0 {
			ask = v.Reach(id, recent(), now)
		} else {
			ask = v.Report(id, offload.Bulk, offload.Progress{Watermark: recent(), Newest: recent(), Before: watermark.None, Idle: random.IntN(4) == 0}, recent(), now)
		}
		if before[id] == 0 && waitedByWalk(v)[id] != 0 && !ask {
			t.Fatalf("gateway %d has come to be waited for, but is not to be asked", id)
		}
	}
}

func TestIndexAgreesWithAWalk(t *testing.T) {
	jobs := []*plan.Job{
		planFleet(t, "CREATE MATERIALIZED VIEW v AS SELECT"+fleetWindows),
		planFleet(t, "CREATE MATERIALIZED VIEW v AS SELECT gateway,"+fleetWindows+", gateway"),
	}
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, job := rand.New(rand.NewPCG(seed, 0)), jobs[seed%4/3]
			v, stored, now := New(1, job, job.Queries[0]), statecodec.Snapshot{}, epoch
			for range 250 {
				now += (random.Int64N(6) - 2) * minute / 4
				changeAtRandom(t, random, v, 1+random.Uint64N(1+seed%19), now)
				if compareWithWalk(t, v, now); random.IntN(40) > 0 {
					continue
				}
				v.Save(keyed.Into(stored), false)
				restored := New(1, job, job.Queries[0])
				for key, value := range stored {
					if err := restored.Restore(strings.TrimPrefix(key, Prefix(1)), value); err != nil {
						t.Fatal(err)
					}
				}
				restored.Restored()
				for id, m := range v.members {
					if got, want := string(asJSON(restored.members[id])()), string(asJSON(m)()); got != want {
						t.Fatalf("restored %s, want %s", got, want)
					}
				}
				v = restored
			}
		})
	}
}

// A tenth of the gateways are past the maximum wait, and each of the others reports every 10 s.
func BenchmarkReport(b *testing.B) {
	for _, kind := range []struct{ name, statement string }{
		{"view", "CREATE MATERIALIZED VIEW v AS SELECT" + fleetWindows},
		{"scoped", "CREATE MATERIALIZED VIEW v AS SELECT gateway," + fleetWindows + ", gateway"},
		{"sink", "INSERT INTO counts SELECT" + fleetWindows},
		{"scoped-sink", "INSERT INTO counts SELECT" + fleetWindows + ", gateway"},
	} {
		for _, members := range []int64{100, 5000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", kind.name, members), func(b *testing.B) {
				v, flush := newFleet(planFleet(b, kind.statement), members)
				live, i := members*9/10, int64(0)
				for b.Loop() {
					now := epoch + i*(minute/6)/live
					v.Report(uint64(i%live), offload.Bulk, offload.Progress{Watermark: now, Newest: now, Before: watermark.None}, now, now)
					flush(now)
					i++
				}
			})
		}
	}
}

// newFleet returns a job's view or feed, and what must follow each report.
func newFleet(job *plan.Job, members int64) (v *View, flush func(now int64)) {
	v, flush = New(1, job, job.Queries[0]), func(int64) {}
	for _, query := range job.Queries {
		if query.Graph != nil {
			v = New(1, job, query.Graph.Feeds[0])
			d := NewDerived(2, job, query, []*View{v}, nil)
			d.Deliver, flush = func(*column.Batch, connectors.Change) {}, func(now int64) { d.Flush(now) }
		}
	}
	v.Settings.MaxWait = time.Hour
	for id := range members {
		v.Join(uint64(id), ingest.Gateway{Name: fmt.Sprint(id)}, epoch-id/(members*9/10)*120*minute)
	}
	v.Tick(epoch)
	flush(epoch)
	return v, flush
}
