package worker

import (
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/history"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// MaxRequests bounds the requests that are open or answered.
	MaxRequests = 32
	// A request outlasts a long outage, and its answer a week's holiday.
	requestLife = int64(30 * 24 * time.Hour / time.Microsecond)
	answerLife  = int64(10 * 24 * time.Hour / time.Microsecond)
)

// Request is a request for raw history, with as much of its answer as has come.
// Its exported fields are stored as JSON.
type Request struct {
	catalog.Request
	AskedAt int64 `json:"asked_at"`
	EndedAt int64 `json:"ended_at,omitempty"`
	// Failure is why it ended before its answer did.
	Failure string `json:"failure,omitempty"`

	// Segments is the number of the next one. Messages and Bytes are those of the raw parts.
	Segments uint64        `json:"segments"`
	Messages int64         `json:"messages"`
	Bytes    int64         `json:"bytes"`
	Lacks    offload.Spans `json:"lacks,omitempty"`
	HeldFrom int64         `json:"held_from,omitempty"`

	job    string
	source wiring.Endpoint
	origin ingest.Gateway
	// frames are the segments with parts, still compressed. The first saved of them are stored.
	frames [][]byte
	saved  int
}

// Name returns that of the table with the answer.
func (r *Request) Name() string { return fmt.Sprintf("_history_%d", r.Number) }

// Source returns the gateway's name, and job.table.
func (r *Request) Source() (gateway, table string) { return r.origin.Name, r.job + "." + r.Fetch.Table }

// State returns "queued", "running", "done" or "failed".
func (r *Request) State() string {
	switch {
	case r.Failure != "":
		return "failed"
	case r.EndedAt != 0:
		return "done"
	case r.Segments > 0:
		return "running"
	default:
		return "queued"
	}
}

// ExpiresAt returns when an open request fails, or one that has ended is deleted.
func (r *Request) ExpiresAt() int64 {
	if r.EndedAt != 0 {
		return r.EndedAt + answerLife
	}
	return r.AskedAt + requestLife
}

func (r *Request) within() history.Range { return history.Range{From: r.Fetch.From, To: r.Fetch.To} }

// Lacking says what the answer will never have.
func (r *Request) Lacking() []string {
	lacking := r.within().Lacking(r.Lacks, r.HeldFrom)
	if r.Failure != "" {
		return append(lacking, r.Failure)
	}
	return lacking
}

// Warnings is Lacking, and says too if more is to come.
func (r *Request) Warnings() []string {
	if r.EndedAt == 0 {
		return append(r.Lacking(), fmt.Sprintf("the request is still %s, so more rows may come", r.State()))
	}
	return r.Lacking()
}

// Relation describes the answer to queries.
func (r *Request) Relation() plan.Relation { return history.Relation(r.Name(), r.source.Table) }

// Scan decodes the answer for a query, which may be nil, until yield returns false. It changes nothing.
func (r *Request) Scan(framer *statecodec.Framer, query *plan.Select, yield func(*column.Batch) bool) error {
	withPayload := history.ReadsPayload(query, r.source.Table)
	for _, frame := range r.frames {
		segment, err := offload.DecodeSegment(framer, frame)
		if err != nil {
			return err
		}
		for _, part := range segment.Parts {
			header, arrivals, _ := offload.DecodeRaw(part.Rows) // take has checked it
			variable := func(name string) (string, bool) {
				value, set := header.Variables[name]
				return value, set
			}
			reader, err := history.NewReader(r.source, variable, r.origin, r.within())
			if err != nil {
				return err
			}
			for _, arrival := range arrivals {
				if !reader.Rows(arrival.Messages, arrival.At, withPayload, yield) {
					return nil
				}
			}
		}
	}
	return nil
}

// take adds a segment to the answer. It reports whether it has dropped those before it.
func (r *Request) take(segment *offload.Segment, frame []byte, now int64) (restarted bool) {
	scan := segment.Scan
	switch {
	case scan.Number == 0 && r.Segments > 0: // the gateway has forgotten how far it had come
		r.frames, r.saved, r.Messages, r.Bytes, r.Lacks, restarted = nil, 0, 0, 0, nil, true
	case scan.Number < r.Segments:
		r.fail("the gateway repeated a part of its answer; ask again", now)
		return false
	case scan.Number > r.Segments:
		r.fail("a part of the answer was damaged on the gateway; ask again", now)
		return false
	}
	messages, size := 0, 0
	for _, part := range segment.Parts {
		_, arrivals, err := offload.DecodeRaw(part.Rows)
		if err != nil {
			r.fail(fmt.Sprintf("a part of the answer is unreadable: %v", err), now)
			return restarted
		}
		for _, arrival := range arrivals {
			messages += len(arrival.Messages)
		}
		size += len(part.Rows)
	}
	if len(segment.Parts) > 0 {
		r.Bytes += int64(max(size, len(frame)))
	}
	if r.Bytes <= offload.MaxFetchBytes+offload.MaxSegmentBytes && len(segment.Parts) > 0 {
		r.frames, r.Messages = append(r.frames, slices.Clone(frame)), r.Messages+int64(messages)
	}
	for _, span := range scan.Lacks {
		r.Lacks = r.Lacks.With(history.Clamp(span))
	}
	if r.Segments++; scan.Number == 0 {
		r.HeldFrom = scan.HeldFrom
	}
	if scan.Full || r.Bytes > offload.MaxFetchBytes+offload.MaxSegmentBytes {
		r.fail(fmt.Sprintf("the answer stops at its limit of %d MiB of messages; ask for a shorter range", offload.MaxFetchBytes>>20), now)
	} else if scan.Done {
		r.EndedAt = now
	}
	return restarted
}

func (r *Request) fail(reason string, now int64) {
	if r.EndedAt == 0 {
		r.Failure, r.EndedAt = reason, now
	}
}
