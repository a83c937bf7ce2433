package sql

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
)

var typeKinds = map[string]column.Kind{
	"BOOLEAN": column.Boolean, "TINYINT": column.TinyInt, "SMALLINT": column.SmallInt,
	"INT": column.Int, "INTEGER": column.Int, "BIGINT": column.BigInt,
	"FLOAT": column.Float, "REAL": column.Float, "DOUBLE": column.Double,
	"DECIMAL": column.Decimal, "DEC": column.Decimal, "NUMERIC": column.Decimal,
	"STRING": column.String, "VARCHAR": column.String, "CHAR": column.String,
	"DATE": column.Date, "TIME": column.Time, "TIMESTAMP": column.Timestamp, "TIMESTAMP_LTZ": column.Timestamp,
	"ARRAY": column.Array, "ROW": column.Row, "JSON": column.String,
}

// otherTypes are Flink's types that the engine lacks, each with a way around it.
var otherTypes = map[string]string{
	"MAP":       "declare the keys that you need as a ROW<name TYPE, ...>, or the column as JSON",
	"MULTISET":  "use an ARRAY",
	"BYTES":     "use a STRING",
	"BINARY":    "use a STRING",
	"VARBINARY": "use a STRING",
	"RAW":       "use a STRING",
	"VARIANT":   "use JSON or a ROW",
	"INTERVAL":  "use a BIGINT that counts seconds",
}

func (p *parser) dataType() column.Type {
	defer p.descend()()
	word := p.peek().key
	if hint, lacking := otherTypes[word]; lacking {
		p.refuse("the type "+word, hint, word)
	}
	kind, known := typeKinds[word]
	if !known {
		p.expected("a type", suggestOr(word, slices.Sorted(maps.Keys(typeKinds)),
			"the usual types are STRING, INT, BIGINT, DOUBLE, DECIMAL(p, s), BOOLEAN, TIMESTAMP(3), ARRAY<...> and ROW<...>"))
	}
	if !p.inColumn {
		p.refuse("the type JSON outside CREATE TABLE", "use a STRING, which the JSON functions read", "JSON")
	}
	p.take()
	t := column.Type{Kind: kind, Declared: &column.Declared{JSON: true}}
	if word != "JSON" {
		t = p.typeParameters(kind)
	}
	for levels := 0; ; levels++ {
		_ = p.accept("NOT", "NULL") || p.accept("NULL")
		if !p.accept("ARRAY") {
			return t
		}
		if t = column.ArrayOf(t); levels+p.depth > MaxDepth {
			p.tooDeep(p.peek().at)
		}
	}
}

func (p *parser) typeParameters(kind column.Kind) column.Type {
	t := column.Type{Kind: kind}
	switch kind {
	case column.Double:
		p.accept("PRECISION")
	case column.String:
		if p.accept("(") {
			p.integer("a length", 1, math.MaxInt32)
			p.expect(")", "write VARCHAR(n), or STRING")
		}
	case column.Decimal:
		if t.Precision = 10; p.accept("(") {
			t.Precision = int(p.integer("a precision", 1, 38))
			if p.accept(",") {
				t.Scale = int(p.integer("a scale", 0, int64(t.Precision)))
			}
			p.expect(")", "write DECIMAL(precision, scale)")
		}
	case column.Time, column.Timestamp:
		t.Precision = p.timePrecision(kind)
	case column.Array:
		p.expect("<", "write ARRAY<type>")
		t = column.ArrayOf(p.dataType())
		p.expect(">", "write ARRAY<type>")
	case column.Row:
		t.Fields = p.rowFields()
	default:
	}
	return t
}

func (p *parser) timePrecision(kind column.Kind) (digits int) {
	name := "TIME"
	if kind == column.Timestamp {
		name, digits = "TIMESTAMP", 6
	}
	if p.accept("(") {
		at := p.peek().at
		if digits = int(p.integer("a precision", 0, 9)); digits > 6 {
			p.fail(at, fmt.Sprintf("%s(%d) is not supported", name, digits), "times are held in microseconds: write "+name+"(6)")
		}
		p.expect(")", "write "+name+"(3)")
	}
	p.refuse("WITH TIME ZONE", "write "+name+": all times are in UTC", "WITH", "TIME")
	_ = p.accept("WITHOUT", "TIME", "ZONE") || p.accept("WITH", "LOCAL", "TIME", "ZONE")
	return digits
}

func (p *parser) rowFields() (fields []column.Field) {
	const hint = "write ROW<name TYPE, name TYPE>"
	closing := ")"
	if !p.accept("(") {
		closing = ">"
		p.expect("<", hint)
	}
	seen := map[string]bool{}
	for more := true; more; more = p.accept(",") {
		name := p.anyName("a field's name")
		if seen[name.Text] {
			p.fail(name.At, "there are two fields named "+name.Text, "remove one of them")
		}
		seen[name.Text] = true
		fields = append(fields, column.Field{Name: name.Text, Type: p.withDefault(p.dataType())})
		if p.peek().kind == stringToken { // the field's description
			p.take()
		}
	}
	p.expect(closing, hint)
	return fields
}
