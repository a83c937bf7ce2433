package plan

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// mostDays are in each unit of a calendar.
var mostDays = map[string]time.Duration{"DAY": 1, "WEEK": 7, "ISOWEEK": 7, "MONTH": 31, "QUARTER": 92, "YEAR": 366}

// clockChange is the most that a zone's clocks are put back by, short of its crossing the date line.
const clockChange = 3 * time.Hour

// calendar adds the bounds of a row's local day, or the like. They are plain expressions, so grouping by them is an ordinary aggregate.
func (c *compiler) calendar(call *sql.TableCall) (*relation, error) {
	const usage = "write CALENDAR(TABLE t, DESCRIPTOR(time_column), 'DAY', zone)"
	if len(call.Args) == 0 || len(call.Args) > 2 || call.PartitionBy != nil {
		return nil, c.source.Error(call.Function.At, "CALENDAR takes a unit and a time zone, and no PARTITION BY", usage)
	}
	s, err := c.scopeOf(call.Data)
	if err != nil {
		return nil, err
	}
	s.clause = "a window"
	at, err := s.eventTime(&sql.Expr{Kind: sql.Identifier, At: call.Time.At, Text: call.Time.Text})
	if err != nil {
		return nil, err
	}
	args, err := s.bindAll(append(slices.Clip(call.Args), &sql.Expr{Kind: sql.Literal, Type: column.Type{Kind: column.String}, Text: "UTC"}))
	if err != nil {
		return nil, err
	}
	unit, zone, days := args[0], args[1], time.Duration(0)
	if text := unit.Constant(); text != nil && unit.Type.Kind == column.String {
		days = mostDays[strings.ToUpper(string(text.Bytes(0)))]
	}
	if days == 0 {
		return nil, c.source.Error(call.Args[0].Start(), "a CALENDAR's unit must be one of '"+strings.Join(slices.Sorted(maps.Keys(mostDays)), "', '")+"'", usage)
	}
	var f formula
	start := f.call("LOCAL_FLOOR", at, unit, zone)
	end := f.call("LOCAL_NEXT", start, unit, zone)
	bounds, r := []*expr.Expr{start, end, f.call("-", end, expr.Integer(column.Interval, 1000))}, s.relation
	if r.filters = append(r.filters, f.call("NOT", f.call("IS NULL", at))); f.err != nil {
		return nil, c.place(call.Args[len(call.Args)-1].Start(), f.err)
	}
	r.anchorWindows(at, bounds, (days*24*time.Hour + clockChange).Microseconds(), zone.Constant() == nil)
	return r, s.nameBounds(call.Function, bounds)
}
