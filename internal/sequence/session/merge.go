package session

import (
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sequence"
	"github.com/blinklist/blinklist/statecodec"
)

// Merge returns the logic that gives one row for each session, and each value that its rows carry:
// the session's bounds, and then the calls' results.
//
// A row going in stands for several that are at most a gap apart, and has the time of the first.
// Its arguments are the time of the last, and then each call's partial result, as a ROW.
func Merge(gap int64, calls []aggregate.Function) sequence.Logic {
	return func(report func(string)) func() sequence.Machine {
		shared := &merging{gap: gap, calls: calls, report: report}
		for _, call := range calls {
			shared.partials = append(shared.partials, column.NewBatch(call.State.Partial))
		}
		return func() sequence.Machine { return &merger{merging: shared} }
	}
}

// merging is what the machines of one operator share.
type merging struct {
	gap    int64
	calls  []aggregate.Function
	report func(string)

	partials []*column.Batch // scratch, for each call
	groups   []int32
}

type merger struct {
	*merging
	span
	// carried has what the rows of each of the open session's groups carry. Most have one, and so need no numbers.
	carried      []string
	numbers      map[string]int32
	bytes        int
	accumulators []aggregate.Accumulator
}

// group finds or adds one.
func (m *merger) group(carried string) int32 {
	if len(m.carried) > 0 && m.carried[0] == carried {
		return 0
	}
	number, found := m.numbers[carried]
	if found {
		return number
	}
	if number = int32(len(m.carried)); number == 1 {
		m.numbers = map[string]int32{}
	}
	if number > 0 {
		m.numbers[carried] = number
	}
	m.carried, m.bytes = append(m.carried, carried), m.bytes+48+len(carried)
	for _, call := range m.calls[len(m.accumulators):] {
		m.accumulators = append(m.accumulators, call.State.New())
	}
	for _, a := range m.accumulators {
		a.Grow(len(m.carried))
	}
	return number
}

// sorted returns the groups in an order that doesn't depend on which came first, valid until the next call of the operator.
func (m *merger) sorted() []int32 {
	m.groups = m.groups[:0]
	for group := range int32(len(m.carried)) {
		m.groups = append(m.groups, group)
	}
	slices.SortFunc(m.groups, func(a, b int32) int { return strings.Compare(m.carried[a], m.carried[b]) })
	return m.groups
}

func (m *merger) Step(in *sequence.Rows, from, to int, _ *sequence.Rows) {
	m.groups = m.groups[:0]
	for row := range in.Len {
		if m.groups = append(m.groups, aggregate.Skip); from <= row && row < to {
			m.groups[row] = m.group(in.Carried[row])
			m.extend(in.Times[row], max(in.Times[row], in.Columns[0].Ints[row])+m.gap)
		}
	}
	for i, a := range m.accumulators {
		a.Merge(m.groups, in.Columns[1+i].Children)
	}
}

func (m *merger) Fire(out *sequence.Rows) {
	m.Peek(out)
	*m = merger{merging: m.merging}
}

func (m *merger) Peek(out *sequence.Rows) {
	groups := m.sorted()
	for i, from := range m.accumulators {
		call := m.calls[i]
		if call.Once != nil {
			from = call.Tally(from)
		}
		call.Results(from, groups, out.Columns[len(out.Columns)-len(m.calls)+i], m.report)
	}
	for _, group := range groups {
		m.appendBounds(out.Columns)
		out.Add(m.start, m.carried[group])
	}
}

func (m *merger) Save(w *statecodec.Writer) {
	if !m.open {
		return
	}
	m.save(w)
	w.Count(len(m.carried))
	for _, group := range m.sorted() {
		w.Text(m.carried[group])
		for i, a := range m.accumulators {
			m.partials[i].Reset()
			a.Export(group, m.partials[i].Columns)
			w.Bytes(column.Pack(nil, m.partials[i].Columns, 0))
		}
	}
}

func (m *merger) Load(r *statecodec.Reader) {
	m.load(r)
	for range r.Count() {
		m.groups = append(m.groups[:0], m.group(r.Text()))
		for i, a := range m.accumulators {
			m.partials[i].Reset()
			column.UnpackOrNulls(r.Text(), m.partials[i].Columns)
			a.Merge(m.groups, m.partials[i].Columns)
		}
	}
}

func (m *merger) Size() int {
	size := m.bytes
	for _, a := range m.accumulators {
		size += 96 + a.Size()
	}
	return size
}
