package dataflow

import (
	"math"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/sequence"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// chunkBytes is the size at which a chunk is sealed, unless the machine's state is larger.
	chunkBytes = 8 << 10
	// beginning is the first time of a key's first chunk.
	beginning = math.MinInt64 + 1
)

// sequencer runs a machine for each key. It keeps the key's rows, in chunks, until their time is
// closed. A row out of order replays its chunk, and the later ones until the machine is as it was.
type sequencer struct {
	node
	*plan.Sequence
	newMachine func() sequence.Machine
	tracks     keyed.Store[track, *track]
	chunks     keyed.Store[chunk, *chunk]

	in, results *sequence.Rows
	// old and current are the outputs that the work on one key replaces, and those that it gives.
	old, current []string
	times        *column.Vector
	noCarried    string
	key, packed  []byte
}

func newSequencer(n node, p *plan.Sequence) *sequencer {
	s := &sequencer{
		node: n, Sequence: p, newMachine: p.Logic(func(reason string) { n.report(-1, reason) }),
		in:      sequence.NewRows(n.plan.Inputs[0].Columns[p.Keys+1:][:p.Args]),
		results: sequence.NewRows(n.plan.Columns[p.Keys+1:][:p.Results]), times: column.NewVector(n.plan.Columns[p.Keys].Type),
	}
	carried := column.NewBatch(n.plan.Columns[p.Keys+1+p.Results:]).Columns
	column.UnpackOrNulls("", carried)
	s.noCarried, n.stores = string(column.Pack(nil, carried, 0)), append(n.stores, &s.tracks, &s.chunks)
	return s
}

func (s *sequencer) push(_ int, b *column.Batch) {
	times := b.Columns[s.Keys]
	for row := range b.Len {
		if times.Nulls[row] || s.Timed && s.isClosed(s.finalAt(times.Ints[row])) {
			continue
		}
		s.key, s.packed = column.AppendRowKey(s.key[:0], b.Columns[:s.Keys], row), column.Pack(s.packed[:0], b.Columns[s.Keys+1:], row)
		t := &s.tracks.Edit(s.key).Value
		if !t.begun {
			t.begun, t.open.first, t.through = true, beginning, beginning-1
		}
		t.pending, t.pendingBytes = append(t.pending, change{timed{times.Ints[row], string(s.packed)}, b.Retracted(row)}), t.pendingBytes+len(s.packed)
	}
}

// finalAt returns the watermark that says that all rows up to a time have come.
func (s *sequencer) finalAt(time int64) int64 { return time + 1 + s.Lag }

func (s *sequencer) flush() {
	if s.ended && s.Waits { // a key with no timer may yet hold something back
		for e := range s.tracks.Each {
			s.tracks.Edit([]byte(e.Key))
		}
	}
	s.tracks.Settle(s.time, s.settle)
	s.chunks.Settle(s.time, func(e *keyed.Entry[chunk]) bool { return e.Closes > s.time.Closed })
	now, life := s.expiry(0)
	s.tracks.Expire(now, life, func(e *keyed.Entry[track]) bool {
		if !s.Timed {
			s.out.replace(e.Key, s.Keys, slices.Concat(e.Value.open.outputs, e.Value.peeked), nil)
		}
		return e.Due == never
	})
	s.out.flush()
}

func (s *sequencer) settle(e *keyed.Entry[track]) (keep bool) {
	t := &e.Value
	if t.machine == nil {
		t.machine, t.saved = s.restored(t.saved), ""
	}
	s.old, s.current = s.old[:0], s.current[:0]
	slices.SortFunc(t.pending, func(a, b change) int { return a.compare(b.timed) })
	changes, waiting, reached := t.pending, []change(nil), max(s.time.Mark, beginning+s.Lag)-s.Lag+s.Ahead
	if s.Waits && s.Timed && !s.AtOnce && !s.ended {
		changes, waiting = before(changes, reached)
	}
	s.apply(e.Key, t, changes)
	if t.setPending(slices.Clone(waiting)); s.ended {
		reached = never - 1
	}
	s.fire(t.machine, reached, &t.through)
	s.collect(&t.open)
	s.peek(t)
	s.out.replace(e.Key, s.Keys, s.old, s.current)
	return !s.ended && s.schedule(e)
}

// peek replaces the rows that a key shows only for now.
func (s *sequencer) peek(t *track) {
	same := 0
	switch holder, holds := t.machine.(sequence.Holder); {
	case s.Waits && !s.ended:
	case holds:
		same = holder.PeekAnew(s.results)
	default:
		t.machine.Peek(s.results)
	}
	s.old = append(s.old, t.peeked[same:]...)
	var shown chunk
	if same > 0 {
		shown.outputs = t.peeked[:same]
	}
	s.collect(&shown)
	t.peeked = shown.outputs
}

// schedule sets a key's times, and reports whether it has any state.
func (s *sequencer) schedule(e *keyed.Entry[track]) bool {
	t := &e.Value
	if !s.Timed {
		return len(t.open.rows) > 0
	}
	if e.Due, e.Closes = t.machine.Due(), s.finalAt(t.through); len(t.pending) > 0 {
		e.Due = min(e.Due, t.pending[0].time+1)
	}
	if e.Due != never {
		e.Due += s.Lag - s.Ahead
	}
	if e.Closes > s.time.Closed {
		return true
	}
	// Nothing can make it replay any more.
	t.open, t.sealed, e.Closes = chunk{first: t.through + 1, start: t.state()}, nil, never
	return t.open.start != "" || e.Due != never
}

func (s *sequencer) restored(state string) sequence.Machine {
	m := s.newMachine()
	if state != "" {
		r := statecodec.NewReader([]byte(state))
		if m.Load(r); r.Err() != nil {
			s.Reject(rejects.Damage, "a key's state is unreadable, and starts anew: "+r.Err().Error())
			return s.newMachine()
		}
	}
	return m
}

// apply takes in a key's sorted changes.
func (s *sequencer) apply(key string, t *track, changes []change) {
	for len(t.sealed) > 0 && t.firstOf(1)+s.Lag <= s.closed {
		t.sealed = t.sealed[1:]
	}
	gone, changes := before(changes, t.firstOf(0))
	for _, c := range gone {
		s.Reject(rejects.Late, "a row of "+rejects.SpellTime(c.time)+" was left out, as that time is closed")
	}
	if len(changes) == 0 {
		return
	}
	var rows []timed
	if changes[0].time <= t.through {
		earlier, later := before(changes, t.open.first)
		start := s.replaySealed(key, t, earlier)
		if changes = later; start == t.open.start && (len(later) == 0 || later[0].time > t.through) {
			s.run(key, t, t.machine, &t.open, changed(nil, later))
			return
		}
		rows, s.old = t.open.rows, append(s.old, t.open.outputs...)
		t.machine, t.open, t.through = s.restored(start), chunk{first: t.open.first, start: start}, t.open.first-1
	}
	s.run(key, t, t.machine, &t.open, changed(rows, changes))
}

// replaySealed applies changes to the sealed chunks, and returns the state that the open one must start with.
func (s *sequencer) replaySealed(key string, t *track, changes []change) string {
	state, diverged := "", false
	for i, first := range t.sealed {
		var own []change
		if own, changes = before(changes, t.firstOf(i+1)); len(own) == 0 && !diverged {
			continue
		}
		c := &s.chunks.Edit(s.chunkKey(key, first)).Value
		if !diverged {
			state = c.start
		} else if diverged = state != c.start; !diverged && len(own) == 0 {
			continue
		}
		m, rows, through := s.restored(state), changed(c.rows, own), int64(0)
		s.old, *c = append(s.old, c.outputs...), chunk{first: first, start: state}
		s.run(key, nil, m, c, rows)
		s.fire(m, t.firstOf(i+1), &through)
		s.collect(c)
		state, diverged = stateOf(m), true
	}
	if !diverged {
		return t.open.start
	}
	return state
}

func (s *sequencer) chunkKey(key string, first int64) []byte {
	s.key = column.AppendIntKey(append(s.key[:0], key...), first)
	return s.key
}

// run gives a machine rows in order, and adds them to a chunk. If that is a track's open one, it is sealed when full.
func (s *sequencer) run(key string, t *track, m sequence.Machine, c *chunk, rows []timed) {
	through := new(int64)
	if t != nil {
		through = &t.through
	}
	for from, to := 0, 0; from < len(rows); from = to {
		time := rows[from].time
		if s.fire(m, time, through); t != nil && len(c.rows) > 0 && c.bytes >= max(chunkBytes, m.Size()) {
			s.collect(c)
			sealed := s.chunks.Edit(s.chunkKey(key, c.first))
			sealed.Value, sealed.Closes, t.sealed = *c, time+s.Lag, append(t.sealed, c.first)
			*c = chunk{first: time, start: stateOf(m)}
		}
		for s.in.Reset(); to < len(rows) && rows[to].time == time; to++ {
			if s.in.Add(time, column.Unpack(rows[to].packed, s.in.Columns)); !s.ended {
				c.rows, c.bytes = append(c.rows, rows[to]), c.bytes+stringBytes+len(rows[to].packed)
			}
		}
		m.Step(s.in, 0, s.in.Len, s.results)
		*through = time
		s.collect(c)
	}
}

// fire fires the timers up to a time.
func (s *sequencer) fire(m sequence.Machine, time int64, through *int64) {
	for due := m.Due(); due <= time && s.Timed; due = m.Due() {
		if m.Fire(s.results); m.Due() <= due {
			return // it breaks its contract, and would never end
		}
		*through = max(*through, due-1)
	}
}

// collect moves the machine's results to the current outputs, and to a chunk.
func (s *sequencer) collect(c *chunk) {
	for row, carried := range s.results.Carried {
		if s.times.Truncate(0); carried == "" {
			carried = s.noCarried
		}
		s.times.AppendInt(s.results.Times[row])
		s.packed = append(column.Pack(s.times.AppendKey(s.packed[:0], 0), s.results.Columns, row), carried...)
		output := string(s.packed)
		if s.current = append(s.current, output); !s.ended {
			c.outputs, c.bytes = append(c.outputs, output), c.bytes+stringBytes+len(output)
		}
	}
	s.results.Reset()
}
