package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// Written is a row that a sink's destination has taken from the cloud.
type Written struct {
	At     time.Duration
	Number int64
	Change connectors.Change
	// Payload is its values as a line of JSON.
	Key, Payload string
}

// sink is what is known of an INSERT that the cloud writes. It is evaluated whole, once the fleet has healed.
type sink struct {
	// played counts the rows that have been taken in. standing has those that the destination ends with: by their
	// keys or, with none, by their values.
	played   int
	standing map[string][]Written
	// final are the rows that were given as complete, and retracted those that were taken back.
	final     []reference.Claim
	retracted []reference.Result
}

// readSink plays the destination's new rows.
func (v *view) readSink() error {
	if v.standing == nil {
		v.standing = map[string][]Written{}
	}
	written := v.judge.Written(v.plan.Destination)
	for _, row := range written[v.played:] {
		if err := v.play(row); err != nil {
			return fmt.Errorf("reading a row of %s: %w", v.Name, err)
		}
	}
	rows := slices.Concat(slices.Collect(maps.Values(v.standing))...)
	slices.SortFunc(rows, func(a, b Written) int { return cmp.Compare(a.Number, b.Number) })
	v.played, v.last = len(written), nil
	for _, row := range rows {
		v.last = append(v.last, []byte(row.Payload))
	}
	return v.readComposite()
}

func (v *view) play(row Written) error {
	result, err := v.Parse([]byte(row.Payload))
	if err != nil {
		return err
	}
	// The columns that the cloud adds come last.
	values, _, _ := strings.Cut(row.Payload, `,"_complete":`)
	values, _, _ = strings.Cut(values, `,"_change":`)
	switch {
	case row.Change == connectors.Deleted:
		delete(v.standing, row.Key)
	case row.Key != "":
		v.standing[row.Key] = []Written{row}
	case row.Change != connectors.Retracted:
		v.standing[values] = append(v.standing[values], row)
	case len(v.standing[values]) == 0:
		v.judge.Breach(report.CountedOnce, "%s got the retraction of a row that it didn't have: %s", v.Name, row.Payload)
	default:
		v.standing[values], v.retracted = v.standing[values][1:], append(v.retracted, result)
	}
	if waited := row.Key == "" && v.plan.Retracts && !v.EmitsEarly(); row.Change != connectors.Retracted && (waited || result.Complete) {
		claim := reference.Claim{Result: result, Mark: v.furthestMark(row.At)}
		if !result.Complete && v.Composite { // some of its rows may have had no need to wait
			claim.Mark = v.judge.Start.Add(never / 2)
		}
		v.final = append(v.final, claim)
	}
	return nil
}

// objection says what is wrong with all of a whole view's rows, or a sink's.
func (v *view) objection(a *reference.Answer) string {
	switch {
	case v.Key != nil:
		return a.JudgeByKey(v.got, v.judge.now()+v.judge.ahead() >= v.judge.Settings.Retention)
	case v.Sink && v.plan.Retracts:
		return a.JudgeFinal(v.got, v.judge.Start.Add(v.due))
	default:
		return a.Judge(v.got)
	}
}

// waitingSink describes a row that the destination has yet to get, though the watermark must come to it.
func (v *view) waitingSink() string {
	if slices.ContainsFunc(v.judge.logbooks, (*Logbook).mayStayMissing) { // the rows that would move its watermark may be lost
		v.due = -never
	}
	if v.whyNot() == "" && v.changes && !v.isSucceeded() {
		if problem := v.objectToSuccession(reportedInto(map[string]bool{})); problem != "" {
			return fmt.Sprintf("%s has yet to get each row from one version of its INSERT: %s", v.Name, problem)
		}
	}
	if v.whyNot() != "" || v.due == -never || v.changes {
		return ""
	}
	// The last verdict excuses only the losses that were reported, so every other row has to be waited for.
	a := v.evaluate(v.delivered(reportedInto(map[string]bool{})), v.due)
	if problem := v.objection(a); problem != "" && (a.HasTimers || v.Key == nil && v.plan.Retracts) {
		return fmt.Sprintf("%s has yet to get its final rows: %s", v.Name, problem)
	}
	if v.Key == nil || !v.Completes {
		return ""
	}
	waits := slices.DeleteFunc(slices.Clone(v.got), func(row reference.Result) bool { return row.Complete })
	if problem := a.JudgeOpen(waits, v.judge.Start.Add(v.due)); problem != "" {
		return fmt.Sprintf("a row of %s is still not complete. Of those that aren't: %s", v.Name, problem)
	}
	return ""
}

// checkSink judges the rows that the destination ends with. It then holds each that was ever given as final to all rows
// that came in time, so only a late one can call for a correction.
func (v *view) checkSink() {
	if problem := v.objection(v.evaluate(v.delivered(always), -never)); problem != "" {
		v.judge.Breach(report.CountedOnce, "in %s, %s", v.Name, problem)
	}
	if len(v.final)+len(v.retracted) == 0 {
		return
	}
	a := v.evaluate(func(in input) bool {
		return !in.row.Time.IsZero() && v.isAwaited(in) && len(v.excuses(in, v.Key == nil)) == 0
	}, -never)
	if problem := a.JudgeClaims(v.final); problem != "" {
		v.judge.Breach(report.Completeness, "in %s, %s", v.Name, problem)
	} else if needless := a.Undoubted(v.retracted); needless != "" {
		v.judge.Breach(report.Completeness, "in %s, the row %s was retracted, and no row came late for it", v.Name, needless)
	}
}
