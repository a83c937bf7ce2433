// Package schema is the registry's rules: which changes to a table leave its data and its readers whole.
package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
)

// Schema is one version of a table, without its options, which say where the data is and not what. It is stored as JSON.
type Schema struct {
	Format string `json:"format,omitempty"`
	// Columns are the physical ones.
	Columns   []column.Field `json:"columns"`
	Key       []string       `json:"key,omitempty"`
	EventTime string         `json:"event_time,omitempty"`
}

// Of returns a table's.
func Of(t *plan.Table) Schema {
	s := Schema{Format: t.Options["format"]}
	for _, f := range t.Payload {
		s.Columns = append(s.Columns, column.Field{Name: f.Name, Type: t.Columns[indexOf(t.Columns, f.Name)].Type})
	}
	for _, i := range t.PrimaryKey {
		s.Key = append(s.Key, t.Columns[i].Name)
	}
	if t.EventTime >= 0 {
		s.EventTime = t.Columns[t.EventTime].Name
	}
	return s
}

func indexOf(fields []column.Field, name string) int {
	return slices.IndexFunc(fields, func(f column.Field) bool { return f.Name == name })
}

// Equal reports whether two are one version.
func (s Schema) Equal(other Schema) bool { return slices.Equal(s.Spell(), other.Spell()) }

// Spell returns its parts as SQL has them.
func (s Schema) Spell() (parts []string) {
	for _, f := range s.Columns {
		parts = append(parts, f.Name+" "+f.Type.String())
	}
	if s.Key != nil {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(s.Key, ", ")+")")
	}
	if s.EventTime != "" {
		parts = append(parts, "WATERMARK FOR "+s.EventTime)
	}
	if s.Format != "" {
		parts = append(parts, "'format' = '"+s.Format+"'")
	}
	return parts
}

// Use is what the version of a job that is in force does with a table.
type Use struct {
	// Written says that it is a sink, all of whose columns others may read.
	Written bool
	// Read has the columns that its queries need.
	Read map[string]bool
}

// UseOf returns the zero Use if the job lacks the table.
func UseOf(job *plan.Job, table string) (use Use) {
	use.Read = map[string]bool{}
	for _, q := range job.Queries {
		use.Written = use.Written || q.Sink != nil && q.Sink.Name == table
	}
	for _, t := range job.Tables {
		for i, f := range t.Columns {
			if t.Name == table && t.Read[i] {
				use.Read[f.Name] = true
				for place, physical := range t.Payload {
					use.Read[physical.Name] = use.Read[physical.Name] || t.Values[i].ReadsBetween(place, place+1)
				}
			}
		}
	}
	return use
}

// Changes are those from one version to the next, each in a sentence.
type Changes struct{ Compatible, Breaking []string }

func (c *Changes) pass(format string, args ...any) {
	c.Compatible = append(c.Compatible, fmt.Sprintf(format, args...))
}

func (c *Changes) refuse(format string, args ...any) {
	c.Breaking = append(c.Breaking, fmt.Sprintf(format, args...))
}

// Compare holds a schema against the earlier ones, of which the last is in force. A column that has been dropped
// must come back with a type that reads its values, as devices may never have stopped sending them.
func Compare(earlier []Schema, next Schema, use Use) (c Changes) {
	last := earlier[len(earlier)-1]
	if last.Format != next.Format {
		c.refuse("its format changes from %s to %s, which reads other payloads", spell(last.Format), spell(next.Format))
	}
	if !slices.Equal(last.Key, next.Key) {
		c.refuse("its primary key changes from %s to %s, so other rows count as the same", spell(last.Key...), spell(next.Key...))
	}
	if last.EventTime == "" && next.EventTime != "" {
		c.pass("%s becomes its event time", next.EventTime)
	} else if last.EventTime != next.EventTime {
		c.refuse("its event time changes from %s to %s, which puts rows in other windows", last.EventTime, spell(next.EventTime))
	}
	for _, f := range last.Columns {
		switch {
		case indexOf(next.Columns, f.Name) >= 0:
		case use.Written:
			c.refuse("the column %s is dropped, and the sink's readers may need it", f.Name)
		case use.Read[f.Name]:
			c.refuse("the column %s is dropped while queries read it; remove it from them first", f.Name)
		default:
			c.pass("the unused column %s is dropped", f.Name)
		}
	}
	for _, f := range next.Columns {
		c.compareColumn(earlier, f, use)
	}
	return c
}

func (c *Changes) compareColumn(earlier []Schema, f column.Field, use Use) {
	for age, s := range slices.Backward(earlier) {
		i := indexOf(s.Columns, f.Name)
		if i < 0 {
			continue
		}
		switch was, dropped := s.Columns[i].Type, age < len(earlier)-1; {
		case was.Equal(f.Type) && !dropped:
		case !holds(f.Type, was):
			c.refuse("the column %s was %s, and %s can't hold all of those values", f.Name, was, f.Type)
		case use.Written && !was.Equal(f.Type):
			c.refuse("the column %s changes from %s to %s, which the sink's readers don't expect", f.Name, was, f.Type)
		case dropped:
			c.pass("the column %s is added again", f.Name)
		default:
			c.pass("the column %s widens from %s to %s", f.Name, was, f.Type)
		}
		return
	}
	c.pass("the column %s is added", f.Name)
}

func spell(names ...string) string {
	if text := strings.Join(names, ", "); text != "" {
		return text
	}
	return "none"
}

// integerDigits is what each type's largest value has.
var integerDigits = map[column.Kind]int{column.TinyInt: 3, column.SmallInt: 5, column.Int: 10, column.BigInt: 19}

// holds reports whether a type has every value of another, exactly.
func holds(wide, narrow column.Type) bool {
	switch {
	case narrow.IsInteger() && wide.IsInteger():
		return wide.Kind >= narrow.Kind
	case narrow.IsInteger() && wide.Kind == column.Decimal:
		return wide.Precision-wide.Scale >= integerDigits[narrow.Kind]
	case wide.Kind == column.Double:
		return narrow.Kind == column.Double || narrow.Kind == column.Float || narrow.IsInteger() && narrow.Kind <= column.Int
	case wide.Kind == column.Float:
		return narrow.Kind == column.Float || narrow.IsInteger() && narrow.Kind <= column.SmallInt
	case wide.Kind != narrow.Kind:
		return false
	}
	for _, f := range narrow.Fields {
		if i := indexOf(wide.Fields, f.Name); i < 0 || !holds(wide.Fields[i].Type, f.Type) {
			return false
		}
	}
	return wide.Scale >= narrow.Scale && wide.Precision-wide.Scale >= narrow.Precision-narrow.Scale
}
