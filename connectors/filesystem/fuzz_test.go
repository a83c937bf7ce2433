package filesystem

import (
	"bufio"
	"bytes"
	standard "encoding/csv"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/csv"
	"github.com/blinklist/blinklist/connectors/internal/dialect"
	"github.com/blinklist/blinklist/internal/column"
)

var (
	csvDialects = []connectors.Options{
		{},
		{"csv.allow-comments": "true", "csv.null-literal": "-"},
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
	f.Add("\xff\xfea\x00,\x001\x00,\x00\n\x00", uint8(0))
	f.Fuzz(func(t *testing.T, content string, choice uint8) {
		opened, err := openText(strings.NewReader(content))
		if err != nil {
			return
		}
		var text bytes.Buffer
		if _, err := opened.WriteTo(&text); err != nil || text.Len() > connectors.MaxPayloadBytes {
			return
		}
		checkLines(t, text.String())
		if !strings.Contains(text.String(), "\ufeff") { // the decoder skips one at the start of each payload
			checkCSV(t, text.String(), csvDialects[int(choice)%len(csvDialects)])
		}
	})
}

// almostFull leaves a batch room for a few records.
var almostFull = make([]byte, 2*batchBytes)

// split has a buffer that some lines fit and others don't, as the splitter has a way for each.
func split(text string, csv *dialect.Dialect) (records []string, lines []int, err error) {
	s := splitter{text: bufio.NewReaderSize(strings.NewReader(text), 16+len(text)%64), csv: csv}
	s.line = 1 // which passes over the check for one JSON document
	for more := true; more; {
		b := Batch{text: almostFull[:batchBytes-1-len(text)%32]}
		more, err = s.fill(&b)
		for _, r := range b.Records {
			records = append(records, string(r.Payload))
		}
		if lines = append(lines, b.Lines...); csv == nil {
			_ = s.checkJSONLines() // it looks ahead, and must take nothing
		}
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

func checkCSV(t *testing.T, text string, options connectors.Options) {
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
	if len(options) > 0 || strings.ContainsAny(text, "\rxX") || strings.Contains(strings.ToLower(text), "name") || !utf8.ValidString(text) {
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
	decoder, err := csv.Format().NewDecoder(csvFields, options)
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
