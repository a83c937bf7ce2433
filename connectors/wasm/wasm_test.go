package wasm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/plugintest"
)

func TestOutputBecomesRowsByTheRulesOfJSON(t *testing.T) {
	const array, row, end, two, nan = "\x08", "\x09", "\x0a", "\x03\x02\x00\x00\x00\x00\x00\x00\x00", "\x04\x00\x00\x00\x00\x00\x00\xf8\x7f"
	text := func(s string) string { return string(plugins.AppendSized(nil, plugins.Text, s)) }
	fields := []column.Field{
		{Name: "v", Type: column.Type{Kind: column.Double}}, {Name: "s", Type: column.Type{Kind: column.String}},
		{Name: "ts", Type: column.Type{Kind: column.Timestamp, Precision: 6}},
	}
	format := withPlugins([]*plugins.Plugin{plugintest.Decoder(t, plugintest.Guest(t, 1), "verbatim@1")})
	decoder, err := format.NewDecoder(fields, connectors.Options{plugins.ModuleOption: "guest.wasm", plugins.FunctionOption: "verbatim@1"})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]string{
		{"\x00", "0 rows"}, {array + end, "0 rows"},
		{row + text("v") + two + text("ts") + "\x07" + two[1:] + text("other") + "\x02" + end, `1 rows{"v":2.0,"s":null,"ts":"1970-01-01T00:00:00.000002Z"}`},
		{array + row + text("s") + "\x06\x01\x00\x00\x00\xff" + end + row + text("s") + array + text(`"[`) + "\x01" + row + end + end + end + end,
			`2 rows{"v":null,"s":"/w==","ts":null}{"v":null,"s":"[\"\\\"[\",false,{}]","ts":null}`},
		{row + text("v") + nan + end, `bad value 1 rows{"v":null`},
		{row + text("s") + text("\xff") + end, `bad value 1 rows{"v":null,"s":null`},
		{row + text("ts") + "\x07" + strings.Repeat("\x7f", 8) + end, `bad value 1 rows`},
		{two, "0 rows verbatim@1: it gave neither a row"}, {array + row + end + two + end, "0 rows verbatim@1: it gave neither a row"},
		{array + row + text("v") + two + end, "0 rows verbatim@1: what it wrote is not"}, {row + text("v") + end, "0 rows verbatim@1: what it wrote is not"},
		{row + text("s") + strings.Repeat(array, 70) + strings.Repeat(end, 71), "0 rows verbatim@1: what it wrote is not"},
		{array + strings.Repeat(row+end, maxRows+1) + end, "0 rows verbatim@1: it gave more than 50000 rows"},
	} {
		b, got := column.NewBatch(fields), ""
		rows, err := decoder.Decode([]byte(c[0]), b.Columns, func(string) { got += "bad value " })
		got += fmt.Sprint(rows, " rows")
		for i := range b.Columns[0].Len() {
			got += string(column.AppendJSONObject(nil, fields, b.Columns, i))
		}
		if got = fmt.Sprint(got, " ", err); !strings.HasPrefix(got, c[1]) {
			t.Errorf("%.80q\n got: %s\nwant: %s", c[0], got, c[1])
		}
	}
}
