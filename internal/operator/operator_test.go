package operator_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
)

const (
	readings = `CREATE TABLE readings (device STRING, ts TIMESTAMP(3), temperature DOUBLE, WATERMARK FOR ts AS ts);`
	hotPath  = `SELECT device, window_start, COUNT(*), AVG(temperature), MIN(temperature), MAX(temperature)
		FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY device, window_start, window_end`
)

func compile(t testing.TB, query string) *plan.Query {
	t.Helper()
	job, err := plan.Compile("test.sql", readings+query)
	if err != nil {
		t.Fatal(err)
	}
	return job.Queries[0]
}

// devices returns one reading from each of a range of devices.
func devices(q *plan.Query, first, count int) *column.Batch {
	b := column.NewBatch(q.Source.Columns)
	for i := first; i < first+count; i++ {
		b.Columns[0].AppendString(fmt.Sprintf("device-%06d", i))
		b.Columns[1].AppendInt(1_710_028_800_000_000 + int64(i%1000)*1000)
		b.Columns[2].AppendFloat(float64(i%997) / 4)
		b.Len++
	}
	return b
}

func noReports(t testing.TB) operator.Report {
	return func(origin int, reason string) { t.Errorf("row %d: %s", origin, reason) }
}

// A gateway and a cloud of different releases each plan the job, so what a query ships is a format.
func TestShippedPartialsOfVersion1StillMerge(t *testing.T) {
	q := compile(t, `SELECT device, COUNT(*), AVG(temperature), MIN(temperature), SUM(CAST(temperature AS DECIMAL(5, 2))), AVG(CHAR_LENGTH(device))
		FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY device, window_start`)
	const version1 = "020000001a0000186465766963652d30303030303536000202000202000102048080808080808004ffffffffffffff03000102028080808080808004ffffffffffffff0b00020200fa01de020000000000000202001a1a0000000000"
	partial := operator.NewPartial(q)
	partial.Push(devices(q, 5, 2), noReports(t))
	partial.Push(devices(q, 6, 1), noReports(t))
	partial.Flush(1<<20, func(_ int64, b *column.Batch) {
		if got := hex.EncodeToString(b.Encode()); got != version1 {
			t.Errorf("shipped %s", got)
		}
	})
	data, _ := hex.DecodeString(version1)
	b, err := column.Decode(data, q.Shipped)
	if err != nil {
		t.Fatal(err)
	}
	state := operator.NewState(q)
	if err := state.Merge(b); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, v := range operator.Finish(q, 0, []*operator.State{state}, noReports(t)).Columns {
		got = append(got, string(v.AppendText(nil, 1)))
	}
	if want := []string{"device-000006", "2", "1.5", "1.5", "3.00", "13"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestCommentEndsAtABareCarriageReturn(t *testing.T) {
	if q := compile(t, "SELECT device -- and\r, ts FROM readings"); len(q.Columns) != 2 {
		t.Fatal(q.Columns)
	}
}

func BenchmarkPush(b *testing.B) {
	q := compile(b, hotPath)
	scan, p, rows, report := operator.NewScan(q.Source), operator.NewPartial(q), devices(q, 0, 1000), noReports(b)
	b.ReportAllocs()
	for b.Loop() {
		p.Push(scan.Rows(rows, report), report)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows.Len), "ns/row")
}

func TestPushDoesNotAllocateForRows(t *testing.T) {
	for _, query := range []string{hotPath, `
		SELECT UPPER(SUBSTRING(device, 1, 10)), SUM(CAST(temperature AS DECIMAL(9, 2)) * 1.5 / 7), MAX(TRIM(device) || 'x'),
			MIN(ROUND(temperature, 1)), COUNT(*) FILTER (WHERE EXTRACT(DAY FROM ts) IN (1, 10) AND device LIKE '%1_')
		FROM readings WHERE temperature BETWEEN 1 AND 200 GROUP BY 1`, `
		SELECT COUNT(DISTINCT device), PERCENTILE(temperature, 0.5), HISTOGRAM(temperature, ARRAY[1, 9]), STDDEV(temperature),
			VAR_POP(CHAR_LENGTH(device)), CORR(temperature, SECOND(ts)), LAST_VALUE(device), APPROX_COUNT_DISTINCT(device),
			APPROX_PERCENTILE(temperature, 0.5), APPROX_TOP_K(device) FROM readings`,
	} {
		q := compile(t, query)
		p, rows, report := operator.NewPartial(q), devices(q, 0, 1000), noReports(t)
		if allocations := testing.AllocsPerRun(10, func() { p.Push(rows, report) }); allocations > 0 {
			t.Errorf("%v allocations for each batch of %s", allocations, query)
		}
	}
}

func TestSizeIsCloseToTheHeap(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, query := range []string{
		hotPath, "SELECT * FROM readings", "SELECT MAX(device) FROM readings GROUP BY device",
		"SELECT COUNT(DISTINCT device) FROM readings", "SELECT PERCENTILE(temperature, 0.5) FROM readings GROUP BY device",
		"SELECT LAST_VALUE(device) FROM readings GROUP BY device", "SELECT STDDEV(temperature), VAR_POP(SECOND(ts)) FROM readings GROUP BY device",
		"SELECT APPROX_TOP_K(device) FROM readings", "SELECT APPROX_COUNT_DISTINCT(device) FROM readings GROUP BY temperature",
		"SELECT APPROX_COUNT_DISTINCT(device) FROM readings GROUP BY FLOOR(temperature / 4)",
	} {
		q := compile(t, query)
		p, before := operator.NewPartial(q), heap()
		for first := 0; first < 100_000; first += 500 {
			p.Push(devices(q, first, 500), noReports(t))
		}
		size, held := p.Size(), heap()-before
		if size < held*8/10 || size > held*12/10 {
			t.Errorf("Size is %d, and the heap grew by %d, for %s", size, held, query)
		}
		p.Flush(1<<16, func(int64, *column.Batch) {})
		if left := heap() - before; left > held/10 {
			t.Errorf("a flush left %d of %d bytes, for %s", left, held, query)
		}
		runtime.KeepAlive(p)
	}
}

func TestMergeRefusesOtherShapes(t *testing.T) {
	q := compile(t, hotPath)
	state := stateOf(t, q, devices(q, 0, 3))
	before := state.Export().Encode()
	short, retracted := state.Export(), state.Export()
	short.Columns[2].Truncate(1)
	retracted.Retracts = []bool{false, true, false}
	for name, b := range map[string]*column.Batch{"other columns": devices(q, 0, 3), "a short column": short, "a retraction": retracted} {
		if err := state.Merge(b); err == nil || !slices.Equal(state.Export().Encode(), before) {
			t.Errorf("%s: got error %v, or the state changed", name, err)
		}
	}
}

func stateOf(t *testing.T, q *plan.Query, rows *column.Batch) *operator.State {
	t.Helper()
	p, state := operator.NewPartial(q), operator.NewState(q)
	p.Push(rows, noReports(t))
	p.Flush(1<<20, func(_ int64, b *column.Batch) {
		if err := state.Merge(b); err != nil {
			t.Fatal(err)
		}
	})
	return state
}

func TestAnyPartialValuesRestore(t *testing.T) {
	q := compile(t, `SELECT FLOOR(ts TO MONTH), AVG(CAST(temperature AS INT)), AVG(CAST(temperature AS DECIMAL(38, 30))) / 3,
		SUM(temperature), CEIL(MAX(ts) TO YEAR), MIN(device) FROM readings GROUP BY ts`)
	random := rand.New(rand.NewPCG(1, 2))
	extreme := func() int64 { return []int64{0, 1, -1, 2, math.MinInt64, math.MaxInt64}[random.IntN(6)] }
	for range 300 {
		b := column.NewBatch(q.Shipped)
		for ; b.Len < 4; b.Len++ {
			for _, v := range b.Columns {
				switch kind := v.Type.Kind; {
				case kind == column.String || random.IntN(8) == 0:
					v.AppendNull()
				case kind == column.Double:
					v.AppendFloat(math.Float64frombits(uint64(extreme())))
				case kind == column.Decimal:
					v.AppendDecimal(column.Int128{Hi: extreme(), Lo: uint64(extreme())})
				default:
					v.AppendInt(extreme())
				}
			}
		}
		state, restored := operator.NewState(q), operator.NewState(q)
		if err := errors.Join(state.Merge(b), restored.Merge(state.Export())); err != nil {
			t.Fatal(err)
		}
		finish := func(s *operator.State) []string {
			return render(operator.Finish(q, 0, []*operator.State{s}, func(int, string) {}))
		}
		if got, want := finish(restored), finish(state); !slices.Equal(got, want) {
			t.Fatalf("restored as %q, from %q", got, want)
		}
	}
}

func TestFinishInSeveralGoroutines(t *testing.T) {
	q := compile(t, "SELECT device || '!', AVG(CAST(temperature AS DECIMAL(9, 2))) * 2 FROM readings GROUP BY device")
	panes := []*operator.State{stateOf(t, q, devices(q, 0, 50)), stateOf(t, q, devices(q, 25, 50))}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			one, both := operator.Finish(q, 0, panes[:1], noReports(t)), operator.Finish(q, 0, panes, noReports(t))
			if one.Len != 50 || both.Len != 75 || render(both)[30] != "device-000030! | 15.000000" {
				t.Errorf("got %d and %d rows: %q", one.Len, both.Len, render(both))
			}
		})
	}
	group.Wait()
}

func TestRunComputesLittleAtATime(t *testing.T) {
	q, bounds := compile(t, hotPath), "0"
	for i := range 999 {
		bounds += fmt.Sprint(",", i+1)
	}
	for query, want := range map[string]string{
		"SELECT CARDINALITY(HISTOGRAM(temperature, ARRAY[" + bounds + "])) FROM r GROUP BY device LIMIT 1": "1001",
		"SELECT SUM(CARDINALITY(h)) FROM (SELECT HISTOGRAM(1, ARRAY[0, 2]) AS h FROM r GROUP BY device)":   "30000",
		"SELECT MAX(CHAR_LENGTH(LPAD(device, 500000, 'x'))) FROM (SELECT device FROM r LIMIT 60)":          "500000",
		"SELECT 0" + strings.Repeat(", CHAR_LENGTH(LPAD(device, 1000000, 'x'))", 100) + " FROM r LIMIT 1":  "build fewer or shorter",
		"SELECT MAX(CHAR_LENGTH(LPAD(device, IF(device < 'device-009940', 1, 500000), 'x'))) FROM r":       "500000",
	} {
		s, err := plan.CompileSelect(query, []plan.Relation{{Name: "r", Columns: q.Source.Columns}}, now)
		if err != nil {
			t.Fatal(err)
		}
		rows := devices(q, 0, 10_000)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		result, err := operator.Run(s, func(yield func(*column.Batch) bool) { yield(rows) }, 4<<20, noReports(t))
		runtime.ReadMemStats(&after)
		got := fmt.Sprint(err)
		if !errors.Is(err, operator.ErrTooLarge) {
			got = strings.Join(render(result), "\n")
		}
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 48 || got != want && (err == nil || !strings.Contains(got, want)) {
			t.Errorf("%.70s: allocated %d MiB and gave %.70q; want %q", query, allocated, got, want)
		}
	}
}

func TestRunHoldsLittle(t *testing.T) {
	q := compile(t, hotPath)
	for _, c := range []struct {
		query   string
		batches int // how many it reads, of 100
		want    string
	}{
		{"SELECT device FROM r LIMIT 1 OFFSET 700", 2, "device-000700"},
		{"SELECT device FROM r ORDER BY temperature DESC, device DESC LIMIT 1 OFFSET 1", 100, "device-048852"},
		{"SELECT COUNT(*) FROM r GROUP BY temperature > 0 ORDER BY 1 LIMIT 1", 100, "51"},
		{"SELECT device FROM r", 8, "add a filter or a LIMIT"},
		{"SELECT device FROM r ORDER BY 1", 8, "add a filter or a LIMIT"},
		{"SELECT COUNT(*) FROM r GROUP BY device LIMIT 1", 3, "add a filter"},
	} {
		s, err := plan.CompileSelect(c.query, []plan.Relation{{Name: "r", Columns: q.Source.Columns}}, now)
		if err != nil {
			t.Fatal(err)
		}
		batches := 0
		result, err := operator.Run(s, func(yield func(*column.Batch) bool) {
			for more := true; more && batches < 100; batches++ {
				more = yield(devices(q, batches*500, 500))
			}
		}, 64<<10, noReports(t))
		got := fmt.Sprint(err)
		if !errors.Is(err, operator.ErrTooLarge) {
			got = strings.Join(render(result), "\n")
		}
		if batches != c.batches || got != c.want && (err == nil || !strings.Contains(got, c.want)) {
			t.Errorf("%s: read %d batches and gave %q; want %d and %q", c.query, batches, got, c.batches, c.want)
		}
	}
}
