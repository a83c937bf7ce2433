package intake

import "github.com/blinklist/blinklist/statecodec"

// MaxPositionBytes of a source's state fit in one input beside a raw part of RawPartBytes.
const MaxPositionBytes, RawPartBytes = 96 << 10, 384 << 10

// Reading is an input from a source that the cloud reads. If it has messages, they are a raw part in the input's segment.
type Reading struct {
	// Number counts the source's readings.
	Number uint64
	// Position is the source's State once this reading has taken effect.
	Position []byte
	// A batch of messages that fills several readings counts as a whole or not at all. Piece numbers
	// them from zero, and all but the last say that More follow.
	Piece uint64
	More  bool
	// Messages counts those of the batch, in its last reading.
	Messages uint64
	// DrainedAt, unless zero, is a time by which all that the source had is in earlier readings.
	DrainedAt int64
	// Gap says what the broker has lost before these messages, if anything.
	Gap string
}

func (r *Reading) write(w *statecodec.Writer) {
	w.Uint(r.Number)
	w.Bytes(r.Position)
	w.Uint(r.Piece)
	w.Bool(r.More)
	w.Uint(r.Messages)
	w.Int(r.DrainedAt)
	w.Text(r.Gap)
}

func readReading(r *statecodec.Reader) *Reading {
	return &Reading{Number: r.Uint(), Position: r.Bytes(), Piece: r.Uint(), More: r.Bool(), Messages: r.Uint(), DrainedAt: r.Int(), Gap: r.Text()}
}
