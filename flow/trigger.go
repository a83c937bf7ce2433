package flow

import (
	"time"

	"github.com/blinklist/blinklist/internal/custom"
)

// Pane is what a trigger sees of one key's window.
type Pane[V any] struct {
	// Time is the event time of the row or the moment that the trigger is asked about.
	Start, End, Time time.Time
	// Value is the aggregate of the Rows since the window began or was last purged.
	Value V
	// Firings counts the window's results so far.
	Rows, Firings int64
	// Closing says that the window has ended, and that this is the last call for it.
	Closing bool
	// Wake is the one field that a trigger may set: to be asked again at that time, if it is before End.
	Wake time.Time
}

// Action is a trigger's answer.
type Action int

// Fire emits a window's value, and Purge empties the window. Fire|Purge does both, in that order.
const (
	Continue Action = 0
	Fire     Action = 1
	Purge    Action = 2
)

// Trigger registers, under a name of its own, the aggregate with a trigger that says when its windows
// are emitted. That is asked after each row, in order of event time, and at the window's end.
func (a Aggregator[In, Out]) Trigger(name string, trigger func(*Pane[Out]) Action) Aggregator[In, Out] {
	a.f = a.triggered(name, func(p *custom.Pane[Out]) (fire, purge bool) {
		action := trigger((*Pane[Out])(p))
		return action&Fire != 0, action&Purge != 0
	})
	return a
}
