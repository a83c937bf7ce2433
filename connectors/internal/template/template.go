// Package template fills a row's values into the name of a topic, a subject, an index or a folder.
package template

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
)

// placeholder is {column} or {column|pattern}. It also matches a ${NAME}, which an option still has when it is checked.
var placeholder = regexp.MustCompile(`\$?\{([^{}|]*)(?:\|([^{}]*))?\}`)

var (
	timeLetters = regexp.MustCompile(`[A-Za-z]+`)
	timeField   = regexp.MustCompile(`yyyy|MM|dd|HH|mm|ss`)
	layouts     = map[string]string{"yyyy": "2006", "MM": "01", "dd": "02", "HH": "15", "mm": "04", "ss": "05"}
)

// Template is a text with placeholders.
type Template struct {
	// literals has one more than fields, which lie between them.
	literals []string
	fields   []field
}

type field struct {
	column  int
	pattern string
}

// Parse takes the columns of a sink. If it has a key, only those can be named, as a deleted row has no others.
func Parse(text string, columns []connectors.Column) (Template, error) {
	var t Template
	keyed, end := slices.ContainsFunc(columns, func(c connectors.Column) bool { return c.Key }), 0
	for _, match := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		if text[match[0]] == '$' {
			continue
		}
		name, f := text[match[2]:match[3]], field{}
		if match[4] >= 0 {
			f.pattern = text[match[4]:match[5]]
		}
		if f.column = slices.IndexFunc(columns, func(c connectors.Column) bool { return c.Name == name }); f.column < 0 {
			return t, fmt.Errorf("{%s} names no column of the table", name)
		}
		switch c := columns[f.column]; {
		case keyed && !c.Key:
			return t, fmt.Errorf("{%s} is not part of the PRIMARY KEY, so a deleted row couldn't be found; add it to the key", name)
		case len(c.Fields) > 0:
			return t, fmt.Errorf("{%s} is of type %s; name a column with a single value", name, c.Type)
		case f.pattern != "" && c.Type != "TIMESTAMP" && c.Type != "DATE":
			return t, fmt.Errorf("{%s} has a pattern, which only a TIMESTAMP or a DATE takes", name)
		case timeLetters.MatchString(timeField.ReplaceAllString(f.pattern, "")):
			return t, fmt.Errorf("the pattern of {%s} may have no other letters than yyyy, MM, dd, HH, mm and ss", name)
		case f.pattern == "" && c.Type == "DATE":
			f.pattern = "yyyy-MM-dd"
		}
		t.literals, t.fields, end = append(t.literals, text[end:match[0]]), append(t.fields, f), match[1]
	}
	t.literals = append(t.literals, text[end:])
	return t, nil
}

// Mask returns a text with another in the place of each placeholder.
func Mask(text, with string) string {
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '$' {
			return match
		}
		return with
	})
}

// Expand passes each value's text through escape, unless it is a time with a pattern. NULL is "null", and times are in UTC.
func (t Template) Expand(values []any, escape func(string) string) string {
	text := t.literals[0]
	for i, f := range t.fields {
		switch at, isTime := values[f.column].(time.Time); {
		case isTime && f.pattern != "":
			text += timeField.ReplaceAllStringFunc(f.pattern, func(letters string) string { return at.Format(layouts[letters]) })
		case isTime:
			text += escape(at.Format(time.RFC3339Nano))
		case values[f.column] == nil:
			text += "null"
		default:
			text += escape(fmt.Sprint(values[f.column]))
		}
		text += t.literals[i+1]
	}
	return text
}

// Percent returns an escape that writes %xx for each of some ASCII characters, and for %, spaces and
// control characters. Empty text becomes %00.
func Percent(special string) func(string) string {
	return func(text string) string {
		if text == "" {
			return "%00"
		}
		var escaped strings.Builder
		for _, c := range []byte(text) {
			if c <= ' ' || c == 0x7f || c == '%' || strings.IndexByte(special, c) >= 0 {
				fmt.Fprintf(&escaped, "%%%02x", c)
			} else {
				escaped.WriteByte(c)
			}
		}
		return escaped.String()
	}
}
