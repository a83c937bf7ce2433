package over

import (
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sequence"
	"github.com/blinklist/blinklist/statecodec"
)

// counts reports whether a row is one of those that an offset counts.
func (c *Call) counts(rows *run, row int) bool {
	return !c.IgnoreNulls || !rows.columns[c.Args[0]].Nulls[row]
}

// lag keeps the last Count values.
type lag struct {
	*Call
	values queue
}

func (l *lag) step(rows *run, into *column.Vector) {
	for _, row := range rows.order {
		switch {
		case l.Count == 0:
			into.AppendFrom(rows.columns[l.Args[0]], row)
			continue
		case int64(l.values.len()) < l.Count:
			into.AppendFrom(rows.columns[l.Args[1]], row)
		default:
			into.AppendFromKey(l.values.row(0))
		}
		if l.counts(rows, row) {
			if l.values.push(0, rows.pack(l.Args[:1], row)); int64(l.values.len()) > l.Count {
				l.values.pop()
			}
		}
	}
}

func (l *lag) empty() bool               { return l.values.len() == 0 }
func (l *lag) save(w *statecodec.Writer) { l.values.save(w, 0) }
func (l *lag) load(r *statecodec.Reader) { l.values.load(r) }
func (l *lag) size() int                 { return l.values.size() }

// lead gives each row its default, and replaces that while the row is held.
type lead struct {
	*Call
	counted int64
	// waiting stands for the last of the held rows. A position is the count at which that row's value comes.
	waiting queue
}

func isLead(p part) bool {
	_, is := p.(*lead)
	return is
}

func (l *lead) step(rows *run, into *column.Vector) {
	for _, row := range rows.order {
		into.AppendFrom(rows.columns[l.Args[1]], row)
	}
}

// pass offers the value of the row that has just been held to those before it.
func (l *lead) pass(rows *run, row int, held *heldRows, result int) {
	if l.counts(rows, row) {
		for l.counted++; l.waiting.len() > 0 && l.waiting.position(0) == l.counted; l.waiting.pop() {
			held.set(len(held.rows)-1-l.waiting.len(), result, string(rows.pack(l.Args[:1], row)))
		}
	}
	l.waiting.push(l.counted+l.Count, nil)
}

func (l *lead) empty() bool               { return l.waiting.len() == 0 }
func (l *lead) save(w *statecodec.Writer) { l.waiting.save(w, l.counted) }
func (l *lead) load(r *statecodec.Reader) { l.waiting.load(r) }
func (l *lead) size() int                 { return l.waiting.size() }

// stepHolding holds each row, with its results, until every LEAD has its value.
func (m *machine) stepHolding(out *sequence.Rows) {
	for i, p := range m.parts {
		m.results[i].Truncate(0)
		p.step(&m.rows, m.results[i])
	}
	for place, row := range m.rows.order {
		m.held.add(m.rows.time, m.rows.carried[row], len(m.parts))
		for i, p := range m.parts {
			m.packed = m.results[i].AppendExactKey(m.packed[:0], place)
			m.held.set(len(m.held.rows)-1, i, string(m.packed))
			if l, ok := p.(*lead); ok {
				l.pass(&m.rows, row, &m.held, i)
			}
		}
		for len(m.held.rows) > m.waiting() {
			if m.held.release(out); !m.Whole {
				out.Columns[len(m.parts)].AppendInt(m.rows.time)
			}
		}
	}
}

// waiting returns how many rows lack the value of some LEAD.
func (m *machine) waiting() (rows int) {
	for _, p := range m.parts {
		if l, ok := p.(*lead); ok {
			rows = max(rows, l.waiting.len())
		}
	}
	return rows
}

type heldRows struct {
	rows  []heldRow
	bytes int
	// peeked is how many of the first rows are as PeekAnew last had them.
	peeked int
}

type heldRow struct {
	time    int64
	carried string
	results []string // packed
}

func (h heldRow) size() int {
	size := 48 + len(h.carried)
	for _, result := range h.results {
		size += 16 + len(result)
	}
	return size
}

func (h heldRow) emit(out *sequence.Rows) {
	for i, result := range h.results {
		column.Unpack(result, out.Columns[i:i+1])
	}
	out.Add(h.time, h.carried)
}

func (h *heldRows) add(time int64, carried string, results int) {
	row := heldRow{time, carried, make([]string, results)}
	h.rows, h.bytes = append(h.rows, row), h.bytes+row.size()
}

func (h *heldRows) set(row, result int, packed string) {
	h.bytes += len(packed) - len(h.rows[row].results[result])
	h.rows[row].results[result], h.peeked = packed, min(h.peeked, row)
}

func (h *heldRows) release(out *sequence.Rows) {
	h.rows[0].emit(out)
	h.bytes -= h.rows[0].size()
	h.rows[0], h.rows, h.peeked = heldRow{}, h.rows[1:], 0
}

func (h *heldRows) save(w *statecodec.Writer) {
	w.Count(len(h.rows))
	for _, row := range h.rows {
		w.Int(row.time)
		w.Text(row.carried)
		for _, result := range row.results {
			w.Text(result)
		}
	}
}

func (h *heldRows) load(r *statecodec.Reader, results int) {
	for row := range r.Count() {
		h.add(r.Int(), r.Text(), results)
		for i := range results {
			h.set(row, i, r.Text())
		}
	}
}
