package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// arrivalColumns has, for each format with one, the column whose values may count from a message's arrival.
var arrivalColumns = map[string]string{"senml": "t", "senml-cbor": "t", "influx": "_time"}

// TopicLevel returns the N of the key "topic.N". Levels count from 0, or from -1 at the end.
func (m Metadata) TopicLevel() (level int, is bool) {
	text, is := strings.CutPrefix(m.Key, "topic.")
	level, err := strconv.Atoi(text)
	return level, is && err == nil
}

// FollowsArrival reports whether one of Values can depend on when a message reached its gateway.
func (t *Table) FollowsArrival(value *expr.Expr) bool {
	for i, m := range t.Metadata {
		if at := len(t.Payload) + i; m.Key == "timestamp" && value.ReadsBetween(at, at+1) {
			return true
		}
	}
	name, has := arrivalColumns[t.Options["format"]]
	i := slices.IndexFunc(t.Payload, func(f column.Field) bool { return f.Name == name })
	return has && i >= 0 && value.ReadsBetween(i, i+1)
}

// payloadMeaning tells one of Payload from any column that would get other values from the same
// payloads. Options that only say how payloads are spelt, such as a delimiter, are left out.
func (t *Table) payloadMeaning(f column.Field) string {
	meaning := "payload " + f.Name + t.readingOf(f.Type)
	if f.Type.Reading().Part != column.UndeclaredKeys {
		return meaning
	}
	var keys []string
	for _, other := range t.Payload {
		if other.Type.Reading().Part == column.OwnKey {
			keys = append(keys, other.Name)
		}
	}
	slices.Sort(keys)
	return fmt.Sprintf("%s without %q", meaning, keys)
}

// valueOptions are the options, after a format's name, that can give a type other values.
func valueOptions(of column.Type) []string {
	options := []string{"null-literal", "message-class-name", "read-default-values", "function"}
	switch {
	case of.Kind == column.Timestamp:
		return append(options, "time-zone", "timestamp-unit", "precision", "date-order")
	case of.Kind == column.Date:
		return append(options, "date-order")
	case of.Kind == column.String:
		return append(options, "trim-spaces")
	case of.IsNumber():
		return append(options, "decimal-separator", "thousands-separator")
	}
	return options
}

// readingOf is empty for a type that is read in the usual way.
func (t *Table) readingOf(of column.Type) (text string) {
	declared := of.Reading()
	if declared.JSON {
		text = fmt.Sprint(" json ", declared.Part)
	}
	if declared.Default != nil {
		text += fmt.Sprintf(" default %q", declared.Default.AppendJSON(nil, 0))
	}
	for _, option := range valueOptions(of) {
		if value, set := t.Options[t.Options["format"]+"."+option]; set {
			text += fmt.Sprintf(" %s %q", option, value)
		}
	}
	for _, f := range of.Fields {
		if inner := t.readingOf(f.Type); inner != "" {
			text += fmt.Sprintf(" %q(%s)", f.Name, inner)
		}
	}
	return text
}
