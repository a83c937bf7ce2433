// Package emit runs a whole query in one place, for a sink that can only append. A window's rows
// leave once the watermark has passed it, and a late row then corrects them with marked changes.
package emit

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// minLateness is how long, in event time, a window stays open to late rows; long windows stay
	// open for twice their size.
	minLateness = int64(10 * time.Minute / time.Microsecond)
	flushBytes  = 256 << 10
	never       = math.MaxInt64
)

// Output is where a Stream's rows and problems go.
type Output struct {
	// Rows may keep nothing of the batch.
	Rows   func(*column.Batch, connectors.Change)
	Reject func(kind rejects.Kind, origin int, reason string)
}

// Input is what a query's rows go through first: an operator.Partial, or something that ends in one.
type Input interface {
	Push(rows *column.Batch, report operator.Report)
	Size() int
	Flush(maxBytes int, emit func(pane int64, b *column.Batch))
}

// Progress is how far a table has come.
type Progress struct {
	// Mark is its watermark, which may be lower than an earlier one. Now is the time on the clock.
	Mark, Now int64
	// Idle says that it holds nothing back: it has never had a row and is quiet, or it has ended.
	Idle bool
}

// Inlet is where one table's rows enter a running query.
type Inlet interface {
	// Push takes in the table's rows. Call Advance after it.
	Push(rows *column.Batch)
	// Advance emits what is due.
	Advance(Progress)
	// NextEnd returns the watermark at which Advance may next have something to emit.
	NextEnd() (int64, bool)
}

// Stream is one running query with no graph, and its own Inlet.
type Stream struct {
	query    *plan.Query
	out      Output
	maxBytes int

	// Rows gather in partial until a window that they may belong to is due.
	partial    Input
	partialDue int64
	panes      map[int64]*operator.State
	paneBytes  int
	// windows holds the end of each window that has rows, and whether it has been emitted.
	windows     map[int64]bool
	nextEnd     int64 // of the earliest window that hasn't
	lastEmitted int64
	// closedThrough is the end of the last window that was closed early, to make room.
	closedThrough int64
}

// New returns a stream that holds at most about maxBytes of state.
func New(query *plan.Query, maxBytes int, out Output) *Stream {
	return NewThrough(operator.NewPartial(query), query, maxBytes, out)
}

// NewThrough is New, with an empty input of the caller's.
func NewThrough(input Input, query *plan.Query, maxBytes int, out Output) *Stream {
	return &Stream{
		query: query, out: out, maxBytes: maxBytes, partial: input, partialDue: never,
		panes: map[int64]*operator.State{}, windows: map[int64]bool{}, nextEnd: never, lastEmitted: math.MinInt64, closedThrough: math.MinInt64,
	}
}

func (o Output) report(origin int, reason string) { o.Reject(rejects.Value, origin, reason) }

// Size returns the bytes of state held.
func (s *Stream) Size() int { return s.partial.Size() + s.paneBytes }

// NextEnd returns the watermark at which Advance may next have something to emit.
func (s *Stream) NextEnd() (int64, bool) {
	end := min(s.partialDue, s.nextEnd)
	return end, end != never
}

// Push takes in a table's rows. Call Advance after it.
func (s *Stream) Push(rows *column.Batch) {
	if s.Size() > s.maxBytes && rows.Len > 0 {
		s.out.Reject(rejects.Alert, -1, fmt.Sprintf("%s left out %d rows, as its windows fill their %d bytes of memory; "+
			"group by fewer keys, or raise the memory budget", s.query.Name, rows.Len, s.maxBytes))
		return
	}
	s.partial.Push(rows, s.out.report)
	switch {
	case s.partial.Size() == 0:
	case s.query.Window != nil:
		times, oldest := rows.Columns[s.query.Source.EventTime], int64(never)
		for row, at := range times.Ints {
			if !times.Nulls[row] {
				oldest = min(oldest, at)
			}
		}
		if oldest != never {
			s.partialDue = min(s.partialDue, s.query.Window.FirstEnd(s.query.Window.PaneOf(oldest)))
		}
	case s.query.Aggregates:
		before := s.finish(0)
		s.partial.Flush(flushBytes, s.merge)
		s.correct(before, s.finish(0))
	default:
		s.partial.Flush(flushBytes, func(_ int64, b *column.Batch) { s.out.Rows(b, connectors.Added) })
	}
}

// Advance emits what a watermark makes due.
func (s *Stream) Advance(at Progress) {
	mark := at.Mark
	if s.partialDue <= max(mark, s.lastEmitted) {
		s.absorb(mark)
	}
	if s.nextEnd <= mark {
		s.emitDue(mark)
		s.purge(mark)
	}
	if s.query.Window != nil && mark != math.MinInt64 && s.Size() > s.maxBytes {
		s.makeRoom(mark)
	}
}

// makeRoom gives up what matters less than the next rows: corrections, and windows far ahead.
func (s *Stream) makeRoom(mark int64) {
	s.absorb(mark)
	s.emitDue(mark)
	s.closedThrough = s.lastEmitted
	s.purge(mark)
	horizon := mark + watermark.FarFuture + s.query.Source.WatermarkDelay.Microseconds()
	for _, pane := range slices.Backward(slices.Sorted(maps.Keys(s.panes))) {
		if pane > horizon && s.Size() > s.maxBytes {
			s.out.Reject(rejects.Alert, -1, fmt.Sprintf("%s had no room to keep rows of %s, far ahead of its watermark",
				s.query.Name, rejects.SpellTime(pane)))
			s.drop(pane)
		}
	}
	maps.DeleteFunc(s.windows, func(end int64, _ bool) bool {
		return end > horizon && windowStates(s.panes, s.query.Window, end) == nil
	})
}

func (s *Stream) drop(pane int64) {
	s.paneBytes -= s.panes[pane].Size()
	delete(s.panes, pane)
}

func (s *Stream) emitDue(mark int64) {
	s.nextEnd = never
	for _, end := range slices.Sorted(maps.Keys(s.windows)) {
		switch {
		case s.windows[end]:
		case end > mark:
			s.nextEnd = min(s.nextEnd, end)
		default:
			s.windows[end], s.lastEmitted = true, max(s.lastEmitted, end)
			s.out.Rows(s.finish(end), connectors.Added)
		}
	}
}

func (s *Stream) purge(mark int64) {
	maps.DeleteFunc(s.windows, func(end int64, _ bool) bool { return s.closed(end, mark) })
	for pane := range s.panes {
		if s.closed(s.query.Window.LastEnd(pane), mark) {
			s.drop(pane)
		}
	}
}

func (s *Stream) closed(end, mark int64) bool {
	return end+max(minLateness, 2*s.query.Window.Size) <= mark || end <= min(s.closedThrough, mark)
}

// absorb moves the gathered rows into their panes, and corrects the windows that have been emitted.
func (s *Stream) absorb(mark int64) {
	w, before := s.query.Window, map[int64]*column.Batch{}
	s.partial.Flush(flushBytes, func(pane int64, b *column.Batch) {
		if s.closed(w.FirstEnd(pane), mark) {
			s.out.Reject(rejects.Late, -1, fmt.Sprintf("%s left out rows of %s: their window has been emitted and is closed",
				s.query.Name, rejects.SpellTime(pane)))
			return
		}
		for end := w.FirstEnd(pane); end <= w.LastEnd(pane); end += w.Slide {
			if !s.windows[end] {
				s.windows[end], s.nextEnd = false, min(s.nextEnd, end)
			} else if before[end] == nil {
				before[end] = s.finish(end)
			}
		}
		s.merge(pane, b)
	})
	s.partialDue = never
	for _, end := range slices.Sorted(maps.Keys(before)) {
		s.correct(before[end], s.finish(end))
	}
}

func (s *Stream) merge(pane int64, b *column.Batch) {
	state := s.panes[pane]
	if state == nil {
		state = operator.NewState(s.query)
		s.panes[pane] = state
	} else {
		s.paneBytes -= state.Size()
	}
	if err := state.Merge(b); err != nil {
		s.out.report(-1, err.Error())
	}
	s.paneBytes += state.Size()
}

// finish returns a window's rows, in memory of their own.
func (s *Stream) finish(end int64) *column.Batch {
	var states []*operator.State
	if w := s.query.Window; w != nil {
		states = windowStates(s.panes, w, end)
	} else {
		states = slices.Collect(maps.Values(s.panes))
	}
	own := column.NewBatch(s.query.Columns)
	if len(states) > 0 {
		rows := operator.Finish(s.query, end, states, s.out.report)
		own.AppendAll(rows)
	}
	return own
}

func windowStates(panes map[int64]*operator.State, w *plan.Window, end int64) (states []*operator.State) {
	for pane := w.Start(end); pane < end; pane += w.Pane {
		if state := panes[pane]; state != nil {
			states = append(states, state)
		}
	}
	return states
}

func (s *Stream) correct(before, after *column.Batch) {
	if gone := s.without(before, after); gone.Len > 0 {
		s.out.Rows(gone, connectors.Retracted)
	}
	if come := s.without(after, before); come.Len > 0 {
		s.out.Rows(come, connectors.Revised)
	}
}

// without returns the rows of a that b lacks, counting repeats.
func (s *Stream) without(a, b *column.Batch) *column.Batch {
	var key []byte
	spell := func(batch *column.Batch, row int) []byte {
		key = key[:0]
		for _, v := range batch.Columns {
			key = append(v.AppendJSON(key, row), ',')
		}
		return key
	}
	counts := make(map[string]int, b.Len)
	for row := range b.Len {
		counts[string(spell(b, row))]++
	}
	rest := column.NewBatch(s.query.Columns)
	for row := range a.Len {
		if counts[string(spell(a, row))] > 0 {
			counts[string(key)]--
		} else {
			rest.AppendFrom(a, row)
		}
	}
	return rest
}

type saved struct {
	Panes         []int64        `json:"panes"`
	Windows       map[int64]bool `json:"windows"`
	ClosedThrough int64          `json:"closed_through"`
}

// Save adds the stream's state to a snapshot, under keys that start with key.
func (s *Stream) Save(into statecodec.Snapshot, key string) {
	if s.query.Window != nil {
		s.absorb(math.MinInt64) // Advance has already dealt with any row that is late
	}
	into.Put(key, saved{slices.Sorted(maps.Keys(s.panes)), s.windows, s.closedThrough})
	for pane, state := range s.panes {
		into[fmt.Sprintf("%s/%d", key, pane)] = state.Export().Encode()
	}
}

// Load restores a new stream from what Save wrote, if anything.
func (s *Stream) Load(from statecodec.Snapshot, key string) error {
	state := saved{Windows: s.windows, ClosedThrough: s.closedThrough}
	if err := from.Get(key, &state); err != nil {
		return err
	}
	s.closedThrough = state.ClosedThrough
	for _, pane := range state.Panes {
		b, err := column.Decode(from[fmt.Sprintf("%s/%d", key, pane)], s.query.Shipped)
		if err != nil {
			return err
		}
		s.merge(pane, b)
	}
	for end, emitted := range s.windows {
		if emitted {
			s.lastEmitted = max(s.lastEmitted, end)
		} else {
			s.nextEnd = min(s.nextEnd, end)
		}
	}
	return nil
}
