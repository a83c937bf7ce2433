package filesink

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/blinklist/blinklist/connectors"
)

// inParquet returns a file's schema, and the values of each leaf as repetition:definition:value.
func inParquet(t *testing.T, columns []connectors.Column, values ...[]any) (schema, leaves string) {
	f, err := newParquet(connectors.Config{Columns: columns})
	must(t, err)
	var rows []*connectors.Row
	for _, row := range values {
		rows = append(rows, &connectors.Row{Values: row})
	}
	data, err := f.encode(rows)
	must(t, err)
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	if codec := file.Metadata().RowGroups[0].Columns[0].MetaData.Codec.String(); codec != "SNAPPY" {
		t.Errorf("the codec is %s", codec)
	}
	read, texts := make([]parquet.Row, len(rows)), make([]string, len(file.Schema().Columns()))
	if n, err := parquet.NewReader(file).ReadRows(read); n != len(rows) {
		t.Fatalf("%d rows were read: %v", n, err)
	}
	for _, row := range read {
		for _, v := range row {
			text := v.String()
			if v.Kind() == parquet.FixedLenByteArray {
				text = fmt.Sprintf("%x", v.Bytes())
			}
			texts[v.Column()] += fmt.Sprintf("%d:%d:%s ", v.RepetitionLevel(), v.DefinitionLevel(), text)
		}
	}
	return strings.Join(strings.Fields(file.Schema().String()), " "), strings.Join(texts, "| ")
}

func TestParquetTypes(t *testing.T) {
	for _, c := range []struct {
		column       connectors.Column
		value        any
		schema, want string
	}{
		{connectors.Column{Type: "BOOLEAN"}, true, "boolean c", "true"},
		{connectors.Column{Type: "TINYINT"}, int64(-128), "int32 c (INT(8,true))", "-128"},
		{connectors.Column{Type: "SMALLINT"}, int64(300), "int32 c (INT(16,true))", "300"},
		{connectors.Column{Type: "INT"}, int64(-7), "int32 c (INT(32,true))", "-7"},
		{connectors.Column{Type: "BIGINT"}, int64(1 << 40), "int64 c (INT(64,true))", "1099511627776"},
		{connectors.Column{Type: "FLOAT"}, 1.5, "float c", "1.5"},
		{connectors.Column{Type: "DOUBLE"}, -2.25, "double c", "-2.25"},
		{connectors.Column{Type: "STRING"}, "", "binary c (STRING)", ""},
		{connectors.Column{Type: "DECIMAL", Precision: 9, Scale: 2}, "-0.08", "int32 c (DECIMAL(9,2))", "-8"},
		{connectors.Column{Type: "DECIMAL", Precision: 10}, "9999999999", "int64 c (DECIMAL(10,0))", "9999999999"},
		{connectors.Column{Type: "DECIMAL", Precision: 19, Scale: 1}, "-25.6", "fixed_len_byte_array(16) c (DECIMAL(19,1))", strings.Repeat("f", 30) + "00"},
		{connectors.Column{Type: "DATE"}, time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC), "int32 c (DATE)", "-1"},
		{connectors.Column{Type: "TIME"}, time.Second, "int64 c (TIME(isAdjustedToUTC=false,unit=MICROS))", "1000000"},
		{connectors.Column{Type: "TIMESTAMP"}, time.UnixMicro(-1), "int64 c (TIMESTAMP(isAdjustedToUTC=true,unit=MICROS))", "-1"},
	} {
		c.column.Name = "c"
		schema, leaves := inParquet(t, []connectors.Column{c.column}, []any{c.value}, []any{nil})
		if schema != "message row { optional "+c.schema+"; }" || leaves != "0:1:"+c.want+" 0:0:<null> " {
			t.Errorf("%v gives %q with %q", c.column, schema, leaves)
		}
	}
}

func TestParquetNestingAndOrder(t *testing.T) {
	arrayOf := func(name string, element connectors.Column) connectors.Column {
		return connectors.Column{Name: name, Type: "ARRAY", Fields: []connectors.Column{element}}
	}
	element := connectors.Column{Type: "ROW", Fields: []connectors.Column{arrayOf("y", connectors.Column{Type: "STRING"}), {Name: "x", Type: "BOOLEAN"}}}
	schema, leaves := inParquet(t, []connectors.Column{arrayOf("z", element), {Name: "a", Type: "DOUBLE"}},
		[]any{[]any{[]any{[]any{"p", nil}, true}, nil, []any{[]any{}, nil}}, 1.5}, []any{[]any{}, nil}, []any{nil, 2.5})
	if want := "message row { optional group z (LIST) { repeated group list { optional group element { " +
		"optional group y (LIST) { repeated group list { optional binary element (STRING); } } optional boolean x; } } } optional double a; }"; schema != want {
		t.Errorf("the schema is %s", schema)
	}
	if want := "0:6:p 2:5:<null> 1:2:<null> 1:4:<null> 0:1:<null> 0:0:<null> | 0:4:true 1:2:<null> 1:3:<null> 0:1:<null> 0:0:<null> | " +
		"0:1:1.5 0:0:<null> 0:1:2.5 "; leaves != want {
		t.Errorf("the leaves are %s", leaves)
	}
}
