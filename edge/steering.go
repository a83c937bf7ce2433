package edge

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/internal/gauge"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/offload/policy"
)

const (
	// steerInterval is how often the host and the costs are looked at while messages come.
	steerInterval = time.Second
	// quietSteerInterval is the same with none, where something waits for a change in the host.
	quietSteerInterval = 3 * time.Second
	// spillShown is how long a seal that memory forced counts against a view.
	spillShown = time.Minute
)

// steering moves the cuts. A move comes between a seal and a checkpoint, so the order of segments
// says who owns each row, and a replay never crosses a move.
type steering struct {
	readHost func() gauge.Reading
	memory   policy.Memory
	// mode is the setting that the cuts were last placed by.
	mode  string
	at    time.Time
	moves atomic.Uint64
}

// startSteering puts every view at its pin, at the cut that the gateway is told to use, or at
// partials. It must follow a seal, and reports whether it needs a checkpoint.
func (l *loop) startSteering() (moved bool) {
	s := &l.steering
	if s.readHost == nil {
		s.readHost = l.host.Gauge(l.config.Dir)
		l.noteFreeDisk(s.readHost().DiskFree)
	}
	s.memory, s.mode, s.at, l.task.watch = policy.Memory{}, l.limits.Offload, time.Now(), &stopwatch{read: l.host.ThreadCPU}
	for _, t := range l.task.tables {
		t.costs.counted = t.Messages
		for _, move := range t.placeAt(offload.CutNamed(s.mode)) {
			moved = l.move(move) || moved
		}
		for view := range t.viewsOn(offload.Bulk) {
			l.tryRows(view, 0)
		}
	}
	return moved
}

// placeAt returns the moves that honour the job's pins first, and then a cut for all, unless that is zero.
func (t *table) placeAt(all offload.Cut) []policy.Move {
	const pinned = "the job pins it there"
	reason := "the gateway is set to --offload " + all.String()
	if all == 0 {
		all, reason = offload.Partials, "a query starts at partials, until its costs are known"
	}
	whole := policy.Move{Table: t.id, To: offload.Partials, Reason: reason}
	if t.hasPin(offload.Raw) {
		whole.To, whole.Reason = offload.Raw, pinned
	} else if all == offload.Raw && t.mayBeRaw() {
		whole.To = offload.Raw
	}
	moves := []policy.Move{whole}
	for _, view := range t.views {
		move := policy.Move{Table: t.id, Query: uint64(view.id), To: min(all, offload.Rows), Reason: reason}
		switch pin := offload.CutNamed(view.plan.Pin); {
		case pin == offload.Partials || pin == offload.Rows:
			move.To, move.Reason = pin, pinned
		case view.plan.Priority && all == offload.Raw, !view.plan.Priority && whole.To == offload.Raw:
			move.To = offload.Partials
		}
		moves = append(moves, move)
	}
	return moves
}

func (t *table) mayBeRaw() bool {
	return t.keys == nil && !t.hasPin(offload.Partials) && !t.hasPin(offload.Rows)
}

func (t *table) hasPin(cut offload.Cut) bool {
	return slices.ContainsFunc(t.views, func(v *viewQuery) bool { return !v.plan.Priority && offload.CutNamed(v.plan.Pin) == cut })
}

// move reports whether anything changed.
func (l *loop) move(m policy.Move) (changed bool) {
	t := l.task.table(m.Table)
	for _, view := range t.views {
		from := t.cutFor(view, true)
		switch {
		case view.keyed != nil: // steerKeyed moves it
		case m.Query == 0 && !view.plan.Priority && t.Raw != (m.To == offload.Raw):
			view.Reason, view.costs.trial, changed = m.Reason, nil, true
			l.logMove(view, from, max(m.To, view.Cut))
		case m.Query == uint64(view.id) && view.Cut != m.To:
			view.cutAt(m.To)
			if changed = true; from != offload.Raw {
				view.Reason = m.Reason
				l.logMove(view, from, m.To)
			}
		}
	}
	if m.Query == 0 && changed {
		t.Raw = m.To == offload.Raw
	}
	return changed
}

func (l *loop) logMove(view *viewQuery, from, to offload.Cut) {
	l.steering.moves.Add(1)
	l.log.Info("moved a query", "query", view.name, "from", from, "to", to, "reason", view.Reason)
}

// steerDue is zero where only a message can change anything.
func (l *loop) steerDue() time.Time {
	offloaded := func(t *table) bool {
		return t.Raw || slices.ContainsFunc(t.views, func(v *viewQuery) bool { return v.Cut != offload.Partials })
	}
	if l.diskFull || l.automatic() && slices.ContainsFunc(l.task.tables, offloaded) {
		return l.steering.at.Add(quietSteerInterval)
	}
	return time.Time{}
}

func (l *loop) automatic() bool { return offload.CutNamed(l.steering.mode) == 0 }

func (l *loop) steer(ctx context.Context) error {
	s := &l.steering
	if s.mode != l.limits.Offload {
		return l.betweenSegments(ctx, func() { l.startSteering() })
	}
	elapsed := time.Since(s.at)
	if elapsed < steerInterval {
		return nil
	}
	host := s.readHost()
	l.noteFreeDisk(host.DiskFree)
	in := l.survey(host, elapsed)
	if s.at = time.Now(); !l.automatic() {
		return nil
	}
	var moves []policy.Move
	if moves, s.memory = policy.Decide(in, s.memory); len(moves) == 0 {
		return nil
	}
	return l.betweenSegments(ctx, func() {
		for _, move := range moves {
			l.move(move)
		}
	})
}

func (l *loop) betweenSegments(ctx context.Context, change func()) error {
	if err := l.seal(ctx); err != nil {
		return err
	}
	change()
	return l.saveCheckpoint(ctx)
}

// survey gathers what the policy decides by.
func (l *loop) survey(host gauge.Reading, elapsed time.Duration) policy.Input {
	link, backlog := l.linkFigures(), l.outboxes[offload.Bulk].backlogBytes()
	in := policy.Input{
		Now: l.clock.uptime(), Host: policy.Host(host), DiskUsed: backlog,
		Link:    policy.Link{Up: link.connected, Rate: link.rate, UsedToday: link.usedToday, Backlog: backlog},
		Budgets: policy.Budgets{MemoryBytes: l.limits.MemoryBytes, DiskBytes: int64(l.disk()), LinkBytes: l.limits.LinkBytes, CPU: l.limits.CPU},
	}
	for _, t := range l.task.tables {
		rate := float64(t.Messages-t.costs.counted) / elapsed.Seconds()
		t.costs.rate, t.costs.counted = rate, t.Messages
		l.tryRaw(t, rate)
		surveyed := policy.Table{
			ID: t.id, Name: t.name, Raw: t.Raw, DecodeCPU: t.costs.decoding.at(rate),
			RawCPU: t.costs.packing.at(rate), RawBytes: t.costs.packedBytes.at(rate),
			Pinned:     !t.mayBeRaw() || t.hasPin(offload.Raw),
			MustDecode: len(t.inlets)+len(t.keyed) > 0 || slices.ContainsFunc(t.views, func(v *viewQuery) bool { return v.plan.Priority }),
		}
		for view := range t.viewsOn(offload.Bulk) {
			if l.tryRows(view, rate); view.keyed == nil {
				surveyed.Queries = append(surveyed.Queries, view.survey(rate))
			}
		}
		if len(surveyed.Queries) > 0 {
			in.Tables = append(in.Tables, surveyed)
		}
		t.fadeCosts()
	}
	return in
}

func (v *viewQuery) survey(rate float64) policy.Query {
	partials, rows := &v.costs.at[offload.Partials], &v.costs.at[offload.Rows]
	return policy.Query{
		ID: uint64(v.id), Name: v.name, Cut: v.Cut, Pinned: v.plan.Pin != "",
		PartialsCPU: partials.cpu(rate), RowsCPU: rows.cpu(rate), PartialsBytes: partials.bytes.at(rate), RowsBytes: rows.bytes.at(rate),
		StateBytes: int64(max(v.costs.stateBytes, v.unsealedBytes(offload.Partials))), Spilling: time.Since(v.costs.spilledAt) < spillShown,
	}
}
