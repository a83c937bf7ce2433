package plan

import (
	"fmt"

	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	analytics "github.com/blinklist/blinklist/internal/sequence/over"
	"github.com/blinklist/blinklist/internal/sql"
)

// maxOverRows bounds the distances of a ROWS frame, the offset of LAG and LEAD, and the tiles of NTILE.
const maxOverRows = 1_000_000

// overUsages has the functions that need OVER, apart from the rankings.
var overUsages = map[string]string{
	"LAG": "LAG(value [, offset [, default]])", "LEAD": "LEAD(value [, offset [, default]])",
	"NTILE": "NTILE(tiles)", "PERCENT_RANK": "PERCENT_RANK()", "CUME_DIST": "CUME_DIST()",
}

// overCall fills in a call's args, result and meaning. Its args are the function's, and then its frame's
// distances. They may hold aggregates of the query, and are bound again by the time that overWindow has them.
func (s *scope) overCall(syntax *sql.Expr) (*analyticCall, error) {
	args, err := s.overArguments(syntax)
	if err != nil {
		return nil, err
	}
	call, _, err := overFunction(syntax, args)
	if err != nil {
		return nil, err
	}
	frame := frameOf(syntax)
	distances, err := s.bindAll(distancesOf(frame))
	meaning := fmt.Sprint(syntax.Text, syntax.Distinct, syntax.IgnoreNulls, frame.Range,
		frame.Start.Side, frame.Start.Distance == nil, frame.End.Side, frame.End.Distance == nil)
	return &analyticCall{args: append(args, distances...), result: call.Result, meaning: meaning}, err
}

func (s *scope) overArguments(syntax *sql.Expr) ([]*expr.Expr, error) {
	switch name, usage := syntax.Text, overUsages[syntax.Text]; {
	case takesEnd(syntax):
		unordered := *syntax
		unordered.Text = "COUNT"
		return s.aggregateArguments(&unordered)
	case listsInOrder(syntax):
		placed := *syntax
		placed.Order = &sql.Expr{Kind: sql.Number, At: syntax.At, Text: "0"}
		return s.aggregateArguments(&placed)
	case aggregate.Known(name):
		return s.aggregateArguments(syntax)
	case usage == "":
		return nil, problem(name+" takes no OVER", "only an aggregate, a ranking, LAG, LEAD, NTILE, PERCENT_RANK and CUME_DIST do")
	case syntax.Distinct || syntax.Filter != nil || syntax.Order != nil:
		return nil, problem(name+" takes no DISTINCT, FILTER or ORDER BY of its own", "write "+usage+" OVER (PARTITION BY keys ORDER BY time)")
	case syntax.Over.OrderBy == nil:
		return nil, problem(name+" needs an order", "write "+usage+" OVER (PARTITION BY keys ORDER BY time)")
	default:
		return s.bindAll(syntax.Args)
	}
}

// takesEnd reports whether a call gives the first or last value in the order of its window.
func takesEnd(syntax *sql.Expr) bool {
	return (syntax.Text == "FIRST_VALUE" || syntax.Text == "LAST_VALUE") && len(syntax.Args) == 1 && syntax.Args[0].Kind != sql.Star &&
		!syntax.Distinct && syntax.Order == nil && syntax.Over.OrderBy != nil
}

// listsInOrder reports whether a call lists its values in the order of its window.
func listsInOrder(syntax *sql.Expr) bool {
	return aggregate.Lists(syntax.Text) && syntax.Order == nil && syntax.Over.OrderBy != nil
}

// overFunction returns a call without its frame, and the values that it reads.
func overFunction(syntax *sql.Expr, args []*expr.Expr) (call analytics.Call, reads []*expr.Expr, err error) {
	call = analytics.Call{Name: syntax.Text, IgnoreNulls: syntax.IgnoreNulls, Count: 1}
	switch name := call.Name; {
	case takesEnd(syntax):
		call.Result, reads = args[0].Type, args
	case aggregate.Known(name):
		var f aggregate.Function
		f, err = aggregate.Bind(name, syntax.Distinct, args)
		call.Aggregate, call.Result, reads = &f, f.Result, f.Args
		if call.Lists = err == nil && listsInOrder(syntax); call.Lists {
			reads = reads[:1]
		}
	case (name == "LAG" || name == "LEAD") && len(args) >= 1 && len(args) <= 3:
		call.Result, reads = args[0].Type, []*expr.Expr{args[0], expr.Null(args[0].Type)}
		if len(args) > 1 {
			call.Count, err = constantCount(args[1], "the offset of "+name, 0, maxOverRows)
		}
		if len(args) > 2 && err == nil {
			if reads[1], err = expr.Assign(args[2], call.Result); err != nil {
				err = problem(fmt.Sprintf("the default of %s is of type %s, and its value of type %s", name, args[2].Type, call.Result), "CAST one of them")
			}
		}
	case name == "NTILE" && len(args) == 1:
		call.Result = column.Type{Kind: column.BigInt}
		call.Count, err = constantCount(args[0], "the number of tiles", 1, maxOverRows)
	case (name == "PERCENT_RANK" || name == "CUME_DIST") && len(args) == 0:
		call.Result = column.Type{Kind: column.Double}
	default:
		err = expr.Misfit(name, overUsages[name], args)
	}
	return call, reads, err
}

func constantCount(e *expr.Expr, what string, least, most int64) (int64, error) {
	if v := e.Constant(); v != nil && e.Type.IsInteger() && !v.Nulls[0] && v.Ints[0] >= least && v.Ints[0] <= most {
		return v.Ints[0], nil
	}
	return 0, problem(fmt.Sprintf("%s must be a constant integer from %d to %d", what, least, most), "write a number such as 10")
}
