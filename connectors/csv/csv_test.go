package csv

import (
	"bytes"
	"encoding/csv"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

var (
	text     = column.Type{Kind: column.String}
	readings = []column.Field{{Name: "station", Type: text}, {Name: "pm25", Type: column.Type{Kind: column.Double}}}
)

// transcript feeds payloads to one decoder, and lists its rows, bad values and errors.
func transcript(t *testing.T, fields []column.Field, options connectors.Options, payloads []string) (lines []string) {
	t.Helper()
	d, err := codec.Of(Format()).NewDecoder(fields, options)
	if err != nil {
		t.Fatal(err)
	}
	for _, payload := range payloads {
		rows := column.NewVector(column.Type{Kind: column.Row, Fields: fields})
		n, err := d.Decode([]byte(payload), rows.Children, func(reason string) { lines = append(lines, "bad: "+reason) })
		if err != nil {
			lines = append(lines, "error: "+err.Error())
		}
		for _, v := range rows.Children {
			if v.Len() != n {
				t.Fatalf("%q: a column has %d rows, want %d", payload, v.Len(), n)
			}
		}
		for row := range n {
			rows.AppendNested()
			lines = append(lines, string(rows.AppendText(nil, row)))
		}
	}
	return lines
}

func TestDecode(t *testing.T) {
	type lines = []string
	for _, c := range []struct {
		name           string
		options        connectors.Options
		payloads, want lines
	}{
		{"by position", nil, lines{"\ufeffa,1\r\n\r\n,\nb, 2.5 \rc,3"}, lines{"(a, 1.0)", "(b, 2.5)", "(c, 3.0)"}},
		{"quotes", nil, lines{"\"a,\"\"b\"\"\nc\",\"1\"", `5" pipe,2`}, lines{"(a,\"b\"\nc, 1.0)", `(5" pipe, 2.0)`}},
		{"missing values", nil, lines{"NA,NA\n,n/a\nnull,NaN\na,"}, lines{"(NA, NULL)", "(NULL, NULL)", "(null, NULL)", "(a, NULL)"}},
		{"null literal", connectors.Options{"csv.null-literal": "-999"}, lines{"-999,-999"}, lines{"(NULL, NULL)"}},
		{"header", nil, lines{`"PM25",No, Station`, "1,7,a", "2,b"}, lines{"(a, 1.0)", "error: 2 fields where the header has 3 columns"}},
		{"header with a mistake", nil, lines{"PM2.5,station"}, lines{"looks like a header, but it lacks pm25"}},
		{"header with a repeat", nil, lines{"pm25,station,pm25"}, lines{"which field is column pm25"}},
		{"a name as a value", nil, lines{"station,1"}, lines{"(station, 1.0)"}},
		{"title", nil, lines{"Air quality", "pm25,station", "1,a"}, lines{"it may be a title", "(a, 1.0)"}},
		{"an error changes nothing", nil, lines{"pm25,station\nN,a\n1", "b,2"}, lines{"error: record 3: 1 field", "(b, 2.0)"}},
		{"semicolons", nil, lines{"a;1", `"a";1`}, lines{"set 'csv.field-delimiter' = ';'", "set 'csv.field-delimiter' = ';'"}},
		{"tabs", connectors.Options{"csv.field-delimiter": `\t`}, lines{"a,b\t1", "a,1"}, lines{"(a,b, 1.0)", "if commas separate"}},
		{"decimal comma", connectors.Options{"csv.field-delimiter": ";"}, lines{"a;1,5"}, lines{"decimal commas", "(a, NULL)"}},
		{"two readings", nil, lines{"a;1,5", "a;b,5"}, lines{"may be decimal commas", "(a;b, 5.0)"}},
		{"thousands point", connectors.Options{"csv.field-delimiter": ";"}, lines{"a;1.200\nb;0.125"}, lines{"may part thousands", "(a, NULL)", "(b, 0.125)"}},
		{
			"declared separators", connectors.Options{"csv.decimal-separator": ",", "csv.thousands-separator": "."},
			lines{"station;pm25\na;-1.200\nb;1.5\nc;1,5E3"}, lines{`"1.5" is not a number such as 21,5`, "(a, -1200.0)", "(b, NULL)", "(c, 1500.0)"},
		},
		{"a device's total", nil, lines{"station,pm25\na,1\ntotal,2"}, lines{"(a, 1.0)", "(total, 2.0)"}},
		{"unquoted decimal comma", nil, lines{"a,1,5"}, lines{"3 fields where the table has 2 columns"}},
		{"bad value", nil, lines{"a,N"}, lines{`bad: column pm25: "N"`, "(a, NULL)"}},
		{"broken quotes", nil, lines{`"a,1`, `"a"b",1`}, lines{"never closed", "must be doubled"}},
		{"other quotes", connectors.Options{"csv.quote-character": "'"}, lines{`'a,''"',1`}, lines{`(a,'", 1.0)`}},
		{"comments", connectors.Options{"csv.allow-comments": "true"}, lines{"# a,\"b\na,1\n#"}, lines{"(a, 1.0)"}},
		{"comments not allowed", nil, lines{"# note"}, lines{"'csv.allow-comments'"}},
	} {
		if got := transcript(t, readings, c.options, c.payloads); !slices.EqualFunc(got, c.want, strings.Contains) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestTimes(t *testing.T) {
	fields := []column.Field{{Name: "ts", Type: column.Type{Kind: column.Timestamp}}}
	options := connectors.Options{"csv.time-zone": "+08:00", "csv.timestamp-unit": "ms"}
	got := transcript(t, fields, options, []string{"2024-01-02 08:00", "2000", "01/02/2024"})
	want := []string{"(2024-01-02 00:00:00)", "(1970-01-01 00:00:02)", `bad: column ts: "01/02/2024"`, "(NULL)"}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTimesWithTheYearLast(t *testing.T) {
	fields := []column.Field{{Name: "ts", Type: column.Type{Kind: column.Timestamp}}}
	got := transcript(t, fields, connectors.Options{"csv.date-order": "mdy"}, []string{"1/2/2024 12:05 AM", "1/2/2024 1:05:06 pm +01:00", "13/2/2024"})
	want := []string{"(2024-01-02 00:05:00)", "(2024-01-02 12:05:06)", `bad: column ts: "13/2/2024"`, "(NULL)"}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSpreadsheetDayNumberIsNotTakenForSeconds(t *testing.T) {
	fields := []column.Field{{Name: "ts", Type: column.Type{Kind: column.Timestamp}}}
	got := transcript(t, fields, nil, []string{"46037.42"})
	got = append(got, transcript(t, fields, connectors.Options{"csv.timestamp-unit": "s"}, []string{"46037"})...)
	want := []string{`bad: column ts: "46037.42" may be a spreadsheet's day number`, "(NULL)", "(1970-01-01 12:47:17)"}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoColumns(t *testing.T) {
	if got := transcript(t, nil, nil, []string{"a,b\nc"}); len(got) != 2 {
		t.Errorf("got %q, want two rows", got)
	}
}

func TestRefusedTables(t *testing.T) {
	for _, c := range [][2]string{
		{"csv.field-delimiter", "||"}, {"csv.field-delimiter", "\n"}, {"csv.quote-character", ","},
		{"csv.allow-comments", "yes"}, {"csv.ignore-parse-errors", "false"},
		{"csv.thousands-separator", "."}, {"csv.charset", "gbk"},
	} {
		if _, err := codec.Of(Format()).NewDecoder(readings, connectors.Options{c[0]: c[1]}); err == nil || !strings.Contains(err.Error(), c[0]) {
			t.Errorf("%q: %v", c, err)
		}
	}
	_, err := codec.Of(Format()).NewDecoder([]column.Field{{Name: "tags", Type: column.ArrayOf(text)}}, nil)
	if err == nil || !strings.Contains(err.Error(), "column tags") {
		t.Errorf("an ARRAY column: %v", err)
	}
}

func TestReadsWhatEncodingCSVWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	cell := func() string {
		value := "x"
		for range random.IntN(6) {
			piece := []string{`"`, ",", "\n", "\r", " ", "é", "#"}[random.IntN(7)]
			value = []string{piece + value, value + piece}[random.IntN(2)]
		}
		return value
	}
	var (
		file    bytes.Buffer
		records [][]string
		want    []string
	)
	for range 500 {
		a, b := cell(), cell()
		records, want = append(records, []string{a, b}), append(want, "("+a+", "+b+")")
	}
	if err := csv.NewWriter(&file).WriteAll(records); err != nil {
		t.Fatal(err)
	}
	got := transcript(t, []column.Field{{Name: "a", Type: text}, {Name: "b", Type: text}}, nil, []string{file.String()})
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
