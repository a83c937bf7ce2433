package csv

import (
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

func TestEncoder(t *testing.T) {
	fields := []column.Field{{Name: "s", Type: column.Type{Kind: column.String}}, {Name: "x", Type: column.Type{Kind: column.Double}}}
	b := column.NewBatch(fields)
	b.Columns[0].AppendNull()
	b.Columns[1].AppendNull()
	for _, text := range []string{"", "NA", `a|"b'`, "=1+1", "-5", " c"} {
		b.Columns[0].AppendString(text)
		b.Columns[1].AppendFloat(-1.5)
	}
	for _, c := range []struct {
		options connectors.Options
		want    string
	}{
		{nil, `, / "",-1.5 / NA,-1.5 / "a|""b'",-1.5 / "'=1+1",-1.5 / -5,-1.5 / " c",-1.5`},
		{
			connectors.Options{"csv.field-delimiter": "|", "csv.quote-character": "'", nullOption: "NA"},
			`NA|NA / ''|-1.5 / 'NA'|-1.5 / 'a|"b'''|-1.5 / '''=1+1'|-1.5 / -5|-1.5 / ' c'|-1.5`,
		},
		{
			connectors.Options{formulasOption: "false", "csv.decimal-separator": ","},
			`, / "","-1,5" / NA,"-1,5" / "a|""b'","-1,5" / =1+1,"-1,5" / -5,"-1,5" / " c","-1,5"`,
		},
		{connectors.Options{"csv.time-zone": "UTC"}, "'csv.time-zone' applies only to reading"},
		{connectors.Options{nullOption: "a,b"}, "can't hold the delimiter"},
		{connectors.Options{formulasOption: "no"}, "expected 'true' or 'false'"},
	} {
		encoder, err := codec.Of(Format()).NewEncoder(fields, c.options)
		if err != nil {
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("%v: %v, want %s", c.options, err, c.want)
			}
			continue
		}
		var records []string
		for row := range b.Columns[0].Nulls {
			records = append(records, string(encoder.Append(nil, b, row)))
		}
		if got := strings.Join(records, " / "); got != c.want {
			t.Errorf("%v:\n got %s\nwant %s", c.options, got, c.want)
		}
	}
}

func TestQuotesMeanTextOnlyWhereTheyAreSpared(t *testing.T) {
	fields := []column.Field{{Name: "s", Type: column.Type{Kind: column.String}}, {Name: "n", Type: column.Type{Kind: column.Int}}}
	for header, want := range map[string][]bool{"s,n": {false, false, true, true}, `"s","n"`: {true, true, true, true}} {
		decoder, err := codec.Of(Format()).NewDecoder(fields, connectors.Options{nullOption: "NA"})
		if err != nil {
			t.Fatal(err)
		}
		b := column.NewBatch(fields)
		_, err = decoder.Decode([]byte(header+"\n\"\",1\n\"NA\",2\n,3\nNA,4"), b.Columns, func(reason string) { t.Error(reason) })
		if got := b.Columns[0].Nulls; err != nil || !slices.Equal(got, want) {
			t.Errorf("below %s, the NULLs are %v: %v", header, got, err)
		}
	}
}
