package aggregate

import (
	"bytes"
	"math"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// multiset counts how often each group has had each value, or tuple of values. All groups share
// one table, so a small one costs little and the collector has nothing to follow. Counts can go
// below zero, as a retraction may be flushed apart from the row that it takes back.
type multiset struct {
	entries column.Index // a group's number, and then the values' keys
	counts  []int64
	// A group's entries form a chain. Each link is an entry's number plus one.
	newest, older []int32

	key      []byte
	elements []*column.Vector
}

// multisetState describes a multiset of tuples with the given types.
func multisetState(name string, create func() Accumulator, types ...column.Type) State {
	state := State{Name: name, Listed: true, New: create}
	for _, t := range types {
		state.Partial = append(state.Partial, column.Field{Name: "values", Type: column.ArrayOf(t)})
	}
	state.Partial = append(state.Partial, column.Field{Name: "counts", Type: column.ArrayOf(bigint)})
	return state
}

func newMultiset() Accumulator { return &multiset{} }

// set gives the multiset of any accumulator that embeds one.
func (m *multiset) set() *multiset { return m }

type hasSet interface {
	Accumulator
	set() *multiset
}

func (m *multiset) Grow(groups int) { m.newest = grow(m.newest, groups) }

func (m *multiset) Add(groups []int32, args []*column.Vector, retracts []bool) {
	for row, group := range groups {
		if group != Skip {
			m.add(group, args, row, column.Weight(retracts, row))
		}
	}
}

func (m *multiset) add(group int32, values []*column.Vector, row int, count int64) {
	if anyNull(values, row) {
		return
	}
	m.key = column.AppendIntKey(m.key[:0], int64(group))
	for _, v := range values {
		m.key = v.AppendKey(m.key, row)
	}
	m.addKey(group, m.key, count)
}

// addKey stops at the largest count, so that huge frequencies can't wrap around to a likely one.
func (m *multiset) addKey(group int32, key []byte, count int64) {
	entry := m.entries.Number(key)
	if int(entry) == len(m.counts) {
		m.counts, m.older = append(m.counts, 0), append(m.older, m.newest[group])
		m.newest[group] = entry + 1
	}
	m.counts[entry] = saturated(m.counts[entry], count)
}

func saturated(a, b int64) int64 {
	if b > 0 && a > math.MaxInt64-b {
		return math.MaxInt64
	}
	return a + b
}

func (m *multiset) Merge(groups []int32, partial []*column.Vector) {
	counts := partial[len(partial)-1]
	for _, v := range partial[:len(partial)-1] {
		m.elements = append(m.elements, v.Children[0])
	}
	for row, group := range groups {
		for at, end := counts.Span(row); at < end; at++ {
			m.add(group, m.elements, at, counts.Children[0].Ints[at])
		}
	}
	clear(m.elements)
	m.elements = m.elements[:0]
}

// usualEntries is how many of a group's entries are sorted with no allocation.
const usualEntries = 64

// chain appends a group's entries whose counts are not zero.
func (m *multiset) chain(group int32, into []int32) []int32 {
	for link := m.newest[group]; link != 0; link = m.older[link-1] {
		if m.counts[link-1] != 0 {
			into = append(into, link-1)
		}
	}
	return into
}

// present appends a group's entries whose counts are above zero.
func (m *multiset) present(group int32, into []int32) []int32 {
	return slices.DeleteFunc(m.chain(group, into), func(entry int32) bool { return m.counts[entry] < 0 })
}

func (m *multiset) byValue(a, b int32) int { return bytes.Compare(m.entries.Key(a), m.entries.Key(b)) }

// read appends an entry's values, and returns its group.
func (m *multiset) read(entry int32, into ...*column.Vector) int32 {
	group, key := column.CutIntKey(m.entries.Key(entry))
	for _, v := range into {
		key = v.AppendFromKey(key)
	}
	return int32(group)
}

func (m *multiset) Export(group int32, partial []*column.Vector) {
	m.export(m.chain(group, make([]int32, 0, usualEntries)), 0, partial)
}

// export appends entries, with their counts lowered. It sorts them, so that they compress well.
func (m *multiset) export(entries []int32, less int64, partial []*column.Vector) {
	slices.SortFunc(entries, m.byValue)
	last := len(partial) - 1
	for _, entry := range entries {
		_, key := column.CutIntKey(m.entries.Key(entry))
		for _, v := range partial[:last] {
			key = v.Children[0].AppendFromKey(key)
		}
		partial[last].Children[0].AppendInt(m.counts[entry] - less)
	}
	for _, v := range partial {
		v.AppendNested()
	}
}

func (m *multiset) Size() int {
	return m.entries.Size() + 8*cap(m.counts) + 4*cap(m.newest) + 4*cap(m.older) + cap(m.key)
}

// withoutRepeats returns an aggregate's DISTINCT form.
func withoutRepeats(f Function) Function {
	once := f.State
	f.Once, f.State = &once, multisetState("distinct", newMultiset, typesOf(f.Args)...)
	f.State.Distinct, f.State.Grows = true, true
	return f
}

func typesOf(args []*expr.Expr) (types []column.Type) {
	for _, arg := range args {
		types = append(types, arg.Type)
	}
	return types
}

// Tally returns an accumulator of f.Once that has had each value in a DISTINCT state once.
// It changes nothing. The tallies of states that share no value merge into that of their union.
func (f *Function) Tally(distinct Accumulator) Accumulator {
	const batchRows = 1024
	m, tally := distinct.(*multiset), f.Once.New()
	tally.Grow(len(m.newest))
	var groups []int32
	var values []*column.Vector
	for _, arg := range f.Args {
		values = append(values, column.NewVector(arg.Type))
	}
	add := func() {
		tally.Add(groups, values, nil)
		groups = groups[:0]
		for _, v := range values {
			v.Truncate(0)
		}
	}
	for entry, count := range m.counts {
		if !f.weighted {
			count = min(count, 1)
		}
		for ; count > 0; count-- {
			if groups = append(groups, m.read(int32(entry), values...)); len(groups) == batchRows {
				add()
			}
		}
	}
	add()
	return tally
}
