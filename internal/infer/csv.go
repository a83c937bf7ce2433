package infer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

const (
	decimalOption   = "csv.decimal-separator"
	thousandsOption = "csv.thousands-separator"
	dateOption      = "csv.date-order"
)

// cells is the outcome of reading a sample with every column as text.
type cells struct {
	root *shape
	flaws
}

func (t *table) fromCSV(ctx context.Context, format codec.Format, f *feed) error {
	l := guessLayout(f.first, t.options, f.live)
	columns := l.columns(t)
	if len(columns) == 0 {
		return errors.New("no field has a name that a column can have")
	}
	if !l.hasHeader && l.line > 1 && !f.live {
		t.options = with(t.options, connectors.Options{"skip-lines": strconv.Itoa(l.line - 1)})
	}
	best, err := readCells(ctx, format, t.options, columns, f)
	if err != nil && !f.live { // what is above the table may be in doubt
		t.options = with(t.options, connectors.Options{"skip-lines": strconv.Itoa(l.line - 1)})
		best, err = readCells(ctx, format, t.options, columns, f)
	}
	if err != nil {
		return err
	}
	for _, fix := range []struct{ option, value, note string }{
		{"csv.charset", "windows-1252", "The text is not UTF-8. Its charset is assumed: check the accents."},
		{"csv.allow-trailing-comma", "true", "Some records end in empty fields."},
		{"csv.summary-rows", "skip", "Some records look like totals or notes. If they are data, set 'csv.summary-rows' = 'keep'."},
	} {
		if best.count == 0 {
			break
		}
		options := with(t.options, connectors.Options{fix.option: fix.value})
		if trial, err := readCells(ctx, format, options, columns, f); err == nil && (trial.count < best.count || trial.root.objects > best.root.objects) {
			best, t.options = trial, options
			t.note("%s", fix.note)
		}
	}
	if best.root.objects == 0 && best.count > 0 {
		return errors.New(best.first)
	}
	best.report(t)
	t.chooseSpelling(format, best.root, decimalOption, "1.234 or 1,234", []connectors.Options{
		{decimalOption: "."}, {decimalOption: ","}, {decimalOption: ".", thousandsOption: ","}, {decimalOption: ",", thousandsOption: "."},
		{decimalOption: ".", thousandsOption: " "}, {decimalOption: ",", thousandsOption: " "}, {decimalOption: ".", thousandsOption: "'"},
	})
	t.chooseSpelling(format, best.root, dateOption, "01/02/2024", []connectors.Options{{dateOption: "dmy"}, {dateOption: "mdy"}})
	y := typist{fits: fitsAsCell(format, t.options), complete: !f.live && !f.partial}
	if t.options[decimalOption]+t.options[thousandsOption] != "" {
		y.separators = cmp.Or(t.options[decimalOption], ".") + t.options[thousandsOption]
	}
	t.declare(best.root, y, f.live)
	return nil
}

// with returns options and those of more that it lacks.
func with(options, more connectors.Options) connectors.Options {
	all := maps.Clone(more)
	maps.Copy(all, options)
	return all
}

func readCells(ctx context.Context, format codec.Format, options connectors.Options, columns []field, f *feed) (cells, error) {
	c := cells{root: &shape{}}
	for _, f := range columns {
		c.root.fields = append(c.root.fields, &shape{name: f.Name, textual: true})
	}
	err := f.decode(ctx, format, options, columns, &c.flaws, func(b *column.Batch, row int) {
		c.root.objects++
		for i, v := range b.Columns {
			if !v.Nulls[row] {
				c.root.fields[i].addScalar(v.Bytes(row))
			}
		}
	})
	return c, err
}

// fitsAsCell tries a value on the format's own decoder.
func fitsAsCell(format codec.Format, options connectors.Options) func(string, column.Type) (fits, null bool) {
	options = with(connectors.Options{"csv.charset": "utf-8", "csv.quote-character": `"`, "csv.summary-rows": "keep"}, options)
	delimiter := strings.ReplaceAll(cmp.Or(options["csv.field-delimiter"], ","), `\t`, "\t")
	decoders := map[string]codec.Decoder{}
	return func(text string, t column.Type) (fits, null bool) {
		fields := []field{{Name: "\x00", Type: t}, {Name: "\x01", Type: column.Type{Kind: column.String}}}
		var err error
		if decoders[t.String()] == nil {
			if decoders[t.String()], err = format.NewDecoder(fields, options); err != nil {
				delete(decoders, t.String())
				return false, false
			}
		}
		b, fits := column.NewBatch(fields), true
		record := fmt.Appendf(nil, `"%s"%s""""`, strings.ReplaceAll(text, `"`, `""`), delimiter) // which is never blank
		if rows, err := decoders[t.String()].Decode(record, b.Columns, func(string) { fits = false }); err != nil || rows != 1 {
			return false, false
		}
		return fits, fits && b.Columns[0].Nulls[0]
	}
}

// chooseSpelling sets the options under which most columns have a type other than STRING. If two
// that differ in the deciding option do equally well, it sets none, and says so.
func (t *table) chooseSpelling(format codec.Format, root *shape, deciding, example string, choices []connectors.Options) {
	typed := func(options connectors.Options) (n int) {
		y := typist{fits: fitsAsCell(format, options)}
		for _, s := range root.fields {
			if y.scalar(s).Kind != column.String {
				n++
			}
		}
		return n
	}
	plain := typed(t.options)
	best, most, rival := t.options, plain, ""
	for _, choice := range choices {
		options := with(t.options, choice)
		if n := typed(options); n > most {
			best, most, rival = options, n, ""
		} else if n == most && n > plain && options[deciding] != best[deciding] {
			rival = options[deciding]
		}
	}
	if rival == "" {
		t.options = best
		return
	}
	t.note("Values such as %s have two meanings, and are left as text. Add --option %s=%s or %[2]s=%[4]s to say which.", example, deciding, best[deciding], rival)
}
