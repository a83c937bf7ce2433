package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sequence/telemetry"
)

func telemetryFunctions() map[string]tableFunction {
	return map[string]tableFunction{
		"COUNT_WINDOW":  telemetryFunction("size [, slide]", (*telemetryCall).countWindow),
		"DEADBAND":      telemetryFunction("value, band [, longest silence]", (*telemetryCall).deadband),
		"ALARM":         telemetryFunction("raise condition, clear condition [, hold [, hold for clearing]]", (*telemetryCall).alarm),
		"SILENCE":       telemetryFunction("interval", (*telemetryCall).silence),
		"INCREASE":      telemetryFunction("counter, window size [, longest gap] [, modulus]", (*telemetryCall).increase),
		"TIME_WEIGHTED": telemetryFunction("value, window size [, longest gap] [, 'previous' or 'linear']", (*telemetryCall).timeWeighted),
	}
}

func (t *telemetryCall) countWindow() (*relation, error) {
	var logic telemetry.CountWindow
	logic.Rows = t.count("a window's size")
	if logic.Slide = logic.Rows; t.more() {
		logic.Slide = t.count("a window's slide")
		t.check(logic.Rows <= MaxCopies*logic.Slide, fmt.Sprintf("this would copy each row into more than %d windows", MaxCopies),
			"use a longer slide, or an aggregate with OVER (... ROWS n PRECEDING)")
	}
	t.what, t.logic, t.results = fmt.Sprintf("make windows of %d rows", logic.Rows), logic.Logic, logic.Results(t.time.Type)
	r, err := t.passRows("window_end", "window_time")
	if err != nil {
		return nil, err
	}
	// FIRST_VALUE and LAST_VALUE go by the first event time, which must be the rows' own. Nothing says when that is final.
	own := t.out.carried[len(t.carried)-1]
	r.anchors = append([]anchor{{Expr: own, before: endless, after: endless, lag: endless, isTime: true}}, r.anchors...)
	return r, nil
}

func (t *telemetryCall) deadband() (*relation, error) {
	var logic telemetry.Deadband
	value, band := t.number("the value"), t.number("the band")
	if v := t.asDouble(band).Constant(); v != nil {
		t.check(!v.Nulls[0] && v.Floats[0] >= 0, "the band must be 0 or more", "with 0 every change passes")
	}
	if t.more() {
		logic.Silence = t.length("the longest silence", 1)
	}
	if value.Type.Kind != column.Float { // whose rounding is its own
		value = t.asDouble(value)
	}
	t.what, t.logic, t.args = "pass the moves of "+value.String(), logic.Logic, []*expr.Expr{value, t.asDouble(band)}
	t.atOnce, t.keepsTimes = true, true
	return t.passRows()
}

func (t *telemetryCall) alarm() (*relation, error) {
	var logic telemetry.Alarm
	t.args = []*expr.Expr{t.condition(), t.condition()}
	if t.more() {
		logic.RaiseHold = t.delay("the hold", 0)
	}
	if t.more() {
		logic.ClearHold = t.delay("the hold for clearing", 0)
	}
	t.what, t.logic, t.results = "raise and clear an alarm on "+t.args[0].String(), logic.Logic, logic.Results(t.time.Type)
	t.atOnce, t.lag = true, telemetry.Grace
	return t.passRows("alarm_time")
}

func (t *telemetryCall) silence() (*relation, error) {
	logic := telemetry.Silence{Length: t.delay("the silence", 1)}
	t.what, t.logic, t.results, t.lag = "watch for silence", logic.Logic, logic.Results(t.time.Type), telemetry.Grace
	return t.passRows("silence_time")
}

func (t *telemetryCall) increase() (*relation, error) {
	logic := t.spans(telemetry.Counter, "the counter")
	if t.more() {
		v := t.asDouble(t.number("the modulus")).Constant()
		if t.check(v != nil && v.Floats[0] > 0, "the modulus must be a constant above 0", "write 65536 for a counter of 16 bits"); t.err == nil {
			logic.Modulus = v.Floats[0]
		}
	}
	t.what = "share out the increase of " + t.args[0].String()
	return t.windowRows(logic)
}

func (t *telemetryCall) timeWeighted() (*relation, error) {
	logic := t.spans(telemetry.Previous, "the value")
	if t.more() {
		curve := ""
		if v := t.next().Constant(); v != nil && v.Type.Kind == column.String {
			curve = strings.ToLower(string(v.Bytes(0)))
		}
		if t.check(curve == "previous" || curve == "linear", "the way between samples must be 'previous' or 'linear'", t.usage); curve == "linear" {
			logic.Curve = telemetry.Linear
		}
	}
	t.what = "weigh " + t.args[0].String() + " by time"
	return t.windowRows(logic)
}

// spans reads the arguments that INCREASE and TIME_WEIGHTED share.
func (t *telemetryCall) spans(curve telemetry.Curve, what string) telemetry.Spans {
	t.args = []*expr.Expr{t.asDouble(t.number(what))}
	logic := telemetry.Spans{Curve: curve, Window: t.length("a window's size", 1)}
	t.check(logic.Window%1000 == 0, "a window's size must be whole milliseconds", "write INTERVAL '10' SECOND")
	if t.more() && t.bound[t.read].Type.Kind == column.Interval {
		logic.Gap = t.length("the longest gap", 1)
		t.check((logic.Gap-1)/telemetry.MaxGapWindows < logic.Window, fmt.Sprintf("the longest gap may be at most %d windows", telemetry.MaxGapWindows),
			"use larger windows, or a shorter gap")
	}
	return logic
}

// windowRows returns a row for each key and window.
func (t *telemetryCall) windowRows(logic telemetry.Spans) (*relation, error) {
	t.logic, t.results = logic.Logic, slices.Concat(WindowFields, logic.Results(), []column.Field{settledField})
	var keys []value
	for i, syntax := range t.call.PartitionBy {
		name := nameOf(syntax)
		if name == "" && t.err == nil {
			t.err = t.in.source.Error(syntax.Start(), "the keys of "+t.call.Function.Text+" must be columns", "name this value in a view")
		}
		keys = append(keys, value{Expr: t.keys[i], name: name, syntax: syntax})
	}
	r, err := t.finish(keys)
	if err != nil {
		return nil, err
	}
	time, wait := t.in.relation.timeAnchor(t.time), logic.LongestSpan()+telemetry.Grace
	if logic.Carries() {
		wait = 0
	}
	r.anchors, r.columns = time.widened(logic.LongestSpan(), wait).windows(t.out.results, logic.Window), r.columns[:len(r.columns)-1]
	r.anchors = append(r.anchors, settledAt(t.out.takeLast(), 1+time.lag))
	return r, nil
}
