package history

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wiring"
)

const batchBytes = 256 << 10

var (
	textType    = column.Type{Kind: column.String}
	arrivalType = column.Type{Kind: column.Timestamp, Precision: 6}

	// messageColumns follow a table's own. The payload is last, for ReadsPayload.
	messageColumns = []column.Field{
		{Name: "_arrived_at", Type: arrivalType}, {Name: "_decoded", Type: column.Type{Kind: column.Boolean}},
		{Name: "_error", Type: textType}, {Name: "_topic", Type: textType}, {Name: "_payload", Type: textType},
	}
)

// Relation describes a table's history to queries. A hidden column gives way to one of the
// table's own, and takes another "_".
func Relation(name string, table *plan.Table) plan.Relation {
	columns := slices.Clone(table.Columns)
	for _, added := range messageColumns {
		for slices.ContainsFunc(columns, func(f column.Field) bool { return f.Name == added.Name }) {
			added.Name = "_" + added.Name
		}
		columns = append(columns, added)
	}
	return plan.Relation{Name: name, Columns: columns, Hidden: len(messageColumns), Table: table}
}

// ReadsPayload reports whether a query over a table's Relation needs the payload, which is costly
// to repeat for each of a message's rows. A window's columns follow it, and count as it does.
func ReadsPayload(query *plan.Select, table *plan.Table) bool {
	return query == nil || query.Graph != nil || query.MayRead(query.From, len(table.Columns)+len(messageColumns)-1)
}

// Reader decodes a table's messages, and keeps what lies in a range. A row's time is its event
// time or, without one, its message's arrival. A message that gives no row counts as a row of NULLs.
type Reader struct {
	table   *plan.Table
	within  Range
	decoder *ingest.Reader
	// reasons holds the first thing that was wrong with each message in hand.
	reasons []string
	rows    *column.Batch
}

// NewReader returns a reader of a source's messages.
func NewReader(source wiring.Endpoint, env wiring.Environment, gateway ingest.Gateway, within Range) (r *Reader, err error) {
	source.Table = source.Table.Whole()
	r = &Reader{table: source.Table, within: within, rows: column.NewBatch(Relation("", source.Table).Columns)}
	r.decoder, err = ingest.NewReader(source, env, gateway, func(origin int, reject rejects.Reject) {
		if origin >= 0 && r.reasons[origin] == "" {
			r.reasons[origin] = rejects.Text(reject.Reason)
		}
	})
	return r, err
}

// visit shows what is in range, in order. A message that gave no row has nil rows.
func (r *Reader) visit(messages []connectors.Message, arrival int64, each func(origin int, rows *column.Batch, row int)) {
	r.reasons = append(r.reasons[:0], make([]string, len(messages))...)
	next := 0
	passEmpty := func(until int) {
		for ; next < until && r.within.holds(arrival); next++ {
			each(next, nil, 0)
		}
		next = until + 1
	}
	r.decoder.Read(messages, arrival, func(rows *column.Batch) {
		for row := range rows.Len {
			passEmpty(rows.Origin(row))
			at := arrival
			if i := r.table.EventTime; i >= 0 && !rows.Columns[i].Nulls[row] {
				at = rows.Columns[i].Ints[row]
			}
			if r.within.holds(at) {
				each(rows.Origin(row), rows, row)
			}
		}
	})
	passEmpty(len(messages))
}

// Choose passes on each message that has a row in range.
func (r *Reader) Choose(messages []connectors.Message, arrival int64, each func(connectors.Message)) {
	last := -1
	r.visit(messages, arrival, func(origin int, _ *column.Batch, _ int) {
		if origin != last {
			last = origin
			each(messages[origin])
		}
	})
}

// Rows yields batches of the table's Relation, each valid during the call, and reports whether
// yield wants more. The payload is NULL unless withPayload.
func (r *Reader) Rows(messages []connectors.Message, arrival int64, withPayload bool, yield func(*column.Batch) bool) bool {
	more, textBytes, extra := true, 0, r.rows.Columns[len(r.table.Columns):]
	flush := func() {
		more, textBytes = more && (r.rows.Len == 0 || yield(r.rows)), 0
		r.rows.Reset()
	}
	r.visit(messages, arrival, func(origin int, rows *column.Batch, row int) {
		if !more {
			return
		}
		for i, v := range r.rows.Columns[:len(r.table.Columns)] {
			if rows == nil {
				v.AppendNull()
			} else {
				v.AppendFrom(rows.Columns[i], row)
			}
		}
		extra[0].AppendInt(arrival)
		extra[1].AppendBool(rows != nil)
		if reason := r.reasons[origin]; reason == "" {
			extra[2].AppendNull()
		} else {
			extra[2].AppendString(reason)
		}
		textBytes += len(r.reasons[origin]) + appendText(extra[3], messages[origin].Topic)
		if withPayload {
			textBytes += appendText(extra[4], messages[origin].Payload)
		} else {
			extra[4].AppendNull()
		}
		// Asking a batch for its size takes too long to do for every row.
		if r.rows.Len++; textBytes >= batchBytes || r.rows.Len%64 == 0 && r.rows.Size() >= batchBytes {
			flush()
		}
	})
	flush()
	return more
}

// appendText spells bytes that are not UTF-8 as \xNN, and returns the length.
func appendText(v *column.Vector, raw []byte) int {
	text := raw
	if !utf8.Valid(raw) {
		for text = nil; len(raw) > 0; {
			r, size := utf8.DecodeRune(raw)
			if r == utf8.RuneError && size == 1 {
				text = fmt.Appendf(text, `\x%02x`, raw[0])
			} else {
				text = append(text, raw[:size]...)
			}
			raw = raw[size:]
		}
	}
	v.AppendBytes(text)
	return len(text)
}
