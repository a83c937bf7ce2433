package standin

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// Process is one life of the cloud, as a destination sees it.
type Process interface {
	// Write runs a durable operation, unless the process has been killed.
	Write(part string, operation func() error) error
}

// Destinations are those of the INSERTs that the cloud writes, by their addresses.
type Destinations map[string]*Destination

// simulated is a connector that only the simulator has, so that random jobs need no other's options.
var simulated = connectors.Connector{Name: "simulated", Sink: &connectors.SinkSpec{
	Options: []connectors.Option{{Name: "table"}, {Name: "wait"}}, Appends: true, Upserts: true,
	Guarantee: func(connectors.Config) (string, error) { return "exactly once", nil },
}}

// Add checks the sinks in the cloud of one of the job's texts, and returns each one's address. Now counts from the data's
// start, and object hears of a write that breaks the rules of connectors.Sink.
func (all Destinations) Add(job *wiring.Job, set connectors.Set, now func() time.Duration, object func(string)) (map[*plan.Query]string, error) {
	addresses := map[*plan.Query]string{}
	set = all.Serve(set, nil)
	for _, q := range job.Queries {
		if q.Kind != plan.Deliver || q.Reply != nil {
			continue
		}
		sink, err := wiring.FindSink(set, q)
		if err != nil {
			return nil, err
		}
		options, err := sink.ConnectorOptions(Env)
		if err != nil {
			return nil, err
		}
		at := sinkAddress(sink.Connector.Name, connectors.Config{Options: options, Columns: sink.Columns})
		if all[at] == nil {
			all[at] = &Destination{now: now, object: object, writers: map[string]*writer{}}
		}
		addresses[q], all[at].tables = at, append(all[at].tables, q.Sink.Name)
	}
	return addresses, nil
}

// CheckFaults refuses one that would strike no destination.
func (all Destinations) CheckFaults(s *scenario.Scenario) error {
	for _, fault := range s.Faults {
		if fault.IsOfSinks() && all.struckBy(fault) == nil {
			return s.Error(fault.Line, "the job has no such sink for this fault to strike", "name a table that the cloud writes, or remove the fault")
		}
	}
	return nil
}

// sinkAddress is all that a connector is told of a table, and so what tells it from the others.
func sinkAddress(connector string, config connectors.Config) string {
	return fmt.Sprint(address(connector, config.Options), config.Columns)
}

func (all Destinations) struckBy(fault scenario.Fault) (struck []*Destination) {
	for _, d := range all {
		if fault.Table == "" || slices.Contains(d.tables, fault.Table) {
			struck = append(struck, d)
		}
	}
	return struck
}

// Strike starts a fault of one destination, or of all, and returns what ends it.
func (all Destinations) Strike(fault scenario.Fault) (end func()) {
	count := func(by int32) {
		for _, d := range all.struckBy(fault) {
			if fault.Kind == scenario.SinkDown {
				d.down.Add(by)
			} else {
				d.unanswered.Add(by)
			}
		}
	}
	count(1)
	return func() { count(-1) }
}

// Serve returns the connectors for one life of the cloud, with these destinations in place of all their sinks.
func (all Destinations) Serve(set connectors.Set, process Process) connectors.Set {
	set.Connectors = append(slices.Clone(set.Connectors), simulated)
	for i, real := range set.Connectors {
		if real.Sink == nil {
			continue
		}
		served := *real.Sink
		served.Options = nil
		for _, option := range real.Sink.Options {
			served.Options = append(served.Options, unlessVariable(option))
		}
		served.New = func(config connectors.Config) (connectors.Sink, error) {
			if d := all[sinkAddress(real.Name, config)]; d != nil {
				return sink{d, config, process}, nil
			}
			return nil, errors.New("the scenario has no such destination")
		}
		set.Connectors[i].Sink = &served
	}
	return set
}
