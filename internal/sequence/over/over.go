// Package over runs the calls of OVER that share their partition and order.
package over

import (
	"slices"

	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sequence"
	"github.com/blinklist/blinklist/statecodec"
)

// Window is an order of a key's rows, and what is worked out along it.
type Window struct {
	// Whole says that one Step has all of a key's rows. Otherwise they go by time, and no call may
	// need the WholePartition.
	Whole bool
	// Order sorts the rows of one Step.
	Order []Key
	Calls []Call
}

// Key is a column to sort by.
type Key struct {
	Column                 int
	Descending, NullsFirst bool
}

// Call gives one column of the results.
type Call struct {
	Name   string
	Args   []int // columns of the input
	Result column.Type

	// An aggregate has a Frame. So have FIRST_VALUE and LAST_VALUE, with no Aggregate unless they have an order of their own.
	Aggregate *aggregate.Function
	Frame     Frame
	// Lists says that the Aggregate takes a value, which is all of Args, and a ROW of its place in the frame.
	Lists bool

	// Count is the offset of LAG and LEAD, whose Args are a value and its default, or the tiles of NTILE.
	Count       int64
	IgnoreNulls bool
}

// WholePartition reports whether a call can't be worked out as time passes.
func (c *Call) WholePartition() bool { return shares[c.Name] != nil || c.Frame.follows() }

// Holds reports whether rows wait for later ones. The results then end in one more column: the
// time at which the row was settled, or NULL if it is only shown early.
func (w *Window) Holds() bool {
	return !w.Whole && slices.ContainsFunc(w.Calls, func(c Call) bool { return c.Name == "LEAD" && c.Count > 0 })
}

// part is what one call keeps of one key.
type part interface {
	// step appends a result for each of the rows.
	step(rows *run, into *column.Vector)
	empty() bool
	save(w *statecodec.Writer)
	load(r *statecodec.Reader)
	size() int
}

// operator is what the machines of a Window share.
type operator struct {
	*Window
	rows     run
	newParts []func() part
	results  []*column.Vector // of the rows that are about to be held
	packed   []byte
}

// Logic is the window's sequence.Logic.
func (w *Window) Logic(report func(reason string)) func() sequence.Machine {
	o := &operator{Window: w}
	for i := range w.Calls {
		o.newParts = append(o.newParts, w.Calls[i].start(report))
		o.results = append(o.results, column.NewVector(w.Calls[i].Result))
	}
	return func() sequence.Machine {
		m := &machine{operator: o, parts: make([]part, len(o.newParts))}
		m.reset()
		return m
	}
}

func (c *Call) start(report func(string)) (newPart func() part) {
	switch {
	case c.Name == "LAG" || c.Name == "LEAD" && c.Count == 0:
		return func() part { return &lag{Call: c} }
	case c.Name == "LEAD":
		return func() part { return &lead{Call: c} }
	case shares[c.Name] != nil:
		return func() part { return share{Call: c} }
	default:
		newSummary := c.summaries(report)
		return func() part { return &framed{Call: c, summary: newSummary()} }
	}
}

type machine struct {
	*operator
	parts []part
	held  heldRows
}

func (m *machine) reset() {
	for i, newPart := range m.newParts {
		m.parts[i] = newPart()
	}
	m.held = heldRows{}
}

func (m *machine) Step(in *sequence.Rows, from, to int, out *sequence.Rows) {
	m.rows.take(m.Window, in, from, to)
	if slices.ContainsFunc(m.parts, isLead) {
		m.stepHolding(out)
	} else {
		for i, p := range m.parts {
			p.step(&m.rows, out.Columns[i])
		}
		for _, row := range m.rows.order {
			out.Add(in.Times[row], in.Carried[row])
		}
	}
	if m.Whole {
		m.Peek(out)
		m.reset()
	}
}

// Due is when a frame of time will have passed all of its rows, so that a silent key costs nothing.
func (m *machine) Due() int64 {
	due := int64(sequence.Never)
	for _, p := range m.parts {
		due = min(due, expiry(p))
	}
	return due
}

func (m *machine) Fire(*sequence.Rows) {
	due := m.Due()
	for i, p := range m.parts {
		if expiry(p) == due {
			m.parts[i] = m.newParts[i]()
		}
	}
}

func (m *machine) Peek(out *sequence.Rows) { m.peek(m.held.rows, out) }

func (m *machine) PeekAnew(out *sequence.Rows) (same int) {
	same, m.held.peeked = m.held.peeked, len(m.held.rows)
	m.peek(m.held.rows[same:], out)
	return same
}

func (m *machine) peek(rows []heldRow, out *sequence.Rows) {
	for _, row := range rows {
		if row.emit(out); !m.Whole {
			out.Columns[len(m.parts)].AppendNull()
		}
	}
}

func (m *machine) Save(w *statecodec.Writer) {
	if !slices.ContainsFunc(m.parts, func(p part) bool { return !p.empty() }) {
		return
	}
	for _, p := range m.parts {
		p.save(w)
	}
	m.held.save(w)
}

func (m *machine) Load(r *statecodec.Reader) {
	for _, p := range m.parts {
		p.load(r)
	}
	if m.held.load(r, len(m.parts)); len(m.held.rows) != m.waiting() {
		r.Fail("LEAD waits for other rows than are held")
	}
}

func (m *machine) Size() int {
	size := m.held.bytes
	for _, p := range m.parts {
		size += 128 + p.size()
	}
	return size
}
