package allowance

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

const budget = 1_000_000

// file is where an allowance is saved.
type file struct {
	data   []byte
	writes int
	err    error
}

func (f *file) open(t *testing.T) *Allowance {
	var saved State
	if f.data != nil {
		if err := json.Unmarshal(f.data, &saved); err != nil {
			t.Fatal(err)
		}
	}
	a := New(saved, func(s State) (err error) {
		if f.writes++; f.err != nil {
			return f.err
		}
		f.data, err = json.Marshal(s)
		return err
	})
	a.SetBudget(budget)
	return a
}

// fill sends until the level is no longer Open.
func fill(a *Allowance) {
	for a.Figures().Level == Open {
		a.Send(1000)
	}
}

func TestNoDayIsOverTheBudgetThroughCrashes(t *testing.T) {
	for seed := range uint64(8) {
		synctest.Test(t, func(t *testing.T) {
			random, f := rand.New(rand.NewPCG(seed, 0)), &file{}
			a := f.open(t)
			var sent []time.Time // 1000 bytes each
			for range 3000 {
				for n := random.IntN(30); n > 0 && a.Send(1000); n-- {
					if sent = append(sent, time.Now()); len(sent) > budget/1000 && time.Since(sent[len(sent)-1-budget/1000]) <= day {
						t.Fatalf("seed %d: over the budget", seed)
					}
				}
				time.Sleep(time.Duration(random.IntN(10)) * time.Minute)
				switch random.IntN(40) {
				case 0:
					a = f.open(t)
				case 1, 2:
					a.SetTime(time.Now().UnixMicro())
				case 3, 4, 5:
					_ = a.Save()
				}
			}
			if len(sent) < 5*budget/1000 {
				t.Fatalf("seed %d: nine days let only %d kB pass", seed, len(sent))
			}
		})
	}
}

func TestADayTakesFewWritesAndACrashCostsLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &file{}
		a := f.open(t)
		fill(a)
		used := a.Figures().Used
		if used > budget*9/10 || f.writes > leasesPerDay {
			t.Fatalf("%d bytes took %d writes", used, f.writes)
		}
		if crashed := (&file{data: f.data}).open(t).Figures().Used; crashed < used || crashed > used+budget/leasesPerDay {
			t.Fatalf("%d bytes count as %d after a crash", used, crashed)
		}
		_ = a.Close()
		if stopped := f.open(t).Figures().Used; stopped != used {
			t.Fatalf("%d bytes count as %d after a stop", used, stopped)
		}
	})
}

func TestBytesAgeOnlyByRunningTimeUntilTheTimeIsKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &file{}
		a := f.open(t)
		a.SetTime(time.Now().UnixMicro())
		fill(a)
		time.Sleep(5 * time.Hour)
		_ = a.Close()
		time.Sleep(10 * time.Hour)
		a = f.open(t)
		if figures := a.Figures(); figures.Level != Reserve || time.Until(figures.Lifts) != 20*time.Hour {
			t.Fatalf("%+v", figures)
		}
		a.SetTime(time.Now().UnixMicro())
		time.Sleep(10*time.Hour - time.Second)
		if a.Figures().Level != Reserve {
			t.Fatal("it lifted early")
		}
		if time.Sleep(time.Second); a.Figures().Level != Open {
			t.Fatal("it has not lifted")
		}
	})
}

func TestRestartsNeitherGrowTheStateNorLoseBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &file{}
		for range 500 {
			a := f.open(t)
			a.Send(100)
			time.Sleep(time.Minute)
			_ = a.Close()
		}
		if a := f.open(t); a.Figures().Used != 500*100 || len(a.ledger.buckets) > maxBuckets {
			t.Fatalf("%d buckets hold %d bytes", len(a.ledger.buckets), a.Figures().Used)
		}
	})
}

func TestFullDiskNeitherStopsSendingNorLiftsTheBudget(t *testing.T) {
	f := &file{err: errors.New("full")}
	a, sent := f.open(t), 0
	for a.Send(1000) {
		sent += 1000
	}
	if sent < budget*98/100 || sent > budget || a.Figures().Level != Spent || f.writes > leasesPerDay+1 {
		t.Fatalf("%d bytes passed, with %d writes: %+v", sent, f.writes, a.Figures())
	}
}

func TestAHandshakeIsAffordedOnceOldBytesHaveMadeRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, began := New(State{}, func(State) error { return nil }), time.Now()
		a.SetBudget(500_000)
		a.Received(40_000)
		time.Sleep(20 * time.Hour)
		a.Received(430_000)
		if wait := time.Until(a.Affords(10_000)); wait > 0 {
			t.Errorf("what fits waits %v", wait)
		}
		if at := a.Affords(30_000).Sub(began); at < 24*time.Hour || at > 25*time.Hour {
			t.Errorf("what doesn't fit waits until %v after the first bytes", at)
		}
	})
}
