package netsim

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"
)

var start = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// fates sends UDP packets of 1,000 bytes with their headers up a path, one after each pause.
func fates(p *Path, count int, pause time.Duration) []Fate {
	all := make([]Fate, count)
	for i := range all {
		all[i] = p.Carry(start.Add(time.Duration(i)*pause), Up, UDP, 1000-UDP.HeaderBytes())
	}
	return all
}

func expectNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= want/20) {
		t.Errorf("%s is %g; want %g, within 5%%", what, got, want)
	}
}

func TestLossHasItsShareAndBurstLength(t *testing.T) {
	for _, c := range []struct{ loss, burst, wantRun float64 }{
		{0.1, 0, 1 / 0.9}, {0.1, 2, 2}, {0.2, 10, 10}, {0.9, 2, 9}, // the last share needs longer runs
	} {
		t.Run(fmt.Sprint(c.loss, c.burst), func(t *testing.T) {
			p, lost, runs := NewPath(1, Conditions{Loss: c.loss, Burst: c.burst}), 0.0, 0.0
			all := fates(p, 300_000, 0)
			for i, fate := range all {
				if fate.Copies == 0 {
					if lost++; i == 0 || all[i-1].Copies > 0 {
						runs++
					}
				}
			}
			expectNear(t, "the share lost", lost/float64(len(all)), c.loss)
			expectNear(t, "the mean run", lost/runs, c.wantRun)
			if got, want := p.Traffic(Up), (Traffic{300_000, 300e6, int64(lost), int64(lost) * 1000}); got != want {
				t.Errorf("the counts are %+v; want %+v", got, want)
			}
		})
	}
}

func TestWhatEachConditionStops(t *testing.T) {
	// Each has UDP up and down, and then TCP, with 1,000 bytes of payload.
	for want, conditions := range map[[4]int][]Conditions{
		{1, 1, 1, 1}: {{}, {MTU: 1028}, {Burst: 5}},
		{0, 1, 0, 1}: {{NoUp: true}},
		{1, 0, 1, 0}: {{NoDown: true}},
		{0, 0, 1, 1}: {{NoUDP: true}, {MTU: 1027}},
		{1, 1, 0, 0}: {{NoTCP: true}},
		{0, 0, 0, 0}: {{Loss: 1}, {Loss: 1, Burst: 5}},
	} {
		for _, c := range conditions {
			p, got := NewPath(1, c), [4]int{}
			for i := range got {
				got[i] = p.Carry(start, Direction(i%2), Protocol(i/2), 1000).Copies
			}
			if got != want {
				t.Errorf("%+v passes %v; want %v", c, got, want)
			}
		}
	}
}

func TestRateSpacesPacketsAndDropsTheTail(t *testing.T) {
	p := NewPath(1, Conditions{Delay: time.Second, RateUp: 10_000, RateDown: 1000})
	for i, fate := range fates(p, 100, 0) {
		want := Fate{}
		if leaves := start.Add(time.Duration(i+1) * 100 * time.Millisecond); i*1000 <= queueBytes {
			want = Fate{1, leaves, leaves.Add(time.Second)}
		}
		if fate != want {
			t.Fatalf("packet %d has the fate %+v; want %+v", i, fate, want)
		}
	}
	if took := p.Carry(start, Down, UDP, 472).Arrives.Sub(start); took != 1500*time.Millisecond {
		t.Errorf("a packet down took %s", took)
	}
	if p.Carry(start.Add(100*time.Millisecond), Up, UDP, 1).Copies == 0 {
		t.Error("the queue has no room after a packet has left it")
	}
}

func TestJitterSpreadsTheDelayAndKeepsTheOrder(t *testing.T) {
	c := Conditions{Delay: 50 * time.Millisecond, Jitter: 20 * time.Millisecond}
	if !slices.IsSortedFunc(fates(NewPath(1, c), 10_000, time.Millisecond), func(a, b Fate) int { return a.Arrives.Compare(b.Arrives) }) {
		t.Error("a packet was overtaken")
	}
	sum := 0.0
	for _, fate := range fates(NewPath(1, c), 10_000, time.Second) {
		extra := fate.Arrives.Sub(fate.Leaves) - c.Delay
		if sum += extra.Seconds(); extra < 0 || extra > c.Jitter {
			t.Fatalf("a packet took %s more", extra)
		}
	}
	expectNear(t, "the mean jitter", sum/10_000, 0.01)
}

func TestSharesAreOvertakenAndComeTwice(t *testing.T) {
	for _, rate := range []int64{0, 2e6} {
		all := fates(NewPath(1, Conditions{Delay: 40 * time.Millisecond, RateUp: rate, Reorder: 0.05, Duplicate: 0.2}), 200_000, time.Millisecond/2)
		overtaken, twice, earliest := 0.0, 0.0, start.Add(time.Hour)
		for _, fate := range slices.Backward(all) {
			if twice += float64(fate.Copies - 1); fate.Arrives.After(earliest) {
				overtaken++
			} else {
				earliest = fate.Arrives
			}
		}
		expectNear(t, "the share overtaken", overtaken/float64(len(all)), 0.05)
		expectNear(t, "the share that came twice", twice/float64(len(all)), 0.2)
	}
}

func TestFatesDependOnTheSeedAndNotOnTheOtherDirection(t *testing.T) {
	c := Conditions{Jitter: time.Second, Loss: 0.3, Burst: 3, Reorder: 0.1, Duplicate: 0.1}
	first, busy := fates(NewPath(7, c), 100, 0), NewPath(7, c)
	busy.Carry(start, Down, TCP, 10)
	if !slices.Equal(first, fates(busy, 100, 0)) || slices.Equal(first, fates(NewPath(8, c), 100, 0)) {
		t.Fatal("want the same fates from the same seed, and others from another")
	}
}
