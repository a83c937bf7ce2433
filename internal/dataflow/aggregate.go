package dataflow

import (
	"cmp"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/statecodec"
)

// aggregate gathers rows into partial groups. A flush merges those into their stored panes, and
// makes the windows of those panes anew. With no window, a group has one pane and one window, both at 0.
type aggregate struct {
	node
	*plan.Aggregate
	transform *operator.Transform
	early     *expr.Evaluator
	gathered  *operator.Groups
	store     keyed.Store[block, *block]

	partials    *column.Batch
	panes       []int64
	key, packed []byte
}

// block is one key's state for a stretch as long as a window: the panes in it, and the windows that
// start in it. Its key is its number, and then the group's keys.
type block struct {
	panes   []timed
	windows []window
	bytes   int
}

// timed is a packed row at a time.
type timed struct {
	time   int64
	packed string
}

type window struct {
	end int64
	// shown are the results that the output has, or empty.
	shown string
	stale bool
}

func newAggregate(n node, p *plan.Aggregate) *aggregate {
	a := &aggregate{node: n, Aggregate: p, gathered: operator.NewGroups(p.Grouping), partials: column.NewBatch(p.Grouping.Partial())}
	if p.Transform != nil {
		a.transform = operator.NewTransform(p.Transform)
	}
	if p.Early != nil {
		a.early = expr.NewEvaluator(p.Early)
	}
	n.stores = append(n.stores, &a.store)
	return a
}

func (a *aggregate) push(_ int, b *column.Batch) {
	switch {
	case a.transform != nil:
		a.transform.AddTo(a.gathered, a.Window, b, a.report)
	case a.Window != nil:
		a.gathered.Merge(b, slices.Repeat([]int64{a.pane}, b.Len))
	default:
		a.gathered.Merge(b, nil)
	}
}

func (a *aggregate) unsettled() int { return a.gathered.Size() }

func (a *aggregate) flush() {
	if a.onlyFlush() {
		a.finishGathered()
		return
	}
	if key := a.blockKey(0, nil); a.Grouping.Global && a.store.Find(key) == nil {
		a.store.Edit(key).Value.window(0).stale = true
	}
	if a.gathered.Len() > 0 {
		a.absorb()
		a.gathered = operator.NewGroups(a.Grouping)
	}
	a.refresh(a.store.Wake(a.time))
	a.store.Settle(a.time, func(e *keyed.Entry[block]) bool {
		b := &e.Value
		b.windows = slices.DeleteFunc(b.windows, func(w window) bool { return w.shown == "" && !w.stale })
		return len(b.panes)+len(b.windows) > 0 && e.Closes > a.time.Closed && !a.ended
	})
	now, life := a.expiry(0)
	a.store.Expire(now, life, func(e *keyed.Entry[block]) bool {
		expires := e.Closes == never && !a.Grouping.Global
		for i := 0; expires && i < len(e.Value.windows); i++ {
			a.show(e, &e.Value.windows[i], "")
		}
		return expires
	})
	a.out.flush()
}

// blockKey returns that of the block with a time, valid until the next call.
func (a *aggregate) blockKey(time int64, keys []byte) []byte {
	number := int64(0)
	if w := a.Window; w != nil {
		number = expr.FloorDiv(time-w.Offset, w.Size)
	}
	a.key = append(column.AppendIntKey(a.key[:0], number), keys...)
	return a.key
}

func keysOf(e *keyed.Entry[block]) string {
	_, keys := column.CutIntKey([]byte(e.Key[:min(9, len(e.Key))]))
	return e.Key[min(9, len(e.Key))-len(keys):]
}

// edit returns the block with a time, and sets when it closes.
func (a *aggregate) edit(time int64, keys []byte, until int64) *block {
	e := a.store.Edit(a.blockKey(time, keys))
	if e.Closes = until; a.Window != nil {
		w := a.Window
		e.Closes = w.LastEnd((expr.FloorDiv(time-w.Offset, w.Size)+1)*w.Size+w.Offset-w.Pane) + a.Lag
	}
	return &e.Value
}

// absorb moves what has gathered into the store, and marks the windows that it changes.
func (a *aggregate) absorb() {
	groups := int32(a.gathered.Len())
	for group := range groups {
		pane, keys := a.gathered.Key(group)
		a.mergeInto(a.gathered, pane, a.store.Find(a.blockKey(pane, keys)), pane, pane+1)
	}
	a.mergeHeld(a.gathered)
	counts := a.Grouping.States[a.Grouping.Calls[0].Reads].Columns(a.partials)[0]
	for group := range groups {
		a.gathered.Export(group, a.partials)
		pane, keys := a.gathered.Key(group)
		_, until := plan.Span(a.Until, a.partials.Columns, 0)
		if a.packed = a.packed[:0]; counts.Ints[0] > 0 {
			a.packed = column.Pack(a.packed, a.partials.Columns[len(a.Grouping.Keys):], 0)
		}
		a.partials.Reset()
		a.keep(pane, keys, until)
	}
}

// keep stores a.packed as a pane.
func (a *aggregate) keep(pane int64, keys []byte, until int64) {
	w := a.Window
	if w != nil {
		until = w.LastEnd(pane) + a.Lag
	}
	if a.isClosed(until) {
		return
	}
	b := a.edit(pane, keys, until)
	if b.setPane(pane, string(a.packed)); w == nil {
		b.window(0).stale = true
		return
	}
	for end := w.FirstEnd(pane); end <= w.LastEnd(pane); end += w.Slide {
		if end+a.Lag > a.closed {
			a.edit(w.Start(end), keys, until).window(end).stale = true
		}
	}
}

// mergeInto merges a block's panes from start to end into one group, by the next call of mergeHeld.
// It reports whether there were any. The block may be nil.
func (a *aggregate) mergeInto(groups *operator.Groups, as int64, e *keyed.Entry[block], start, end int64) bool {
	if e == nil {
		return false
	}
	first, _ := slices.BinarySearchFunc(e.Value.panes, start, byTime)
	after, _ := slices.BinarySearchFunc(e.Value.panes, end, byTime)
	for _, pane := range e.Value.panes[first:after] {
		a.hold(groups, as, keysOf(e), pane.packed)
	}
	return first < after
}

func (a *aggregate) hold(groups *operator.Groups, pane int64, keys, partial string) {
	column.Unpack(keys, a.partials.Columns[:len(a.Grouping.Keys)])
	column.UnpackOrNulls(partial, a.partials.Columns[len(a.Grouping.Keys):])
	if a.partials.Len, a.panes = a.partials.Len+1, append(a.panes, pane); a.partials.Len == batchRows || len(partial) > batchBytes/batchRows {
		a.mergeHeld(groups)
	}
}

func (a *aggregate) mergeHeld(groups *operator.Groups) {
	groups.Merge(a.partials, a.panes)
	a.partials.Reset()
	a.panes = a.panes[:0]
}

func byTime(t timed, time int64) int { return cmp.Compare(t.time, time) }

// setPane deletes the pane if its partial is empty.
func (b *block) setPane(start int64, partial string) {
	i, found := slices.BinarySearchFunc(b.panes, start, byTime)
	if !found {
		b.panes = slices.Insert(b.panes, i, timed{time: start})
	}
	if b.bytes, b.panes[i].packed = b.bytes+len(partial)-len(b.panes[i].packed), partial; partial == "" {
		b.panes = slices.Delete(b.panes, i, i+1)
	}
}

// window finds or adds one.
func (b *block) window(end int64) *window {
	i, found := slices.BinarySearchFunc(b.windows, end, func(w window, end int64) int { return cmp.Compare(w.end, end) })
	if !found {
		b.windows = slices.Insert(b.windows, i, window{end: end})
	}
	return &b.windows[i]
}

func (b *block) Size() int { return b.bytes + 24*cap(b.panes) + 32*cap(b.windows) }

func (t timed) save(w *statecodec.Writer) {
	w.Int(t.time)
	w.Text(t.packed)
}

func (b *block) Save(w *statecodec.Writer) {
	writeList(w, b.panes, func(pane timed) { pane.save(w) })
	writeList(w, b.windows, func(each window) {
		timed{each.end, each.shown}.save(w)
		w.Bool(each.stale)
	})
}

func (b *block) Load(r *statecodec.Reader) {
	for range r.Count() {
		b.setPane(r.Int(), r.Text())
	}
	b.windows = readList(r, func() window { return window{r.Int(), r.Text(), r.Bool()} })
	for _, w := range b.windows {
		b.bytes += len(w.shown)
	}
}
