package outgoing

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/wiring"
)

// Marked returns b with one more column, for plan.ChangeField.
func Marked(b *column.Batch, change connectors.Change) *column.Batch {
	marks := column.NewVector(plan.ChangeField.Type)
	for range b.Len {
		marks.AppendString(string(change))
	}
	return with(b, marks)
}

func with(b *column.Batch, last *column.Vector) *column.Batch {
	return &column.Batch{Columns: append(slices.Clip(b.Columns), last), Len: b.Len}
}

// AlertEncoder makes the payloads of a query that a gateway writes, in which a correction has a _change. An alert leaves before
// it is durable, and a standby raises it too, so only its content can make an _id that a repeat has as well.
type AlertEncoder struct {
	origin                 string
	content, first, change codec.Encoder
}

// NewAlertEncoder returns an encoder whose ids differ from those of any other origin.
func NewAlertEncoder(sink wiring.Sink, env wiring.Environment, origin string) (*AlertEncoder, error) {
	options, err := sink.FormatOptions(env)
	if err != nil {
		return nil, err
	}
	e, fields := &AlertEncoder{origin: origin}, append(slices.Clip(sink.Table.Payload), plan.IDField, plan.ChangeField)
	for extra, encoder := range []*codec.Encoder{&e.content, &e.first, &e.change} {
		if *encoder, err = sink.Format.NewEncoder(fields[:len(sink.Table.Payload)+extra], options); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// Payloads returns one payload for each row.
func (e *AlertEncoder) Payloads(b *column.Batch, change connectors.Change) [][]byte {
	ids := column.NewVector(plan.IDField.Type)
	content := []byte(e.origin + "\x00" + string(change))
	for row, prefix := 0, len(content); row < b.Len; row++ {
		content = e.content.Append(content[:prefix], b, row)
		ids.AppendString(fmt.Sprintf("%016x", xxhash.Sum64(content)))
	}
	b, encoder := with(b, ids), e.first
	if change != connectors.Added {
		b, encoder = Marked(b, change), e.change
	}
	payloads := make([][]byte, b.Len)
	for row := range payloads {
		payloads[row] = encoder.Append(nil, b, row)
	}
	return payloads
}

// Bare returns rows for a gateway's payloads, numbered from first. Equal payloads have the same ID.
func Bare(first uint64, payloads [][]byte) []connectors.Row {
	rows := make([]connectors.Row, len(payloads))
	for i, payload := range payloads {
		rows[i] = connectors.Row{Number: int64(first) + int64(i), ID: fmt.Sprintf("%016x", xxhash.Sum64(payload)), Payload: payload}
	}
	return rows
}
