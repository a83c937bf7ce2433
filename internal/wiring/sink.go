package wiring

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
)

// Sink is where an INSERT's rows go.
type Sink struct {
	Endpoint
	Query *plan.Query
	// Columns are the query's SinkColumns, as connectors see them.
	Columns   []connectors.Column
	Guarantee string
}

// FindSink checks all that can be known of a query's sink without the environment of the machine that runs it.
func FindSink(set connectors.Set, q *plan.Query) (s Sink, err error) {
	s = Sink{Endpoint: Endpoint{Table: q.Sink}, Query: q, Columns: describe(q.SinkColumns())}
	for _, i := range q.Key {
		s.Columns[i].Key = true
	}
	if s.Connector, err = chooseConnector(set, q.Sink); err != nil {
		return s, err
	}
	if err := s.checkUse(); err != nil {
		return s, err
	}
	spec, others := s.Connector.Sink, plan.ViewOptions()
	if q.Kind == plan.Insert {
		others = nil
	} else if q.Reply != nil {
		others = append(others, plan.ReplyOptions()...)
	}
	if s.connectorOptions = spec.Options; len(spec.Formats) > 0 {
		name := cmp.Or(q.Sink.Options["format"], spec.Formats[0])
		if !slices.Contains(spec.Formats, name) {
			return s, q.Sink.OptionError("format", fmt.Sprintf("the %s connector can't write the format '%s'", s.Connector.Name, name), hint(name, spec.Formats))
		}
		s.Format, _ = codec.Find(set.Formats, name)
		s.Format.Name, others = name, append(others, "format")
	}
	if err := s.checkOptions(others...); err != nil {
		return s, err
	}
	if options, unset := s.FormatOptions(noVariables); unset == nil && s.Format.NewEncoder != nil {
		if _, err := s.Format.NewEncoder(q.SinkColumns(), options); err != nil {
			return s, s.unfit(err)
		}
	}
	written := maps.Clone(q.Sink.Options)
	written["format"] = s.Format.Name
	if s.Guarantee, err = spec.Guarantee(connectors.Config{Options: written, Columns: s.Columns, PayloadOnly: q.Kind == plan.Insert}); err != nil {
		return s, q.Sink.OptionError("", fmt.Sprintf("table %s doesn't fit the %s connector", q.Sink.Name, s.Connector.Name), err.Error())
	}
	return s, nil
}

// checkUse says why the connector can't take the query's kind of rows, if it can't.
func (s Sink) checkUse() error {
	q, name := s.Query, s.Connector.Name
	switch spec := s.Connector.Sink; {
	case spec == nil:
		return q.Sink.OptionError("connector", fmt.Sprintf("the %s connector can't be written to", name),
			"insert into a table of another connector, or keep the result with CREATE MATERIALIZED VIEW")
	case q.Kind == plan.Insert && !spec.OnGateway:
		return q.Sink.OptionError(plan.RunsOnOption, fmt.Sprintf("only the cloud can write to the %s connector", name), "remove the option")
	case q.Reply != nil && !spec.OnGateway:
		return q.Sink.OptionError(plan.ReplyToOption, fmt.Sprintf("gateways write replies, and only the cloud can write to the %s connector", name),
			"write them to mqtt or a webhook, or remove the option")
	case q.Key != nil && !spec.Upserts && q.Reply == nil:
		return q.Error(q.Sink.Name+" has a PRIMARY KEY, and its sink can only append", "remove the key from the table")
	case q.Key == nil && !spec.Appends:
		return q.Error(fmt.Sprintf("the %s connector replaces rows by key, and %s has none", name, q.Sink.Name), "add PRIMARY KEY (columns) NOT ENFORCED to the table")
	case q.Key == nil && q.Changes() == plan.Updates && (q.Kind != plan.Insert || !q.ListsTwins()):
		hint := "aggregate, rank and join by window, or join within an interval; or keep the result with CREATE MATERIALIZED VIEW"
		if spec.Upserts && q.Kind == plan.Deliver || q.Reply != nil {
			hint = "give " + q.Sink.Name + " a PRIMARY KEY, so that a row replaces its key's; or " + hint
		}
		return q.Error("this result changes with every row, and its sink can only append", hint)
	}
	return nil
}

func describe(fields []column.Field) (columns []connectors.Column) {
	for _, f := range fields {
		columns = append(columns, connectors.Column{
			Name: f.Name, Type: f.Type.Kind.Name(), Precision: f.Type.Precision, Scale: f.Type.Scale, Fields: describe(f.Type.Fields),
		})
	}
	return columns
}

// New makes the sink, with its options filled in from env. The rest of config is the caller's.
func (s Sink) New(config connectors.Config, env Environment) (sink connectors.Sink, err error) {
	if config.Options, err = s.ConnectorOptions(env); err != nil {
		return nil, err
	}
	config.Columns, config.PayloadOnly = s.Columns, s.Query.Kind == plan.Insert
	return s.Connector.Sink.New(config)
}
