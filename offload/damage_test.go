package offload

import (
	"bytes"
	"errors"
	"io"
	"math"
	"testing"
	"time"

	"github.com/blinklist/blinklist/statecodec"
)

// oneChannel is a carrier on which what is written to any channel can then be read from any.
type oneChannel struct{ bytes.Buffer }

func (c *oneChannel) open(channel) (io.ReadWriter, error) { return c, nil }
func (*oneChannel) roundTrip() time.Duration              { return 0 }
func (*oneChannel) close(Refusal)                         {}

func linkThatHears(t *testing.T, framer *statecodec.Framer, stream []byte) *Link {
	channel := &oneChannel{}
	channel.Write(stream)
	link, err := (&Link{carrier: channel, framer: framer, limit: maxGatewayBytes}).start(t.Context())
	must(t, err)
	return link
}

func TestMalformedStreamsAreDamage(t *testing.T) {
	var framer statecodec.Framer
	var control statecodec.Writer
	control.Bytes(framer.Append(nil, messageFormat(MaxJobsBytes), []byte("7")))
	endless := bytes.Repeat([]byte{0xff}, 11)
	for _, stream := range [][]byte{control.Data, endless} {
		if _, err := linkThatHears(t, &framer, stream).Receive(); !errors.Is(err, statecodec.ErrCorrupt) {
			t.Errorf("the control stream %x: %v", stream, err)
		}
	}
	for _, stream := range [][]byte{endless, append([]byte{0}, endless...)} {
		if _, err := linkThatHears(t, &framer, stream).Receiver(Bulk, nil).Receive(); !errors.Is(err, statecodec.ErrCorrupt) {
			t.Errorf("the lane %x: %v", stream, err)
		}
	}
}

func TestEnvelopeAfterTheLastNumberIsDamage(t *testing.T) {
	var w statecodec.Writer
	Envelope{After: Position{Number: math.MaxUint64}, Skips: true}.Write(&w)
	r := statecodec.NewReader(w.Data)
	if e := ReadEnvelope(r); !errors.Is(r.Err(), statecodec.ErrCorrupt) {
		t.Errorf("it has the number %d, and the error %v", e.Position().Number, r.Err())
	}
}

func TestUnknownCutIsNotTakenForAKnownOne(t *testing.T) {
	var framer statecodec.Framer
	w := statecodec.Writer{Data: []byte{0, 0, 0, 0, 1, 9}} // one part, of query 9
	w.Uint(256 + uint64(Partials))
	s, err := DecodeSegment(&framer, framer.Append(nil, segmentFormat, append(w.Data, 0, 0, 0, 0, 0, 0, 0)))
	if must(t, err); s.Parts[0].Cut <= Raw {
		t.Errorf("the cut is %s", s.Parts[0].Cut)
	}
}
