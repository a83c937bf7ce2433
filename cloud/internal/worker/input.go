package worker

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// TickSubject holds the inputs that have no segment.
const TickSubject = "ticks"

// Subject returns where the segments of a gateway's lane are appended.
func Subject(gateway uint64, lane offload.Lane) string { return fmt.Sprintf("g%016x%s", gateway, lane) }

var inputFormat = statecodec.Format{Kind: 'I', Version: 1, MaxBytes: offload.MaxSegmentBytes + 4<<10, Plain: true}

// A tag says what ends an input, if anything does.
const (
	lookedTag = iota + 1
	reportTag
	readingTag
)

// Input is one record of the intake stream. It holds all that the worker may know of the time and
// the catalog, so a replay arrives at the same state.
type Input struct {
	At int64
	// Catalog is the number of the last event to take effect before this input.
	Catalog uint64
	// Gateway is the sender's id, which is a Source's with a Reading.
	Gateway uint64
	// Envelope has no frame in a tick.
	Envelope offload.Envelope
	// Refused is why a segment of the gateway was refused.
	Refused string
	// Looked is nil unless the input is from a lookup table.
	Looked *Looked
	// Report is nil unless it is from a sink's courier, or ends a source.
	Report *Report
	// Reading is nil unless it is from a source.
	Reading *Reading
}

// Encode returns the input as a frame.
func (in Input) Encode(framer *statecodec.Framer) []byte {
	var w statecodec.Writer
	w.Int(in.At)
	w.Uint(in.Catalog)
	w.Fixed(in.Gateway)
	in.Envelope.Write(&w)
	switch w.Text(in.Refused); {
	case in.Looked != nil:
		w.Uint(lookedTag)
		in.Looked.write(&w)
	case in.Report != nil:
		report, _ := json.Marshal(in.Report) // strings, integers and zero times only
		w.Uint(reportTag)
		w.Bytes(report)
	case in.Reading != nil:
		w.Uint(readingTag)
		in.Reading.write(&w)
	}
	return framer.Append(nil, inputFormat, w.Data)
}

// DecodeInput reads what Encode wrote.
func DecodeInput(framer *statecodec.Framer, frame []byte) (Input, error) {
	data, _, err := framer.Read(frame, inputFormat)
	if err != nil {
		return Input{}, err
	}
	r := statecodec.NewReader(data)
	in := Input{At: r.Int(), Catalog: r.Uint(), Gateway: r.Fixed(), Envelope: offload.ReadEnvelope(r), Refused: r.Text()}
	if r.Left() == 0 {
		return in, r.Err()
	}
	switch r.Uint() {
	case lookedTag:
		in.Looked = readLooked(r)
	case reportTag:
		err = statecodec.Snapshot{"report": r.Bytes()}.Get("report", &in.Report)
	case readingTag:
		in.Reading = readReading(r)
	default:
		r.Fail("an input is of an unknown kind")
	}
	return in, cmp.Or(r.Err(), err)
}
