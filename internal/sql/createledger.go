package sql

import "strings"

// CreateLedgerTable is CREATE LEDGER TABLE.
type CreateLedgerTable struct{ CreateTable }

// CreateLedgerStream is CREATE LEDGER STREAM Name USING Function AS Query.
type CreateLedgerStream struct {
	At       Position
	Name     Name
	Function Name // in upper case
	Query    *Select
}

func (*CreateLedgerTable) statement()  {}
func (*CreateLedgerStream) statement() {}

func (p *parser) createLedger(at Position) Statement {
	const hint = "write CREATE LEDGER TABLE name (columns, PRIMARY KEY (...)), or CREATE LEDGER STREAM name USING function AS SELECT ..."
	if p.accept("TABLE") {
		return &CreateLedgerTable{*p.createTable()}
	}
	p.expect("STREAM", hint)
	stream := &CreateLedgerStream{At: at, Name: p.tableName()}
	p.expect("USING", hint)
	stream.Function = p.name("a function's name")
	stream.Function.Text = strings.ToUpper(stream.Function.Text)
	p.expect("AS", hint)
	stream.Query = p.query()
	return stream
}
