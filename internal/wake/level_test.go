package wake

import (
	"testing"
	"testing/synctest"
)

func TestLevelWakesOnlyThoseWhoWaitForNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var level Level
		woken := make(chan uint64, 4)
		for _, wanted := range []uint64{7, 3, 5, 3} {
			go func() {
				if level.Await(t.Context(), wanted) == nil {
					woken <- wanted
				}
			}()
		}
		for _, step := range []struct {
			raise, least uint64
			woken        int
		}{{2, 3, 0}, {4, 5, 2}, {1, 5, 2}, {5, 7, 3}} {
			level.Raise(step.raise)
			synctest.Wait()
			if least, err := level.Wanted(t.Context()); err != nil || least != step.least || len(woken) != step.woken {
				t.Fatalf("%+v: %d is wanted, and %d woke; %v", step, least, len(woken), err)
			}
		}
	})
}
