package dataflow

import (
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	shelfTime = int64(time.Minute / time.Microsecond)
	// hashedShelves hold the rows that have no time, and that a retraction must find again.
	hashedShelves = 1024
)

// The first byte of a shelf's key says what its number is.
const (
	byEventTime byte = iota
	byArrival
	byHash
)

// Result holds the rows of a graph's output that have not been taken back, on shelves that expire whole.
type Result struct {
	plan *plan.Graph
	keyed.Store[shelf, *shelf]
	key, packed []byte
}

type shelf struct{ bag[int64] }

// NewResult returns an empty result.
func NewResult(p *plan.Graph) *Result { return &Result{plan: p} }

// Apply takes in changes that come at some time.
func (r *Result) Apply(b *column.Batch, now int64) {
	appends := r.plan.Root.Changes == plan.Appends
	for row := range b.Len {
		r.packed = column.Pack(r.packed[:0], b.Columns, row)
		kind, number := byHash, int64(column.HashKey(r.packed)%hashedShelves)
		if _, end := plan.Span(r.plan.Anchors, b.Columns, row); end != never {
			kind, number = byEventTime, expr.FloorDiv(end, shelfTime)
		} else if appends {
			kind, number = byArrival, now/shelfTime
		}
		r.key = column.AppendIntKey(append(r.key[:0], kind), number)
		s, i := &r.Edit(r.key).Value, -1
		if !appends {
			i = s.find(r.packed)
		}
		if i < 0 {
			i = s.add(string(r.packed))
		}
		if s.rows[i].value += column.Weight(b.Retracts, row); s.rows[i].value <= 0 {
			s.remove(i)
		}
	}
}

// Flush follows the graph's. It drops the rows that can't change any more, and haven't for so long.
func (r *Result) Flush(t keyed.Time, life time.Duration) {
	r.Settle(t, func(e *keyed.Entry[shelf]) bool { return len(e.Value.rows) > 0 })
	r.Expire(t.Now, life.Microseconds(), func(e *keyed.Entry[shelf]) bool {
		number, _ := column.CutIntKey([]byte(e.Key[1:]))
		return e.Key[0] == byArrival || e.Key[0] == byEventTime && (number+1)*shelfTime <= t.Closed
	})
}

// Scan yields the rows, each batch valid during the call, and reports whether yield always returned true.
// It changes nothing.
func (r *Result) Scan(yield func(*column.Batch) bool) bool {
	more := true
	out := newOutlet(r.plan.Root.Columns, func(b *column.Batch) { more = more && yield(b) })
	r.Each(func(e *keyed.Entry[shelf]) bool {
		for _, row := range e.Value.rows {
			for range row.value {
				out.add("", 0, row.packed, false)
			}
		}
		return more
	})
	out.flush()
	return more
}

func (s *shelf) Save(w *statecodec.Writer) {
	writeList(w, s.rows, func(row bagged[int64]) {
		w.Text(row.packed)
		w.Int(row.value)
	})
}

func (s *shelf) Load(r *statecodec.Reader) {
	for range r.Count() {
		i := s.add(r.Text())
		s.rows[i].value = r.Int()
	}
}
