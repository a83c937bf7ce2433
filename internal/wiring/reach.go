package wiring

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/secret"
)

// CheckReach says why the job can't run, if one of its sources or sinks names a variable or a resource that is not
// permitted. It passes over a table whose options can't be filled in, as that can't start anyway.
func (j *Job) CheckReach(env Environment, permitVariable func(string) error, permit func(connectors.Resource) error) error {
	endpoints := slices.Clone(j.Sources)
	for _, q := range j.Queries {
		if sink, writes := j.Sinks[q]; writes {
			endpoints = append(endpoints, sink.Endpoint)
		}
	}
	for _, e := range endpoints {
		for _, name := range Variables(e.Table) {
			if err := permitVariable(name); err != nil {
				return fmt.Errorf("table %s: %w", e.Table.Name, err)
			}
		}
		filled, _ := e.ConnectorOptions(env)
		for _, option := range e.options() {
			if option.Reaches == nil || filled[option.Name] == "" {
				continue
			}
			if err := permit(option.Reaches(filled[option.Name])); err != nil {
				return fmt.Errorf("option '%s' of table %s: %w", option.Name, e.Table.Name, secret.NewScrubber(e.Table.Options, filled).Error(err))
			}
		}
	}
	return nil
}
