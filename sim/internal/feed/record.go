package feed

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/csv"
	"github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

const (
	// noValue stands in a topic for a field that a record lacks, and for each character that a level can't hold.
	noValue       = '_'
	maxFieldBytes = 256
)

// decoder reads each payload on its own, as a gateway does.
type decoder struct {
	codec.Decoder
	rows *column.Batch
	// badValue says why the first value that didn't fit its column didn't.
	badValue string
}

func newDecoder(format connectors.Format, options connectors.Options, columns []column.Field) (*decoder, error) {
	inner, err := codec.Of(format).NewDecoder(columns, options)
	return &decoder{Decoder: inner, rows: column.NewBatch(columns)}, err
}

func (d *decoder) decode(payload []byte) (rows int, err error) {
	if learner, learns := d.Decoder.(codec.Forgetter); learns {
		learner.Forget()
	}
	d.rows.Reset()
	return d.Decode(payload, d.rows.Columns, func(reason string) { d.badValue = cmp.Or(d.badValue, reason) })
}

// recordReader looks into a file's records with the table's own format.
type recordReader struct {
	topic   scenario.Template
	gateway string
	table   *decoder
	// withFields also reads the topic's fields, as text. It is nil if there are none.
	withFields *decoder
	// anyRow, for CSV only, has no columns, so that no record is a header to it.
	anyRow *decoder
	// fields has the column of each of the topic's fields, and seen those that have had a value.
	fields map[string]int
	seen   map[string]bool
}

func newRecordReader(formatName string, options connectors.Options, columns []column.Field, topic scenario.Template, gateway string) (*recordReader, error) {
	r := &recordReader{topic: topic, gateway: gateway, fields: map[string]int{}, seen: map[string]bool{}}
	var err error
	format := json.Format()
	if formatName == codec.Of(csv.Format()).Name {
		format = csv.Format()
		r.anyRow, err = newDecoder(format, options, nil)
	} else if formatName != codec.Of(format).Name {
		err = fmt.Errorf("its table's format is %s, and only files of json or csv are read", formatName)
	}
	if err == nil {
		r.table, err = newDecoder(format, options, columns)
	}
	columns = slices.Clone(columns)
	for _, part := range topic {
		if part.Kind != scenario.Field {
			continue
		}
		i := slices.IndexFunc(columns, func(c column.Field) bool { return strings.EqualFold(c.Name, part.Text) })
		if i < 0 {
			i, columns = len(columns), append(columns, column.Field{Name: part.Text})
		}
		columns[i].Type, r.fields[part.Text] = column.Type{Kind: column.String}, i
	}
	if err == nil && len(r.fields) > 0 {
		r.withFields, err = newDecoder(format, options, columns)
	}
	return r, err
}

type recordKind int

const (
	dataRecord recordKind = iota
	headerRecord
	// blankRecord is a comment, or a spreadsheet's empty row.
	blankRecord
)

func (r *recordReader) kindOf(text []byte) recordKind {
	if r.anyRow == nil {
		return dataRecord
	}
	if rows, err := r.table.decode(text); rows > 0 || err != nil {
		return dataRecord
	}
	if rows, _ := r.anyRow.decode(text); rows == 0 {
		return blankRecord
	}
	return headerRecord
}

// topicOf returns a topic even for a payload that the table can't read, along with the reason.
func (r *recordReader) topicOf(payload []byte) (string, error) {
	rows, err := r.table.decode(payload)
	if rows > 0 && r.withFields != nil {
		rows, _ = r.withFields.decode(payload) // a header may lack a field, which unseen reports
	}
	return r.topic.Fill(r.gateway, func(field scenario.Part) string {
		values := r.withFields.rows.Columns[r.fields[field.Text]]
		if rows == 0 || values.Nulls[0] || len(values.Bytes(0)) == 0 {
			return string(noValue)
		}
		r.seen[field.Text] = true
		return topicLevel(values.Bytes(0))
	}), err
}

func topicLevel(value []byte) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("/+#", r) || unicode.IsControl(r) {
			return noValue
		}
		return r
	}, string(value[:min(len(value), maxFieldBytes)]))
}

// unseen returns a field of the topic that no record has had, or "".
func (r *recordReader) unseen() string {
	for _, part := range r.topic {
		if part.Kind == scenario.Field && !r.seen[part.Text] {
			return part.Text
		}
	}
	return ""
}
