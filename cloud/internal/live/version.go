package live

import (
	"fmt"
	"slices"
	"sort"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/output"
)

const maxRows, maxBytes = 100_000, 8 << 20

// ErrTooLarge says that a result can't be kept.
var ErrTooLarge = fmt.Errorf("a subscription's result may have %d rows and %d MiB; add a filter or a LIMIT", maxRows, maxBytes>>20)

// version is a result that differs from the one before. It never changes.
type version struct {
	Result
	number int
	// columns and rows are in JSON.
	columns string
	rows    []string
	// problem says why it may be out of date.
	problem string
	// step leads here from the version before.
	step edits
}

// next returns v itself if nothing has changed. v may be nil.
func (v *version) next(result Result) (*version, error) {
	n := &version{Result: result, columns: string(output.AppendColumns(nil, result.Columns))}
	var text []byte
	for row, size := 0, 0; row < result.Rows.Len; row++ {
		text = output.AppendRow(text[:0], result.Rows, row)
		if size += len(text); size > maxBytes || row == maxRows {
			return nil, ErrTooLarge
		}
		n.rows = append(n.rows, string(text))
	}
	if v == nil {
		return n, nil
	}
	if n.columns == v.columns && n.Warning == v.Warning && v.problem == "" && slices.Equal(n.rows, v.rows) {
		return v, nil
	}
	n.number, n.step = v.number+1, diff(v.rows, n.rows)
	return n, nil
}

func (v *version) stale(cause error) *version {
	if v.problem == cause.Error() {
		return v
	}
	n := *v
	n.number, n.problem, n.step = v.number+1, cause.Error(), edits{}
	return &n
}

func (v *version) since(earlier *version) edits {
	if earlier.number+1 == v.number {
		return v.step
	}
	return diff(earlier.rows, v.rows)
}

// pick returns some rows, with a first column that says what became of them.
func (v *version) pick(into *column.Batch, change string, places []int) {
	for _, place := range places {
		into.Columns[0].AppendString(change)
		for i, from := range v.Rows.Columns {
			into.Columns[1+i].AppendFrom(from, place)
		}
		into.Len++
	}
}

// edits are the places of the rows that an old list loses, and of those that a new one has gained. Both rise.
// All other rows are in both, in the same order.
type edits struct{ removed, added []int }

// diff keeps as many rows as it can if none repeats.
func diff(old, current []string) (e edits) {
	start := 0
	for start < min(len(old), len(current)) && old[start] == current[start] {
		start++
	}
	for start < min(len(old), len(current)) && old[len(old)-1] == current[len(current)-1] {
		old, current = old[:len(old)-1], current[:len(current)-1]
	}
	places := map[string][]int{}
	for place := start; place < len(old); place++ {
		places[old[place]] = append(places[old[place]], place)
	}
	// A run is rows that keep their order. ends has, for each length, the one that ends earliest in old.
	type run struct {
		old, current int
		before       *run
	}
	ends := []*run{{old: start - 1, current: start - 1}}
	for place := start; place < len(current); place++ {
		if was := places[current[place]]; len(was) > 0 {
			places[current[place]] = was[1:]
			length := sort.Search(len(ends), func(i int) bool { return ends[i].old > was[0] })
			if length == len(ends) {
				ends = append(ends, nil)
			}
			ends[length] = &run{was[0], place, ends[length-1]}
		}
	}
	for r := (&run{len(old), len(current), ends[len(ends)-1]}); r.before != nil; r = r.before {
		for place := r.old - 1; place > r.before.old; place-- {
			e.removed = append(e.removed, place)
		}
		for place := r.current - 1; place > r.before.current; place-- {
			e.added = append(e.added, place)
		}
	}
	slices.Reverse(e.removed)
	slices.Reverse(e.added)
	return e
}
