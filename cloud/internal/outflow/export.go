package outflow

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/blinklist/blinklist/internal/streamlog"
)

// Export gives add a sink's records for a new stream, as they fit a commit that has the queue. add returns
// the sequence that each will have there.
//
// Later parcels are left out, delivered or not: a replay makes their rows anew, perhaps differently, and
// Publish would take them for its own.
func (s *Stream) Export(ctx context.Context, q *Queue, add func(subject string, data []byte) (uint64, error)) error {
	subject, errTrimmed := parcelSubject(q.ID), fmt.Errorf("rows of the sink %s.%s are gone", q.Job, q.Name)
	// All before the first parcel has been delivered, by any progress that is read after it.
	first, err := s.Next(ctx, subject, 0)
	if err != nil || q.Rows == 0 {
		return err
	}
	stored, _, err := s.Progress(ctx, q.Route)
	if err != nil {
		return err
	}
	progress, reached := Progress{Refused: stored.Refused, At: stored.At}, uint64(0)
	record, err := s.lastDelivered(ctx, first, stored.Done, q.Rows)
	for ; err == nil && record.Sequence > 0; record, err = s.Next(ctx, subject, record.Sequence) {
		p, err := s.parcelIn(record)
		if err != nil {
			return err
		}
		if p.through > q.Rows {
			break
		}
		sequence, err := add(subject, record.Data)
		if err != nil {
			return err
		}
		if reached = p.through; record.Sequence <= stored.Done {
			progress.Done, progress.Rows = sequence, p.through
		}
		if record.Sequence <= stored.Writing {
			progress.Writing = sequence
		}
	}
	if err != nil {
		return err
	}
	// A trim takes the first parcel before any other, and the commit's own are all that may be unpublished.
	if still, err := s.Next(ctx, subject, 0); err != nil {
		return err
	} else if first.Sequence > 0 && (still.Sequence != first.Sequence || reached == 0) || reached < q.Rows && len(q.sealed) == 0 {
		return errTrimmed
	}
	if progress.Writing > 0 {
		data, _ := json.Marshal(progress) // integers only
		_, err = add(progressSubject(q.ID), s.framer.Append(nil, progressFormat, data))
	}
	return err
}

// lastDelivered goes from a parcel to the last that is within both a sequence and a count of rows.
func (s *Stream) lastDelivered(ctx context.Context, from streamlog.Record, done, rows uint64) (streamlog.Record, error) {
	for from.Sequence > 0 && from.Sequence < done {
		next, err := s.Next(ctx, from.Subject, from.Sequence)
		if err != nil || next.Sequence == 0 {
			return from, err
		}
		if p, err := s.parcelIn(next); err != nil || p.through > rows {
			return from, err
		}
		from = next
	}
	return from, nil
}
