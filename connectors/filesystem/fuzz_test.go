package filesystem

import (
	"bufio"
	"bytes"
	standard "encoding/csv"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/csv"
	"github.com/blinklist/blinklist/connectors/internal/dialect"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

var (
	csvDialects = []connectors.Options{
		{"csv.field-delimiter": ",", "csv.trim-spaces": "false"}, // as encoding/csv reads
		{"csv.field-delimiter": ",", "csv.allow-comments": "true", "csv.null-literal": "-"},
		{"csv.field-delimiter": `\t`, "csv.quote-character": "'"},
		{"csv.field-delimiter": "#", "csv.allow-comments": "true"},
	}
	csvFields = []column.Field{
		{Name: "name", Type: column.Type{Kind: column.String}}, {Name: "x", Type: column.Type{Kind: column.Double}},
		{Name: "at", Type: column.Type{Kind: column.Timestamp}},
	}
)

// FuzzRecords cuts any text into lines and into CSV records. The splitter and the CSV decoder each
// know the syntax, so a file must give the same rows record by record as in one payload.
func FuzzRecords(f *testing.F) {
	f.Add("a,1.5,2024-01-31 13:04\r\n\r\n\"b,\"\"c\"\"\nd\",NA,1700000000\r5\" pipe,x,", uint8(0))
	f.Add("\ufeff# it's \"open\nAT,extra,x,name\n,,-,a\n", uint8(1))
	f.Add("'a\t''b'\t1e3\t\n\t\t\n", uint8(2))
	f.Add("a#1#\n#2#\n\"never closed", uint8(3))
	f.Add("{\"a\":1}\n \n[\n  {}\n]", uint8(0))
	f.Add(`[1, {"a": "]\"}\\"} ,[{}],"x y",null]`, uint8(0))
	f.Add("\xff\xfea\x00,\x001\x00,\x00\n\x00", uint8(0))
	f.Fuzz(func(t *testing.T, content string, choice uint8) {
		opened, _, err := openText(strings.NewReader(content))
		if err != nil {
			return
		}
		var text bytes.Buffer
		if _, err := opened.WriteTo(&text); err != nil || text.Len() > connectors.MaxPayloadBytes {
			return
		}
		checkLines(t, text.String())
		checkDocument(t, text.Bytes())
		_, _, _ = readOpening(text.Bytes(), &dialect.Dialect{Delimiter: ',', Quote: '"'}, csvFields, int(choice%3)-1) // it must not panic
		// The decoder skips these at the start of a payload.
		if lower := strings.ToLower(text.String()); !strings.Contains(lower, "\ufeff") && !strings.Contains(lower, "sep=") {
			checkCSV(t, text.String(), csvDialects[int(choice)%len(csvDialects)])
		}
	})
}

// almostFull leaves a batch room for a few records.
var almostFull = make([]byte, 2*batchBytes)

// split has a buffer that some lines fit and others don't, as the splitter has a way for each.
func split(text string, csv *dialect.Dialect) (records []string, lines []int, err error) {
	s := splitter{text: bufio.NewReaderSize(strings.NewReader(text), 16+len(text)%64), csv: csv}
	for more := true; more; {
		b := Batch{text: almostFull[:batchBytes-1-len(text)%32]}
		more, err = s.fill(&b)
		for _, r := range b.Records {
			records = append(records, string(r.Payload))
		}
		lines = append(lines, b.Lines...)
	}
	return records, lines, err
}

func checkLines(t *testing.T, text string) {
	var want []string
	var wantLines []int
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		if strings.Trim(line, " \t") != "" {
			want, wantLines = append(want, line), append(wantLines, i+1)
		}
	}
	if got, lines, err := split(text, nil); err != nil || !slices.Equal(got, want) || !slices.Equal(lines, wantLines) {
		t.Fatalf("got %q at %d, %v; want %q at %d", got, lines, err, want, wantLines)
	}
}

// checkDocument holds the elements of an array to those that encoding/json finds.
func checkDocument(t *testing.T, text []byte) {
	s := splitter{text: bufio.NewReader(bytes.NewReader(text)), document: true}
	_ = isDocument(text, true) // it must not panic
	var b Batch
	more, err := s.fill(&b)
	var want []json.RawMessage
	if more || json.Unmarshal(text, &want) != nil || want == nil {
		return
	}
	if err != nil || !slices.EqualFunc(b.Records, want, func(m connectors.Message, element json.RawMessage) bool { return bytes.Equal(m.Payload, element) }) {
		t.Fatalf("got %d records, %v; want %q", len(b.Records), err, want)
	}
}

func checkCSV(t *testing.T, text string, options connectors.Options) {
	options = maps.Clone(options)
	options["csv.summary-rows"] = "keep" // which only a file has
	syntax, err := dialect.New(options)
	if err != nil {
		t.Fatal(err)
	}
	whole, wholeErr := decodeCSV(t, options, text)
	records, _, err := split(text, &syntax)
	apart := column.NewBatch(csvFields)
	if err == nil {
		apart, err = decodeCSV(t, options, records...)
	}
	if (err == nil) != (wholeErr == nil) || err == nil && !bytes.Equal(apart.Encode(), whole.Encode()) {
		t.Fatalf("%q give %d rows, %v; in one payload, %d rows, %v", records, apart.Len, err, whole.Len, wholeErr)
	}
	// encoding/csv has no headers, and its own ideas of a carriage return.
	if options["csv.trim-spaces"] == "" || strings.ContainsAny(text, "\rxX") || strings.Contains(strings.ToLower(text), "name") || !utf8.ValidString(text) {
		return
	}
	reader := standard.NewReader(strings.NewReader(text))
	reader.FieldsPerRecord = len(csvFields)
	if want, err := reader.ReadAll(); err == nil {
		want = slices.DeleteFunc(want, func(cells []string) bool { return strings.TrimSpace(strings.Join(cells, "")) == "" })
		if wholeErr != nil || whole.Len != len(want) {
			t.Fatalf("got %d rows, %v; want %q", whole.Len, wholeErr, want)
		}
		for row, cells := range want {
			if got := whole.Columns[0].Bytes(row); string(got) != cells[0] {
				t.Fatalf("row %d starts with %q, want %q", row, got, cells[0])
			}
		}
	}
}

// decodeCSV stops at the first payload that is unusable.
func decodeCSV(t *testing.T, options connectors.Options, payloads ...string) (*column.Batch, error) {
	decoder, err := codec.Of(csv.Format()).NewDecoder(csvFields, options)
	if err != nil {
		t.Fatal(err)
	}
	b := column.NewBatch(csvFields)
	for i := 0; i < len(payloads) && err == nil; i++ {
		var rows, bad int
		rows, err = decoder.Decode([]byte(payloads[i]), b.Columns, func(string) { bad++ })
		b.Len += rows
		if err != nil && rows+bad > 0 || slices.ContainsFunc(b.Columns, func(v *column.Vector) bool { return v.Len() != b.Len }) {
			t.Fatalf("%q: %d rows and %d bad values, with %v, don't match the columns", payloads[i], rows, bad, err)
		}
	}
	return b, err
}
