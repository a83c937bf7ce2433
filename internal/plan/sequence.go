package plan

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sequence"
	"github.com/blinklist/blinklist/internal/sql"
)

// sequencing describes a Sequence. Its expressions are over the relation that it reads.
type sequencing struct {
	at sql.Position
	// what is for people, and meaning changes with every constant of the logic.
	what, meaning string
	keys          []*expr.Expr
	// time is from eventTime. If it is nil, all of a key's rows come in one step.
	time          *expr.Expr
	args, carried []*expr.Expr
	results       []column.Field
	logic         sequence.Logic
	// lag is how long after its time a row may still be given.
	lag    int64
	atOnce bool
	// keepsTimes says that a row which is carried keeps its time, so that its anchors still hold.
	keepsTimes bool
	// grows says why one key's state has no bound, if it has none.
	grows string
}

// sequenceOutput is a Sequence's relation, with no columns yet, and the values that those can be.
type sequenceOutput struct {
	relation               *relation
	keys, results, carried []*expr.Expr
	time                   *expr.Expr
}

// running is the origin of a Sequence.
type running struct {
	sequencing
	input *relation
	out   sequenceOutput
}

// sequenced returns the rows that machines make of a relation's.
func (c *compiler) sequenced(r *relation, s sequencing) (*sequenceOutput, error) {
	o, width := &running{sequencing: s, input: r}, 0
	role := s.meaning + meaningOf(s.keys...) + meaningOf(o.timeValue()) + meaningOf(s.args...)
	columns := func(values ...*expr.Expr) (list []*expr.Expr) {
		for _, e := range values {
			list, width = append(list, columnFor(width, role, e)), width+1
		}
		return list
	}
	out := &o.out
	out.keys, out.time = columns(s.keys...), columns(o.timeValue())[0]
	for _, f := range s.results {
		out.results = append(out.results, columns(expr.Column(0, f.Name, f.Type, "result"))...)
	}
	out.carried = columns(s.carried...)
	out.relation = over(o, width, r)
	if s.time == nil {
		out.relation.changes = Updates
		return out, c.spend(s.at, out.relation.size())
	}
	if i := slices.IndexFunc(s.carried, func(e *expr.Expr) bool { return e.ID() == s.time.ID() }); s.keepsTimes && i >= 0 {
		out.carried[i] = out.time // so the time is shipped and kept once
	}
	out.relation.anchors, out.relation.changes = s.anchors(r, out, s.lag), max(r.changes, Revises)
	return out, c.spend(s.at, out.relation.size())
}

// anchors returns those of the output, if a row may be given so long after its time.
func (s *sequencing) anchors(r *relation, out *sequenceOutput, lag int64) (anchors []anchor) {
	if s.keepsTimes {
		for _, a := range r.anchors { // a row now waits for all that come before it in this time
			anchors = append(anchors, a.widened(0, a.overhang(r.timeAnchor(s.time))))
		}
		anchors = moveAnchors(anchors, pairUp(s.carried, out.carried))
	}
	anchors = append(anchors, moveAnchors([]anchor{r.timeAnchor(s.time)}, map[expr.ID]*expr.Expr{s.time.ID(): out.time})...)
	for i, a := range anchors {
		a.nullable = a.nullable && a.ID() != out.time.ID() // a row with no time is left out
		anchors[i] = a.widened(0, lag)
	}
	return anchors
}

// takeLast removes a result that the planner has added for itself.
func (out *sequenceOutput) takeLast() (last *expr.Expr) {
	last, out.results = out.results[len(out.results)-1], out.results[:len(out.results)-1]
	return last
}

func (o *running) timeValue() *expr.Expr {
	if o.time == nil {
		return expr.Integer(column.Timestamp, 0)
	}
	return o.time
}

func (o *running) lower(l *lowering, d *demand) (*Node, error) {
	keys := pairUp(o.out.keys, o.keys)
	for i, e := range o.carried {
		if o.keepsTimes && slices.ContainsFunc(o.keys, func(key *expr.Expr) bool { return key.ID() == e.ID() }) {
			keys[o.out.carried[i].ID()] = e
		}
	}
	filters, own := d.push(keys), slices.Concat(o.keys, []*expr.Expr{o.timeValue()}, o.args)
	used := append(slices.Repeat([]bool{true}, len(own)), d.uses()[len(o.keys)+1+len(o.results):]...)
	in, err := l.input(input{relation: o.input, values: slices.Concat(own, o.carried)}, filters, used, o.time != nil)
	if err != nil {
		return nil, err
	}
	plan := &Sequence{Keys: len(o.keys), Args: len(o.args), Results: len(o.results), Logic: o.logic, Timed: o.time != nil, AtOnce: o.atOnce}
	n := &Node{
		Operation: plan, Inputs: []*Node{in}, Changes: Updates, steps: []string{o.what}, meaning: fmt.Sprint(o.meaning, len(o.keys), len(o.args), o.results),
		Columns: slices.Concat(in.Columns[:len(o.keys)+1], o.results, in.Columns[len(own):]),
	}
	if plan.Timed {
		plan.Lag, n.Changes = o.input.timeAnchor(o.time).lag, max(in.Changes, Revises)
		l.waitFor(plan.Lag)
	}
	n.scopes = append(slices.Clone(in.scopes[:len(o.keys)]), make([]string, len(n.Columns)-len(o.keys))...)
	for i, e := range o.out.carried {
		if keys[e.ID()] != nil {
			n.scopes[e.Index()] = in.scopes[len(own)+i]
		}
	}
	l.partition(in.scopes[:len(o.keys)])
	if o.grows != "" {
		l.unbounded = append(l.unbounded, o.grows)
	}
	return n, nil
}
