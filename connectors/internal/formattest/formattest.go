// Package formattest runs a format's decoder, and holds it to what every decoder promises.
package formattest

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// Arrival is when every payload arrives.
var Arrival = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

// Fields returns the columns of a CREATE TABLE's list.
func Fields(t testing.TB, columns string) (fields []column.Field) {
	t.Helper()
	statements, err := sql.Parse(sql.NewSource("test.sql", "CREATE TABLE t ("+columns+")"))
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range statements[0].(*sql.CreateTable).Columns {
		fields = append(fields, column.Field{Name: d.Name.Text, Type: d.Type})
	}
	return fields
}

// Table is a decoder with its columns.
type Table struct {
	t       testing.TB
	decoder codec.Decoder
	rows    *column.Batch
}

// New returns a table of which a job reads all but the unread columns.
func New(t testing.TB, format connectors.Format, columns string, options connectors.Options, unread ...string) *Table {
	t.Helper()
	fields := Fields(t, columns)
	rows := column.NewBatch(fields)
	for i, f := range fields {
		if slices.Contains(unread, f.Name) {
			fields[i].Type = f.Type.Unread()
		}
	}
	decoder, err := codec.Of(format).NewDecoder(fields, options)
	if err != nil {
		t.Fatal(err)
	}
	return &Table{t, decoder, rows}
}

// decode starts from one row, which must stay as it is.
func (t *Table) decode(payload []byte, badValue func(string)) (int, error) {
	t.rows.Reset()
	for _, v := range t.rows.Columns {
		v.AppendNull()
	}
	if decoder, asks := t.decoder.(codec.EnvelopeDecoder); asks {
		decoder.SetEnvelope(nil, Arrival.UnixMicro())
	}
	return t.decoder.Decode(payload, t.rows.Columns, badValue)
}

// Outcome spells each row as a JSON array, and then the bad values or the error.
func (t *Table) Outcome(payload []byte) string {
	t.t.Helper()
	var rows, problems []string
	count, err := t.decode(payload, func(reason string) { problems = append(problems, "bad: "+reason) })
	if err != nil {
		if count > 0 || len(problems) > 0 {
			t.t.Fatalf("%q: an error came with %d rows and %q", payload, count, problems)
		}
		problems = []string{"error: " + err.Error()}
	}
	for _, v := range t.rows.Columns {
		if v.Len() != 1+count || !v.Nulls[0] {
			t.t.Fatalf("%q: a column has %d rows, want %d", payload, v.Len(), 1+count)
		}
	}
	for row := 1; row <= count; row++ {
		var values []string
		for _, v := range t.rows.Columns {
			if v.Type.Reading().JSON && !v.Nulls[row] && !json.Valid(v.Bytes(row)) {
				t.t.Fatalf("%q: a JSON column holds %q", payload, v.Bytes(row))
			}
			values = append(values, string(v.AppendJSON(nil, row)))
		}
		rows = append(rows, "["+strings.Join(values, ",")+"]")
	}
	return strings.Join(append(rows, problems...), " ")
}

// Expect checks each payload's Outcome. The last bad value, or the error, may be cut short.
func (t *Table) Expect(outcomes map[string]string) {
	t.t.Helper()
	for payload, want := range outcomes {
		got := t.Outcome([]byte(payload))
		rest, starts := strings.CutPrefix(got, want)
		if mayBeCut := strings.Contains(want, "bad: ") || strings.HasPrefix(want, "error: "); !starts || rest != "" && !mayBeCut || strings.Contains(rest, "bad: ") {
			t.t.Errorf("%.200q\n got: %.400s\nwant: %s", payload, got, want)
		}
	}
}

// ExpectNoAllocation checks a payload that has nothing wrong with it.
func (t *Table) ExpectNoAllocation(payload string) {
	t.t.Helper()
	data, badValue := []byte(payload), func(reason string) { t.t.Error(reason) }
	if allocations := testing.AllocsPerRun(10, func() {
		if rows, err := t.decode(data, badValue); rows == 0 || err != nil {
			t.t.Fatalf("%q gives %d rows: %v", payload, rows, err)
		}
	}); allocations > 0 {
		t.t.Errorf("%q takes %v allocations", payload, allocations)
	}
}

// Fuzz checks that any payload keeps the promises, and means the same whatever came before it.
func Fuzz(f *testing.F, format connectors.Format, columns string) {
	used := New(f, format, columns, nil)
	f.Fuzz(func(t *testing.T, payload []byte) {
		used.t = t
		if got, want := used.Outcome(payload), New(t, format, columns, nil).Outcome(payload); got != want {
			t.Errorf("%q\nafter others: %s\nalone: %s", payload, got, want)
		}
	})
}
