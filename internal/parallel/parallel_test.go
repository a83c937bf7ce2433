package parallel

import (
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlySlowTasksShareTheCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	for cost, rounds := range map[time.Duration]time.Duration{Worthwhile / 10: 9, Worthwhile: 3} {
		synctest.Test(t, func(t *testing.T) {
			var mutex sync.Mutex
			var ran []int
			began := time.Now()
			EachIfSlow(9, func(i int) {
				time.Sleep(cost)
				mutex.Lock()
				defer mutex.Unlock()
				ran = append(ran, i)
			})
			if slices.Sort(ran); time.Since(began) != rounds*cost || !slices.Equal(ran, []int{0, 1, 2, 3, 4, 5, 6, 7, 8}) {
				t.Errorf("tasks of %v each: %v ran in %v", cost, ran, time.Since(began))
			}
		})
	}
}
