package edge

import (
	"runtime"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/parallel"
	"github.com/blinklist/blinklist/offload"
)

// cutFor returns a view's cut for one entry. Messages whose arrival time matters stay raw while the
// time is unknown, so that it can still be corrected. A priority view can't wait for that, and a
// primary key's repeats are known only here, as are the rows that are too late for ordered state.
func (t *table) cutFor(view *viewQuery, timeKnown bool) offload.Cut {
	if !view.plan.Priority && t.keys == nil && view.keyed == nil && !view.plan.TakesTurns() && (t.Raw || !timeKnown && view.plan.ReadsArrival) {
		return offload.Raw
	}
	return view.Cut
}

// receive runs new messages through every query, and reports whether they showed event time.
func (t *table) receive(e *entry, watch *stopwatch) (sawTime bool) {
	t.Messages, t.Repeats, t.LastHeard = t.Messages+uint64(len(e.messages)), t.Repeats+e.count, e.now.Time
	t.costs.packForTrial(e, watch)
	t.running, t.header.Queries, t.header.Ahead = t.running[:0], t.header.Queries[:0], false
	for _, view := range t.views {
		if view.keyed != nil {
			continue
		}
		if t.cutFor(view, e.now.Trusted) == offload.Raw {
			t.header.Queries = append(t.header.Queries, view.id)
			t.header.Ahead = t.header.Ahead || view.HeldFor > 0 || view.Lane != view.lane()
		} else {
			t.running = append(t.running, view)
		}
	}
	t.header.Decoded, t.header.NotBefore = len(t.running)+len(t.inlets)+len(t.keyed) > 0, t.KnownAt
	if len(t.header.Queries) > 0 {
		t.raw.add(t.header, e)
	}
	if t.unindexed.noteArrival(e, t.header.Decoded); !t.header.Decoded {
		return t.sample(e)
	}
	return t.decode(e, watch)
}

func (t *table) decode(e *entry, watch *stopwatch) (sawTime bool) {
	messages := len(e.messages) // they count with the first batch
	watch.lap(nil, 0)
	t.reader.Spread = watch.spread
	t.reader.Read(e.messages, e.now.Time, func(rows *column.Batch) {
		if sawTime = t.observe(rows, e) || sawTime; t.timed() {
			t.unindexed.noteRows(rows.Columns[t.endpoint.Table.EventTime])
		}
		watch.lap(&t.costs.decoding, messages)
		if watch != nil && t.viewsAreHeavy(min(rows.Len, len(e.messages))) {
			t.pushSideBySide(rows, messages, watch)
		} else {
			for _, view := range t.running {
				view.push(rows, messages, t.reader.Report, watch)
			}
		}
		for _, state := range t.keyed {
			state.Push(rows)
			watch.lap(nil, 0)
		}
		for _, inlet := range t.inlets {
			inlet.Push(rows)
			watch.lap(nil, 0)
		}
		messages = 0
	})
	if !e.now.Trusted && len(e.messages) > 0 {
		t.noteUnchecked(e)
	}
	return sawTime
}

// viewsAreHeavy reports whether their work on so many messages pays for waking another core.
func (t *table) viewsAreHeavy(messages int) bool {
	expected := 0.0
	for _, view := range t.running {
		expected += max(0, view.costs.at[view.Cut].pushing.at(float64(messages)))
	}
	return len(t.running) > 1 && expected >= parallel.Worthwhile.Seconds()
}

// pushSideBySide reports problems in the order in which one core would meet them.
func (t *table) pushSideBySide(rows *column.Batch, messages int, watch *stopwatch) {
	type problem struct {
		origin int
		reason string
	}
	problems := make([][]problem, len(t.running))
	parallel.Each(len(t.running), func(i int) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		report := func(origin int, reason string) { problems[i] = append(problems[i], problem{origin, reason}) }
		t.running[i].push(rows, messages, report, watch.another())
	})
	for _, p := range slices.Concat(problems...) {
		t.reader.Report(p.origin, p.reason)
	}
	watch.lap(nil, 0)
}

// push changes nothing but the view.
func (v *viewQuery) push(rows *column.Batch, messages int, report operator.Report, watch *stopwatch) {
	measured := func(to collector, report operator.Report) {
		to.Push(rows, report)
		costs := &v.costs.at[to.cut]
		costs.unsealed += messages
		watch.lap(&costs.pushing, messages)
	}
	measured(v.output, report)
	if trial := v.costs.trial; trial != nil && (trial.cut == offload.Partials || trial.Size() < rowsTrialBytes) {
		measured(*trial, func(int, string) {})
	}
}

func (t *table) observe(rows *column.Batch, e *entry) bool {
	return t.timed() && t.Time.Observe(rows.Columns[t.endpoint.Table.EventTime], e.now)
}

// sample decodes only the last message that shows event time. That tells activity from idleness,
// and gives a watermark that is never ahead of the true one. The cloud sees every row, and counts
// the rejects.
func (t *table) sample(e *entry) (sawTime bool) {
	t.sampling, t.SampledAt = true, max(t.SampledAt, e.now.Time)
	for i := len(e.messages) - 1; i >= 0 && t.timed() && !sawTime; i-- {
		t.reader.Read(e.messages[i:i+1], e.now.Time, func(rows *column.Batch) { sawTime = t.observe(rows, e) })
	}
	t.sampling = false
	return sawTime
}
