package streamlog

import (
	"reflect"
	"slices"
	"testing"

	"github.com/blinklist/blinklist/internal/natstest"
)

func TestStreamIsRemovedAndBegunAtAnySequence(t *testing.T) {
	eachLog(t, func(t *testing.T, plain Log) {
		ctx, log := t.Context(), plain.(Restorable)
		add(t, open(t, log, "intake1"), "old")
		open(t, log, "catalog")
		if names, err := log.Names(ctx); err != nil || !slices.Equal(names, []string{"catalog", "intake1"}) {
			t.Fatalf("the streams are %v (%v)", names, err)
		}
		must(t, log.Remove(ctx, "intake1"))
		must(t, log.Remove(ctx, "intake1"))
		s, err := log.StreamAfter(ctx, "intake1", 1<<40)
		must(t, err)
		if extent, err := s.Extent(ctx); err != nil || extent != (Extent{First: 1<<40 + 1, Last: 1 << 40}) {
			t.Fatalf("the new stream has %+v (%v)", extent, err)
		}
		add(t, open(t, log, "intake1"), "a", "b")
		if next, err := s.Next(ctx, AnySubject, 1<<40+1); err != nil || !reflect.DeepEqual(next, Record{1<<40 + 2, "b", []byte("b")}) {
			t.Fatalf("the second record is %+v (%v)", next, err)
		}
	})
}

func TestBegunStreamKeepsItsSequencesOnThreeServersAndThroughARestart(t *testing.T) {
	dir, cluster := t.TempDir(), Remote{URLs: natstest.Start(t, natstest.Config{}).URLs()}
	for _, open := range []func() *JetStream{func() *JetStream { return embed(t, dir) }, func() *JetStream { return connect(t, cluster) }} {
		for want := uint64(1001); want <= 1003; want++ {
			log := open()
			s, err := log.StreamAfter(t.Context(), "intake", 1000)
			must(t, err)
			if got, err := s.Append(t.Context(), "a", nil, Anywhere); got != want || err != nil {
				t.Fatalf("a record has the sequence %d (%v), want %d", got, err, want)
			}
			log.Close()
		}
	}
}
