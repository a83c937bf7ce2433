package offload

import (
	"maps"
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/statecodec"
)

// RawHeader says how to read the messages of a part at the raw cut.
type RawHeader struct {
	// Job is the Version of the job under which they came.
	Job   uint64
	Table string
	// Variables are the values of the ${NAME}s in the format's options.
	Variables map[string]string
	// Queries are those that have yet to see them.
	Queries []QueryID
	// Decoded says that the gateway has decoded them too, and has counted their rejects.
	Decoded bool
	// Ahead says that earlier rows may be in another lane, so these must move no watermark.
	Ahead bool
	// NotBefore is a time that was known to have passed when they came.
	NotBefore int64
	// Folded, unless zero, is the time of the newest row in messages that have been folded away.
	Folded int64
}

// Arrival is some messages that came at one time.
type Arrival struct {
	At int64
	// Unless At is Trusted it is from the gateway's own clock, and a Boot can correct it.
	Trusted   bool
	Boot      uint64
	SinceBoot int64
	// Of each message, only Topic, Payload, Size and Note travel.
	Messages []connectors.Message
}

func (h RawHeader) write(w *statecodec.Writer) {
	w.Fixed(h.Job)
	w.Text(h.Table)
	w.Count(len(h.Variables))
	for _, name := range slices.Sorted(maps.Keys(h.Variables)) {
		w.Text(name)
		w.Text(h.Variables[name])
	}
	w.Count(len(h.Queries))
	for _, id := range h.Queries {
		w.Fixed(uint64(id))
	}
	w.Bool(h.Decoded)
	w.Bool(h.Ahead)
	w.Int(h.NotBefore)
	w.Int(h.Folded)
}

func readRawHeader(r *statecodec.Reader) RawHeader {
	h := RawHeader{Job: r.Fixed(), Table: r.Text(), Variables: map[string]string{}}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		name := r.Text()
		h.Variables[name] = r.Text()
	}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		h.Queries = append(h.Queries, QueryID(r.Fixed()))
	}
	h.Decoded, h.Ahead, h.NotBefore, h.Folded = r.Bool(), r.Bool(), r.Int(), r.Int()
	return h
}

// EncodeRaw returns the rows of one raw part with all of the messages, however large that makes it.
func EncodeRaw(h RawHeader, arrivals ...Arrival) []byte {
	var w RawWriter
	for _, a := range arrivals {
		for i := range a.Messages {
			w.addMessage(&a.Messages[i])
		}
		w.endArrival(a, len(a.Messages))
	}
	return w.Encode(h)
}

// DecodeRaw reads a raw part's rows.
func DecodeRaw(rows []byte) (RawHeader, []Arrival, error) {
	r := statecodec.NewColumnReader(rows)
	h := readRawHeader(&r.Reader)
	arrivals := readArrivals(r)
	if err := r.Finish(); err != nil {
		return h, nil, err
	}
	return h, arrivals, nil
}
