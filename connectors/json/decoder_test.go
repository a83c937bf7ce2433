package json

import (
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

var (
	text      = column.Type{Kind: column.String}
	double    = column.Type{Kind: column.Double}
	bigint    = column.Type{Kind: column.BigInt}
	timestamp = column.Type{Kind: column.Timestamp, Precision: 3}
)

func field(name string, t column.Type) column.Field { return column.Field{Name: name, Type: t} }

func rowOf(fields ...column.Field) column.Type { return column.Type{Kind: column.Row, Fields: fields} }

// decode returns the rows as JSON. The vectors start with a row, which must stay as it is.
func decode(t *testing.T, fields []column.Field, options connectors.Options, payload string) (rows, bad []string, err error) {
	t.Helper()
	d, err := codec.Of(Format()).NewDecoder(fields, options)
	if err != nil {
		t.Fatal(err)
	}
	e, err := codec.Of(Format()).NewEncoder(fields, nil)
	if err != nil {
		t.Fatal(err)
	}
	b := column.NewBatch(fields)
	for _, v := range b.Columns {
		v.AppendNull()
	}
	size := b.Size()
	n, err := d.Decode([]byte(payload), b.Columns, func(reason string) { bad = append(bad, reason) })
	if err != nil && (n != 0 || len(bad) != 0 || b.Size() != size) {
		t.Fatalf("%q: an error came with %d rows, %d bytes and the bad values %q", payload, n, b.Size()-size, bad)
	}
	for _, v := range b.Columns {
		if v.Len() != 1+n || !v.Nulls[0] {
			t.Fatalf("%q: a column has %d rows, want %d", payload, v.Len(), 1+n)
		}
	}
	for row := range n {
		rows = append(rows, string(e.Append(nil, b, 1+row)))
	}
	return rows, bad, err
}

func TestDecode(t *testing.T) {
	flat := []column.Field{field("id", bigint), field("v", double)}
	nested := []column.Field{
		field("switch:0", rowOf(field("on", column.Type{Kind: column.Boolean}), field("tags", column.ArrayOf(text)))),
		field("rx", column.ArrayOf(rowOf(field("rssi", bigint)))),
	}
	texts := []column.Field{field("é", text)}
	for _, c := range []struct {
		name          string
		fields        []column.Field
		payload, rows string
		bad           []string
	}{
		{"exact ids", flat, `{"v":1,"id":9007199254740993}`, `{"id":9007199254740993,"v":1.0}`, nil},
		{"numbers in strings", flat, `{"id":"7","v":"3.5"}`, `{"id":7,"v":3.5}`, nil},
		{"null and absent", flat, `{"id":null}`, `{"id":null,"v":null}`, nil},
		{"undeclared", flat, "\ufeff { \"x\" : [{\"id\":1}, \"}\\\"\", -1e5, NaN] ,\r\n\"id\" : 2 }\n", `{"id":2,"v":null}`, nil},
		{"last key wins", flat, `{"id":1,"v":2,"id":3,"v":null}`, `{"id":3,"v":null}`, nil},
		{"array of rows", flat, `[{"id":1},{"v":2}]`, `{"id":1,"v":null} {"id":null,"v":2.0}`, nil},
		{"empty array", flat, `[]`, ``, nil},
		{"no columns", nil, `[{"id":1},{}]`, `{} {}`, nil},
		{"bad value", flat, `{"id":1,"v":"N"}`, `{"id":1,"v":null}`, []string{`column v: "N" is not a valid DOUBLE`}},
		{"wrong shapes", flat, `{"id":[1],"v":true}`, `{"id":null,"v":null}`, []string{`column id: "[1]"`, `column v: "true"`}},
		{
			"failed readings", flat, `[{"id":1,"v":nan},{"v":-Infinity},{"v":"NaN"}]`, `{"id":1,"v":null} {"id":null,"v":null} {"id":null,"v":null}`,
			[]string{`column v: "nan" is not a finite number`, `column v: "-Infinity"`, `column v: "NaN"`},
		},
		{"escapes", texts, `{"\u00e9":"\ud83d\ude00\n\/\ud800"}`, `{"é":"😀\n/�"}`, nil},
		{"JSON text", texts, `[{"é":1.50},{"é":true},{"é":{ "a b": [1, "\\" ] }}]`, `{"é":"1.50"} {"é":"true"} {"é":"{\"a b\":[1,\"\\\\\"]}"}`, nil},
		{"not UTF-8", texts, "{\"é\":\"\xff\"}", `{"é":null}`, []string{`column é: "\xff"`}},
		{
			"nested", nested, `{"rx":[{"rssi":1}],"switch:0":{"tags":["a",null]},"rx":[{"rssi":-70.0},null,{}]}`,
			`{"switch:0":{"on":null,"tags":["a",null]},"rx":[{"rssi":-70},null,{"rssi":null}]}`, nil,
		},
		{
			"bad nested values", nested, `{"switch:0":{"on":true,"tags":"a"},"rx":[{"rssi":0.5},3]}`,
			`{"switch:0":{"on":true,"tags":null},"rx":[{"rssi":null},null]}`,
			[]string{`column switch:0.tags: "a"`, `column rx[].rssi: "0.5"`, `column rx[]: "3"`},
		},
	} {
		rows, bad, err := decode(t, c.fields, nil, c.payload)
		if got := strings.Join(rows, " "); err != nil || got != c.rows || !slices.EqualFunc(bad, c.bad, strings.HasPrefix) {
			t.Errorf("%s: got %s, %q, %v; want %s, %q", c.name, got, bad, err, c.rows, c.bad)
		}
	}
}

func TestUnusablePayloads(t *testing.T) {
	fields := []column.Field{field("v", double), field("r", rowOf(field("a", column.ArrayOf(text))))}
	for payload, want := range map[string]string{
		``:                     "byte 0: the payload is empty",
		`???`:                  `byte 0: expected an object or an array of objects, found "???"`,
		`21.5`:                 "byte 0: expected an object",
		`[{"v":"N"},2]`:        "byte 11: expected an object for each row",
		`{"v":1}{"v":2}`:       "byte 7: expected the end of the payload",
		"{}\x00":               `byte 2: expected the end of the payload, found "\x00"`,
		`{"v":1,}`:             "byte 7: expected a name in double quotes",
		`{"v":01}`:             "byte 6: expected ',' or '}'",
		`{"x":1.}`:             "byte 7: expected a digit",
		`{"x":True}`:           "byte 5: expected a value",
		`{"x":"C:\data"}`:      "byte 8: expected an escape",
		"{\"x\":\"a\nb\"}":     "byte 7: a string holds the control character",
		`{"r":{"a":["b","c`:    "byte 17: the payload ends where a closing quote should follow",
		nestedTo(maxDepth + 1): "nested more than 64 deep",
	} {
		if _, _, err := decode(t, fields, nil, payload); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", payload, err, want)
		}
	}
	if _, _, err := decode(t, fields, nil, nestedTo(maxDepth)); err != nil {
		t.Errorf("at the nesting limit: %v", err)
	}
	whole := `[{"v":"N","x":[true,-1.5e3],"r":{"a":["\u00e9"]}}]`
	for size := range len(whole) {
		if _, _, err := decode(t, fields, nil, whole[:size]); err == nil {
			t.Errorf("%q is accepted", whole[:size])
		}
	}
}

func nestedTo(depth int) string {
	return strings.Repeat(`{"x":`, depth) + "1" + strings.Repeat("}", depth)
}

func TestTimeOptions(t *testing.T) {
	for _, c := range []struct{ option, value, ts, want string }{
		{"json.timestamp-format.standard", "SQL", `"2024-07-01T12:00:00Z"`, `"2024-07-01T12:00:00.000Z"`},
		{"json.time-zone", "Europe/Berlin", `"2024-07-01 12:00:00"`, `"2024-07-01T10:00:00.000Z"`},
		{"json.time-zone", "Europe/Berlin", `"2024-01-01 12:00:00"`, `"2024-01-01T11:00:00.000Z"`},
		{"json.time-zone", "-03:30", `"2024-01-01 12:00:00"`, `"2024-01-01T15:30:00.000Z"`},
		{"json.timestamp-unit", "ms", `2500`, `"1970-01-01T00:00:02.500Z"`},
		{"json.timestamp-unit", "ms", `1700000000`, `null`},
	} {
		rows, bad, err := decode(t, []column.Field{field("ts", timestamp)}, connectors.Options{c.option: c.value}, `{"ts":`+c.ts+`}`)
		if err != nil || rows[0] != `{"ts":`+c.want+`}` || (len(bad) == 1) != (c.want == "null") {
			t.Errorf("%v: got %s, %q, %v", c, rows, bad, err)
		}
	}
}

func TestRefusedOptions(t *testing.T) {
	for _, c := range [][2]string{
		{"json.ignore-parse-errors", "false"}, {"json.fail-on-missing-field", "true"}, {"json.timestamp-unit", "h"},
		{"json.time-zone", "Local"}, {"json.time-zone", "Mars/Olympus"}, {"json.timestamp-format.standard", "RFC"},
	} {
		if _, err := codec.Of(Format()).NewDecoder(nil, connectors.Options{c[0]: c[1]}); err == nil || !strings.Contains(err.Error(), c[0]) {
			t.Errorf("reading with %v: %v", c, err)
		}
	}
	for _, c := range [][2]string{{"json.timestamp-unit", "ms"}, {"json.timestamp-format.standard", "SQL"}} {
		if _, err := codec.Of(Format()).NewEncoder(nil, connectors.Options{c[0]: c[1]}); err == nil || !strings.Contains(err.Error(), c[0]) {
			t.Errorf("writing with %v: %v", c, err)
		}
	}
}

// fleetDecoding returns a function that decodes one typical message into three of its six fields.
func fleetDecoding(t testing.TB) func() {
	payload := []byte(`{"device":"d0007","site":"s03","ts":1712345678901,"temperature":19.84,"humidity":51.6,"voltage":3.02}`)
	fields := []column.Field{field("device", text), field("ts", timestamp), field("temperature", double)}
	d, err := codec.Of(Format()).NewDecoder(fields, nil)
	if err != nil {
		t.Fatal(err)
	}
	b, bad := column.NewBatch(fields), func(reason string) { t.Fatal(reason) }
	return func() {
		if b.Columns[0].Len() == 1024 {
			b.Reset()
		}
		if rows, err := d.Decode(payload, b.Columns, bad); rows != 1 || err != nil {
			t.Fatal(rows, err)
		}
	}
}

func TestDecodeDoesNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(5000, fleetDecoding(t)); n != 0 {
		t.Errorf("a message takes %v allocations", n)
	}
}

func BenchmarkDecode(b *testing.B) {
	decodeOne := fleetDecoding(b)
	b.ReportAllocs()
	for b.Loop() {
		decodeOne()
	}
}
