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

// Destinations are those of the INSERTs that the cloud writes, by the names of their queries.
type Destinations map[string]*Destination

// simulated is a connector that only the simulator has, so that random jobs need no other's options.
var simulated = connectors.Connector{Name: "simulated", Sink: &connectors.SinkSpec{
	Options: []connectors.Option{{Name: "table"}, {Name: "wait"}}, Appends: true, Upserts: true,
	Guarantee: func(connectors.Config) (string, error) { return "exactly once", nil },
}}

// NewDestinations checks a job's sinks in the cloud. Now counts from the data's start, and object hears of a write that breaks the rules of connectors.Sink.
func NewDestinations(s *scenario.Scenario, job *wiring.Job, set connectors.Set, now func() time.Duration, object func(string)) (Destinations, error) {
	destinations, byAddress := Destinations{}, map[string]*Destination{}
	set = destinations.Serve(set, nil)
	for _, q := range job.Queries {
		if q.Kind != plan.Deliver {
			continue
		}
		sink, err := wiring.FindSink(set, q)
		if err != nil {
			return nil, s.JobError(err)
		}
		options, err := sink.ConnectorOptions(Env)
		if err != nil {
			return nil, s.JobError(err)
		}
		at := sinkAddress(sink.Connector.Name, connectors.Config{Options: options, Columns: sink.Columns})
		if byAddress[at] == nil {
			byAddress[at] = &Destination{address: at, now: now, object: object, writers: map[string]*writer{}}
		}
		destinations[q.Name], byAddress[at].tables = byAddress[at], append(byAddress[at].tables, q.Sink.Name)
	}
	for _, fault := range s.Faults {
		if fault.IsOfSinks() && destinations.struckBy(fault) == nil {
			return nil, s.Error(fault.Line, "the job has no such sink for this fault to strike", "name a table that the cloud writes, or remove the fault")
		}
	}
	return destinations, nil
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
			for _, d := range all {
				if d.address == sinkAddress(real.Name, config) {
					return sink{d, config, process}, nil
				}
			}
			return nil, errors.New("the scenario has no such destination")
		}
		set.Connectors[i].Sink = &served
	}
	return set
}
