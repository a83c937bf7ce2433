package reference

import (
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// Ledger is what a job declares of one. None of its views is among the job's.
type Ledger struct {
	// Streams give the events for each function of Functions.
	Streams   []*View
	Functions []string
	// Tables are read as JSON, and so are Results, which has each stream's without the event and the result.
	Tables, Results []*Table
	// Readers are the views and INSERTs that read nothing but those.
	Readers []*View
}

func (j *Job) addLedgerTable(c catalog, s *sql.CreateLedgerTable, formats []connectors.Format) {
	if _, exists := c.relations[s.Name.Text]; !exists {
		j.Ledger.Tables = append(j.Ledger.Tables, c.ledgerSource(s.Name, s.Columns, formats))
	}
}

func (j *Job) addLedgerStream(c catalog, s *sql.CreateLedgerStream, formats []connectors.Format) error {
	events, err := c.statement(s.Query)
	if err != nil {
		return err
	}
	field := func(name string, kind column.Kind) sql.ColumnDefinition {
		return sql.ColumnDefinition{Name: sql.Name{Text: name}, Type: column.Type{Kind: kind}}
	}
	l := &j.Ledger
	l.Streams, l.Functions = append(l.Streams, newView(s.Name.Text, events, nil)), append(l.Functions, c.functions[s.Function.Text])
	l.Results = append(l.Results, c.ledgerSource(s.Name, []sql.ColumnDefinition{
		field("number", column.BigInt), field("gateway", column.String), field("committed", column.Boolean), field("reason", column.String),
	}, formats))
	j.Tables = withTables(j.Tables, events.tables)
	return nil
}

func (c catalog) ledgerSource(name sql.Name, columns []sql.ColumnDefinition, formats []connectors.Format) *Table {
	asJSON := []sql.Set{{Key: sql.Name{Text: "format"}, Value: sql.Name{Text: "json"}}}
	c.relations[name.Text] = c.newTable(&sql.CreateTable{Name: name, Columns: columns, Options: asJSON}, formats)
	return c.relations[name.Text].table
}

// takeReader reports whether a view reads the ledger.
func (j *Job) takeReader(v *View) bool {
	others := slices.DeleteFunc(slices.Clone(v.Tables), func(t *Table) bool {
		return slices.Contains(j.Ledger.Tables, t) || slices.Contains(j.Ledger.Results, t)
	})
	if len(others) == len(v.Tables) {
		return false
	}
	if j.Ledger.Readers, j.Tables = append(j.Ledger.Readers, v), withTables(j.Tables, others); len(others) > 0 {
		v.Unjudged = "it reads both the ledger and a source"
	}
	return true
}
