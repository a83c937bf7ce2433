package sql

import (
	"encoding/json"
	"fmt"

	"github.com/blinklist/blinklist/internal/column"
)

// maxDefaultBytes bounds what a short payload of many empty objects can grow to.
const maxDefaultBytes = 100

// payloadParts are written as metadata, but come from the payload, as physical columns do.
var payloadParts = map[string]column.Part{"payload": column.WholeObject, "payload.undeclared": column.UndeclaredKeys}

// columnType reads the type of a table's column, which may say more than a CAST's.
func (p *parser) columnType() column.Type {
	p.inColumn = true
	defer func() { p.inColumn = false }()
	return p.withDefault(p.dataType())
}

// withDefault reads the DEFAULT of a column or of a ROW's field, if one follows.
func (p *parser) withDefault(t column.Type) column.Type {
	at := p.peek().at
	if !p.inColumn || !p.accept("DEFAULT") || p.accept("NULL") {
		return t
	}
	if len(t.Fields) > 0 {
		p.fail(at, "a ROW or ARRAY can't have a DEFAULT", "give one to each field that needs it: ROW<n INT DEFAULT 0>")
	}
	at = p.peek().at
	declared, text := t.Reading(), []byte(p.defaultLiteral())
	declared.Default = column.NewVector(t.Plain())
	switch err := declared.Default.AppendReading(text, column.TimeRules{}); {
	case len(text) > maxDefaultBytes:
		p.fail(at, fmt.Sprintf("a DEFAULT has at most %d bytes", maxDefaultBytes), "add a computed column with COALESCE")
	case err != nil:
		p.fail(at, "the DEFAULT doesn't fit its type", err.Error())
	case declared.JSON && !json.Valid(text):
		p.fail(at, "the DEFAULT is not JSON", "write JSON text in quotes, such as '{}'")
	}
	t.Declared = &declared
	_ = p.accept("NOT", "NULL") || p.accept("NULL")
	return t
}

func (p *parser) defaultLiteral() (text string) {
	if p.ahead(1).kind == stringToken && (p.sees("DATE") || p.sees("TIME") || p.sees("TIMESTAMP")) {
		p.take()
	} else if p.ahead(1).kind == numberToken && (p.sees("-") || p.sees("+")) {
		text = p.take().key
	}
	switch next := p.peek(); {
	case next.kind == numberToken || next.kind == stringToken || next.is("TRUE") || next.is("FALSE"):
		return text + p.take().text
	default:
		p.expected("a literal", "write DEFAULT 0, DEFAULT FALSE or DEFAULT 'text'; for an expression, add a computed column with COALESCE")
		return ""
	}
}

// metadata reads what follows METADATA.
func (p *parser) metadata(d *ColumnDefinition) {
	key := d.Name
	if p.accept("FROM") {
		key = p.text("a key", "write METADATA FROM 'topic'")
	}
	p.accept("VIRTUAL")
	part, inPayload := payloadParts[key.Text]
	switch declared := d.Type.Reading(); {
	case declared.Default != nil || p.sees("DEFAULT"):
		p.fail(d.Name.At, "a metadata column can't have a DEFAULT", "add a computed column with COALESCE")
	case inPayload && !declared.JSON:
		p.fail(d.Name.At, fmt.Sprintf("the metadata %q is not of type %s", key.Text, d.Type), "declare it as JSON")
	case inPayload:
		d.Type.Declared = &column.Declared{JSON: true, Part: part}
	case declared.JSON:
		p.fail(d.Name.At, fmt.Sprintf("the metadata %.60q is not JSON", key.Text), "only 'payload' and 'payload.undeclared' are; declare it as STRING")
	default:
		d.Metadata = &key
	}
}
