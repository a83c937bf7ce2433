package offload

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/statecodec"
)

// Lane is a chain of segments with its own numbers, so that no lane waits for another.
type Lane uint8

// The lanes. Their values are sent.
const (
	Bulk     Lane = 0
	Priority Lane = 1
	// History carries what is read from a gateway's raw history.
	History Lane = 2

	// Lanes is how many there are.
	Lanes = 3
)

func (l Lane) String() string { return [Lanes]string{"bulk", "priority", "history"}[l] }

// Position is a place in a lane's chain of segments. The zero value is its start.
type Position struct {
	Number uint64 `json:"number"`
	// Sum covers the segment with this number and every one before it.
	Sum uint64 `json:"sum"`
}

// MaxBoots bounds Envelope.Boots.
const MaxBoots = 8

// Boot dates one run of a gateway's monotonic clock.
type Boot struct {
	ID uint64 `json:"id"`
	// At is the cloud's time at which that clock read zero.
	At int64 `json:"at"`
}

// Envelope is an encoded segment with its place in a chain.
type Envelope struct {
	Lane  Lane
	After Position
	Frame []byte
	// Through is set in the last segment of a fold. It takes all the numbers that the fold has
	// left over, and ends where the segments that were folded did.
	Through Position
	// Skips says that the segments between the cloud's position and After no longer exist.
	Skips bool
	// Boots corrects arrival times in the segment that were taken before the time was known.
	Boots []Boot
}

// Position returns the chain's position once this segment is in it.
func (e Envelope) Position() Position {
	if e.Through.Number > 0 {
		return e.Through
	}
	sum := xxhash.New()
	_, _ = sum.Write(binary.LittleEndian.AppendUint64(nil, e.After.Sum)) // hashes never fail
	_, _ = sum.Write(e.Frame)
	return Position{Number: e.After.Number + 1, Sum: sum.Sum64()}
}

const (
	flagSkips = 1 << iota
	flagThrough
	flagBoots
	laneShift = iota
)

// Write adds the envelope to w. The frame comes first, as only the rest may differ between two
// attempts to send it.
func (e Envelope) Write(w *statecodec.Writer) {
	flags := uint64(e.Lane) << laneShift
	for bit, set := range []bool{e.Skips, e.Through.Number > 0, len(e.Boots) > 0} {
		if set {
			flags |= 1 << bit
		}
	}
	w.Bytes(e.Frame)
	w.Uint(e.After.Number)
	w.Fixed(e.After.Sum)
	w.Uint(flags)
	if flags&flagThrough != 0 {
		w.Uint(e.Through.Number)
		w.Fixed(e.Through.Sum)
	}
	if flags&flagBoots != 0 {
		w.Count(len(e.Boots))
		for _, boot := range e.Boots {
			w.Fixed(boot.ID)
			w.Int(boot.At)
		}
	}
}

// ReadEnvelope reads what Write wrote.
func ReadEnvelope(r *statecodec.Reader) Envelope {
	e := Envelope{Frame: r.Bytes(), After: Position{Number: r.Uint(), Sum: r.Fixed()}}
	if e.After.Number == math.MaxUint64 {
		r.Fail("a segment follows the last number that there is")
	}
	flags := r.Uint()
	if lane := flags >> laneShift; lane < Lanes {
		e.Lane, e.Skips = Lane(lane), flags&flagSkips != 0
	} else {
		r.Fail(fmt.Sprintf("there is no lane %d", lane))
	}
	if flags&flagThrough != 0 {
		if e.Through = (Position{Number: r.Uint(), Sum: r.Fixed()}); e.Through.Number <= e.After.Number {
			r.Fail("a segment ends before it starts")
		}
	}
	if flags&flagBoots != 0 {
		for n := r.Count(); n > 0 && r.Err() == nil; n-- {
			if e.Boots = append(e.Boots, Boot{ID: r.Fixed(), At: r.Int()}); len(e.Boots) > MaxBoots {
				r.Fail("an envelope dates too many boots")
			}
		}
	}
	return e
}
