package reference

import (
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// Table is a source of rows.
type Table struct {
	Name string
	// Options are as written: ${NAME} is not filled in.
	Options map[string]string
	// Delay is how far the watermark trails the newest row.
	Delay time.Duration

	format  codec.Format
	payload []column.Field
	// kept are the columns whose values a Row holds: only those that something reads.
	kept []*stored
	// time is nil without a WATERMARK.
	time       *term
	primaryKey []*term
	// keyNames are those of the PRIMARY KEY's columns.
	keyNames []string
	// gatewayKey is the column whose values are said to stay on one gateway, or nil.
	gatewayKey *term
	// width counts all columns, and topics those that hold the topic.
	width, topics int
	// fixed are the rows of a lookup table.
	fixed []input
}

// stored is a column that comes with a message, and is not computed.
type stored struct {
	column.Field
	table *Table
	// metadata is its key. If that is empty, it is this field of the payload.
	metadata string
	field    int
	// slot is its place in Table.kept.
	slot int
}

func (s *stored) isArrival() bool { return s.metadata == "timestamp" || s.metadata == "arrival_time" }

// followsArrival also holds for a payload's time that may be relative, or left out.
func (s *stored) followsArrival() bool {
	format := s.table.Options["format"]
	return s.isArrival() || s.metadata == "" && (strings.HasPrefix(format, "senml") && s.Name == "t" || format == "influx" && s.Name == "_time")
}

// newTable returns a table's rows.
func (c catalog) newTable(definition *sql.CreateTable, formats []connectors.Format) relation {
	t := &Table{Name: definition.Name.Text, Options: map[string]string{}, width: len(definition.Columns)}
	for _, option := range definition.Options {
		t.Options[option.Key.Text] = option.Value.Text
	}
	if t.Options["connector"] == "jdbc" {
		t.Options["format"] = "json"
	}
	t.format, _ = codec.Find(formats, t.Options["format"])
	// A computed column may read any stored one, and the computed ones before it.
	s := c.scope(relation{table: t})
	for _, d := range definition.Columns {
		if d.Computed == nil {
			s.columns = append(s.columns, named{d.Name.Text, t.declare(d)})
		}
	}
	r := relation{table: t, tables: []*Table{t}}
	for _, d := range definition.Columns {
		if d.Computed != nil {
			s.columns = append(s.columns, named{d.Name.Text, s.bind(d.Computed)})
		}
		r.columns = append(r.columns, named{d.Name.Text, s.identifier(d.Name.Text)})
	}
	t.keyNames = mapped(definition.PrimaryKey, func(name sql.Name) string { return name.Text })
	if t.isLookedUp() { // its key and its watermark change nothing
		r.tables = nil
		return r
	}
	for _, name := range definition.PrimaryKey {
		t.primaryKey = append(t.primaryKey, s.identifier(name.Text))
	}
	keep(t.primaryKey...)
	if name, said := t.Options["gateway.key"]; said {
		t.gatewayKey = s.identifier(name)
	}
	if w := definition.Watermark; w != nil {
		if t.time = s.identifier(w.Column.Text); len(w.Value.Args) == 2 {
			t.Delay = time.Duration(w.Value.Args[1].Count) * time.Microsecond
		}
		t.time.isEventTime, r.time = true, t.time
		keep(t.time)
	}
	return r
}

func (t *Table) declare(d sql.ColumnDefinition) *term {
	c := &stored{Field: column.Field{Name: d.Name.Text, Type: d.Type}, table: t, field: len(t.payload)}
	if d.Metadata == nil {
		t.payload = append(t.payload, c.Field)
	} else if c.metadata = d.Metadata.Text; strings.HasPrefix(c.metadata, "topic") {
		t.topics++
	}
	return &term{
		op: "column " + c.Name, typ: c.Type.Plain(), stored: c, traits: traits{readsRow: true, readsArrival: c.followsArrival()},
		eval: func(in *input) any { return in.values[c.slot] },
	}
}

// keep makes rows hold the values that the terms read.
func keep(terms ...*term) {
	seen := map[*term]bool{}
	var visit func(terms []*term)
	visit = func(terms []*term) {
		for _, e := range terms {
			if seen[e] {
				continue
			}
			if c := e.stored; c != nil && !slices.Contains(c.table.kept, c) {
				c.slot, c.table.kept = len(c.table.kept), append(c.table.kept, c)
			}
			seen[e] = true
			visit(e.args)
		}
	}
	visit(terms)
}

func isKept(e *term) bool {
	return (e.stored == nil || slices.Contains(e.stored.table.kept, e.stored)) && !slices.ContainsFunc(e.args, func(arg *term) bool { return !isKept(arg) })
}
