package finish

import (
	"encoding/json"
	"math"

	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// A bundle is entries, one after another:
//
//	input record bytes | frame of what was finished, or none, bytes
//	that frame:          [query u64 | cut uint | pane int | batch bytes] | the rest, in JSON, bytes
var finishedFormat = statecodec.Format{Kind: 'N', Version: 1, MaxBytes: 1 << 30}

// Entry is one input of a bundle.
type Entry struct {
	Record []byte
	// Finished, unless it is nil, takes the place of the parts of the input's segment.
	Finished *Finished
}

func (e Entry) write(w *statecodec.Writer, framer *statecodec.Framer) {
	if w.Bytes(e.Record); e.Finished == nil {
		w.Bytes(nil)
		return
	}
	var inner statecodec.Writer
	inner.Count(len(e.Finished.Parts))
	for _, part := range e.Finished.Parts {
		inner.Fixed(uint64(part.Query))
		inner.Uint(uint64(part.Cut))
		inner.Int(part.Pane)
		inner.Bytes(part.Rows)
	}
	rest, _ := json.Marshal(e.Finished) // its times are Dated
	inner.Bytes(rest)
	w.Bytes(framer.Append(nil, finishedFormat, inner.Data))
}

// ReadBundle returns the entries of a whole bundle, or those before the first that is unreadable.
func ReadBundle(framer *statecodec.Framer, data []byte) (entries []Entry, err error) {
	for r := statecodec.NewReader(data); r.Left() > 0; {
		e, frame := Entry{Record: r.Bytes()}, r.Bytes()
		if err = r.Err(); err == nil && len(frame) > 0 {
			e.Finished, err = readFinished(framer, frame)
		}
		if err != nil {
			return entries, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func readFinished(framer *statecodec.Framer, frame []byte) (*Finished, error) {
	data, _, err := framer.Read(frame, finishedFormat)
	if err != nil {
		return nil, err
	}
	f, r := &Finished{}, statecodec.NewReader(data)
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		f.Parts = append(f.Parts, offload.Part{Query: offload.QueryID(r.Fixed()), Cut: offload.Cut(min(r.Uint(), math.MaxUint8)), Pane: r.Int(), Rows: r.Bytes()})
	}
	if rest := r.Bytes(); r.Err() == nil {
		return f, statecodec.Snapshot{"finished": rest}.Get("finished", f)
	}
	return nil, r.Err()
}
