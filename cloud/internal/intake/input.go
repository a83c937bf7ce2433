// Package intake is the log of all that the views are made from: its records, each sender's place in
// it, and its trimming.
//
// View tasks follow one stream, the main one. With one partition, gateways' segments are appended to
// it. With more, they go to their partition's stream, whose intake task passes them on in bundles.
package intake

import (
	"cmp"
	"encoding/json"

	"github.com/blinklist/blinklist/cloud/internal/replies"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

var inputFormat = statecodec.Format{Kind: 'I', Version: 1, MaxBytes: offload.MaxSegmentBytes + 4<<10, Plain: true}

// A tag says what ends an input, if anything does.
const (
	lookedTag = iota + 1
	reportTag
	readingTag
	bundleTag
	markTag
)

// Input is one record. It holds all that a view task may know of the time and the catalog, so a
// replay arrives at the same state. With nothing else it is a tick.
type Input struct {
	At int64
	// Catalog is the number of the last event to take effect before this input.
	Catalog uint64
	// Gateway is the sender's id, which is a source's with a Reading.
	Gateway  uint64
	Envelope offload.Envelope
	// Refused is why a segment of the gateway was refused.
	Refused string

	// At most one of these is set.
	Looked  *Looked
	Report  *Report
	Reading *Reading
	Bundle  *Bundle
	Mark    *Mark
}

// Report is what a sink's courier, a source's reader or a session tells the views. It is stored as JSON.
type Report struct {
	Rejects []rejects.Reject `json:"rejects,omitempty"`
	// Drained is a query that is gone, and whose rows have now been delivered or given up.
	Drained offload.QueryID `json:"drained,omitempty"`
	// Forgotten is a source that is gone, and has now been removed from its outside system too, if that could be done.
	Forgotten uint64 `json:"forgotten,omitempty"`
	// Receipts are what gateways have made of their replies.
	Receipts []replies.Receipt `json:"receipts,omitempty"`
}

// BundleBytes fit in one input.
const BundleBytes = offload.MaxSegmentBytes

// Bundle is a piece of what an intake task has made of some records. It counts as a whole or not at all.
type Bundle struct {
	Partition int
	// Through is the last record of the partition's stream that has been passed on, once this piece has taken effect.
	Through uint64
	// The First piece drops what a crash has left of another bundle. All but the last say that More follow.
	First, More bool
	Data        []byte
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
	case in.Bundle != nil:
		w.Uint(bundleTag)
		w.Count(in.Bundle.Partition)
		w.Uint(in.Bundle.Through)
		w.Bool(in.Bundle.First)
		w.Bool(in.Bundle.More)
		w.Bytes(in.Bundle.Data)
	case in.Mark != nil:
		w.Uint(markTag)
		in.Mark.write(&w)
	}
	return framer.Append(nil, inputFormat, w.Data)
}

// Decode reads what Encode wrote.
func Decode(framer *statecodec.Framer, frame []byte) (Input, error) {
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
	case bundleTag:
		in.Bundle = &Bundle{Partition: int(r.Uint()), Through: r.Uint(), First: r.Bool(), More: r.Bool(), Data: r.Bytes()}
	case markTag:
		in.Mark = readMark(r)
	default:
		r.Fail("an input is of an unknown kind")
	}
	return in, cmp.Or(r.Err(), err)
}
