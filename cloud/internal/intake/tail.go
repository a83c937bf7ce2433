package intake

import (
	"context"
	"errors"

	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// Mark is where a sender stands. As a record, it keeps that where the sender's own last one is not.
type Mark struct {
	// Position is that of a lane. Its Number alone counts a source's readings, or is a bundle's Through.
	Position offload.Position
	// State is a source's own position.
	State []byte
	// For is the sequence of the record that this one stands in for, unless that is in another stream.
	For uint64
	// Moved says that the lane goes on in another stream.
	Moved bool
}

func (m *Mark) write(w *statecodec.Writer) {
	w.Uint(m.Position.Number)
	w.Fixed(m.Position.Sum)
	w.Bytes(m.State)
	w.Uint(m.For)
	w.Bool(m.Moved)
}

func readMark(r *statecodec.Reader) *Mark {
	return &Mark{Position: offload.Position{Number: r.Uint(), Sum: r.Fixed()}, State: r.Bytes(), For: r.Uint(), Moved: r.Bool()}
}

// markAt returns where a sender stands after an input that has a sequence.
func (in Input) markAt(sequence uint64) (m Mark) {
	switch {
	case in.Mark != nil:
		m = *in.Mark
	case in.Reading != nil:
		m.Position.Number, m.State = in.Reading.Number, in.Reading.Position
	case in.Bundle != nil:
		m.Position.Number = in.Bundle.Through
	default:
		m.Position = in.Envelope.Position()
	}
	if m.For == 0 {
		m.For = sequence
	}
	return m
}

// Tail is the end of one sender's records. There is no other account of its position, and a
// compare-and-set keeps two writers from forking it.
type Tail struct {
	Mark
	// Partition names the stream, in which Sequence is the sender's last record, or zero.
	Partition int
	Sequence  uint64

	log     *Log
	subject string
	sender  uint64
}

// Tail finds out where a subject stands in a partition's stream, or the Main one.
func (l *Log) Tail(ctx context.Context, partition int, subject string) (*Tail, error) {
	stream, err := l.Stream(ctx, partition)
	if err != nil {
		return nil, err
	}
	last, err := stream.Last(ctx, subject)
	t := &Tail{Partition: partition, Sequence: last.Sequence, log: l, subject: subject}
	if err != nil || last.Sequence == 0 {
		return t, err
	}
	in, err := Decode(l.Framer, last.Data)
	t.Mark, t.sender = in.markAt(last.Sequence), in.Gateway
	return t, err
}

// Append stores the sender's next input. It fails with streamlog.ErrConflict if another writer has.
func (t *Tail) Append(ctx context.Context, in Input) error {
	for {
		sequence, err := t.log.append(ctx, t.Partition, t.subject, in, t.Sequence)
		if err == nil {
			t.Mark, t.Sequence = in.markAt(sequence), sequence
		}
		if !errors.Is(err, streamlog.ErrConflict) {
			return err
		}
		// A trim may have put a mark in the place of the last record.
		now, readErr := t.log.Tail(ctx, t.Partition, t.subject)
		if readErr != nil || now.For != t.For || now.Sequence == t.Sequence {
			return errors.Join(err, readErr)
		}
		t.Sequence = now.Sequence
	}
}
