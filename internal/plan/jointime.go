package plan

import (
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// timeBounds is what a join's conditions say of a right time less a left one.
type timeBounds struct {
	times           [2]anchor
	low, high       int64
	hasLow, hasHigh bool
}

// noteBounds looks for a comparison of the two sides' times, each perhaps moved by intervals.
func (j *joining) noteBounds(s *scope, syntax *sql.Expr) {
	if syntax.Kind != sql.Call {
		return
	}
	switch args := syntax.Args; syntax.Text {
	case "BETWEEN":
		j.noteOrder(s, args[1], args[0], 0)
		j.noteOrder(s, args[0], args[2], 0)
	case "<=":
		j.noteOrder(s, args[0], args[1], 0)
	case "<":
		j.noteOrder(s, args[0], args[1], 1)
	case ">=":
		j.noteOrder(s, args[1], args[0], 0)
	case ">":
		j.noteOrder(s, args[1], args[0], 1)
	}
}

// noteOrder takes in that earlier + gap <= later.
func (j *joining) noteOrder(s *scope, earlier, later *sql.Expr, gap int64) {
	a, aShift, aKnown := j.shiftedTime(s, earlier)
	b, bShift, bKnown := j.shiftedTime(s, later)
	if !aKnown || !bKnown || j.sideOf(a.Expr) == j.sideOf(b.Expr) {
		return
	}
	t, least, times := &j.bounds, aShift-bShift+gap, [2]anchor{a, b} // b - a >= least
	isLow := j.sideOf(a.Expr) == 0
	if !isLow {
		times = [2]anchor{b, a}
	}
	if (t.hasLow || t.hasHigh) && (t.times[0].ID() != times[0].ID() || t.times[1].ID() != times[1].ID()) {
		return
	}
	if t.times = times; isLow && (!t.hasLow || least > t.low) {
		t.low, t.hasLow = least, true
	} else if !isLow && (!t.hasHigh || -least < t.high) {
		t.high, t.hasHigh = -least, true
	}
}

func (j *joining) shiftedTime(s *scope, syntax *sql.Expr) (time anchor, shift int64, known bool) {
	for args := syntax.Args; syntax.Kind == sql.Call && len(args) == 2 && args[1].Kind == sql.Interval && (syntax.Text == "+" || syntax.Text == "-"); args = syntax.Args {
		if syntax, shift = args[0], shift+args[1].Count*map[string]int64{"+": 1, "-": -1}[syntax.Text]; max(shift, -shift) > longestDuration.Microseconds() {
			return time, 0, false
		}
	}
	e, err := s.bind(syntax)
	if err != nil {
		return time, 0, false
	}
	time, known = anchorOf(j.anchors, e)
	// A session's start says nothing of when its row is final, so it bounds no state.
	return time, shift, known && time.after < endless
}

// finish works out, from all the conditions, how long rows must be kept and where the results lie in time.
func (j *joining) finish(r *relation) {
	anchors := slices.Clone(j.anchors)
	for i, key := range j.keys[0] {
		a, isLeft := anchorOf(j.anchors, key)
		b, isRight := anchorOf(j.anchors, j.keys[1][i])
		if !isLeft || !isRight {
			continue
		}
		// Equal times make a join by window, even if the window is one instant.
		a.dated = true
		anchors = slices.DeleteFunc(anchors, func(other anchor) bool { return other.ID() == a.ID() || other.ID() == b.ID() })
		left, right := a.merged(b, a.Expr), a.merged(b, b.Expr)
		left.isTime, right.isTime, left.family, right.family = a.isTime, b.isTime, a.family, b.family
		left.nullable, right.nullable = a.nullable, b.nullable
		anchors = append(anchors, left, right)
	}
	if j.until, _ = partitionAnchors(anchors, j.keys[0], false); j.until != nil {
		_, r.anchors = partitionAnchors(anchors, slices.Concat(j.keys[0], j.keys[1]), false)
	} else if t := j.bounds; t.hasLow && t.hasHigh {
		j.interval = &Interval{Low: t.low, High: t.high}
		r.anchors = slices.Concat(j.reach(0, t.low, t.high), j.reach(1, -t.high, -t.low))
	}
	if j.mark {
		r.anchors = slices.DeleteFunc(r.anchors, func(a anchor) bool { return j.sideOf(a.Expr) == 1 })
	}
	r.changes = j.changes(r.changes)
}

// reach returns one side's anchors, given how far from its time the other side's can be.
func (j *joining) reach(side int, low, high int64) (anchors []anchor) {
	own, other := j.bounds.times[side], j.bounds.times[1-side]
	earlier, later := max(0, other.before-low-own.before), max(0, high+other.after-own.after)
	j.interval.Times[side] = Anchor{Column: own.Index() - side*len(j.sides[0].columns), After: own.after + later}
	for _, a := range j.anchors {
		if j.sideOf(a.Expr) == side {
			anchors = append(anchors, a.widened(earlier+a.overhang(own), later+a.overhang(own)))
		}
	}
	return anchors
}

// changes returns those of the result, given the most of either input.
func (j *joining) changes(inputs Changes) Changes {
	switch {
	case j.outer == [2]bool{} && !j.mark:
		return inputs
	case j.until != nil || j.interval != nil:
		return max(inputs, Revises)
	default:
		return Updates
	}
}

// matched is the last column of a MARK join.
func (j *joining) matched() *expr.Expr {
	meaning := "matched" + meaningOf(slices.Concat(j.sides[1].values, j.keys[0], j.keys[1], j.conditions)...)
	return expr.Column(len(j.sides[0].columns)+len(j.sides[1].columns), "matched", column.Type{Kind: column.Boolean}, meaning)
}
