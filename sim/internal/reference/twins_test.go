package reference_test

import (
	"math/rand/v2"
	"testing"

	"github.com/blinklist/blinklist/sim/internal/randomjob"
)

func TestGraphsOfTwinsAgreeWithTheReference(t *testing.T) {
	exact, jobs := 0, max(*seeds/5, 1)
	for seed := *firstSeed; seed < *firstSeed+jobs; seed++ {
		r := rand.New(rand.NewPCG(seed, 0x7a1))
		made := randomjob.OfTwins(r)
		job := newTrial(t, made.Text)
		job.fill(made.Lookups)
		if answer := job.stream(readings(r, 1+r.IntN(400)), r); t.Failed() {
			t.Fatalf("seed %d:\n%s", seed, made.Text)
		} else if answer.Undecided == "" && answer.Doubtful == 0 && answer.Rows > 0 {
			exact++
		}
	}
	if exact < int(jobs/3) {
		t.Errorf("only %d of %d jobs had rows that were all beyond doubt", exact, jobs)
	}
}
