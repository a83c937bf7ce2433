package custom

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sequence"
	"github.com/blinklist/blinklist/internal/twin"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// maxTimers bounds the timers that one key has at once.
	maxTimers = 10_000
	// maxRepeats bounds the timers that a key's timers set between two of its rows, so that a finite input ends.
	maxRepeats = 10_000

	stateVersion = 1
)

// Table is a function of each key's rows, in order of time.
type Table struct {
	Results []column.Field
	// Windows says that its first arguments are a window's slide and size.
	Windows bool
	// Lag is how long after a result's time it may be emitted, in microseconds.
	Lag   int64
	Logic func(slide, size int64) sequence.Logic
	// Twins is set if its results are the reports of twins, which this links.
	Twins *twin.Logic
}

// RegisterProcess adds a table function that keeps a State for each key. onTimer may be nil.
func RegisterProcess[In, State, Out any](name string, onRow func(*Key[State, Out], In) error, onTimer func(*Key[State, Out]) error) *Function {
	in, state, out := codecFor[In](name), codecFor[State](name), codecFor[Out](name)
	logic := func(_, _ int64) sequence.Logic { return logicOf(name, in, state, out, onRow, onTimer) }
	return register(&Function{Name: name, Table: &Table{Results: out.columns(), Logic: logic}}, in, out, state.sql.String())
}

func logicOf[In, State, Out any](name string, in, state, out *codec, onRow func(*Key[State, Out], In) error, onTimer func(*Key[State, Out]) error) sequence.Logic {
	return func(report func(string)) func() sequence.Machine {
		var value In
		p := &process[State, Out]{
			state: state, out: out, onTimer: onTimer, saved: column.NewVector(state.sql), result: column.NewVector(out.sql),
			report: func(err error) { report(name + ": " + err.Error()) },
			onRow: func(k *Key[State, Out], rows *sequence.Rows, row int) error {
				value = *new(In)
				if err := in.readColumns(rows.Columns, row, unsafe.Pointer(&value)); err != nil {
					return err
				}
				return onRow(k, value)
			},
		}
		var zero State
		p.empty = string(p.pack(&zero))
		return func() sequence.Machine { return &Key[State, Out]{process: p} }
	}
}

// process is what the keys of one operator share.
type process[State, Out any] struct {
	state, out *codec
	onRow      func(k *Key[State, Out], rows *sequence.Rows, row int) error
	onTimer    func(*Key[State, Out]) error
	report     func(error)
	empty      string // the zero State, packed

	saved, result *column.Vector
	packed        []byte
	emitted       Out
	// These hold during a call of the user's code.
	now     int64
	inTimer bool
	rows    *sequence.Rows
}

func (p *process[State, Out]) pack(state *State) []byte {
	p.saved.Truncate(0)
	p.state.put(p.saved, unsafe.Pointer(state))
	p.packed = p.saved.AppendExactKey(p.packed[:0], 0)
	return p.packed
}

// Key is the machine of one key.
type Key[State, Out any] struct {
	*process[State, Out]
	State   State
	timers  []int64 // in order
	repeats int
	meter
}

// Time returns the event time of the row or timer in hand.
func (k *Key[State, Out]) Time() time.Time { return timeOf(k.now) }

// Emit adds a result.
func (k *Key[State, Out]) Emit(value Out) { k.emitAt(k.now, value) }

func (k *Key[State, Out]) emitAt(at int64, value Out) {
	k.emitted = value
	k.result.Truncate(0)
	if err := k.out.write(k.result, unsafe.Pointer(&k.emitted)); err != nil {
		k.report(err)
		return
	}
	if k.out.fields == nil {
		k.rows.Columns[0].AppendFrom(k.result, 0)
	}
	for i := range k.out.fields {
		k.rows.Columns[i].AppendFrom(k.result.Children[i], 0)
	}
	k.rows.Add(at, "")
}

// SetTimer has no effect if the key has a timer at that time. One that is not ahead fires after the rows of this time.
func (k *Key[State, Out]) SetTimer(t time.Time) {
	at := max(microseconds(t), k.now+1)
	switch i, set := slices.BinarySearch(k.timers, at); {
	case set:
	case at >= endOfTime:
		k.report(fmt.Errorf("a timer was not set: %w", errNotTime))
	case len(k.timers) >= maxTimers:
		k.report(fmt.Errorf("a timer was not set: the key already has %d", maxTimers))
	case k.inTimer && k.repeats >= maxRepeats:
		k.report(fmt.Errorf("a timer was not set: timers have set %d others since the key's last row", maxRepeats))
	default:
		if k.timers = slices.Insert(k.timers, i, at); k.inTimer {
			k.repeats++
		}
	}
}

// DeleteTimer has no effect if the key has no timer at that time.
func (k *Key[State, Out]) DeleteTimer(t time.Time) {
	if i, set := slices.BinarySearch(k.timers, microseconds(t)); set {
		k.timers = slices.Delete(k.timers, i, i+1)
	}
}

// Clear forgets the state and the timers.
func (k *Key[State, Out]) Clear() { k.State, k.timers = *new(State), nil }

// call runs the user's code. What that did before it failed stands, which a replay repeats exactly.
func (k *Key[State, Out]) call(code func() error) {
	err := func() (err error) {
		defer recovering(&err)
		return plain(code())
	}()
	if err != nil {
		k.report(err)
	}
	k.changed(k.state, unsafe.Pointer(&k.State), 0)
}

// Step implements sequence.Machine.
func (k *Key[State, Out]) Step(in *sequence.Rows, from, to int, out *sequence.Rows) {
	k.now, k.inTimer, k.rows, k.repeats = in.Times[from], false, out, 0
	for row := from; row < to; row++ {
		k.call(func() error { return k.onRow(k, in, row) })
	}
}

// Due implements sequence.Machine.
func (k *Key[State, Out]) Due() int64 {
	if len(k.timers) == 0 {
		return sequence.Never
	}
	return k.timers[0]
}

// Fire implements sequence.Machine.
func (k *Key[State, Out]) Fire(out *sequence.Rows) {
	k.now, k.inTimer, k.rows, k.timers = k.timers[0], true, out, k.timers[1:]
	if k.onTimer != nil {
		k.call(func() error { return k.onTimer(k) })
	}
	if len(k.timers) == 0 {
		k.repeats = 0
	}
}

// Peek gives nothing: only the user's code says what is a result.
func (k *Key[State, Out]) Peek(*sequence.Rows) {}

// Save writes the version, the count of repeats, the timers' count and differences, and the state as column.Pack does.
func (k *Key[State, Out]) Save(w *statecodec.Writer) {
	packed := k.pack(&k.State)
	if len(k.timers) == 0 && string(packed) == k.empty {
		return
	}
	w.Uint(stateVersion)
	w.Count(k.repeats)
	w.Count(len(k.timers))
	last := int64(0)
	for _, at := range k.timers {
		w.Int(at - last)
		last = at
	}
	w.Bytes(packed)
}

// Load implements sequence.Machine.
func (k *Key[State, Out]) Load(r *statecodec.Reader) {
	if r.Uint() != stateVersion {
		r.Fail("a Go function's state has an unknown version")
	}
	k.repeats = int(min(r.Uint(), maxRepeats))
	last := int64(0)
	for range r.Count() {
		last += r.Int()
		k.timers = append(k.timers, last)
	}
	if packed := r.Bytes(); r.Err() == nil && k.unpack(packed) != nil {
		r.Fail("a Go function's state doesn't fit its type, which may have changed under the same version")
	}
	k.changed(k.state, unsafe.Pointer(&k.State), 0)
}

func (k *Key[State, Out]) unpack(packed []byte) (err error) {
	defer recovering(&err) // AppendFromKey trusts its input
	k.saved.Truncate(0)
	if rest := k.saved.AppendFromKey(packed); len(rest) > 0 {
		return statecodec.ErrCorrupt
	}
	return k.state.read(k.saved, 0, unsafe.Pointer(&k.State))
}

// Size implements sequence.Machine.
func (k *Key[State, Out]) Size() int { return int(unsafe.Sizeof(*k)) + 8*cap(k.timers) + k.bytes }
