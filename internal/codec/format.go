// Package codec defines what a format does. It speaks of the engine's own data, so it is no promise to other modules.
package codec

import (
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plugins"
)

// Format is what every connectors.Format holds.
type Format struct {
	// This stays nil. Embedding is the only way to have the interface's unexported method.
	connectors.Format

	Name string
	// Options lists the format's keys in full, such as "csv.field-delimiter".
	Options []connectors.Option
	// Keyed says that its decoder honours column.Declared. Other formats are never given that.
	Keyed bool
	// Binary says that a payload may hold any byte, so that a file can't be cut into payloads at its lines.
	Binary bool
	// NewDecoder makes a decoder for a table's payload columns. A field of the type NULL is one that
	// the job doesn't read: its values are passed over, and its vector gets NULLs.
	NewDecoder func(fields []column.Field, options connectors.Options) (Decoder, error)
	// WithPlugins, if set, returns the format for tables with these decoders. Without that it reads none.
	WithPlugins func(decoders []*plugins.Plugin) Format
	// NewEncoder is nil where the format can only be read.
	NewEncoder func(fields []column.Field, options connectors.Options) (Encoder, error)
}

// Of returns a format's definition.
func Of(format connectors.Format) Format { return format.(Format) }

// Find returns the format of a name.
func Find(offered []connectors.Format, name string) (_ Format, found bool) {
	for _, format := range offered {
		if Of(format).Name == name {
			return Of(format), true
		}
	}
	return Format{}, false
}

// Decoder turns payloads into rows. It is not safe for concurrent use.
type Decoder interface {
	// Decode appends a payload's rows to into, one vector for each field, and returns how many.
	// A value that doesn't fit its column is NULL and is passed to badValue; its row still counts.
	// With an error, the whole payload is unusable and nothing was appended.
	Decode(payload []byte, into []*column.Vector, badValue func(reason string)) (rows int, err error)
}

// BatchDecoder is a Decoder with a quicker way for payloads that are alike.
type BatchDecoder interface {
	// DecodeAlike appends what Decode would for the first few messages, and returns for how many. It
	// takes only those that give one row and no bad value, and may stop at any.
	DecodeAlike(messages []connectors.Message, into []*column.Vector) int
}

// EnvelopeDecoder is a Decoder whose rows also depend on how a payload came.
type EnvelopeDecoder interface {
	// SetEnvelope comes before each Decode of a message, with its arrival in microseconds since 1970.
	// The topic is valid until that Decode returns. A lookup table's records have no envelope.
	SetEnvelope(topic []byte, arrival int64)
}

// Forgetter is a Decoder that learns from payloads, as from a file's header. Messages from a source
// each stand alone, so that they mean the same wherever, and from whichever one on, they are read.
type Forgetter interface {
	// Forget makes the decoder as new.
	Forget()
}

// Encoder turns rows into payloads.
type Encoder interface {
	// Append adds one row of b to dst.
	Append(dst []byte, b *column.Batch, row int) []byte
}
