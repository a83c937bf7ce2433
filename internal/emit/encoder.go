package emit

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

// Encoder makes a sink's payloads. Each has an _id derived from its content, so that a reader can
// drop repeats, and a correction has a _change.
type Encoder struct {
	origin                 string
	content, first, change codec.Encoder
}

// NewEncoder returns an encoder whose ids differ from those of any other origin.
func NewEncoder(sink wiring.Sink, env wiring.Environment, origin string) (*Encoder, error) {
	options, err := sink.FormatOptions(env)
	if err != nil {
		return nil, err
	}
	e, fields := &Encoder{origin: origin}, append(slices.Clip(sink.Table.Payload), plan.IDField, plan.ChangeField)
	for extra, encoder := range []*codec.Encoder{&e.content, &e.first, &e.change} {
		if *encoder, err = sink.Format.NewEncoder(fields[:len(sink.Table.Payload)+extra], options); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// Payloads returns one payload for each row.
func (e *Encoder) Payloads(b *column.Batch, change connectors.Change) [][]byte {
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
