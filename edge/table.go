package edge

import (
	"fmt"
	"iter"
	"time"

	"github.com/blinklist/blinklist/internal/handover"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// table is one source table of one job, with the queries that read it.
type table struct {
	id, job  uint64
	name     string // job.table
	endpoint wiring.Endpoint
	// barred, if set, says why the owner doesn't allow its job. None of that job's connectors is started.
	barred   error
	timing   uint64 // that of endpoint
	settings plan.Settings
	reader   *ingest.Reader
	repeats  repeats
	// positionLost says, during a replay, that sealed records are missing, which may have moved Session.
	positionLost bool
	keys         *ingest.Keys // nil unless it has a primary key
	views        []*viewQuery
	keyed        []*handover.Gateway // of its views
	alerts       []*alertQuery
	inlets       []alertInlet
	raw          rawBuffer
	costs        tableCosts
	// unindexed covers its messages since the last checkpoint.
	unindexed messageTimes
	tableState

	// The work on one entry: the views that run here, and the header that names the others.
	running  []*viewQuery
	header   offload.RawHeader
	sampling bool
}

type tableState struct {
	Time watermark.Tracker `json:"time"`
	// Session is the source's own state; nil until it has subscribed in its present session.
	Session []byte `json:"session,omitempty"`
	// Positioned says that Session has come with messages, so that it tells which of them are counted.
	Positioned bool   `json:"positioned,omitempty"`
	Messages   uint64 `json:"messages"`
	Repeats    uint64 `json:"repeats"`
	// LastHeard is when the source last subscribed or delivered.
	LastHeard int64 `json:"last_heard,omitempty"`
	// LacksThrough is the time of the newest row of the tables whose place it took.
	LacksThrough int64 `json:"lacks_through"`
	// Timing is the definition of event time that the times in this state go by; see timingOf.
	Timing uint64 `json:"timing"`
	// RetimedThrough bounds the times that it gives to the rows which came under earlier ones.
	RetimedThrough int64 `json:"retimed_through"`
	// SampledAt is the last arrival of which Time has seen only a sample.
	SampledAt int64 `json:"sampled_at,omitempty"`
	// KnownAt is the last trusted time.
	KnownAt   int64      `json:"known_at,omitempty"`
	Unchecked *misdating `json:"unchecked,omitempty"`
	// Raw says that its views, but for those with priority, are at the raw cut.
	Raw bool `json:"raw,omitempty"`
}

func (t *table) viewsOn(lane offload.Lane) iter.Seq[*viewQuery] {
	return func(yield func(*viewQuery) bool) {
		for _, view := range t.views {
			if view.lane() == lane && !yield(view) {
				return
			}
		}
	}
}

// settle takes in trusted time. Where event time is arrival time, the clock that it was guessed by
// has no say any more: every row so far came before now, and every other will come after.
func (t *table) settle(now int64) {
	if len(t.Time.Guesses) > 0 && t.endpoint.Table.ArrivalTimed {
		t.Time.Guesses = []watermark.Progress{{Newest: now, Reached: now}}
	}
	t.Time.Settle(now)
	t.KnownAt, t.LastHeard = now, min(t.LastHeard, now)
}

func (t *table) timed() bool { return t.endpoint.Table.EventTime >= 0 }

func (t *table) provisional() int64 { return t.Time.Provisional(t.endpoint.Table.WatermarkDelay) }

func (t *table) progress(view *viewQuery) offload.Progress {
	return offload.Progress{
		Query: view.id, Watermark: t.Time.Watermark(t.endpoint.Table.WatermarkDelay),
		Newest: t.Time.Believed.Newest, Before: view.Before, Idle: t.Time.Idle,
	}
}

// awaitedEnd returns the next window end that the cloud should hear of at once: one that holds
// this gateway's rows, or that the cloud waits for. Past those, a quiet gateway stays silent.
func (t *table) awaitedEnd(view *viewQuery, waiting map[offload.QueryID]int64) (int64, bool) {
	w, shipped, newest := view.plan.Window, view.shipped.Watermark, t.Time.Believed.Newest
	if w == nil || shipped == watermark.None {
		return 0, false
	}
	wanted, asked := waiting[view.id]
	return w.EndAtOrBefore(shipped) + w.Slide, shipped < w.LastEnd(w.PaneOf(newest)) || asked && shipped < wanted
}

// closedWindow reports whether the cloud can complete a window once it has a view's progress.
func (t *table) closedWindow(view *viewQuery, waiting map[offload.QueryID]int64) bool {
	if view.plan.Window == nil || view.HeldFor > 0 {
		return false
	}
	now := t.progress(view)
	end, awaited := t.awaitedEnd(view, waiting)
	first := view.shipped.Watermark == watermark.None && now.Watermark != watermark.None
	return first || now.Idle != view.shipped.Idle || awaited && now.Watermark >= end
}

// untilNextWindow returns how much idle time would close a window that something waits for,
// or else most.
func (t *table) untilNextWindow(waiting map[offload.QueryID]int64, most time.Duration) time.Duration {
	gap := most.Microseconds()
	consider := func(end, reached int64) {
		if reached != watermark.None && end > reached {
			gap = min(gap, end-reached)
		}
	}
	for _, view := range t.views {
		// Idle time goes to the guesses while there are any, and the cloud hears nothing of those.
		if end, awaited := t.awaitedEnd(view, waiting); awaited && len(t.Time.Guesses) == 0 {
			consider(end, t.progress(view).Watermark)
		}
	}
	for _, state := range t.keyed {
		if due := state.NextDue(); due != keyed.Never && len(t.Time.Guesses) == 0 {
			consider(due, t.Time.Watermark(t.endpoint.Table.WatermarkDelay))
		}
	}
	for _, inlet := range t.inlets {
		if end, pending := inlet.NextEnd(); pending {
			consider(end, t.provisional())
		}
	}
	return time.Duration(gap) * time.Microsecond
}

func (t *table) key() string { return fmt.Sprintf("table/%x", t.id) }

func queryKey(id offload.QueryID) string { return fmt.Sprintf("query/%x", uint64(id)) }

func (t *table) save(into statecodec.Snapshot) {
	into.Put(t.key(), t.tableState)
	t.repeats.save(into, t.key())
	t.reader.Save(into, t.key())
	if t.keys != nil {
		t.keys.Save(into, t.key())
	}
	for _, view := range t.views {
		if into.Put(queryKey(view.id), view.viewState); view.keyed != nil {
			view.keyed.Save(into, queryKey(view.id)+"/keyed")
		}
	}
	for _, alert := range t.alerts {
		alert.save(into)
	}
}

// consumedThrough returns a time that no believable row of the table's past is after.
func (t *table) consumedThrough() int64 {
	newest := t.Time.Believed.Newest
	if newest == watermark.None && t.Messages > 0 {
		newest = t.LastHeard
	}
	return max(newest, t.RetimedThrough, t.LacksThrough)
}

// load restores whatever the snapshot knows; a table or query that it doesn't know starts anew.
// A new query lacks this table's earlier rows, and those up to lacksThrough, and sees the journal from since on.
func (t *table) load(from statecodec.Snapshot, lacksThrough int64, since uint64, now watermark.Now) error {
	t.Time, t.Timing, t.LacksThrough, t.RetimedThrough = watermark.New(), t.timing, lacksThrough, watermark.None
	if _, known := from[t.key()]; !known {
		since = 0 // its state may have been lost, and then a view may have seen earlier records too
	}
	if err := from.Get(t.key(), &t.tableState); err != nil {
		return err
	}
	t.retime(now)
	for _, view := range t.views {
		view.viewState = viewState{Before: max(t.consumedThrough(), lacksThrough)}
		view.shipped, view.owedThrough = nothingShipped, watermark.None
		if _, known := from[queryKey(view.id)]; !known {
			view.Lane, view.Since = view.lane(), since // a stored zero is left out, and must stay
		}
		if err := from.Get(queryKey(view.id), &view.viewState); err != nil {
			return err
		}
		if view.cutAt(view.Cut); view.keyed != nil {
			if err := view.keyed.Load(from, queryKey(view.id)+"/keyed"); err != nil {
				return err
			}
		}
	}
	for _, alert := range t.alerts {
		if err := alert.load(from); err != nil {
			return err
		}
	}
	if t.keys != nil {
		if err := t.keys.Load(from, t.key()); err != nil {
			return err
		}
	}
	if err := t.reader.Load(from, t.key()); err != nil {
		return err
	}
	return t.repeats.load(from, t.key())
}
