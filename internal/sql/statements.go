package sql

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
)

var otherStatements = wordSet(`ADD ALTER ANALYZE CALL DELETE DESC DESCRIBE DROP EXPLAIN LOAD MERGE REPLACE RESET SHOW
	TRUNCATE UPDATE USE VALUES`)

func (p *parser) statements() (statements []Statement) {
	inSet := false // a job's INSERTs always run together, so a statement set only brackets them
	for p.peek().kind != endToken {
		switch {
		case p.accept(";"):
		case !inSet && (p.accept("EXECUTE", "STATEMENT", "SET", "BEGIN") || p.accept("BEGIN", "STATEMENT", "SET")):
			inSet = true
		case inSet && p.accept("END"):
			inSet = false
		case len(statements) == maxStatements:
			p.fail(p.peek().at, fmt.Sprintf("there are more than %d statements", maxStatements), "split them into several jobs")
		default:
			statements = append(statements, p.statement())
			if p.peek().kind != endToken {
				p.expect(";", p.clauseHint("end a statement with a semicolon, and check the order of its clauses"))
			}
		}
	}
	if inSet {
		p.expect("END", "close the statement set with END;")
	}
	return statements
}

// clauseHint looks for a misspelt keyword here or just before, where it may have passed for an alias.
func (p *parser) clauseHint(otherwise string) string {
	for _, t := range []token{p.ahead(-1), p.peek()} {
		if t.kind != wordToken || reserved[t.key] || len(t.key) < 4 {
			continue
		}
		if near := Suggest(t.key, []string{"FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "WITH"}); near != "" && near != t.key {
			return "did you mean " + near + "?"
		}
	}
	return otherwise
}

func (p *parser) statement() Statement {
	switch t := p.peek(); {
	case t.is("CREATE"):
		return p.create()
	case t.is("INSERT"):
		return p.insert()
	case t.is("SELECT"), t.is("WITH"), t.is("("):
		return p.query()
	case p.accept("SET"):
		set := p.setting("write SET 'sync.interval' = '5 s'")
		return &set
	case otherStatements[t.key]:
		p.refuse(t.key, p.statementHint, t.key)
	default:
		p.expected("a statement", suggestOr(t.key, []string{"CREATE", "INSERT", "SELECT", "SET"}, p.statementHint))
	}
	return nil
}

func suggestOr(word string, known []string, otherwise string) string {
	if near := Suggest(word, known); near != "" {
		return "did you mean " + near + "?"
	}
	return otherwise
}

func (p *parser) setting(hint string) Set {
	key := p.text("a key", hint)
	p.expect("=", hint)
	return Set{key, p.text("a value", hint)}
}

func (p *parser) create() Statement {
	at := p.take().at
	p.refuse("CREATE OR REPLACE", "write CREATE: applying a job again replaces what changed", "OR")
	p.refuse("CREATE MATERIALIZED TABLE", "write CREATE MATERIALIZED VIEW", "MATERIALIZED", "TABLE")
	p.accept("TEMPORARY")
	if p.accept("TABLE") {
		return p.createTable()
	}
	if p.accept("LEDGER") {
		return p.createLedger(at)
	}
	if p.accept("FUNCTION") || p.accept("SYSTEM", "FUNCTION") {
		return p.createFunction()
	}
	for _, object := range []string{"CATALOG", "DATABASE", "MODEL", "STREAM"} {
		p.refuse("CREATE "+object, p.statementHint, object)
	}
	view := &CreateView{At: at, Materialized: p.accept("MATERIALIZED")}
	if !p.accept("VIEW") {
		p.expected("TABLE, VIEW, MATERIALIZED VIEW, FUNCTION or LEDGER",
			suggestOr(p.peek().key, []string{"TABLE", "VIEW", "MATERIALIZED", "FUNCTION", "LEDGER"}, p.statementHint))
	}
	view.IfNotExists = p.accept("IF", "NOT", "EXISTS")
	view.Name = p.tableName()
	view.Columns = p.columnNames()
	p.comment()
	if p.sees("WITH", "(") {
		if !view.Materialized {
			p.fail(p.peek().at, "only a materialized view has options", "write CREATE MATERIALIZED VIEW, or move them to the view that reads this one")
		}
		p.take()
		view.Options = p.options()
	}
	p.expect("AS", "write CREATE VIEW name AS SELECT ...")
	view.Query = p.query()
	return view
}

func (p *parser) tableName() Name {
	name := p.name("the name of a table or view")
	p.refuse("a catalog or database name", "name the table alone, in backticks if its name has a dot", ".")
	return name
}

func (p *parser) comment() {
	if p.accept("COMMENT") {
		p.text("a comment", "write COMMENT 'text'")
	}
}

func (p *parser) createTable() *CreateTable {
	table := &CreateTable{IfNotExists: p.accept("IF", "NOT", "EXISTS")}
	table.Name = p.tableName()
	p.refuseTableClauses()
	p.expect("(", "list the table's columns in parentheses")
	for more := true; more; more = p.accept(",") {
		switch {
		case p.primaryKey(table, nil):
		case !p.sees("WATERMARK", "FOR"):
			table.Columns = append(table.Columns, p.columnDefinition(table))
		case table.Watermark == nil:
			table.Watermark = p.watermark()
		default:
			p.fail(p.peek().at, "a table has at most one WATERMARK", "remove one of them")
		}
	}
	p.expect(")", "separate the columns with commas")
	if i := slices.IndexFunc(table.Columns, func(d ColumnDefinition) bool { return d.Processing }); i >= 0 && table.Watermark == nil {
		name := table.Columns[i].Name
		table.Watermark = &Watermark{name, &Expr{Kind: Identifier, At: name.At, Text: name.Text}}
	}
	p.comment()
	p.refuseTableClauses()
	if p.accept("WITH") {
		table.Options = p.options()
	}
	p.refuseTableClauses()
	return table
}

func (p *parser) refuseTableClauses() {
	p.refuse("CREATE TABLE AS", "write CREATE MATERIALIZED VIEW, or INSERT INTO a table with columns", "AS")
	p.refuse("CREATE TABLE LIKE", "list the columns and options again", "LIKE")
	p.refuse("PARTITIONED BY", "remove the clause; a sink's files get folders from 'path', as in 'out/site={site}'", "PARTITIONED")
	p.refuse("DISTRIBUTED BY", "remove the clause", "DISTRIBUTED")
}

// primaryKey reads a table's key if one comes next: that of the given column, or else a list.
func (p *parser) primaryKey(table *CreateTable, of *Name) bool {
	at := p.peek().at
	if p.sees("CONSTRAINT") && p.ahead(2).is("PRIMARY") && p.ahead(3).is("KEY") {
		p.next += 2
	}
	if !p.accept("PRIMARY", "KEY") {
		return false
	}
	if table.PrimaryKey != nil {
		p.fail(at, "a table has at most one PRIMARY KEY", "list its columns together: PRIMARY KEY (a, b) NOT ENFORCED")
	}
	if of != nil {
		table.PrimaryKey = []Name{*of}
	} else if table.PrimaryKey = p.columnNames(); table.PrimaryKey == nil {
		p.expected("the key's columns", "write PRIMARY KEY (device, ts) NOT ENFORCED")
	}
	p.accept("NOT", "ENFORCED")
	return true
}

func (p *parser) options() (options []Set) {
	const hint = "write WITH ('key' = 'value', 'key' = 'value'), and a quote inside a value as two quotes"
	p.expect("(", hint)
	for more := !p.sees(")"); more; more = p.accept(",") {
		options = append(options, p.setting(hint))
	}
	p.expect(")", hint)
	return options
}

func (p *parser) watermark() *Watermark {
	p.accept("WATERMARK", "FOR")
	name := p.name("a column's name")
	p.refuse("a watermark on a nested field", "add a computed column for the field, and name that", ".")
	p.expect("AS", "write WATERMARK FOR ts AS ts - INTERVAL '5' SECOND")
	return &Watermark{name, p.expression()}
}

func (p *parser) columnDefinition(table *CreateTable) ColumnDefinition {
	definition := ColumnDefinition{Name: p.name("a column's name")}
	if at := p.ahead(1).at; p.accept("AS", "PROCTIME", "(", ")") {
		// A message's arrival is in the journal, so a replay gives the same time.
		definition.Type, definition.Metadata = column.Type{Kind: column.Timestamp, Precision: 3}, &Name{at, "timestamp"}
		definition.Processing = true
	} else if p.accept("AS") {
		definition.Computed = p.expression()
	} else {
		definition.Type = p.columnType()
		if p.accept("METADATA") {
			p.metadata(&definition)
		}
	}
	p.primaryKey(table, &definition.Name)
	p.refuse("a DEFAULT in this place", "write it directly after the type of a physical column", "DEFAULT")
	p.comment()
	return definition
}

func (p *parser) insert() *Insert {
	insert := &Insert{At: p.take().at}
	p.refuse("INSERT OVERWRITE", "write INSERT INTO", "OVERWRITE")
	p.expect("INTO", "write INSERT INTO table SELECT ...")
	insert.Table = p.tableName()
	insert.Columns = p.columnNames()
	insert.Query = p.query()
	return insert
}
