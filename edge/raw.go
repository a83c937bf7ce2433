package edge

import (
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/offload"
)

// rawPartBytes bounds a part. It takes a tenth of that as a rule, and the more messages it has of each
// device, the less each takes.
const rawPartBytes = 384 << 10

// rawBuffer holds a table's messages for the views that the cloud runs from the start.
type rawBuffer struct {
	parts     []rawPart
	partBytes int
	// The part that is being written, if writer is not nil.
	writer  *offload.RawWriter
	header  offload.RawHeader
	undated bool
}

type rawPart struct {
	rows    []byte
	undated bool
}

func messageBytes(m *connectors.Message) int { return len(m.Topic) + len(m.Payload) + len(m.Note) + 8 }

func (b *rawBuffer) add(header offload.RawHeader, e *entry) {
	if header.Decoded != b.header.Decoded || header.Ahead != b.header.Ahead || !slices.Equal(header.Queries, b.header.Queries) {
		b.endPart()
	}
	arrival := e.arrival()
	for arrival.Messages = e.messages; len(arrival.Messages) > 0; {
		if b.writer == nil {
			b.writer, b.header = &offload.RawWriter{}, header
			b.header.Queries = slices.Clone(header.Queries)
		}
		taken := b.writer.Add(arrival, rawPartBytes)
		b.undated = b.undated || taken > 0 && !arrival.Trusted
		if arrival.Messages = arrival.Messages[taken:]; len(arrival.Messages) > 0 {
			b.endPart()
		}
	}
}

func (b *rawBuffer) endPart() {
	if b.writer != nil {
		rows := b.writer.Encode(b.header)
		b.parts, b.partBytes, b.writer, b.undated = append(b.parts, rawPart{rows, b.undated}), b.partBytes+cap(rows), nil, false
	}
}

// size returns no less than the parts will take. The one in progress can hold some hundred kB more.
func (b *rawBuffer) size() int {
	if b.writer == nil {
		return b.partBytes
	}
	return b.partBytes + b.writer.Size()
}

// take returns the parts, and forgets them.
func (b *rawBuffer) take() []rawPart {
	b.endPart()
	parts := b.parts
	*b = rawBuffer{}
	return parts
}

func (e *entry) arrival() offload.Arrival {
	return offload.Arrival{At: e.now.Time, Trusted: e.now.Trusted, Boot: e.boot, SinceBoot: e.sinceBoot.Microseconds()}
}
