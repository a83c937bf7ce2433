package streamlog

import (
	"reflect"
	"slices"
	"testing"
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
