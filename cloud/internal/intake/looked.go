package intake

import (
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// MaxLookupBytes is how much of a table, or of keys and their answers, fits in one input.
const MaxLookupBytes = offload.MaxSegmentBytes

// Looked is what the cloud has read of a lookup table. As an input, it is the same in a replay.
type Looked struct {
	ID uint64
	// Answers are those of Keys, for a table that is fetched by key.
	Keys, Answers []string
	// Piece is part of a table that is read whole. That has Size bytes, and so many Rows and MemoryBytes.
	Piece                   offload.TablePiece
	Size, Rows, MemoryBytes int
}

func (l *Looked) write(w *statecodec.Writer) {
	w.Fixed(l.ID)
	w.Count(len(l.Keys))
	for i, key := range l.Keys {
		w.Text(key)
		w.Text(l.Answers[i])
	}
	w.Fixed(l.Piece.Version)
	for _, n := range [...]int{l.Piece.Offset, l.Size, l.Rows, l.MemoryBytes} {
		w.Count(n)
	}
	w.Bytes(l.Piece.Data)
}

func readLooked(r *statecodec.Reader) *Looked {
	l := &Looked{ID: r.Fixed()}
	for range r.Count() {
		l.Keys, l.Answers = append(l.Keys, r.Text()), append(l.Answers, r.Text())
	}
	l.Piece.Version = r.Fixed()
	l.Piece.Offset, l.Size, l.Rows, l.MemoryBytes = int(r.Uint()), int(r.Uint()), int(r.Uint()), int(r.Uint())
	l.Piece.Data = r.Bytes()
	return l
}
