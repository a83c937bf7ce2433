package flow

import (
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/custom"
)

// Aggregator is a registered aggregate, for [Aggregate], [Keyed.Reduce] and SQL.
type Aggregator[In, Out any] struct {
	f         *custom.Function
	triggered func(name string, trigger custom.Trigger[Out]) *custom.Function
}

// NewAggregator registers an aggregate. A State starts as its zero value. Gateways add rows to
// states of their own and send those, and the cloud merges them. So the result must not depend on
// the order of the rows, or on how they were divided.
func NewAggregator[In, State, Out any](name string, add func(*State, In), merge func(*State, State), result func(State) Out) Aggregator[In, Out] {
	folding := &custom.Folding[In, State, Out]{Add: add, Merge: merge, Result: result}
	return Aggregator[In, Out]{folding.Register(name), folding.RegisterTrigger}
}

// NewReducer registers an aggregate that combines rows two at a time. reduce must be associative and commutative.
func NewReducer[T any](name string, reduce func(a, b T) T) Aggregator[T, T] {
	type state struct {
		value T
		set   bool
	}
	add := func(s *state, row T) {
		if s.set {
			row = reduce(s.value, row)
		}
		s.value, s.set = row, true
	}
	return NewAggregator(name, add, func(s *state, other state) { add(s, other.value) }, func(s state) T { return s.value })
}

// Result is the aggregate of one key, in one window or over all time. In a view or sink the key has
// its field's name, and the value is its fields or else has the aggregator's name.
type Result[K, V any] struct {
	Key K
	// WindowStart and WindowEnd are zero with no window.
	WindowStart, WindowEnd time.Time
	Value                  V
	// Early says that a trigger fired before the window's end.
	Early bool
}

// Aggregate returns a result for each key and window, which late rows revise. Its event time is
// 1 ms before the window's end. With no window there is one for each key, with no event time.
// With a trigger there is one for each firing, and an early one has the time at which it fired.
func Aggregate[K, T, V any](k Keyed[K, T], a Aggregator[T, V]) Stream[Result[K, V]] {
	j, fields := k.job, fieldsOf[Result[K, V]](k.job)
	if j.declare(a.f); j.err != nil {
		return newStream[Result[K, V]](j, "", "")
	}
	list := []string{"_key", "window_start", "window_end", j.declare(a.f) + "(" + k.row("") + ")", "FALSE"}
	time, from := "window_time", k.table()+"\nGROUP BY _key, window_start, window_end, window_time"
	switch w := k.window; {
	case a.f.Table != nil && (w == nil || w.gap != 0):
		j.fail("the trigger %s needs a Tumbling or Sliding window", a.f.Name)
	case a.f.Table != nil:
		list[3], list[4] = "`value`", "early"
		time, from = "rowtime", k.call(a.f, j.interval(w.slide)+", "+j.interval(w.size)+", "+k.row(""))
	case w == nil:
		list[1], list[2] = "CAST(NULL AS TIMESTAMP(3))", "CAST(NULL AS TIMESTAMP(3))"
		time, from = "", k.name+"\nGROUP BY _key"
	}
	items := itemsOf("", fields)
	for i := range items {
		items[i].value = list[i]
	}
	s := step[Result[K, V]](j, "aggregate", items, time, from)
	s.shown = k.flatten(s.shown, a.f)
	return s
}

// flatten returns the columns that a sink gets of those of a Result. A field of the value hides any other of its name.
func (g grouped) flatten(result []item, f *custom.Function) []item {
	key, bounds, value, early := result[:1], result[1:3], result[3:4], result[4:]
	key[0].Name = g.key.Name
	if value[0].Name, _, _ = strings.Cut(f.Name, "@"); value[0].Type.Kind == column.Row {
		value = itemsOf(value[0].value+".", value[0].Type.Fields)
	}
	if g.window == nil {
		bounds = nil
	}
	if f.Table == nil {
		early = nil
	}
	return slices.Concat(without(slices.Concat(key, bounds), value), value, without(early, value))
}

func without(items, taken []item) []item {
	return slices.DeleteFunc(slices.Clone(items), func(it item) bool {
		return slices.ContainsFunc(taken, func(other item) bool { return other.Name == it.Name })
	})
}

// Reduce is [Aggregate] for results that are rows of the same type. A view or sink also gets their window's bounds.
func (k Keyed[K, T]) Reduce(a Aggregator[T, T]) Stream[T] {
	results := Aggregate(k, a)
	s := step[T](k.job, "reduce", slices.Concat(itemsOf("`value`.", k.fields), without(results.shown, itemsOf("", k.fields))), results.eventTime(""), results.name)
	s.shown = slices.Clone(results.shown)
	for i, it := range s.shown {
		s.shown[i].value = quoted(it.Name)
	}
	return s
}
