package flow

import (
	"time"

	"github.com/blinklist/blinklist/internal/custom"
)

// Processor is registered code with a state and timers for each key, for [Process] and SQL.
type Processor[In, Out any] struct{ f *custom.Function }

// NewProcessor registers code that is given each key's rows and timers in order of event time.
// onTimer may be nil. An error or a panic is reported as a reject, and what the call did before stands.
//
// When a row comes late, the key is set back to an earlier state and its rows are given again. So
// the code must depend on nothing but its arguments and its State, and change nothing else.
func NewProcessor[In, State, Out any](name string, onRow func(Context[State, Out], In) error, onTimer func(Context[State, Out]) error) Processor[In, Out] {
	var fire func(*custom.Key[State, Out]) error
	if onTimer != nil {
		fire = func(k *custom.Key[State, Out]) error { return onTimer(Context[State, Out]{k}) }
	}
	step := func(k *custom.Key[State, Out], row In) error { return onRow(Context[State, Out]{k}, row) }
	return Processor[In, Out]{custom.RegisterProcess(name, step, fire)}
}

// Context is a processor's hold on one key. It is valid until the call returns.
type Context[State, Out any] struct{ key *custom.Key[State, Out] }

// State returns the key's state, to read and change. It starts as the zero value.
func (c Context[State, Out]) State() *State { return &c.key.State }

// Time returns the event time of the row or timer.
func (c Context[State, Out]) Time() time.Time { return c.key.Time() }

// Emit adds a copy of a value to the results.
func (c Context[State, Out]) Emit(result Out) { c.key.Emit(result) }

// SetTimer has onTimer called at an event time, before any row of that time. A key has one timer
// for each time. A time that is not after Time stands for 1 µs after it.
func (c Context[State, Out]) SetTimer(at time.Time) { c.key.SetTimer(at) }

// DeleteTimer removes the timer at a time, if there is one.
func (c Context[State, Out]) DeleteTimer(at time.Time) { c.key.DeleteTimer(at) }

// Clear resets the state and removes all timers, so that the key holds nothing.
func (c Context[State, Out]) Clear() { c.key.Clear() }

// Process passes each key's rows to a processor, in order of event time. A result has the time of the row or timer that emitted it.
func Process[K, T, U any](k Keyed[K, T], p Processor[T, U]) Stream[U] {
	if k.needTime("Process"); k.window != nil {
		k.job.fail("Process takes no window; set timers, or aggregate the window first")
	}
	return step[U](k.job, "process", itemsOf("", fieldsOf[U](k.job)), "rowtime", k.call(p.f, k.row("")))
}
