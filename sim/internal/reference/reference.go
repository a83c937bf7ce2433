// Package reference is the simulator's oracle: it evaluates a job's SQL a row at a time, as docs/sql.md defines it.
//
// It shares only the parser, the payload decoders and plug-ins with the engine, so that a mistake in one shows as a
// difference from the other. There are no panes and no partial results: a group is a list of rows.
//
// A Job may be used from several goroutines, but a Reader may not.
package reference

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// Job is what a job's statements declare.
type Job struct {
	// Tables are the sources that the views read.
	Tables []*Table
	// Lookups are the tables that can be looked up in, by name. Those that are need a Fill.
	Lookups map[string]*Table
	Views   []*View
	Ledger  Ledger
}

// catalog holds the tables and views that a query can name.
type catalog struct {
	relations map[string]relation
	// functions has the registered name of each Go function that is declared.
	functions map[string]string
	plugins   map[string]plugin
	// read collects the tables of the statement, and outer is the query around a subquery.
	read  *[]*Table
	outer *enclosing
}

// Compile reads a job, which the engine must have accepted. A final bare SELECT is no view.
// Plugins may be nil if the job declares none.
func Compile(file, text string, formats []connectors.Format, plugins Plugins) (*Job, error) {
	statements, err := sql.Parse(sql.NewSource(file, text))
	if err != nil {
		return nil, err
	}
	job, known := &Job{Lookups: map[string]*Table{}}, map[string]relation{}
	c := catalog{relations: known, functions: map[string]string{}, plugins: map[string]plugin{}}
	for _, statement := range statements {
		switch s := statement.(type) {
		case *sql.CreateFunction:
			c.declarePlugin(s, plugins)
			c.functions[s.Name.Text] = cmp.Or(c.functions[s.Name.Text], s.Code.Text)
		case *sql.CreateTable:
			if _, exists := known[s.Name.Text]; !exists {
				known[s.Name.Text] = c.newTable(s, formats)
			}
			if t := known[s.Name.Text].table; t != nil && t.isLookedUp() {
				job.Lookups[t.Name] = t
			}
		case *sql.CreateLedgerTable:
			job.addLedgerTable(c, s, formats)
		case *sql.CreateLedgerStream:
			err = job.addLedgerStream(c, s, formats)
		case *sql.CreateView:
			if _, exists := known[s.Name.Text]; exists {
				continue
			}
			if known[s.Name.Text], err = c.view(s); err == nil && s.Materialized {
				job.add(newView(s.Name.Text, known[s.Name.Text], nil))
			}
		case *sql.Insert:
			var r relation
			if r, err = c.insert(s); err == nil {
				job.add(newView(s.Table.Text, r, known[s.Table.Text].table))
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	return job, nil
}

func (j *Job) add(v *View) {
	if !j.takeReader(v) {
		j.Views, j.Tables = append(j.Views, v), withTables(j.Tables, v.Tables)
	}
}

func withTables(list, more []*Table) []*Table {
	for _, t := range more {
		if !slices.Contains(list, t) {
			list = append(list, t)
		}
	}
	return list
}

func (c catalog) lookUp(name sql.Name) (relation, error) {
	r, found := c.relations[name.Text]
	if !found {
		return r, fmt.Errorf("there is no table or view %s", name.Text)
	}
	*c.read = withTables(*c.read, r.tables)
	return r, nil
}

// statement is query, with the tables that it reads.
func (c catalog) statement(q *sql.Select) (relation, error) {
	c.read = new([]*Table)
	r, err := c.query(q)
	r.tables = *c.read
	return r, err
}

func (c catalog) view(v *sql.CreateView) (relation, error) {
	r, err := c.statement(v.Query)
	return r.renamed(v.Columns), err
}

// insert returns the query's rows as the sink's physical columns.
func (c catalog) insert(s *sql.Insert) (relation, error) {
	sink, found := c.relations[s.Table.Text]
	if !found {
		return sink, fmt.Errorf("there is no table %s", s.Table.Text)
	}
	r, err := c.statement(s.Query)
	selected := r.columns
	r.columns = nil
	for i, field := range slices.DeleteFunc(slices.Clone(sink.table.payload), isCompleteness) {
		if len(s.Columns) > 0 {
			i = slices.IndexFunc(s.Columns, func(name sql.Name) bool { return name.Text == field.Name })
		}
		value := constant(field.Type, nil)
		if i >= 0 && i < len(selected) {
			value = cast(selected[i].term, field.Type)
		}
		r.columns = append(r.columns, named{field.Name, value})
	}
	return r, err
}

func isCompleteness(f column.Field) bool { return f.Name == "_complete" }

func (c catalog) query(q *sql.Select) (r relation, err error) {
	if len(q.With) > 0 {
		c.relations = maps.Clone(c.relations)
	}
	for _, view := range q.With {
		if c.relations[view.Name.Text], err = c.view(view); err != nil {
			return r, err
		}
	}
	if r, err = c.from(q.From, q.Where); err != nil {
		return r, err
	}
	return c.selected(r, q), nil
}
