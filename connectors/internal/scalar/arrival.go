package scalar

import (
	"errors"

	"github.com/blinklist/blinklist/internal/column"
)

// Arrival makes the decoder that embeds it a codec.EnvelopeDecoder, for times that count from then.
type Arrival struct {
	at    int64
	known bool
}

// SetEnvelope implements codec.EnvelopeDecoder.
func (a *Arrival) SetEnvelope(_ []byte, arrival int64) { a.at, a.known = arrival, true }

// AppendAfterArrival adds a TIMESTAMP. With an error it adds nothing.
func (a *Arrival) AppendAfterArrival(v *column.Vector, microseconds int64) error {
	if !a.known {
		return errors.New("the time counts from the arrival, which a lookup table's records lack")
	}
	return v.AppendInstant(a.at + microseconds)
}
