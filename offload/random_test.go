package offload

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/statecodec"
)

// dice draws the fields of what gateways send.
type dice struct{ *rand.Rand }

func (d dice) flag() bool { return d.IntN(2) == 0 }

func (d dice) time() int64 {
	return []int64{0, -1, math.MinInt64, math.MaxInt64, int64(d.Uint64()) >> d.IntN(64), d.Int64()}[d.IntN(6)]
}

func (d dice) number() uint64 { return uint64(d.time()) }

func (d dice) query() QueryID { return QueryID(d.time()) }

func (d dice) bytes() []byte { return some(d, 200, func() byte { return byte(d.IntN(4)) }) }

func (d dice) span() Span {
	a, b := d.time(), d.time()
	return Span{min(a, b), max(a, b)}
}

func some[T any](d dice, most int, draw func() T) (values []T) {
	for range d.IntN(most + 1) {
		values = append(values, draw())
	}
	return values
}

func (d dice) segment() *Segment {
	s := &Segment{
		JournalFrom: d.number(), JournalTo: d.number(), SealedAt: d.time(), Lost: d.flag(),
		Rejected: d.number(), FoundInFolds: d.number(), Rejects: d.bytes(),
		Parts:    some(d, 3, func() Part { return Part{d.query(), Partials + Cut(d.IntN(3)), d.time(), d.bytes()} }),
		Lacks:    some(d, 3, func() Lack { return Lack{d.query(), d.span()} }),
		Progress: some(d, 3, func() Progress { return Progress{d.query(), d.time(), d.time(), d.time(), d.flag()} }),
	}
	if d.flag() {
		s.Scan = &Scan{d.query(), d.number(), some(d, maxSpans, d.span), d.time(), d.flag(), d.flag()}
	}
	return s
}

func (d dice) envelope() Envelope {
	e := Envelope{
		Lane: Lane(d.IntN(Lanes)), After: Position{d.number() / 2, d.number()}, Frame: d.bytes(), Skips: d.flag(),
		Boots: some(d, MaxBoots, func() Boot { return Boot{d.number(), d.time()} }),
	}
	if d.flag() {
		e.Through = Position{e.After.Number + 1 + d.number()/2, d.number()}
	}
	return e
}

func (d dice) arrival() Arrival {
	a := Arrival{At: d.time(), Trusted: d.flag(), Messages: some(d, 3, func() connectors.Message {
		payload := d.bytes()
		return connectors.Message{Topic: d.bytes(), Payload: payload, Size: len(payload) + d.IntN(2)<<28}
	})}
	if !a.Trusted {
		a.Boot, a.SinceBoot = d.number(), d.time()
	}
	return a
}

func forSeeds(t *testing.T, roundTrip func(d dice) (want, got any, err error)) {
	t.Helper()
	for seed := range uint64(200) {
		want, got, err := roundTrip(dice{rand.New(rand.NewPCG(seed, 0))})
		if diff := cmp.Diff(want, got, cmp.Comparer(bytes.Equal)); diff != "" || err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, diff)
		}
	}
}

func TestRandomSegmentsRoundTrip(t *testing.T) {
	var framer statecodec.Framer
	forSeeds(t, func(d dice) (any, any, error) {
		want := d.segment()
		frame, err := want.Encode(&framer)
		must(t, err)
		got, err := DecodeSegment(&framer, frame)
		return want, got, err
	})
}

func TestRandomEnvelopesRoundTripAndNoticeTruncation(t *testing.T) {
	forSeeds(t, func(d dice) (any, any, error) {
		want := d.envelope()
		var w statecodec.Writer
		want.Write(&w)
		if len(w.Data)-len(want.Frame) > envelopeSlack-13 { // a frame's header takes the rest
			t.Errorf("the fields of %+v take %d bytes", want, len(w.Data)-len(want.Frame))
		}
		for size := range w.Data {
			r := statecodec.NewReader(w.Data[:size])
			if ReadEnvelope(r); !errors.Is(r.Err(), statecodec.ErrCorrupt) {
				t.Fatalf("%x cut to %d bytes: %v", w.Data, size, r.Err())
			}
		}
		r := statecodec.NewReader(w.Data)
		return want, ReadEnvelope(r), r.Err()
	})
}

func TestRandomRawPartsRoundTrip(t *testing.T) {
	forSeeds(t, func(d dice) (any, any, error) {
		header := RawHeader{
			Job: d.number(), Table: string(d.bytes()), Variables: map[string]string{}, Queries: some(d, 3, d.query),
			Decoded: d.flag(), Ahead: d.flag(), NotBefore: d.time(), Folded: d.time(),
		}
		for _, name := range some(d, 3, d.bytes) {
			header.Variables[string(name)] = string(d.bytes())
		}
		arrivals := some(d, 3, d.arrival)
		gotHeader, got, err := DecodeRaw(EncodeRaw(header, arrivals...))
		return []any{header, arrivals}, []any{gotHeader, got}, err
	})
}
