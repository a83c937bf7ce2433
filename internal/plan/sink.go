package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// The columns that sinks get besides a query's own.
var (
	CompleteField = column.Field{Name: "_complete", Type: column.Type{Kind: column.Boolean}}
	ChangeField   = column.Field{Name: "_change", Type: column.Type{Kind: column.String}}
	IDField       = column.Field{Name: "_id", Type: column.Type{Kind: column.String}}
)

// ResultColumns are the query's own, and then _complete if its sink has that.
func (q *Query) ResultColumns() []column.Field {
	if q.Completes {
		return append(slices.Clip(q.Columns), CompleteField)
	}
	return q.Columns
}

// SinkColumns are the ResultColumns, and then _change if the cloud may have to append corrections, or a reply may delete a key.
func (q *Query) SinkColumns() []column.Field {
	if q.Kind == Deliver && q.Key == nil && q.Changes() != Appends || q.Reply != nil && q.Key != nil {
		return append(slices.Clip(q.ResultColumns()), ChangeField)
	}
	return q.ResultColumns()
}

// Waits reports whether a result is held back until it is final, as it can't be replaced afterwards.
func (q *Query) Waits() bool { return q.Kind != View && q.Key == nil }

// Target is the same for two INSERTs if they have the same columns, key and destination.
func (q *Query) Target() string {
	options := maps.Clone(q.Sink.Options)
	maps.DeleteFunc(options, func(key, _ string) bool { return viewOptionValues[key] != nil })
	text := fmt.Appendf(nil, "%v %q", q.Key, options)
	for _, f := range q.SinkColumns() {
		text = fmt.Appendf(text, " %q %q", f.Name, f.Type)
	}
	return digest(text)
}

func (c *compiler) insert(s *sql.Insert) error {
	sink := c.tables[s.Table.Text]
	if sink == nil {
		return c.source.Error(s.Table.At, "there is no table "+s.Table.Text+" to insert into",
			sql.Choices(s.Table.Text, "tables", slices.Sorted(maps.Keys(c.tables))))
	}
	q := &Query{Name: sink.Name, Kind: Insert, Sink: sink, at: s.At}
	if sink.isWrittenByCloud() || sink.takesReplies() {
		q.Kind = Deliver
	} else if c.successor != nil {
		return nil
	}
	row, err := c.sinkRow(q, s)
	if err == nil {
		q.Reply, err = replyOf(sink, row, q.Key)
	}
	if err != nil {
		return err
	}
	r, err := c.query(s.Query)
	if err != nil {
		return err
	}
	targets, err := c.targets(s, (&relation{columns: row}).names())
	if err != nil {
		return err
	}
	if len(r.columns) != len(targets) {
		return c.source.Error(s.Query.At, fmt.Sprintf("the query has %d columns, and %s takes %d", len(r.columns), sink.Name, len(targets)),
			"select one value for each of the table's physical columns in order, or list the columns after its name")
	}
	for i, target := range targets {
		if row[target].Expr, err = expr.Assign(r.columns[i].Expr, row[target].Type); err != nil {
			return c.place(r.columns[i].syntax.Start(), err)
		}
	}
	r.columns = row
	if err := c.addQuery(q, r); err != nil || q.Kind == Insert {
		return err
	}
	if q.Completes && !q.Dated() {
		return q.Error("these rows belong to no window, so none is ever complete", "remove the column _complete from "+sink.Name)
	}
	q.Priority = q.Reply != nil && q.IsOfLedger() && c.job.Settings.PriorityLedger // unless its own gateways' tables say otherwise
	return c.viewOptions(q, sink.viewOptions())
}

// sinkRow returns the columns that an INSERT can fill, all NULL, and finds the sink's key among them.
func (c *compiler) sinkRow(q *Query, s *sql.Insert) (row []value, err error) {
	sink := q.Sink
	for _, f := range sink.Payload {
		switch {
		case f.Type.Declares():
			return nil, c.source.Error(s.Table.At, "the column "+f.Name+" of "+sink.Name+" has a DEFAULT or the type JSON, which are only for reading",
				"declare JSON as STRING, and select a default with COALESCE")
		case f.Name == CompleteField.Name && q.Kind == Deliver && f.Type.Kind == column.Boolean:
			q.Completes = true
		case f.Name == CompleteField.Name:
			return nil, c.source.Error(s.Table.At, "the column _complete of "+sink.Name+" can't be filled", "it must be a BOOLEAN, in a table that the cloud writes")
		case f.Name == ChangeField.Name || f.Name == IDField.Name:
			return nil, c.source.Error(s.Table.At, sink.Name+" has a column "+f.Name+", which is added where it is needed", "remove it from the table, or rename it")
		default:
			row = append(row, value{name: f.Name, Expr: expr.Null(f.Type), syntax: &sql.Expr{At: s.At}})
		}
	}
	if sink.PrimaryKey != nil && q.Kind == Insert {
		return nil, c.source.Error(s.Table.At, sink.Name+" has a PRIMARY KEY, and its sink can only append", "remove the key from the table")
	}
	for _, key := range sink.PrimaryKey {
		name := sink.Columns[key].Name
		i := slices.IndexFunc(row, func(v value) bool { return v.name == name })
		if i < 0 {
			return nil, c.source.Error(s.Table.At, "the key of "+sink.Name+" has "+name+", which an INSERT doesn't fill", "make the key of physical columns")
		}
		q.Key = append(q.Key, i)
	}
	return row, nil
}

// viewOptions returns those of a sink's options that a materialized view has too.
func (t *Table) viewOptions() (options []sql.Set) {
	for _, key := range ViewOptions() {
		if value, set := t.Options[key]; set {
			options = append(options, sql.Set{Key: sql.Name{Text: key, At: t.optionsAt[key]}, Value: sql.Name{Text: value, At: t.optionsAt[key]}})
		}
	}
	return options
}

// sinkMeaning changes with what a sink's state and stored rows mean.
func (q *Query) sinkMeaning() string {
	if q.Kind != Deliver {
		return ""
	}
	meaning := fmt.Sprint(q.Sink.Options["connector"], q.Key, q.Completes)
	if q.Reply != nil {
		meaning += fmt.Sprint(" to ", q.Reply.To)
	}
	return meaning
}

// targets returns the places among names that an INSERT fills, in the order of its values.
func (c *compiler) targets(s *sql.Insert, names []string) (targets []int, err error) {
	if len(s.Columns) == 0 {
		for i := range names {
			targets = append(targets, i)
		}
	}
	for _, name := range s.Columns {
		i := slices.Index(names, name.Text)
		if i < 0 {
			return nil, c.source.Error(name.At, "there is no physical column "+name.Text, sql.Choices(name.Text, "physical columns", names))
		}
		if slices.Contains(targets, i) {
			return nil, c.source.Error(name.At, name.Text+" is listed twice", "remove one of them")
		}
		targets = append(targets, i)
	}
	return targets, nil
}
