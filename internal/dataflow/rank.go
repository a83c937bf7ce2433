package dataflow

import (
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/statecodec"
)

// rank keeps each partition in order. Where no row is ever taken back, it keeps only the first ones.
type rank struct {
	node
	*plan.Rank
	store keyed.Store[partition, *partition]
	// most is the highest number that is shown.
	most int64

	key, packed []byte
}

type partition struct {
	// The first sorted of the rows are in order, and differ.
	rows   []ranked
	sorted int
	shown  []string
	bytes  int
}

type ranked struct {
	// text is the sort key, of so many bytes, and then the packed row, which breaks ties.
	text     string
	keyBytes int
	count    int64
	// final is when its number is, or never.
	final int64
}

func newRank(n node, p *plan.Rank) *rank {
	r := &rank{node: n, Rank: p, most: never}
	if p.Order.Limit >= 0 {
		r.most = p.Order.Offset + p.Order.Limit
	}
	n.stores = append(n.stores, &r.store)
	return r
}

func (r *rank) push(_ int, b *column.Batch) {
	var keys []*column.Vector
	for _, key := range r.Keys {
		keys = append(keys, b.Columns[key])
	}
	for row := range b.Len {
		_, until := plan.Span(r.Until, keys, row)
		if r.isClosed(until) {
			continue
		}
		r.key, r.packed = column.AppendRowKey(r.key[:0], keys, row), r.packed[:0]
		for _, key := range r.Order.Keys {
			r.packed = b.Columns[key.Column].AppendSortKey(r.packed, row, key.Descending, key.NullsFirst)
		}
		e, added := r.store.Edit(r.key), ranked{keyBytes: len(r.packed), count: column.Weight(b.Retracts, row), final: until}
		p := &e.Value
		if e.Closes = until; r.trims() && r.isFull(p) && string(r.packed) > p.rows[p.sorted-1].text {
			continue
		}
		if r.Time != nil {
			_, added.final = plan.Span([]plan.Anchor{*r.Time}, b.Columns, row)
		}
		r.packed = column.Pack(r.packed, b.Columns, row)
		added.text = string(r.packed)
		if p.rows, p.bytes = append(p.rows, added), p.bytes+len(added.text); len(p.rows) > 2*p.sorted+searchedRows {
			r.sort(p)
		}
	}
}

func (r *rank) trims() bool { return r.plan.Inputs[0].Changes == plan.Appends }

// isFull reports whether a row after all the sorted ones is surely not shown.
func (r *rank) isFull(p *partition) bool {
	return p.sorted > 0 && int64(p.sorted) >= r.most && r.Function != "DENSE_RANK"
}

// sort merges the new rows into the sorted ones.
func (r *rank) sort(p *partition) {
	old, added := p.rows[:p.sorted], p.rows[p.sorted:]
	if len(added) == 0 {
		return
	}
	slices.SortFunc(added, func(a, b ranked) int { return strings.Compare(a.text, b.text) })
	merged := make([]ranked, 0, len(p.rows))
	for len(old)+len(added) > 0 {
		from := &old
		if len(old) == 0 || len(added) > 0 && added[0].text < old[0].text {
			from = &added
		}
		if last := len(merged) - 1; last >= 0 && merged[last].text == (*from)[0].text {
			merged[last].count += (*from)[0].count
		} else {
			merged = append(merged, (*from)[0])
		}
		*from = (*from)[1:]
	}
	// A count is below zero only if the row that it takes back has expired.
	if p.rows = slices.DeleteFunc(merged, func(row ranked) bool { return row.count <= 0 }); r.trims() {
		needed := 0
		r.number(p, func(i int, _ int64) bool { needed = i + 1; return true })
		p.rows = slices.Delete(p.rows, needed, len(p.rows))
	}
	p.sorted = len(p.rows)
	p.measure()
}

// number yields each copy of the first rows with its number, until yield returns false.
func (r *rank) number(p *partition, yield func(i int, number int64) bool) {
	copies, number := int64(0), int64(0)
	for i, row := range p.rows {
		tied := i > 0 && row.text[:row.keyBytes] == p.rows[i-1].text[:p.rows[i-1].keyBytes]
		for range row.count {
			switch copies++; {
			case r.Function == "ROW_NUMBER" || r.Function == "RANK" && !tied:
				number = copies
			case !tied:
				number++
			}
			if tied = true; number > r.most || !yield(i, number) {
				return
			}
		}
	}
}

func (r *rank) flush() {
	numbers := column.NewVector(r.plan.Columns[len(r.plan.Columns)-1].Type)
	r.store.Settle(r.time, func(e *keyed.Entry[partition]) bool {
		p, shown := &e.Value, []string(nil)
		r.sort(p)
		e.Due = never
		r.number(p, func(i int, number int64) bool {
			row := p.rows[i]
			if r.Waits && row.final != never && row.final > r.time.Mark {
				e.Due = row.final
				return false
			}
			if numbers.Truncate(0); r.Numbered {
				numbers.AppendInt(number)
			} else {
				numbers.AppendNull()
			}
			if r.packed = numbers.AppendKey(append(r.packed[:0], row.text[row.keyBytes:]...), 0); number > r.Order.Offset {
				shown = append(shown, string(r.packed))
			}
			return true
		})
		r.out.replace("", 0, p.shown, shown)
		p.shown, p.bytes = shown, p.bytes+sizeOf(shown)-sizeOf(p.shown)
		return len(p.rows) > 0 && e.Closes > r.time.Closed && !r.ended
	})
	now, life := r.expiry(0)
	r.store.Expire(now, life, func(e *keyed.Entry[partition]) bool {
		// The first rows by time were final, and stay. Any others were only the latest answer.
		if e.Closes == never && r.Time == nil {
			r.out.replace("", 0, e.Value.shown, nil)
		}
		return e.Closes == never && e.Due == never
	})
	r.out.flush()
}

func (p *partition) measure() {
	p.bytes = sizeOf(p.shown)
	for _, row := range p.rows {
		p.bytes += len(row.text)
	}
}

func (p *partition) Size() int { return p.bytes + 40*cap(p.rows) }

func (p *partition) Save(w *statecodec.Writer) {
	writeList(w, p.rows, func(row ranked) {
		w.Text(row.text)
		w.Int(int64(row.keyBytes))
		w.Int(row.count)
		w.Int(row.final ^ never)
	})
	writeList(w, p.shown, w.Text)
}

func (p *partition) Load(r *statecodec.Reader) {
	p.rows = readList(r, func() ranked { return ranked{r.Text(), int(r.Int()), r.Int(), r.Int() ^ never} })
	p.shown, p.sorted = readList(r, r.Text), len(p.rows)
	p.measure()
}
