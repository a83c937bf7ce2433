package plugins

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// An aggregate is three exports. The first gives the state of one row, and runs as a scalar function does, so a row that
// it fails for is a reject and leaves its group alone. These merge two states, and give a state's result.
const mergeSuffix, resultSuffix = "_merge", "_result"

// maxStateBytes lets a group's state fit a segment.
const maxStateBytes = 256 << 10

func (p *Plugin) aggregate(state sql.Parameter, result column.Type) *aggregate.Function {
	return &aggregate.Function{
		State: aggregate.State{
			Name: "plug-in " + p.Meaning,
			// As for Go: a group with no rows has no failure either. One with rows has an empty failure, or no state.
			Partial: []column.Field{state.Field, {Name: "failure", Type: column.Type{Kind: column.String}}},
			New: func() aggregate.Accumulator {
				return &accumulator{plugin: p, state: state, merged: column.NewVector(state.Type)}
			},
		},
		Result: result,
		Results: func(a aggregate.Accumulator, groups []int32, into *column.Vector, fail func(string)) {
			a.(*accumulator).results(groups, into, fail)
		},
	}
}

type group struct {
	// state is encoded as the module takes it. It is empty with no rows.
	state   []byte
	failure string
}

type accumulator struct {
	plugin    *Plugin
	state     sql.Parameter
	groups    []group
	heldBytes int

	buffers
	merged *column.Vector
}

func (a *accumulator) Grow(groups int) {
	a.groups = append(a.groups, make([]group, groups-len(a.groups))...)
}

func (a *accumulator) Add(groups []int32, args []*column.Vector, retracts []bool) {
	for row, number := range groups {
		switch {
		case number == aggregate.Skip || args[0].Nulls[row]:
		case len(retracts) > 0 && retracts[row]:
			a.fail(&a.groups[number], "a row was taken back, which a plug-in can't follow")
		default:
			a.take(&a.groups[number], args[0], row)
		}
	}
}

func (a *accumulator) Merge(groups []int32, partial []*column.Vector) {
	for row, number := range groups {
		if number == aggregate.Skip || partial[1].Nulls[row] {
			continue
		}
		if failure := partial[1].Bytes(row); len(failure) > 0 {
			a.fail(&a.groups[number], string(failure))
		} else if !partial[0].Nulls[row] {
			a.take(&a.groups[number], partial[0], row)
		}
	}
}

// fail keeps the least of the reasons, so that their order doesn't matter.
func (a *accumulator) fail(g *group, reason string) {
	if g.failure == "" || reason < g.failure {
		a.heldBytes += len(reason) - len(g.failure) - cap(g.state)
		*g = group{failure: reason}
	}
}

func (a *accumulator) take(g *group, states *column.Vector, row int) {
	if g.failure != "" {
		return
	}
	before := cap(g.state)
	err := a.merge(g, states, row)
	if a.heldBytes += cap(g.state) - before; err != nil {
		a.fail(g, "merging two states: "+err.Error())
	}
}

// merge takes the module's output through the declared type, so a state is the same whether or not it has been shipped.
func (a *accumulator) merge(g *group, states *column.Vector, row int) (err error) {
	if a.input, err = appendArgument(append(a.input[:0], g.state...), a.state, states, row); err != nil {
		return err
	}
	if a.output = append(a.output[:0], a.input...); len(g.state) > 0 {
		a.output, err = a.plugin.call(a.plugin.exports[1], a.input, a.output)
	}
	if a.merged.Truncate(0); err == nil {
		err = readResult(a.output, a.merged)
	}
	switch {
	case err != nil:
	case a.merged.Nulls[0]:
		err = errors.New("it gave NULL")
	case a.merged.Size() > maxStateBytes:
		err = fmt.Errorf("a group's state is larger than %d KiB", maxStateBytes>>10)
	default:
		g.state, err = appendArgument(g.state[:0], a.state, a.merged, 0)
	}
	return err
}

func (a *accumulator) Export(number int32, partial []*column.Vector) {
	g := &a.groups[number]
	if len(g.state) == 0 || readResult(g.state, partial[0]) != nil { // it has been read before
		partial[0].AppendNull()
	}
	if len(g.state) == 0 && g.failure == "" {
		partial[1].AppendNull()
	} else {
		partial[1].AppendString(g.failure)
	}
}

// results has a buffer of its own, as several goroutines may read the groups.
func (a *accumulator) results(groups []int32, into *column.Vector, fail func(string)) {
	var output []byte
	for _, number := range groups {
		var err error
		switch g := &a.groups[number]; {
		case g.failure != "":
			err = errors.New(g.failure)
		case len(g.state) == 0:
			into.AppendNull()
		default:
			if output, err = a.plugin.call(a.plugin.exports[2], g.state, output); err == nil {
				err = readResult(output, into)
			}
		}
		if err != nil {
			into.AppendNull()
			fail(err.Error())
		}
	}
}

func (a *accumulator) Size() int { return cap(a.groups)*int(unsafe.Sizeof(group{})) + a.heldBytes }
