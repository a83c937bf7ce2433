package outgoing

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/sql"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/offload"
)

// replyStamps follow a reply's own columns on the link.
var replyStamps = []column.Field{{Name: "number", Type: column.Type{Kind: column.BigInt}}, {Name: "expires", Type: column.Type{Kind: column.BigInt}}}

// Replies are rows on their way from the cloud to a gateway's sink.
type Replies struct {
	Query  offload.QueryID
	fields []column.Field
	// stamped has the fields, and then the replyStamps.
	stamped *column.Batch
}

// NewReplies returns none.
func NewReplies(query offload.QueryID, columns []offload.ReplyColumn) (*Replies, error) {
	fields, err := FieldsOf(columns)
	if err != nil {
		return nil, err
	}
	return &Replies{Query: query, fields: fields, stamped: column.NewBatch(slices.Concat(fields, replyStamps))}, nil
}

// Add appends a row as column.Pack spells it. With expires 0 it never does.
func (r *Replies) Add(packed []byte, number, expires int64) {
	own, stamps := r.stamped.Columns[:len(r.fields)], r.stamped.Columns[len(r.fields):]
	column.Unpack(string(packed), own)
	if stamps[0].AppendInt(number); expires == 0 {
		stamps[1].AppendNull()
	} else {
		stamps[1].AppendInt(expires)
	}
	r.stamped.Len++
}

// Message returns them as they travel, but for their table and turn.
func (r *Replies) Message() *offload.Replies {
	return &offload.Replies{Query: r.Query, Format: offload.ReplyFormat, Columns: ColumnsOf(r.fields), Rows: r.stamped.Encode()}
}

// ReadReplies accepts any message. What it returns has at least one row.
func ReadReplies(m *offload.Replies) (*Replies, error) {
	if m.Format != offload.ReplyFormat {
		return nil, fmt.Errorf("they are in format %d, which this release doesn't know; upgrade it", m.Format)
	}
	r, err := NewReplies(m.Query, m.Columns)
	if err == nil {
		r.stamped, err = column.Decode(m.Rows, slices.Concat(r.fields, replyStamps))
	}
	if err != nil {
		return nil, err
	}
	if r.Len() == 0 || r.Len() > offload.MaxReplyRows {
		return nil, fmt.Errorf("a message has %d of them, and must have 1 to %d", r.Len(), offload.MaxReplyRows)
	}
	return r, nil
}

// Len counts the rows.
func (r *Replies) Len() int { return r.stamped.Len }

// Number returns a row's.
func (r *Replies) Number(row int) int64 { return r.stamped.Columns[len(r.fields)].Ints[row] }

// Expires returns the time from which a row must not be written.
func (r *Replies) Expires(row int) int64 {
	if times := r.stamped.Columns[len(r.fields)+1]; !times.Nulls[row] {
		return times.Ints[row]
	}
	return math.MaxInt64
}

// Rows returns them for a sink, which may be of another version of the job. A payload has the columns that its row was made
// with. Its Values are those of the sink's columns, and NULL where the row has none of that name and type.
func (r *Replies) Rows(sink wiring.Sink, env wiring.Environment) ([]connectors.Row, error) {
	payloads, err := newPayloads(sink, env, r.fields)
	if err != nil {
		return nil, err
	}
	shown, ids := &column.Batch{Columns: slices.Clone(r.stamped.Columns[:len(r.fields)]), Len: r.Len()}, column.NewVector(plan.IDField.Type)
	if sink.Connector.Sink.Repeats {
		shown.Columns = append(shown.Columns, ids)
	}
	fields, changes := sink.Query.SinkColumns(), r.column(plan.ChangeField)
	var vectors, keys []*column.Vector
	var keyFields []column.Field
	for _, f := range fields {
		vectors = append(vectors, r.column(f))
	}
	for _, i := range sink.Query.Key {
		keyFields, keys = append(keyFields, fields[i]), append(keys, vectors[i])
	}
	rows := make([]connectors.Row, r.Len())
	for i := range rows {
		row := connectors.Row{Number: r.Number(i), ID: idOf(uint64(r.Query), r.Number(i)), Change: connectors.Change(changes.Bytes(i)), Values: valuesOf(vectors, i)}
		if ids.AppendString(row.ID); keys != nil {
			row.Key = column.AppendJSONObject(nil, keyFields, keys, i)
		}
		if payloads != nil {
			row.Payload = payloads.Append(nil, shown, i)
		}
		rows[i] = row
	}
	return rows, nil
}

// column returns the one that is like a field, or else NULLs.
func (r *Replies) column(like column.Field) *column.Vector {
	if i := slices.IndexFunc(r.fields, func(f column.Field) bool { return f.Name == like.Name && f.Type.Equal(like.Type) }); i >= 0 {
		return r.stamped.Columns[i]
	}
	nulls := column.NewVector(like.Type)
	for range r.Len() {
		nulls.AppendNull()
	}
	return nulls
}

// ColumnsOf returns fields as they are stored and sent with replies.
func ColumnsOf(fields []column.Field) (columns []offload.ReplyColumn) {
	for _, f := range fields {
		columns = append(columns, offload.ReplyColumn{
			Name: f.Name, Type: f.Type.Kind.Name(), Precision: f.Type.Precision, Scale: f.Type.Scale, Fields: ColumnsOf(f.Type.Fields),
		})
	}
	return columns
}

// FieldsOf undoes ColumnsOf, and refuses what no table can have.
func FieldsOf(columns []offload.ReplyColumn) ([]column.Field, error) { return fieldsOf(columns, 0) }

func fieldsOf(columns []offload.ReplyColumn, depth int) (fields []column.Field, err error) {
	if depth > 2*sql.MaxDepth {
		return nil, errors.New("their columns are nested too deeply")
	}
	for _, c := range columns {
		t := column.Type{Precision: c.Precision, Scale: c.Scale}
		if t.Fields, err = fieldsOf(c.Fields, depth+1); err != nil {
			return nil, err
		}
		var known bool
		t.Kind, known = column.KindNamed(c.Type)
		mostDigits := 6
		if t.Kind == column.Decimal {
			mostDigits = 38
		}
		fits := t.Kind == column.Row || t.Kind == column.Array && len(t.Fields) == 1 || t.Kind != column.Array && t.Fields == nil
		if !known || !fits || t.Scale < 0 || t.Scale > t.Precision || t.Precision > mostDigits {
			return nil, fmt.Errorf("this release doesn't know the type of their column %.60q; upgrade it", c.Name)
		}
		fields = append(fields, column.Field{Name: c.Name, Type: t})
	}
	return fields, nil
}
