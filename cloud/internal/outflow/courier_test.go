package outflow

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/outgoing"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/statecodec"
)

type failingSink struct {
	connectors.Sink
	tried func()
}

func (s failingSink) Write(context.Context, []connectors.Row) ([]connectors.Refusal, error) {
	s.tried()
	return nil, errors.New("the destination is down")
}

func TestOvertakenCourierTriesNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		output, err := new(streamlog.Memory).Stream(ctx, "output")
		if err != nil {
			t.Fatal(err)
		}
		stream, tries := NewStream(output, &statecodec.Framer{}), 0
		successor := &Courier{Stream: stream, progress: Progress{Done: 1, Writing: 1}}
		old := &Courier{
			Stream: stream, Tell: func(Progress, error) {},
			Reject: func(context.Context, []rejects.Reject) error { return nil },
			Sink: failingSink{tried: func() {
				if tries++; tries == 3 {
					if err := successor.store(ctx); err != nil {
						t.Error(err)
					}
				}
			}},
		}
		query := &plan.Query{Sink: &plan.Table{}}
		table := wiring.Sink{Query: query, Endpoint: wiring.Endpoint{Table: query.Sink, Connector: connectors.Connector{Sink: &connectors.SinkSpec{}}}}
		if old.Encoder, err = outgoing.NewEncoder(table, nil, 0); err != nil {
			t.Fatal(err)
		}
		if err := old.write(ctx, &load{Changes: outgoing.NewChanges(query)}); !errors.Is(err, streamlog.ErrConflict) || tries != 3 {
			t.Fatalf("it ended with %v, after %d tries", err, tries)
		}
	})
}
