package prometheus

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/connectors"
)

const nameLabel = "__name__"

// Newer servers take any name, but some of the others drop what they don't like without a word.
var (
	metricName = regexp.MustCompile(`^[a-zA-Z_:][a-zA-Z0-9_:]*$`)
	labelName  = regexp.MustCompile(`^(?:[a-zA-Z]|_[a-zA-Z0-9])[a-zA-Z0-9_]*$`)
	variable   = regexp.MustCompile(`\$\{[^{}]*\}`)
)

var numberTypes = []string{"BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL"}

// layout says what each column is to Prometheus, by its index.
type layout struct {
	columns        []connectors.Column
	prefix         string
	labels, values []int
	// name is -1 if metrics are named after their columns.
	time, name int
}

func newLayout(config connectors.Config) (l layout, err error) {
	l = layout{columns: config.Columns, prefix: config.Options[prefixOption], name: -1}
	var taken []int
	// choose returns the columns that an option lists, or else all that are left of the types which go without saying.
	choose := func(option string, implied, allowed []string) (chosen []int) {
		list, set := config.Options[option]
		for i, c := range l.columns {
			if !set && slices.Contains(implied, c.Type) && !slices.Contains(taken, i) && c.Name != "_change" && c.Name != "_complete" {
				chosen = append(chosen, i)
			}
		}
		for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return strings.ContainsRune("[],; ", r) }) {
			i := slices.IndexFunc(l.columns, func(c connectors.Column) bool { return c.Name == name })
			if i < 0 || !slices.Contains(allowed, l.columns[i].Type) {
				err = fmt.Errorf("option '%s': the table has no column %s of type %s", option, name, strings.Join(allowed, ", "))
			} else if !slices.Contains(chosen, i) {
				chosen = append(chosen, i)
			}
		}
		taken = append(taken, chosen...)
		return chosen
	}
	text, moment := []string{"STRING"}, []string{"TIMESTAMP"}
	times, names := choose(timeOption, moment, moment), choose(nameOption, nil, text)
	l.labels = choose(labelsOption, text, slices.Concat(text, numberTypes))
	l.values = choose(valueOption, numberTypes, numberTypes)
	switch {
	case err != nil:
		return l, err
	case len(times) != 1:
		return l, fmt.Errorf("samples take their time from one TIMESTAMP column, and the table has %d; give it one, or name it in '%s'", len(times), timeOption)
	case len(l.values) == 0:
		return l, errors.New("samples take their values from columns of numbers; give the table one")
	case len(names) > 1 || len(names) == 1 && len(l.values) > 1:
		return l, fmt.Errorf("with '%s', a row has one name and one value; name the value's column in '%s'", nameOption, valueOption)
	case len(names) == 1:
		l.name = names[0]
	}
	l.time = times[0]
	return l, l.check()
}

func (l layout) check() error {
	prefix := variable.ReplaceAllString(l.prefix, "x")
	if !metricName.MatchString(prefix + "x") {
		return fmt.Errorf("option '%s': %s", prefixOption, nameRule)
	}
	for i, c := range l.columns {
		switch {
		case len(c.Fields) > 0 || c.Type == "DATE" || c.Type == "TIME":
			return fmt.Errorf("the %s column %s can be neither a label nor a metric; leave it out, or make it a STRING or a number", c.Type, c.Name)
		case slices.Contains(l.labels, i) && !labelName.MatchString(c.Name),
			slices.Contains(l.values, i) && l.name < 0 && !metricName.MatchString(prefix+c.Name):
			return fmt.Errorf("rename column %s: %s", c.Name, nameRule)
		}
	}
	return nil
}

const nameRule = "a name in Prometheus has only the letters A to Z, digits and _, and starts with no digit"

type label struct{ name, value string }

// labelsOf returns those of a row's value, sorted. To Prometheus, an empty label is none.
func (l layout) labelsOf(row []any, value int) ([]label, error) {
	name := l.prefix + l.columns[value].Name
	if l.name >= 0 {
		text, _ := row[l.name].(string)
		if name = l.prefix + text; text == "" || !metricName.MatchString(name) {
			return nil, fmt.Errorf("%.80q can't name a metric: %s", text, nameRule)
		}
	}
	labels := append(make([]label, 0, 1+len(l.labels)), label{nameLabel, name})
	for _, i := range l.labels {
		if row[i] != nil && row[i] != "" {
			labels = append(labels, label{l.columns[i].Name, fmt.Sprint(row[i])})
		}
	}
	slices.SortFunc(labels, func(a, b label) int { return strings.Compare(a.name, b.name) })
	return labels, nil
}

// numberOf takes a value of one of the numberTypes.
func numberOf(value any) (number float64) {
	switch value := value.(type) {
	case bool:
		if value {
			number = 1
		}
	case int64:
		number = float64(value)
	case float64:
		number = value
	case string:
		number, _ = strconv.ParseFloat(value, 64) // a DECIMAL
	}
	return number
}
