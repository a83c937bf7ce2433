package offload

import "github.com/blinklist/blinklist/statecodec"

// MaxFetchBytes bounds the raw parts that answer one Fetch.
const MaxFetchBytes = 16 << 20

// Fetch asks a gateway for a scan of its raw history. The answer comes on the History lane.
type Fetch struct {
	ID QueryID `json:"id"`
	// View, if set, is to get the partials of all that came before it, for its panes From <= t < To.
	View QueryID `json:"view,omitempty"`

	// Otherwise the answer is raw parts, with the messages of a table that have a time From <= t < To.
	Job   uint64 `json:"job,omitempty"` // its ID
	Table string `json:"table,omitempty"`
	From  int64  `json:"from,omitempty"`
	To    int64  `json:"to,omitempty"`
}

// Scan says which Fetch a segment answers.
type Scan struct {
	ID QueryID
	// Number counts the scan's segments from 0, which shows any that was lost or made twice.
	Number uint64
	// Lacks are stretches of event time in which the gateway no longer had all messages.
	Lacks Spans
	// HeldFrom is when the oldest message that the gateway holds arrived, or zero.
	HeldFrom int64
	// Done says that no more rows follow, and Full that this is because of MaxFetchBytes.
	Done, Full bool
}

// write adds nothing for nil, so a scan must come last.
func (s *Scan) write(w *statecodec.Writer) {
	if s == nil {
		return
	}
	w.Fixed(uint64(s.ID))
	w.Uint(s.Number)
	w.Count(len(s.Lacks))
	for _, span := range s.Lacks {
		w.Int(span.First)
		w.Int(span.Last)
	}
	w.Int(s.HeldFrom)
	w.Bool(s.Done)
	w.Bool(s.Full)
}

func readScan(r *statecodec.Reader) *Scan {
	if r.Left() == 0 {
		return nil
	}
	s := &Scan{ID: QueryID(r.Fixed()), Number: r.Uint()}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		span := Span{r.Int(), r.Int()}
		if s.Lacks = append(s.Lacks, span); span.First > span.Last || len(s.Lacks) > maxSpans {
			r.Fail("a scan's gaps are too many, or end before they start")
		}
	}
	s.HeldFrom, s.Done, s.Full = r.Int(), r.Bool(), r.Bool()
	return s
}
