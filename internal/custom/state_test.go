package custom

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sequence"
	"github.com/blinklist/blinklist/statecodec"
)

// sorted gathers numbers, and panics at a negative one.
func sorted() *Folding[int, []int, []int] {
	return &Folding[int, []int, []int]{
		Add: func(all *[]int, n int) {
			if *all = append(*all, n); n < 0 {
				panic("negative")
			}
		},
		Merge: func(all *[]int, other []int) { *all = append(*all, other...) },
		Result: func(all []int) []int {
			slices.Sort(all)
			return all
		},
	}
}

func TestPartialsMergeAndAFailureSpoilsOnlyItsGroup(t *testing.T) {
	f := sorted().Register(fresh()).Aggregate
	grown := func() aggregate.Accumulator {
		a := f.State.New()
		a.Grow(3)
		return a
	}
	cloud := grown()
	for _, values := range [][]int{{5, 1, 3, 9}, {4, -1, 2, 9}, {7, 1, 6, 9}} {
		gateway, partial := grown(), column.NewBatch(f.State.Partial)
		gateway.Add([]int32{0, 1, 0, aggregate.Skip}, []*column.Vector{vectorOf(values...)}, nil)
		for group := range int32(3) {
			gateway.Export(group, partial.Columns)
		}
		cloud.Merge([]int32{0, 1, 2}, partial.Columns)
	}
	var failures []string
	out := column.NewVector(f.Result)
	f.Results(cloud, []int32{0, 1, 2}, out, func(reason string) { failures = append(failures, reason) })
	if texts(out) != "[2,3,4,5,6,7] null null" || len(failures) != 1 || !strings.HasSuffix(failures[0], ": negative") {
		t.Errorf("%s, with the failures %q", texts(out), failures)
	}
	partial := column.NewBatch(f.State.Partial)
	if cloud.Export(0, partial.Columns); texts(partial.Columns[0]) != "[5,3,4,2,7,6]" {
		t.Errorf("reading the result changed the state to %s", texts(partial.Columns[0]))
	}
}

func TestAGrowingStateIsMeasuredAndBounded(t *testing.T) {
	f := sorted().Register(fresh()).Aggregate
	a := f.State.New()
	a.Grow(1)
	const rows = 50_000
	a.Add(make([]int32, rows), []*column.Vector{vectorOf(make([]int, rows)...)}, nil)
	if held := rows * bits.UintSize / 8; a.Size() < held*9/10 || a.Size() > held*11/10 {
		t.Errorf("the size is %d, and it holds %d", a.Size(), held)
	}
	partial := column.NewBatch(f.State.Partial)
	a.Export(0, partial.Columns)
	if got := texts(partial.Columns[0]) + texts(partial.Columns[1]); got != `null"a group's state is larger than 256 KiB"` {
		t.Errorf("%.80s", got)
	}
}

// drive gives a machine one row for each second, with that second as its value, and then fires all
// its timers. Wherever reload says so, it goes on with a machine that is loaded from the saved state.
func drive(t *testing.T, f *Function, slide, size int64, seconds []int, reload func() bool) (results, reports []string, saved []byte) {
	t.Helper()
	newMachine := f.Table.Logic(slide*1e6, size*1e6)(func(reason string) { reports = append(reports, reason) })
	m, out := newMachine(), sequence.NewRows(f.Table.Results)
	save := func() {
		var w statecodec.Writer
		if m.Save(&w); reload() {
			r := statecodec.NewReader(w.Data)
			if m = newMachine(); len(w.Data) > 0 {
				m.Load(r)
			}
			if r.Err() != nil || r.Left() > 0 {
				t.Fatalf("loading %x: %v", w.Data, r.Err())
			}
		}
		saved = w.Data
	}
	fire := func(until int64) {
		for m.Due() <= until {
			m.Fire(out)
			save()
		}
	}
	for _, second := range seconds {
		at := int64(second) * 1e6
		fire(at)
		m.Step(&sequence.Rows{Batch: &column.Batch{Columns: []*column.Vector{vectorOf(second)}, Len: 1}, Times: []int64{at}}, 0, 1, out)
		save()
	}
	fire(sequence.Never - 1)
	for row, at := range out.Times {
		text := fmt.Sprint(float64(at) / 1e6)
		for _, v := range out.Columns {
			if v.Type.Kind == column.Timestamp {
				text += fmt.Sprint(" ", v.Ints[row]/1e6)
			} else {
				text += " " + string(v.AppendJSON(nil, row))
			}
		}
		results = append(results, text)
	}
	return results, reports, saved
}

// expectRun checks a machine's results, which must not depend on when it is reloaded.
func expectRun(t *testing.T, f *Function, slide, size int64, seconds []int, want string, wantReports int) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	for _, chance := range []float64{0, 0.5, 1} {
		got, reports, saved := drive(t, f, slide, size, seconds, func() bool { return random.Float64() < chance })
		if strings.Join(got, "; ") != want || len(reports) != wantReports || len(saved) > 0 {
			t.Errorf("got %s\nwant %s\nwith the reports %q and the state %x", strings.Join(got, "; "), want, reports, saved)
		}
	}
}

func TestTimersAndStateSurviveReloads(t *testing.T) {
	type state struct {
		deadline time.Time
		seen     map[int]bool
	}
	f := RegisterProcess(fresh(), func(k *Key[state, int], n int) error {
		if n == 4 {
			panic("four")
		}
		if k.State.seen == nil {
			k.State.seen = map[int]bool{}
		}
		k.DeleteTimer(k.State.deadline)
		k.State.seen[n], k.State.deadline = true, k.Time().Add(5*time.Second)
		k.SetTimer(k.State.deadline)
		return nil
	}, func(k *Key[state, int]) error {
		k.Emit(len(k.State.seen))
		k.Clear()
		return nil
	})
	expectRun(t, f, 0, 0, []int{1, 2, 4, 7, 20, 21, 25}, "7 2; 12 1; 30 3", 1)
}

func TestEndlessTimersAreCutOff(t *testing.T) {
	again := func(k *Key[struct{}, int]) error {
		k.Emit(1)
		k.SetTimer(time.Time{})
		return nil
	}
	f := RegisterProcess(fresh(), func(k *Key[struct{}, int], _ int) error { return again(k) }, again)
	got, reports, saved := drive(t, f, 0, 0, []int{1, 2}, func() bool { return true })
	if len(got) != 2*(2+maxRepeats) || len(reports) != 2 || !strings.Contains(reports[0], "10000 others") || len(saved) > 0 {
		t.Errorf("%d results, the reports %q and the state %x", len(got), reports, saved)
	}
}

func TestDamagedStateIsAnError(t *testing.T) {
	f := RegisterProcess(fresh(), func(k *Key[[]string, int], n int) error {
		k.State = append(k.State, fmt.Sprint(n))
		return nil
	}, nil)
	_, _, saved := drive(t, f, 0, 0, []int{1, 22}, func() bool { return false })
	const timersEnd = 3
	for length := timersEnd + 1; length < len(saved); length++ {
		w := statecodec.Writer{Data: slices.Clone(saved[:timersEnd])}
		w.Bytes(saved[timersEnd+1 : length])
		r := statecodec.NewReader(slices.Clip(w.Data))
		if f.Table.Logic(0, 0)(nil)().Load(r); r.Err() == nil {
			t.Errorf("%x was loaded", w.Data)
		}
	}
}

func TestTriggers(t *testing.T) {
	folding := sorted()
	folding.Register(fresh())
	threshold := folding.RegisterTrigger(fresh(), func(p *Pane[[]int]) (bool, bool) { return p.Closing || p.Rows == 2, false })
	expectRun(t, threshold, 4, 10, []int{1, 2, 5, 30},
		"1.999 -8 2 [1] false; 2 -4 6 [1,2] true; 2 0 10 [1,2] true; 5.999 -4 6 [1,2,5] false; 9.999 0 10 [1,2,5] false; 13.999 4 14 [5] false; "+
			"33.999 24 34 [30] false; 37.999 28 38 [30] false", 0)

	soonAfterARow := folding.RegisterTrigger(fresh(), func(p *Pane[[]int]) (bool, bool) {
		woken := p.Wake.IsZero() && p.Rows > 0 && int64(p.Value[0]) < p.Time.Unix()
		if p.Wake.IsZero() && !woken && !p.Closing {
			p.Wake = p.Time.Add(3 * time.Second)
		}
		return woken, woken
	})
	expectRun(t, soonAfterARow, 10, 10, []int{1, 2, 5, 9}, "4 0 10 [1,2] true; 8 0 10 [5] true; 9.999 0 10 [9] false", 0)
}
