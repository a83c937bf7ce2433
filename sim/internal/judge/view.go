package judge

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// A look at a view costs the rows that it reads and evaluates. Each check and each input pays for
// some, and the next look waits until the last is paid for. So the work grows only as the data does.
const (
	rowsPerCheck = 50
	rowsPerInput = 2
	rowsPerQuery = 50
	// skimmedPerRow inputs can be counted for the cost of evaluating one.
	skimmedPerRow = 8
)

// view follows one view or alert.
type view struct {
	*reference.View
	*life
	// Name is the one that it is read by, which may have a version.
	Name string
	// changes says that it is an INSERT that some text lacks, and unfit why it then can't be judged.
	changes  bool
	unfit    string
	judge    *Judge
	plan     Plan
	priority bool
	// marked says that it has _complete and _missing, and timed that a row may come too late for it.
	marked, timed bool
	// due is the time that the watermark has been waited for to reach.
	due time.Duration
	// homes has the gateway of each value of a gateway.key, and strayKey is one that has had two.
	homes    map[string]*Logbook
	strayKey string
	composite
	sink

	// places are by identity. A view that reads arrival times has only one.
	places map[string]*place
	// open are the places whose verdict may yet change.
	open map[string]*place
	// windows are by the identity of a row, also where that reads arrival times.
	windows map[string]*window
	// lines are the view's rows as last read, and credit is what is paid for, less what was spent.
	lines  map[string]*line
	last   [][]byte
	credit int
}

type line struct {
	reference.Result
	place *place
	count int
}

// place is the part of a view that has one identity.
type place struct {
	identity string
	inputs   []input
	got      []*line
	// completeAt is when it was first seen to be complete.
	completeAt time.Duration
	// judged are the sizes that were last found right for these rows, so that the work is done once.
	judged [2]int
}

var unjudged = [2]int{-1, -1}

func newView(j *Judge, v *reference.View, plan Plan, life *life) *view {
	changes, unfit := (v.Sink || v.Alert) && !j.isInEveryText(plan), ""
	if life.backfills = life.backfills || plan.Backfill; changes && v.Sink {
		unfit = j.whyNoSuccession(v, plan.Destination)
	} else if changes && (v.Composite || v.Aggregates) {
		unfit = "its INSERT changes, and keeps state"
	}
	return &view{
		View: v, life: life, Name: v.Name, changes: changes, unfit: unfit, judge: j, plan: plan, priority: plan.Priority, marked: !v.Sink && (v.Windowed || plan.Dated), timed: v.Windowed || plan.Paced, due: -never,
		places: map[string]*place{}, open: map[string]*place{}, windows: map[string]*window{},
		homes: map[string]*Logbook{}, composite: composite{complete: map[string]reference.Claim{}, then: map[*Logbook]time.Duration{}, scannedThen: map[*Logbook]bool{}},
	}
}

func (v *view) byTotals() bool { return v.ReadsArrival && !v.Alert && !v.Sink }

// isWhole reports whether the view is evaluated whole, and not by places.
func (v *view) isWhole() bool { return v.Composite || v.Sink && !v.changes || v.Alert && v.Aggregates }

// whyNot says why a view's rows are not judged, if they are not.
func (v *view) whyNot() string {
	switch {
	case v.Unjudged != "":
		return v.Unjudged
	case v.unfit != "":
		return v.unfit
	case v.plan.Shared:
		return "several INSERTs write to its destination"
	case v.judge.dropped[v.plan.Destination]:
		return "the cloud has reported replies that it dropped"
	case v.Alert && v.Aggregates && v.ReadsArrival:
		return "its windows go by arrival times"
	case v.strayKey != "":
		return "the gateway.key " + v.strayKey + " came through two gateways"
	case v.judge.Settings.StateTTL > 0 && v.judge.now()+v.judge.ahead() >= v.judge.Settings.StateTTL && (v.Composite || v.Aggregates && !v.Windowed):
		return "its keys may have outlived table.exec.state.ttl"
	case v.plan.Local && slices.ContainsFunc(v.judge.logbooks, (*Logbook).mayHaveLostState):
		return "a gateway has reported damage or shed rows, or has left the job, after which its ordered state starts anew"
	case v.byTotals() && !v.CanTotal():
		return "all that it gives depends on arrival times; add a COUNT(*)"
	}
	return ""
}

func (v *view) place(identity string) *place {
	if v.byTotals() {
		identity = ""
	}
	p := v.places[identity]
	if p == nil {
		p = &place{identity: identity, completeAt: never, judged: unjudged}
		v.places[identity] = p
	}
	v.open[identity] = p
	return p
}

func (v *view) add(d *delivery) {
	if !slices.Contains(v.Tables, d.table) {
		return
	}
	v.noteGatewayKeys(d)
	if v.Unjudged != "" || v.unfit != "" || v.isWhole() {
		if d.ships = d.ships || v.ships(); v.whyNot() == "" {
			v.addRows(d)
		}
		return
	}
	for r := range d.rows {
		for _, at := range v.Places(d.rows[r]) {
			p, in := v.place(at.Identity), input{delivery: d, row: &d.rows[r], earlier: d.earlier[r]}
			if d.ships = d.ships || v.ships(); v.Windowed {
				in.windowEnd = v.judge.since(at.WindowEnd)
				v.noteWindow(at, in)
			}
			if n := len(p.inputs); n == 0 || p.inputs[n-1].row != in.row || !v.Aggregates && !v.byTotals() {
				p.inputs, v.credit = append(p.inputs, in), v.credit+rowsPerInput
			}
		}
	}
}

func (v *view) ships() bool { return !v.Alert && v.former == 0 }

func (v *view) noteGatewayKeys(d *delivery) {
	for _, row := range d.rows {
		if key := row.GatewayKey; key != "" && !v.Alert {
			if v.homes[key] = cmp.Or(v.homes[key], d.Logbook); v.homes[key] != d.Logbook {
				v.strayKey = cmp.Or(v.strayKey, key)
			}
		}
	}
}

func (v *view) isDue() bool {
	v.credit, v.steps = v.credit+rowsPerCheck, v.steps+stepsPerCheck
	return v.credit >= 0
}

// read queries the view, and opens the places whose rows have changed.
func (v *view) read() error {
	columns := v.judge.audit.columnsOf(v.View)
	if v.marked {
		columns = "*, _complete, _missing"
	}
	text, err := v.judge.Query("SELECT " + columns + " FROM " + quoted(v.Name))
	if err != nil {
		return fmt.Errorf("reading the view %s: %w", v.Name, err)
	}
	v.last = slices.Collect(bytes.Lines(text))
	v.credit -= rowsPerQuery + len(v.last)
	if v.Unjudged != "" {
		return nil
	}
	if v.Composite {
		return v.readComposite()
	}
	counts := make(map[string]int, len(v.last))
	for _, text := range v.last {
		counts[string(text)]++
	}
	for text, l := range v.lines {
		if counts[text] != l.count {
			p := v.place(l.Identity)
			p.got, p.judged = slices.DeleteFunc(p.got, func(other *line) bool { return other == l }), unjudged
			delete(v.lines, text)
		}
	}
	for text, count := range counts {
		if v.lines[text] == nil {
			if err := v.addLine(text, count); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *view) parse(text string) (reference.Result, error) {
	result, err := v.Parse([]byte(text))
	if err != nil {
		return result, fmt.Errorf("reading a row of %s: %w", v.Name, err)
	}
	if v.marked && result.Complete != (len(result.Missing) == 0) {
		v.judge.Breach(report.Completeness, "in %s, _complete and _missing disagree: %s", v.Name, text)
	}
	return result, nil
}

func (v *view) addLine(text string, count int) error {
	result, err := v.parse(text)
	if err != nil {
		return err
	}
	l := &line{result, v.place(result.Identity), count}
	if v.lines == nil {
		v.lines = map[string]*line{}
	}
	v.lines[text], l.place.got, l.place.judged = l, append(l.place.got, l), unjudged
	if v.Windowed && result.Complete {
		l.place.completeAt = min(l.place.completeAt, v.judge.now())
	}
	if v.byTotals() {
		v.checkMissing(result, text)
	}
	return nil
}
