// Package outgoing turns a query's results into the rows that a sink takes.
package outgoing

import (
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/wiring"
)

// Encoder makes the rows of a query that the cloud writes. Those are stored with their numbers, so a number makes an ID.
type Encoder struct {
	query   *plan.Query
	fields  []column.Field
	origin  uint64
	payload codec.Encoder // nil if the sink takes values
	withID  bool
}

// NewEncoder returns an encoder whose IDs differ from those of any other origin.
func NewEncoder(sink wiring.Sink, env wiring.Environment, origin uint64) (*Encoder, error) {
	e := &Encoder{query: sink.Query, fields: sink.Query.SinkColumns(), origin: origin, withID: sink.Connector.Sink.Repeats}
	var err error
	e.payload, err = newPayloads(sink, env, e.fields)
	return e, err
}

// newPayloads returns an encoder of some fields and, if the sink may repeat a row, _id. It is nil if the sink takes values.
func newPayloads(sink wiring.Sink, env wiring.Environment, fields []column.Field) (codec.Encoder, error) {
	options, err := sink.FormatOptions(env)
	if err != nil || sink.Format.NewEncoder == nil {
		return nil, err
	}
	if sink.Connector.Sink.Repeats {
		fields = append(slices.Clip(fields), plan.IDField)
	}
	return sink.Format.NewEncoder(fields, options)
}

func idOf(origin uint64, number int64) string { return fmt.Sprintf("%016x%016x", origin, number) }

// Rows returns those of some changes, in memory of their own. Of several with one key, only the last is left.
func (e *Encoder) Rows(changes *Changes) []connectors.Row {
	var keyFields []column.Field
	for _, i := range e.query.Key {
		keyFields = append(keyFields, e.fields[i])
	}
	kept, keys := changes.Latest(), changes.keys()
	rows, ids := make([]connectors.Row, 0, len(kept)), column.NewVector(plan.IDField.Type)
	shown := &column.Batch{Columns: changes.Columns[:len(e.fields)], Len: changes.Len}
	if e.withID {
		shown.Columns = append(slices.Clip(shown.Columns), ids)
	}
	for _, i := range kept {
		row := connectors.Row{Number: changes.numbers[i], Change: changes.change(i), Values: valuesOf(shown.Columns[:len(e.fields)], i)}
		for row.ID = idOf(e.origin, row.Number); e.withID && len(ids.Nulls) <= i; {
			ids.AppendString(row.ID)
		}
		if keys != nil {
			row.Key = column.AppendJSONObject(nil, keyFields, keys, i)
		}
		if e.payload != nil {
			row.Payload = e.payload.Append(nil, shown, i)
		}
		rows = append(rows, row)
	}
	return rows
}

// Spell returns one of the rows that Rows made from some changes as JSON, for a reject.
func (e *Encoder) Spell(changes *Changes, row connectors.Row) []byte {
	i, _ := slices.BinarySearch(changes.numbers, row.Number)
	return column.AppendJSONObject(nil, e.fields, changes.Columns, i)
}

func valuesOf(vectors []*column.Vector, row int) []any {
	values := make([]any, len(vectors))
	for i, v := range vectors {
		values[i] = valueOf(v, row)
	}
	return values
}

// valueOf follows the table at connectors.Column.
func valueOf(v *column.Vector, row int) any {
	if v.Nulls[row] {
		return nil
	}
	switch v.Type.Kind {
	case column.Boolean:
		return v.Ints[row] != 0
	case column.Float, column.Double:
		return v.Floats[row]
	case column.String:
		return string(v.Bytes(row))
	case column.Decimal:
		return string(v.AppendText(nil, row))
	case column.Date, column.Timestamp:
		return time.UnixMicro(v.Ints[row]).UTC()
	case column.Time:
		return time.Duration(v.Ints[row]) * time.Microsecond
	case column.Row:
		return valuesOf(v.Children, row)
	case column.Array:
		start, end := v.Span(row)
		elements := make([]any, end-start)
		for i := range elements {
			elements[i] = valueOf(v.Children[0], start+i)
		}
		return elements
	default:
		return v.Ints[row]
	}
}
