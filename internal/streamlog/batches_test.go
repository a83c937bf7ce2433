package streamlog

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"testing"
)

func TestCrowdOfWritersSharesSyncsAndKeepsItsFences(t *testing.T) {
	const writers, rounds = 200, 3
	s := open(t, embed(t, t.TempDir()), "test").(*natsStream)
	last, batched := make([]uint64, writers), 0
	for round := range rounds {
		var crowd sync.WaitGroup
		for i := range writers {
			crowd.Go(func() {
				subject := fmt.Sprint("s", i)
				if round == 1 && i%50 == 7 { // a stale writer, which spoils its batch
					if _, err := s.Append(t.Context(), subject, []byte("stale"), 0); !errors.Is(err, ErrConflict) {
						t.Errorf("a stale writer got %v", err)
					}
				}
				var err error
				if last[i], err = s.Append(t.Context(), subject, fmt.Append(nil, subject, round), last[i]); err != nil {
					t.Error(err)
				}
			})
		}
		crowd.Wait()
		for i, sequence := range last {
			found, err := s.find(t.Context(), s.next(AnySubject, sequence-1))
			if want := fmt.Sprint("s", i) + fmt.Sprint(round); err != nil || string(found.Data) != want {
				t.Fatalf("record %d is %q, not %q; %v", sequence, found.Data, want, err)
			}
			if bytes.Contains(found.Header, []byte("Nats-Batch")) {
				batched++
			}
		}
	}
	if extent, err := s.Extent(t.Context()); err != nil || extent.Last != writers*rounds || batched == 0 {
		t.Fatalf("%+v, of which %d came in batches; %v", extent, batched, err)
	}
}
