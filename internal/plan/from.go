package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// scopeOf returns the scope of a FROM clause, whose relation the caller may change.
func (c *compiler) scopeOf(from *sql.From) (*scope, error) {
	return c.scopeWith(from, new([]*sql.Expr))
}

// scopeWith is scopeOf for a query with conditions in WHERE. It takes out those that its joins apply.
func (c *compiler) scopeWith(from *sql.From, where *[]*sql.Expr) (*scope, error) {
	if from.Join != nil {
		return c.join(from, where)
	}
	if from.AsOf != nil {
		return nil, c.source.Error(from.AsOf.Start(), "FOR SYSTEM_TIME is not supported here", "it belongs to the right side of a JOIN or LEFT JOIN")
	}
	return c.named(from)
}

// named returns the scope of one input, with the name that the query knows it by.
func (c *compiler) named(from *sql.From) (_ *scope, err error) {
	var r *relation
	owner := from.Table.Text
	switch {
	case from.Query != nil:
		r, err = c.query(from.Query)
	case from.Window != nil:
		owner = from.Window.Data.Table.Text
		r, err = c.windowTable(from.Window)
	case from.Call != nil:
		owner = from.Call.Data.Table.Text
		r, err = c.tableCall(from.Call)
	case from.Match != nil:
		r, err = c.match(from)
	case from.Set != nil:
		r, err = c.setOperation(from)
	case from.Unnest != nil:
		err = c.source.Error(from.At, "UNNEST has no table to take its array from", "write FROM table CROSS JOIN UNNEST(array) AS t (element)")
	default:
		r, err = c.lookUp(from.Table)
	}
	if err == nil {
		r, err = c.rename(r.clone(), from.Columns)
	}
	if err != nil {
		return nil, err
	}
	r.columns = slices.Clone(r.columns)
	for i := range r.columns {
		r.columns[i].owner = cmp.Or(from.Alias.Text, owner)
	}
	return &scope{compiler: c, relation: r, clause: "FROM"}, nil
}

func (c *compiler) lookUp(name sql.Name) (*relation, error) {
	known := slices.Sorted(maps.Keys(c.relations))
	for _, local := range slices.Backward(c.locals) {
		if known = append(known, local.name); local.name == name.Text {
			return local.relation, nil
		}
	}
	if r := c.relations[name.Text]; r != nil {
		return r, nil
	}
	return nil, c.source.Error(name.At, "there is no table or view "+name.Text, sql.Choices(name.Text, "tables and views", known))
}

func isWindowField(name string) bool {
	return slices.ContainsFunc(WindowFields, func(f column.Field) bool { return f.Name == name })
}

func (c *compiler) windowTable(call *sql.Window) (*relation, error) {
	if call.Function.Text == "SESSION" {
		return c.session(call)
	}
	s, err := c.scopeOf(call.Data)
	if err != nil {
		return nil, err
	}
	s.clause = "a window"
	window, err := s.window(call)
	if err != nil {
		return nil, err
	}
	if err := s.assignWindow(window, call); err != nil {
		return nil, err
	}
	return s.relation, s.nameBounds(call.Function, s.relation.window.columns)
}

// nameBounds adds WindowFields to the relation's columns.
func (s *scope) nameBounds(function sql.Name, bounds []*expr.Expr) error {
	r := s.relation
	if i := slices.IndexFunc(r.names(), isWindowField); i >= 0 {
		return s.source.Error(function.At, "the window's input already has a column "+r.columns[i].name, "rename it in a view")
	}
	for i, f := range WindowFields {
		r.columns = append(r.columns, value{name: f.Name, Expr: bounds[i]})
	}
	return nil
}

// window checks a window's lengths.
func (s *scope) window(call *sql.Window) (Window, error) {
	var lengths [3]int64
	for i, syntax := range []*sql.Expr{call.Size, call.Slide, call.Offset} {
		if syntax == nil {
			continue
		}
		e, err := s.bind(syntax)
		if err != nil {
			return Window{}, err
		}
		if e.Type.Kind != column.Interval || e.Constant() == nil || e.Constant().Nulls[0] {
			return Window{}, s.source.Error(syntax.Start(), "a window's lengths must be constant intervals", "write INTERVAL '10' SECOND")
		}
		if lengths[i] = e.Constant().Ints[0]; syntax != call.Offset && (lengths[i] <= 0 || lengths[i] > longestDuration.Microseconds()) {
			return Window{}, s.source.Error(syntax.Start(), "a window's size and slide must be above 0, and at most 100 years", "write INTERVAL '10' SECOND")
		}
	}
	w := Window{Size: lengths[0], Slide: lengths[1], Cumulative: call.Function.Text == "CUMULATE"}
	if call.Slide == nil {
		w.Slide = w.Size
	}
	w.Offset, w.Pane = expr.FloorMod(lengths[2], w.period()), greatestCommonDivisor(w.Size, w.Slide)
	switch {
	case w.Cumulative && w.Size%w.Slide != 0:
		return w, s.source.Error(call.Slide.Start(), "a CUMULATE's size must be a multiple of its step", "the step comes first, and then the size")
	case w.Slide > w.Size:
		return w, s.source.Error(call.Slide.Start(), "a HOP whose slide is longer than its size is not supported", "the slide comes first, and then the size")
	case w.Size/w.Pane > MaxPanes:
		return w, s.source.Error(call.Slide.Start(), fmt.Sprintf("each of these windows has %d panes, and the limit is %d", w.Size/w.Pane, MaxPanes),
			"use a longer slide that divides the size")
	}
	return w, nil
}

// assignWindow checks a window's time column, and adds the window to the scope's relation.
func (s *scope) assignWindow(w Window, call *sql.Window) error {
	syntax := &sql.Expr{Kind: sql.Identifier, At: call.Time.At, Text: call.Time.Text}
	time, err := s.eventTime(syntax)
	if err == nil && (s.relation.window != nil || time.Index() < 0 || time.Index() >= s.relation.width) {
		s.relation = s.relation.nested()
		time, err = s.eventTime(syntax)
	}
	if err != nil {
		return err
	}
	r := s.relation
	r.window = &windowed{Window: w, time: r.timeAnchor(time), at: call.Function.At}
	for i, f := range WindowFields {
		meaning := fmt.Sprintf("%s %v %x", f.Name, w, time.ID())
		r.window.columns = append(r.window.columns, expr.Column(r.width+i, f.Name, f.Type, meaning))
	}
	r.anchorWindows(time, r.window.columns, w.Size, false)
	return nil
}

// windowSuffixes are the ends of the older functions for WindowFields, as in TUMBLE_START.
var windowSuffixes = []string{"START", "END", "ROWTIME"}

func isWindowFunction(name string) bool {
	kind, suffix, hasSuffix := strings.Cut(name, "_")
	return (kind == "TUMBLE" || kind == "HOP") && (!hasSuffix || slices.Contains(windowSuffixes, suffix))
}

// groupWindow reads the older spelling of a window: TUMBLE(time, size) or HOP(time, slide, size).
func (s *scope) groupWindow(syntax *sql.Expr) (Window, *sql.Window, error) {
	call := &sql.Window{Function: sql.Name{At: syntax.At, Text: syntax.Text}}
	lengths, usage := []**sql.Expr{&call.Size, &call.Offset}, "(time_column, size)"
	if strings.HasPrefix(syntax.Text, "HOP") {
		lengths, usage = []**sql.Expr{&call.Slide, &call.Size, &call.Offset}, "(time_column, slide, size)"
	}
	args := syntax.Args
	if len(args) < len(lengths) || len(args) > len(lengths)+1 || args[0].Kind != sql.Identifier && args[0].Kind != sql.Field {
		return Window{}, nil, s.source.Error(syntax.At, syntax.Text+" has the wrong arguments", "write "+syntax.Text+usage)
	}
	if _, err := s.bind(args[0]); err != nil {
		return Window{}, nil, err
	}
	call.Time = sql.Name{At: args[0].At, Text: args[0].Text}
	if args[0].Kind == sql.Field && s.owned(args[0].Args[0]) == nil {
		return Window{}, nil, s.source.Error(args[0].At, "a nested field is not an event time", "use the column that has the WATERMARK")
	}
	for i, arg := range args[1:] {
		*lengths[i] = arg
	}
	w, err := s.window(call)
	return w, call, err
}

// windowBound binds TUMBLE_START and its like.
func (s *scope) windowBound(syntax *sql.Expr) (*expr.Expr, error) {
	kind, suffix, _ := strings.Cut(syntax.Text, "_")
	if suffix == "" {
		return nil, problem(kind+" is not a value", "write it in FROM or GROUP BY, and select the window's start or end")
	}
	w, call, err := s.groupWindow(syntax)
	if err != nil {
		return nil, err
	}
	r := s.relation
	time, _ := find(r.columns, call.Time.Text)
	if r.window == nil || !r.window.grouped || r.window.Window != w || time == nil || time.ID() != r.window.time.ID() {
		return nil, problem(syntax.Text+" has no matching window", "add GROUP BY "+kind+" with the same arguments")
	}
	return r.window.columns[slices.Index(windowSuffixes, suffix)], nil
}
