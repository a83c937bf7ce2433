package reference

import (
	"slices"
	"strconv"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// These restate the Go code of random jobs. They are listed with the built-in functions, by the names that they are
// registered under. No call can spell those, as its name is in upper case.

const usersCode = "it calls a Go function or a plug-in's aggregate, which the reference evaluator can't know the meaning of: "

// goCall binds a call of a declared function. One that is not restated may be an aggregate, so even the number of rows is unknown.
func (s *scope) goCall(syntax sql.Expr, code string) *term {
	if syntax.Text = code; functions[code] != nil || aggregates[code] != nil {
		return s.call(&syntax)
	}
	e := lacking(code)
	e.unjudged, s.unjudged = usersCode+code, usersCode+code
	return e
}

func goScalars() map[string]function {
	return map[string]function{
		"sim_blend@1": func(args []*term) *term {
			whole := func(n int64) *term { return constant(integer, n) }
			v, length := args[0], call("COALESCE", call("CHAR_LENGTH", args[1]), whole(0))
			return cast(call("CASE", call("IS NULL", v), call("-", length), call(">=", v, whole(0)), call("+", call("MOD", v, whole(900)), length), constant(integer, nil)), integer)
		},
		"sim_digits@1": func(args []*term) *term {
			return strict(column.ArrayOf(integer), args, func(v []any) any {
				if v[0].(int64) < 1 {
					return []any{}
				}
				return mapped([]byte(strconv.FormatInt(v[0].(int64), 10)), func(digit byte) any { return int64(digit - '0') })
			})
		},
	}
}

func simCommonest([]*term) (column.Type, compute) {
	return integer, unlessEmpty(func(rows [][]any) any {
		hundreds := mapped(rows, func(values []any) int64 { return values[0].(int64) / 100 })
		slices.Sort(hundreds)
		var best, most, run int64
		for i, h := range hundreds {
			if run++; i > 0 && h != hundreds[i-1] {
				run = 1
			}
			if run >= most {
				best, most = h, run
			}
		}
		return best*100 + most
	})
}

// simBursts divides a key's rows at each gap. It gives zeros at a burst's second row, and its count and sum a gap after its last.
func simBursts(data *scope, syntax *sql.TableCall) relation {
	s := timelineOf(data, syntax)
	gap := s.integer(1) * 1000 * millisecond
	r := s.each(func(w *world, moments []moment) (rows []input) {
		var members []*input
		for i, m := range moments {
			if len(members) < 2 && len(members)+len(m.rows) >= 2 {
				second := w.row([]any{int64(0), int64(0), m.at}, m.rows...)
				second.until = m.after(m.at)
				rows = append(rows, second)
			}
			last, end := i == len(moments)-1, m.at+gap
			if members = append(members, m.rows...); !last && moments[i+1].at < end {
				continue
			}
			var total int64
			for _, row := range members {
				v, _ := s.args[0].eval(row).(int64)
				total += v
			}
			whole := w.row([]any{int64(len(members)), total, end}, m.rows...)
			if whole.until, whole.needs, members = m.after(end), max(whole.needs, end), nil; last {
				return w.timed(rows, whole, m, end)
			}
			rows = append(rows, whole)
		}
		return rows
	})
	for i, key := range s.keys {
		r.columns = append(r.columns, named{syntax.PartitionBy[i].Text, through(0, key)})
	}
	r.columns = append(r.columns, named{"members", own(0, bigint)}, named{"total", own(1, bigint)}, named{"rowtime", own(2, s.time.typ)})
	return r.timedBy("rowtime")
}
