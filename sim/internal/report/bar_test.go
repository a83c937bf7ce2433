package report

import (
	"math"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type barRig struct {
	*Bar
	out     strings.Builder
	now     time.Duration
	columns int
}

func newBarRig(columns int) *barRig {
	rig := &barRig{columns: columns}
	rig.Bar = newBar(&rig.out, func() int { return rig.columns }, func() time.Duration { return rig.now })
	return rig
}

func (rig *barRig) set(at time.Duration, share float64, label string) string {
	rig.out.Reset()
	rig.now = at
	rig.Set(share, label)
	return rig.out.String()
}

func TestBarOnATerminal(t *testing.T) {
	rig := newBarRig(80)
	expect(t, "at once", rig.set(0, 0, "starting"), "")
	expect(t, "a quarter", rig.set(10*time.Second, 0.25, "day 2"), eraseLine+"[######------------------]  25%  30 s left  day 2")
	expect(t, "too soon", rig.set(10*time.Second+100*time.Millisecond, 0.3, "day 2"), "")
	rig.columns = 20
	expect(t, "narrow", rig.set(11*time.Second, 7, "\n幅幅幅幅幅幅幅幅"), eraseLine+`100%  \n幅幅幅幅幅`)
	expect(t, "no number", rig.set(12*time.Second, math.NaN(), ""), eraseLine+"  0%")
	rig.out.Reset()
	rig.Clear()
	rig.Clear()
	expect(t, "cleared", rig.out.String(), eraseLine)
}

func TestBarElsewhere(t *testing.T) {
	rig := newBarRig(0)
	expect(t, "a short run", rig.set(9*time.Second, 0.4, "run 4"), "")
	expect(t, "a long one", rig.set(10*time.Second, 0.5, "run 5"), " 50%  10 s left  run 5\n")
	expect(t, "too soon", rig.set(19*time.Second, 0.9, "run 9"), "")
	rig.Clear()
	expect(t, "cleared", rig.out.String(), "")
}

func TestBarDrawsOnceForManyCallers(t *testing.T) {
	rig := newBarRig(80)
	rig.now = time.Second
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { rig.Set(0.5, "") })
	}
	callers.Wait()
	expect(t, "redraws", strings.Count(rig.out.String(), eraseLine), 1)
}

func TestBarIgnoresSimulatedTime(t *testing.T) {
	file, err := os.Create(t.TempDir() + "/log")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	synctest.Test(t, func(t *testing.T) {
		bar := NewBar(file)
		time.Sleep(24 * time.Hour)
		if passed := bar.clock() - bar.began; passed < 0 || passed > time.Hour {
			t.Errorf("the bar saw %v pass", passed)
		}
		expect(t, "a file's columns", bar.columns(), 0)
	})
}
