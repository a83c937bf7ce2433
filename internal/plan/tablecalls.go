package plan

import (
	"maps"
	"slices"

	"github.com/blinklist/blinklist/internal/sql"
)

// tableFamily is some table functions, by name.
type tableFamily map[string]func(*compiler, *sql.TableCall) (*relation, error)

func tableFamilies() []tableFamily {
	return []tableFamily{
		telemetryFunctions(),
		{"CALENDAR": (*compiler).calendar},
	}
}

func (c *compiler) tableCall(call *sql.TableCall) (*relation, error) {
	if f := c.functions[call.Function.Text]; f != nil && f.Table != nil && f.Table.Twins != nil {
		return c.twins(call, f)
	} else if f != nil {
		return c.customTable(call)
	}
	name, known := call.Function.Text, []string{"CUMULATE", "HOP", "SESSION", "TUMBLE"}
	for _, family := range tableFamilies() {
		if plan := family[name]; plan != nil {
			return plan(c, call)
		}
		known = slices.AppendSeq(known, maps.Keys(family))
	}
	slices.Sort(known)
	return nil, c.source.Error(call.Function.At, "there is no table function "+name, sql.Choices(name, "table functions", known))
}
