package wiring

import (
	"fmt"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/plan"
)

// Job is a planned job with the endpoints of the tables that its queries use.
type Job struct {
	*plan.Job
	// Sources has those on gateways and, after FindCloudSources, the others, each in the order of first use.
	Sources []Endpoint
	// Sinks has those on gateways and, after FindCloudSinks, the others.
	Sinks map[*plan.Query]Sink
}

// Compile plans a job, and checks its tables against the connectors on offer.
func Compile(set connectors.Set, file, text string) (*Job, error) {
	planned, err := plan.Compile(file, text)
	if err != nil {
		return nil, err
	}
	return Wire(set, file, planned)
}

// Wire checks a plan's tables against the connectors on offer.
func Wire(set connectors.Set, file string, planned *plan.Job) (*Job, error) {
	job := &Job{Job: planned, Sinks: map[*plan.Query]Sink{}}
	if len(job.Queries) == 0 {
		return nil, fmt.Errorf("%s: the job has no query\nhint: add a CREATE MATERIALIZED VIEW, an INSERT INTO or a final SELECT", file)
	}
	if err := job.findSources(set, false); err != nil {
		return nil, err
	}
	return job, job.findSinks(set, true)
}

// FindCloudSources checks the sources that gateways have no connectors for.
func (j *Job) FindCloudSources(set connectors.Set) error { return j.findSources(set, true) }

func (j *Job) findSources(set connectors.Set, inCloud bool) error {
	read := map[*plan.Table]bool{}
	for _, q := range j.Queries {
		if q.Graph != nil || read[q.Source] || q.Source.Ledger != 0 || q.Source.IsReadByCloud() != inCloud {
			continue
		}
		source, err := FindSource(set, q.Source)
		if err != nil {
			return err
		}
		switch spec, name := source.Connector.Source, source.Connector.Name; {
		case inCloud && !spec.InCloud:
			return q.Source.OptionError(plan.RunsOnOption, fmt.Sprintf("the cloud can't read from the %s connector", name), "remove the option")
		case !inCloud && spec.InCloud && !spec.OnGateway:
			return q.Source.OptionError(plan.RunsOnOption, fmt.Sprintf("only the cloud can read from the %s connector", name), "write 'runs-on' = 'cloud'")
		}
		j.Sources, read[q.Source] = append(j.Sources, source), true
	}
	return nil
}

// FindCloudSinks checks the sinks that gateways have no connectors for.
func (j *Job) FindCloudSinks(set connectors.Set) error { return j.findSinks(set, false) }

func (j *Job) findSinks(set connectors.Set, onGateways bool) (err error) {
	for _, q := range j.Queries {
		if q.Sink == nil || q.Owner != nil || q.IsWrittenByGateways() != onGateways {
			continue
		}
		if j.Sinks[q], err = FindSink(set, q); err != nil {
			return err
		}
		sink := j.Sinks[q].Connector
		for _, source := range j.Sources {
			if source.Connector.Name == sink.Name && sink.Sink.Feeds != nil && sink.Sink.Feeds(q.Sink.Options, source.Table.Options) {
				return q.Sink.OptionError("topic",
					fmt.Sprintf("what is written to %s would come back as rows of %s", q.Sink.Name, source.Table.Name),
					fmt.Sprintf("write to a topic that %s doesn't subscribe to", source.Table.Name))
			}
		}
	}
	return nil
}

// CheckFleet says why the job can't run on gateways, if it can't.
func (j *Job) CheckFleet() error {
	for _, source := range j.Sources {
		if !source.IsLive() {
			return source.Table.OptionError("connector", "a fleet reads no files that end",
				fmt.Sprintf("run this job with `blinklist run`, or have each gateway follow its own files with '%s' = '1 s'", plan.MonitorOption))
		}
		if !source.Connector.Source.OnGateway && !source.Table.IsReadByCloud() {
			return source.Table.OptionError("connector", fmt.Sprintf("gateways have no %s source", source.Connector.Name),
				"run this job with `blinklist run`, or read from mqtt")
		}
	}
	for _, q := range j.Queries {
		if q.Kind == plan.Print {
			return q.Error("a bare SELECT has nowhere to send its result on a fleet",
				"put CREATE MATERIALIZED VIEW <name> AS before it, or run this job with `blinklist run`")
		}
	}
	return j.CheckAlerts()
}

// CheckAlerts says why one of the job's alerts can't be raised by a gateway alone, if one can't.
func (j *Job) CheckAlerts() error {
	for _, q := range j.Queries {
		if t := q.FetchedByKey(); t != nil && q.Kind == plan.Insert {
			return q.Error("this alert would need the cloud, which fetches the rows of "+t.Name+" by key",
				"a gateway raises alerts alone: sync the table to it with 'lookup.cache' = 'FULL'")
		}
		for _, part := range q.Parts() {
			if q.Kind == plan.Insert && q.Owner == nil && part.Source.IsReadByCloud() {
				return q.Error("this alert would need the cloud, which reads "+part.Source.Name,
					"have the cloud write it, with 'runs-on' = 'cloud' in the options of "+q.Sink.Name)
			}
		}
		if q.NeedsCloud != "" {
			return q.Error("this alert would need the cloud: "+q.NeedsCloud,
				"a gateway raises alerts alone, from its own rows: read a plain view instead, or group that view by the gateway; "+
					"or have the cloud write it, with 'runs-on' = 'cloud' in the sink's options")
		}
	}
	return nil
}
