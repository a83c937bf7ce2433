package plan

import (
	"maps"
	"slices"

	"github.com/blinklist/blinklist/internal/sql"
)

// tableFunction plans a call of one that is built in.
type tableFunction func(*compiler, *sql.TableCall) (*relation, error)

func (c *compiler) tableCall(call *sql.TableCall) (*relation, error) {
	if f := c.functions[call.Function.Text]; f != nil && f.Table != nil && f.Table.Twins != nil {
		return c.twins(call, f)
	} else if f != nil {
		return c.customTable(call)
	}
	name, functions := call.Function.Text, telemetryFunctions()
	if functions["CALENDAR"] = (*compiler).calendar; functions[name] != nil {
		return functions[name](c, call)
	}
	known := slices.AppendSeq([]string{"CUMULATE", "HOP", "SESSION", "TUMBLE"}, maps.Keys(functions))
	slices.Sort(known)
	return nil, c.source.Error(call.Function.At, "there is no table function "+name, sql.Choices(name, "table functions", known))
}
