package judge

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// A composite view has no places: one row can change any of its results. So it is evaluated whole, which is
// paid for apart from the looks at it, and in the same way.
const (
	stepsPerCheck = 50
	stepsPerInput = 6
	// mostSteps bounds one evaluation, at some seconds.
	mostSteps = 4_000_000
)

// composite is what is known of such a view.
type composite struct {
	inputs []input
	got    []reference.Result
	// fetching says that when those were read, some rows waited for a lookup. Only complete rows are then judged.
	fetching bool
	// steps is the credit for evaluations.
	steps int
	// complete has, by their text, the rows that have claimed to be so since the last evaluation, and in it. Each
	// gateway had then delivered through its time in then, and its history if scannedThen.
	complete    map[string]reference.Claim
	then        map[*Logbook]time.Duration
	scannedThen map[*Logbook]bool
	// answers are the last two, and verdict is the one that the view ended with.
	answers [2]answer
	verdict *reference.Answer
}

type answer struct {
	*reference.Answer
	// standings has a byte for each input: whether it must count, may, or can't.
	standings   string
	least, most time.Time
}

func (v *view) addRows(d *delivery) {
	for r := range d.rows {
		in := input{delivery: d, row: &d.rows[r], earlier: d.earlier[r], windowEnd: never / 2}
		if !in.row.Time.IsZero() {
			in.windowEnd = v.judge.since(in.row.Time) + time.Microsecond
		}
		v.inputs, v.credit, v.steps = append(v.inputs, in), v.credit+rowsPerInput, v.steps+stepsPerInput
	}
}

// evaluate takes the rule for the rows that must count, and a time that the watermark must have reached.
func (v *view) evaluate(must func(input) bool, reached time.Duration) *reference.Answer {
	return v.evaluateAmong(must, v.mayCount, reached)
}

func (v *view) evaluateAmong(must, may func(input) bool, reached time.Duration) *reference.Answer {
	facts := reference.Facts{
		Sure: map[*reference.Table][]reference.Row{}, Unsure: map[*reference.Table][]reference.Row{}, Paced: v.plan.Paced, Budget: mostSteps,
		Least: v.judge.Start.Add(reached), Most: v.judge.Start.Add(v.judge.now() + v.judge.ahead()),
	}
	if reached == -never {
		facts.Least = time.Time{}
	}
	standings := make([]byte, len(v.inputs))
	for i, in := range v.inputs {
		if must(in) {
			facts.Sure[in.table], standings[i] = append(facts.Sure[in.table], *in.row), 2
		} else if may(in) {
			facts.Unsure[in.table], standings[i] = append(facts.Unsure[in.table], *in.row), 1
		}
	}
	v.steps -= len(v.inputs) / skimmedPerRow
	for _, a := range v.answers {
		if a.Answer != nil && a.standings == string(standings) && (!a.HasTimers || a.least.Equal(facts.Least) && a.most.Equal(facts.Most)) {
			return a.Answer
		}
	}
	a := v.Evaluate(facts)
	v.answers = [2]answer{{a, string(standings), facts.Least, facts.Most}, v.answers[0]}
	return a
}

// pay takes the work that has gone into an answer from the view's credit.
func (v *view) pay(a *reference.Answer) { v.steps, a.Steps = v.steps-a.Steps, 0 }

// delivered is the rule for the rows that the cloud claims to have. Excuse decides of those with a cause.
func (v *view) delivered(excuse func(input, []rejects.Kind) bool) func(input) bool {
	return func(in input) bool {
		if !v.isDelivered(in) || v.hasExpired(in) {
			return false
		}
		kinds := v.excuses(in, true)
		return len(kinds) == 0 || !excuse(in, kinds)
	}
}

func (v *view) readComposite() error {
	if v.plan.Fetches {
		waiting, err := v.judge.Query("SELECT name FROM _lookups WHERE waiting_keys > 0")
		if err != nil {
			return fmt.Errorf("reading _lookups: %w", err)
		}
		v.fetching = len(waiting) > 0
	}
	v.got = v.got[:0]
	for _, text := range v.last {
		result, err := v.parse(string(text))
		if err != nil {
			return err
		}
		v.got = append(v.got, result)
	}
	if !v.Sink {
		v.noteClaims()
	}
	return nil
}

func (v *view) checkComposite() {
	if !v.fetching {
		a := v.evaluate(v.delivered(always), -never)
		defer v.pay(a)
		if problem := a.Judge(v.got); problem != "" {
			v.judge.Breach(report.CountedOnce, "in %s, %s", v.Name, problem)
			return
		}
	}
	decided := v.checkComplete()
	clear(v.complete)
	v.noteClaims()
	for _, l := range v.judge.logbooks {
		v.then[l], v.scannedThen[l] = l.delivered[v.priority], v.hasScanned(l)
	}
	// A late row since the last check leaves ordered operators with no answer. It is in no doubt for this look's rows.
	if !decided {
		v.checkComplete()
	}
}

// waitingComposite describes a timer that has not fired, or a row that is not complete, though the watermark must come to it.
func (v *view) waitingComposite(due time.Duration, named map[string]*Logbook) string {
	if v.whyNot() != "" || due == -never {
		return ""
	}
	a := v.evaluate(v.delivered(always), due)
	if a.HasTimers && !slices.ContainsFunc(v.judge.logbooks, (*Logbook).mayStayMissing) {
		if problem := a.Judge(v.got); problem != "" {
			return fmt.Sprintf("a timer of %s has yet to fire: %s", v.Name, problem)
		}
	}
	if v.first > 1 { // nothing says which of its rows rest on readings from before it came
		return ""
	}
	waits := slices.DeleteFunc(slices.Clone(v.got), func(row reference.Result) bool {
		return !slices.ContainsFunc(row.Missing, func(name string) bool { return named[name] == nil || !named[name].mayStayMissing() })
	})
	if problem := a.JudgeOpen(waits, v.judge.Start.Add(due)); problem != "" {
		return fmt.Sprintf("a row of %s is still not complete. Of those that aren't: %s", v.Name, problem)
	}
	return ""
}

// closeComposite excuses only the losses that were reported, and tells of those.
func (v *view) closeComposite() (notes []string) {
	v.verdict = v.evaluate(v.delivered(func(input, []rejects.Kind) bool { return false }), v.due)
	if v.objection(v.verdict) == "" {
		return nil
	}
	causes := map[string]bool{}
	v.verdict = v.evaluate(v.delivered(reportedInto(causes)), -never)
	if problem := v.objection(v.verdict); problem != "" {
		v.judge.Breach(report.LossReported, "in %s, rows were lost and no reject says so: %s", v.Name, problem)
	}
	if len(causes) == 0 {
		return nil
	}
	return []string{v.lossNote("it lacks readings for good", causes)}
}

// reportedInto returns the rule that excuses a loss that was reported, and notes its kind.
func reportedInto(causes map[string]bool) func(input, []rejects.Kind) bool {
	return func(in input, kinds []rejects.Kind) bool {
		for _, kind := range kinds {
			if in.hasReported(kind) {
				causes[string(kind)] = true
			}
		}
		return in.hasReported(kinds...)
	}
}

func (v *view) lossNote(what string, causes map[string]bool) string {
	return fmt.Sprintf("%s: %s. That was reported, as rejects of the kind %s.", v.Name, what, strings.Join(slices.Sorted(maps.Keys(causes)), " and "))
}
