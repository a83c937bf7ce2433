package infer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
)

// table is a CREATE TABLE in the making, and what a first query needs of it.
type table struct {
	name, about string
	notes       []string
	columns     []definition
	options     connectors.Options
	// time is the event time's column, if there is one. keys and measures are SQL.
	time, window   string
	keys, measures []string
}

type definition struct{ name, rest, comment string }

// add adds a column, under another name if that is taken, and returns the name as SQL.
func (t *table) add(name, rest, comment string) string {
	for slices.ContainsFunc(t.columns, func(d definition) bool { return d.name == name }) {
		name += "_"
	}
	t.columns = append(t.columns, definition{name, rest, comment})
	return quoteName(name)
}

func (t *table) note(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

// declare gives the table the columns of its rows' shape, and chooses its time, key and measures.
func (t *table) declare(root *shape, y typist, live bool) {
	var leaves []leaf
	for _, f := range root.fields {
		text, inner := y.spell(f, quoteName(f.name), 1, root.objects)
		t.add(f.name, text, remark(f, text, root.objects, t.options["format"]))
		leaves = append(leaves, inner...)
	}
	for _, l := range leaves {
		switch example, mixed, plain := y.misfit(l.shape); {
		case l.kind == column.String && mixed && !plain:
			t.note("%s is text, as %q is not read as a number.", l.path, example)
		case l.kind == column.String && mixed:
			t.measures = append(t.measures, t.add(plainName(l.name, "value")+"_number", "AS TRY_CAST("+l.path+" AS DOUBLE)", fmt.Sprintf("NULL for words such as %q", example)))
		case l.kind == column.Double && !labelName.MatchString(l.name):
			t.measures = append(t.measures, l.path)
		case l.kind == column.BigInt && !labelName.MatchString(l.name):
			t.measures = append(t.measures, "CAST("+l.path+" AS DOUBLE)") // the mean of integers is rounded down
		}
	}
	for _, l := range leaves {
		if keyName.MatchString(l.name) && l.always && (l.kind == column.String || l.kind == column.BigInt || l.kind == column.Decimal) {
			t.keys = []string{l.path}
			break
		}
	}
	t.chooseTime(leaves, y, live)
}

func remark(s *shape, spelt string, rows int, format string) string {
	switch {
	case s.count() == 0:
		return "never had a value"
	case spelt == "JSON":
		return "varies, or is too large to spell out; read it with JSON_VALUE"
	case strings.HasPrefix(spelt, "ARRAY"):
		return "CROSS JOIN UNNEST gives a row for each element"
	case s.count() < rows && format != csvFormat && (spelt == "DOUBLE" || spelt == "BIGINT" || spelt == "BOOLEAN"):
		return fmt.Sprintf("in %d of %d rows; add a DEFAULT if the device leaves out zeros", s.count(), rows)
	}
	return ""
}

// chooseTime takes the first time that every row has, and prefers one that isn't nested.
func (t *table) chooseTime(leaves []leaf, y typist, live bool) {
	var times []leaf
	for _, nested := range []bool{false, true} {
		for _, l := range leaves {
			if l.kind == column.Timestamp && l.always && l.nested == nested {
				times = append(times, l)
			}
		}
	}
	switch {
	case t.time != "":
	case len(times) > 0:
		if t.time = times[0].path; times[0].nested {
			t.time = t.add("event_time", "AS "+t.time, "")
		}
		local := func(text string) bool { return !zoned.MatchString(text) && !epoch.MatchString(text) }
		if option := t.options["format"] + ".time-zone"; t.options[option] == "" && slices.ContainsFunc(y.values(times[0].shape), local) {
			t.note("%s names no zone, so it is read as UTC. If it is local time, set '%s'.", times[0].path, option)
		}
	case t.joinTime(leaves):
	case live:
		t.time = t.add("arrived", "TIMESTAMP(3) METADATA FROM 'timestamp'", "no time is in every payload")
	}
}

// joinTime makes a time of columns for the year, the month, the day and so on.
func (t *table) joinTime(leaves []leaf) bool {
	var parts []string
	for _, name := range []string{"year", "month", "day", "hour", "minute", "second"} {
		i := slices.IndexFunc(leaves, func(l leaf) bool { return strings.EqualFold(l.name, name) && l.always && l.kind == column.BigInt })
		if i < 0 {
			break
		}
		parts = append(parts, leaves[i].path)
	}
	if len(parts) < 3 {
		return false
	}
	pattern := []string{"%04d-%02d-%02d 00:00:00", "%04d-%02d-%02d %02d:00:00", "%04d-%02d-%02d %02d:%02d:00", "%04d-%02d-%02d %02d:%02d:%02d"}[len(parts)-3]
	t.time = t.add("event_time", fmt.Sprintf("AS TO_TIMESTAMP(PRINTF('%s', %s))", pattern, strings.Join(parts, ", ")), "taken as UTC")
	if len(parts) < 5 {
		t.window = "'1' DAY"
	}
	return true
}
