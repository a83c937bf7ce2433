// Package reference is the simulator's oracle: it evaluates a job's SQL a row at a time, as docs/sql.md defines it.
//
// It shares only the parser and the payload decoders with the engine, so that a mistake in one shows as a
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
	"github.com/blinklist/blinklist/internal/sql"
)

// Job is what a job's statements declare.
type Job struct {
	// Tables are those that the views read.
	Tables []*Table
	Views  []*View
}

// catalog holds the tables and views that a query can name.
type catalog map[string]relation

// Compile reads a job, which the engine must have accepted. A final bare SELECT is no view.
func Compile(file, text string, formats []connectors.Format) (*Job, error) {
	statements, err := sql.Parse(sql.NewSource(file, text))
	if err != nil {
		return nil, err
	}
	job, known := &Job{}, catalog{}
	for _, statement := range statements {
		switch s := statement.(type) {
		case *sql.CreateTable:
			if _, exists := known[s.Name.Text]; !exists {
				known[s.Name.Text] = newTable(s, formats)
			}
		case *sql.CreateView:
			if _, exists := known[s.Name.Text]; exists {
				continue
			}
			if known[s.Name.Text], err = known.view(s); err == nil && s.Materialized {
				job.add(newView(s.Name.Text, known[s.Name.Text], nil))
			}
		case *sql.Insert:
			var r relation
			if r, err = known.insert(s); err == nil {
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
	if j.Views = append(j.Views, v); !slices.Contains(j.Tables, v.Table) {
		j.Tables = append(j.Tables, v.Table)
	}
}

func (c catalog) lookUp(name sql.Name) (relation, error) {
	r, found := c[name.Text]
	if !found {
		return r, fmt.Errorf("there is no table or view %s", name.Text)
	}
	return r, nil
}

func (c catalog) view(v *sql.CreateView) (relation, error) {
	r, err := c.query(v.Query)
	return r.renamed(v.Columns), err
}

// insert returns the query's rows as the sink's physical columns.
func (c catalog) insert(s *sql.Insert) (relation, error) {
	sink, err := c.lookUp(s.Table)
	if err != nil {
		return sink, err
	}
	r, err := c.query(s.Query)
	selected := r.columns
	r.columns = nil
	for i, field := range sink.table.payload {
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

func (c catalog) query(q *sql.Select) (r relation, err error) {
	if len(q.With) > 0 {
		c = maps.Clone(c)
	}
	for _, view := range q.With {
		if c[view.Name.Text], err = c.view(view); err != nil {
			return r, err
		}
	}
	if r, err = c.from(q.From); err != nil {
		return r, err
	}
	qualifier := cmp.Or(q.From.Alias.Text, q.From.Table.Text)
	if q.From.Window != nil {
		qualifier = cmp.Or(qualifier, q.From.Window.Data.Table.Text)
	}
	return r.selected(q, qualifier), nil
}

func (c catalog) from(from *sql.From) (r relation, err error) {
	switch w := from.Window; {
	case from.Query != nil:
		r, err = c.query(from.Query)
	case w != nil:
		if r, err = c.from(w.Data); err == nil {
			r.setWindow(w.Function.Text, w.Size, cmp.Or(w.Slide, w.Size), w.Offset)
			r.columns = slices.Concat(r.columns, r.window.columns)
		}
	default:
		r, err = c.lookUp(from.Table)
	}
	return r.renamed(from.Columns), err
}
