//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/blinklist/blinklist/flow"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/dataflow"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
)

type townReading struct{ X, Y, Level int64 }

// The sensors are about 100 m apart. A result sums the levels that a twin sees, or else the results of the round before.
func townKind(name string, rounds int) flow.TwinKind[townReading, int64, int64] {
	return flow.NewTwinKind(name,
		func(self flow.Self[townReading], r townReading) error {
			*self.State() = r
			return nil
		},
		func(r townReading, links flow.Links) int64 {
			links.At(float64(r.Y)*0.0009, float64(r.X)*0.0009)
			links.Near(150)
			links.In("block " + strconv.FormatInt(r.X/5*1000+r.Y/5, 10))
			return r.Level
		},
		func(_ flow.Peer[int64, int64], linked []flow.Peer[int64, int64]) (sum int64, _ error) {
			for _, peer := range linked {
				sum += *cmp.Or(peer.Result, &peer.Shared)
			}
			return sum, nil
		}, flow.TwinOptions{Rounds: rounds, MaxRadius: 150})
}

var _, _ = townKind("level@1", 0), townKind("relayed@1", 3)

const townJob = `CREATE TABLE readings (
  sensor STRING, ts TIMESTAMP(3), x BIGINT, y BIGINT, v BIGINT, gateway STRING, WATERMARK FOR ts AS ts
) WITH ('connector' = 'mqtt', 'gateway.key' = 'sensor');
CREATE FUNCTION near_sum AS 'level@1' LANGUAGE GO;
CREATE FUNCTION far_sum AS 'relayed@1' LANGUAGE GO;
CREATE MATERIALIZED VIEW level AS SELECT * FROM TABLE(near_sum(TABLE readings PARTITION BY sensor, DESCRIPTOR(ts), x, y, v));
CREATE MATERIALIZED VIEW relayed AS SELECT * FROM TABLE(far_sum(TABLE readings PARTITION BY sensor, DESCRIPTOR(ts), x, y, v));
CREATE MATERIALIZED VIEW latest AS SELECT sensor AS twin, v AS result, ts, x, y, gateway FROM readings
QUALIFY ROW_NUMBER() OVER (PARTITION BY sensor ORDER BY ts DESC) = 1;`

func sensorName(i int) string { return "sensor " + strconv.Itoa(i) }

// town runs one view over a square of sensors, divided between the two sides as a fleet would have it.
type town struct {
	view   *plan.Query
	side   int
	levels []int64
	now    int64
	err    error

	feed *operator.Partial
	// own is nil for the latest rows, and twins too. Those are in result.
	own, cloud *dataflow.Graph
	twins      *dataflow.TwinTable
	result     *dataflow.Result
	shipped    *column.Batch

	ownCPU, cloudCPU time.Duration
	committed        int
}

func newTown(view string, side int) (*town, error) {
	job, err := plan.Compile("town.sql", townJob)
	if err != nil {
		return nil, err
	}
	t := &town{side: side, levels: make([]int64, side*side), now: 1_700_000_000e6}
	for _, q := range job.Queries {
		if q.Name == view {
			t.view = q
		}
	}
	reject := func(_ rejects.Kind, reason string) { t.err = errors.New(reason) }
	feed := t.view.Graph.Feeds[0]
	t.feed, t.result, t.shipped = operator.NewPartial(feed), dataflow.NewResult(t.view.Graph), column.NewBatch(feed.Shipped)
	t.cloud = dataflow.New(t.view.Graph, dataflow.Config{Split: true, Reject: reject, Output: func(b *column.Batch) { t.result.Apply(b, t.now) }})
	if t.twins = t.cloud.KeepTwins(t.view.Graph); feed.Local != nil {
		t.shipped = column.NewBatch(feed.Local.Root.Columns)
		t.own = dataflow.New(feed.Local, dataflow.Config{Reject: reject, Output: func(b *column.Batch) { t.shipped.AppendAll(b) }})
	}
	return t, nil
}

// step takes some sensors' readings through both sides, and commits.
func (t *town) step(readings int, sensor func(k int) int) {
	rows := column.NewBatch(t.view.Graph.Feeds[0].Source.Columns)
	for ; rows.Len < readings; rows.Len++ {
		i := sensor(rows.Len)
		t.now += 1000
		t.levels[i] = t.now / 1000 % 997
		rows.Columns[0].AppendString(sensorName(i))
		for c, number := range []int64{t.now, int64(i % t.side), int64(i / t.side), t.levels[i]} {
			rows.Columns[1+c].AppendInt(number)
		}
		rows.Columns[5].AppendString("gateway " + strconv.Itoa(i/1000))
	}
	began, at := processCPU(), keyed.Time{Mark: t.now, Closed: t.now, Now: t.now}
	t.feed.Push(rows, func(_ int, reason string) { t.err = errors.New(reason) })
	t.feed.Flush(math.MaxInt32, func(pane int64, b *column.Batch) {
		if t.own != nil {
			t.own.Push(0, pane, b)
		} else {
			t.shipped.AppendAll(b)
		}
	})
	if t.own != nil {
		t.own.Flush(at)
	}
	between, put := processCPU(), func(key string, value []byte) { t.committed += len(key) + len(value) }
	t.cloud.Push(0, 0, t.shipped)
	t.cloud.Flush(at)
	t.result.Flush(at, 0)
	t.cloud.Save(put, "", false)
	t.result.Save(put, "", false)
	t.shipped.Reset()
	t.ownCPU, t.cloudCPU = t.ownCPU+between-began, t.cloudCPU+processCPU()-between
}

// closeTime lets go of the rows that are kept for late ones.
func (t *town) closeTime() {
	t.now += 1000
	t.step(0, nil)
}

func (t *town) query(sql string, wantRows int, check func(b *column.Batch, row int) error) error {
	selected, err := plan.CompileSelect(sql, []plan.Relation{{Name: t.view.Name, Columns: t.view.Columns}}, time.Time{})
	if err != nil {
		return err
	}
	rows, err := dataflow.Select(context.Background(), selected, func(_ string, yield func(*column.Batch) bool) {
		if t.twins != nil {
			t.twins.Scan(selected, yield)
		} else {
			t.result.Scan(yield)
		}
	}, 1<<30, func(_ int, reason string) { t.err = errors.New(reason) })
	if err == nil && rows.Len != wantRows {
		err = fmt.Errorf("%d rows, and not %d", rows.Len, wantRows)
	}
	for row := 0; err == nil && row < rows.Len; row++ {
		err = check(rows, row)
	}
	return cmp.Or(err, t.err)
}

// check holds every sensor's result to sums over the square.
func (t *town) check() error {
	want := t.levels
	for range map[string]int{"level": 1, "relayed": 4}[t.view.Name] {
		sums := make([]int64, len(want))
		for i := range sums {
			x, y := i%t.side, i/t.side
			for row := max(y-1, 0); row <= min(y+1, t.side-1); row++ {
				for _, level := range want[row*t.side:][max(x-1, 0):min(x+2, t.side)] {
					sums[i] += level
				}
			}
			sums[i] -= want[i]
		}
		want = sums
	}
	sql := "SELECT CAST(SUBSTRING(twin FROM 8) AS INT), `result` FROM " + t.view.Name + " WHERE twin LIKE 'sensor%'"
	return t.query(sql, len(want), func(b *column.Batch, row int) error {
		if i, got := b.Columns[0].Ints[row], b.Columns[1].Ints[row]; got != want[i] {
			return fmt.Errorf("sensor %d has %d, and not %d", i, got, want[i])
		}
		return nil
	})
}
