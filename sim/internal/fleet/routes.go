package fleet

import (
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// routes says which tables of any of the job's texts read a topic on one gateway. It is that gateway's feed.Tables.
type routes struct {
	origin reference.Origin
	tables []route
	// sinkTopics has, for each as the job spells it, the topic that this gateway publishes to.
	sinkTopics map[string]string
	// known has the tables of each topic so far. One goroutine at a time uses it.
	known map[string][]string
}

type route struct {
	name    string
	options connectors.Options
	columns []column.Field
	reader  *reference.Reader
}

// newRoutes gives each ${NAME} that the scenario leaves unset the gateway's name. Most are for the
// broker's address and credentials, which are not used.
func newRoutes(texts []*text, g *scenario.Gateway) (*routes, error) {
	r := &routes{
		origin:     reference.Origin{Gateway: g.Name, Labels: g.Labels, Env: map[string]string{}},
		sinkTopics: map[string]string{}, known: map[string][]string{},
	}
	for _, t := range texts {
		if err := r.add(t.job, t.judged.Job, g); err != nil {
			return nil, t.JobError(err)
		}
	}
	return r, nil
}

func (r *routes) add(job *wiring.Job, oracle *reference.Job, g *scenario.Gateway) error {
	for _, table := range job.Tables {
		for _, name := range wiring.Variables(table) {
			value, set := g.Env[name]
			if !set {
				value = g.Name
			}
			r.origin.Env[name] = value
		}
	}
	for _, sink := range job.Sinks {
		options, err := sink.ConnectorOptions(r.lookupEnv)
		if err != nil {
			return err
		}
		r.sinkTopics[sink.Table.Options["topic"]] = options["topic"]
	}
	for _, source := range job.Sources {
		options, err := source.ConnectorOptions(r.lookupEnv)
		if err != nil {
			return err
		}
		table := oracle.Tables[slices.IndexFunc(oracle.Tables, func(t *reference.Table) bool { return t.Name == source.Table.Name })]
		reader, err := table.NewReader(r.origin)
		if err != nil {
			return err
		}
		r.tables = append(r.tables, route{table.Name, options, source.Table.Payload, reader})
	}
	return nil
}

func (r *routes) lookupEnv(name string) (string, bool) {
	value, set := r.origin.Env[name]
	return value, set
}

func (t route) reads(topic string) bool {
	for filter := range strings.SplitSeq(t.options["topic"], ";") {
		if mqtttest.Matches(strings.TrimSpace(filter), topic) {
			return true
		}
	}
	return false
}

func (r *routes) tablesOf(topic string) []string {
	names, seen := r.known[topic]
	if !seen {
		for _, t := range r.tables {
			if t.reads(topic) && !slices.Contains(names, t.name) {
				names = append(names, t.name)
			}
		}
		r.known[topic] = names
	}
	return names
}

// first returns the zero route if no table reads the topic.
func (r *routes) first(topic string) route {
	if i := slices.IndexFunc(r.tables, func(t route) bool { return t.reads(topic) }); i >= 0 {
		return r.tables[i]
	}
	return route{}
}

func (r *routes) Format(topic string) (name string, options map[string]string, ok bool) {
	t := r.first(topic)
	return t.options["format"], t.options, t.reader != nil
}

func (r *routes) Columns(topic string) []column.Field { return r.first(topic).columns }

func (r *routes) EventTime(topic string, payload []byte) (time.Time, bool) {
	if t := r.first(topic); t.reader != nil {
		// With no arrival time, a table that goes by that has no event time.
		if rows, _ := t.reader.Read(topic, payload, time.Time{}); len(rows) > 0 {
			return rows[0].Time, !rows[0].Time.IsZero()
		}
	}
	return time.Time{}, false
}
