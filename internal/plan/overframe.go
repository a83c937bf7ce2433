package plan

import (
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	analytics "github.com/blinklist/blinklist/internal/sequence/over"
	"github.com/blinklist/blinklist/internal/sql"
)

// frameOf returns a call's frame. Without one it has all rows up to its last peer.
func frameOf(syntax *sql.Expr) sql.Frame {
	if syntax.Over.Frame == nil {
		return sql.Frame{Range: true, Start: sql.Bound{Side: -1}}
	}
	return *syntax.Over.Frame
}

func distancesOf(f sql.Frame) (distances []*sql.Expr) {
	for _, b := range []sql.Bound{f.Start, f.End} {
		if b.Distance != nil {
			distances = append(distances, b.Distance)
		}
	}
	return distances
}

// frame checks a call's frame, given its bound distances.
func (p *overPlan) frame(call *analyticCall, syntax sql.Frame, distances []*expr.Expr) (f analytics.Frame, err error) {
	at, start, end := call.syntax.Over.At, syntax.Start, syntax.End
	if start.Side > end.Side || start == (sql.Bound{Side: 1}) || end == (sql.Bound{Side: -1}) {
		return f, p.source.Error(at, "this frame ends before it starts", "put the earlier bound first: BETWEEN 9 PRECEDING AND CURRENT ROW")
	}
	f = analytics.Frame{Range: syntax.Range, Start: analytics.Bound{Side: start.Side}, End: analytics.Bound{Side: end.Side}}
	var measure *expr.Expr
	if f.Range && len(distances) > 0 {
		if measure, err = measureOf(call.order, distances); err != nil {
			return f, p.place(at, err)
		}
		f.Measure = p.column(measure)
	}
	if start.Distance != nil {
		if f.Start.Distance, err = distanceAlong(measure, distances[0]); err != nil {
			return f, p.place(start.Distance.Start(), err)
		}
	}
	if end.Distance != nil {
		if f.End.Distance, err = distanceAlong(measure, distances[len(distances)-1]); err != nil {
			return f, p.place(end.Distance.Start(), err)
		}
	}
	return f, nil
}

// measureOf returns the key of a RANGE, in a type that holds its distances too.
func measureOf(order, distances []*expr.Expr) (*expr.Expr, error) {
	if len(order) != 1 {
		return nil, problem("a RANGE with a distance needs just one value in ORDER BY", "order by one time or number, or count ROWS")
	}
	t := order[0].Type
	switch {
	case t.Kind == column.Timestamp || t.Kind == column.Date || t.Kind == column.Time:
		return order[0], nil
	case !t.IsNumber():
		return nil, problem("a RANGE has no distances between values of type "+t.String(), "order by a time or a number, or count ROWS")
	}
	for _, distance := range distances {
		if distance.Type.IsNumber() {
			t = expr.CommonNumber(t, distance.Type)
		}
	}
	return expr.Cast(order[0], t, false)
}

// distanceAlong returns a distance along a RANGE's measure, or in rows if that is nil.
func distanceAlong(measure, distance *expr.Expr) (*column.Vector, error) {
	switch v := distance.Constant(); {
	case measure == nil:
		_, err := constantCount(distance, "a distance in ROWS", 0, maxOverRows)
		return v, err
	case !measure.Type.IsNumber():
		if v == nil || v.Type.Kind != column.Interval || v.Nulls[0] || v.Ints[0] < 0 || v.Ints[0] > longestDuration.Microseconds() {
			return nil, problem("a distance in a RANGE of time must be a constant interval from 0 to 100 years", "write INTERVAL '10' MINUTE PRECEDING")
		}
		return v, nil
	}
	if valid, err := expr.Call(">=", distance, expr.Integer(column.Int, 0)); err == nil && distance.Type.IsNumber() && isAlways(valid) {
		if cast, err := expr.Cast(distance, measure.Type, false); err == nil && cast.Value() != nil {
			return cast.Value(), nil
		}
	}
	return nil, problem("a distance in a RANGE of numbers must be a constant number, and not negative", "write 10 PRECEDING")
}

func isAlways(condition *expr.Expr) bool {
	v := condition.Value()
	return v != nil && expr.IsTrue(v, 0)
}
