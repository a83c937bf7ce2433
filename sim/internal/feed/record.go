package feed

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/csv"
	"github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

const (
	// noValue stands in a topic for a field that a record lacks, and for each character that a level can't hold.
	noValue       = "_"
	maxFieldBytes = 256
)

// recordReader looks into a file's records with the table's own format.
type recordReader struct {
	topic   scenario.Template
	gateway string
	// decoder reads the table's columns, and the topic's fields as text.
	decoder connectors.Decoder
	rows    *column.Batch
	// anyRow, for CSV only, has no columns, so that no record is a header to it.
	anyRow connectors.Decoder
	// fields has the column of each of the topic's fields, and seen those that have had a value.
	fields map[string]int
	seen   map[string]bool
}

func newRecordReader(format string, options connectors.Options, columns []column.Field, topic scenario.Template, gateway string) (*recordReader, error) {
	r := &recordReader{topic: topic, gateway: gateway, fields: map[string]int{}, seen: map[string]bool{}}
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
	r.rows = column.NewBatch(columns)
	var err error
	switch format {
	case json.Format().Name:
		r.decoder, err = json.Format().NewDecoder(columns, options)
	case csv.Format().Name:
		if r.decoder, err = csv.Format().NewDecoder(columns, options); err == nil {
			r.anyRow, err = csv.Format().NewDecoder(nil, options)
		}
	default:
		err = fmt.Errorf("its table's format is %s, and only files of json or csv are read", format)
	}
	return r, err
}

// decode reads a payload on its own, as a gateway does.
func (r *recordReader) decode(payload []byte) (rows int, err error) {
	if decoder, learns := r.decoder.(connectors.Forgetter); learns {
		decoder.Forget()
	}
	r.rows.Reset()
	return r.decoder.Decode(payload, r.rows.Columns, func(string) {})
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
	if rows, err := r.decode(text); rows > 0 || err != nil {
		return dataRecord
	}
	if rows, _ := r.anyRow.Decode(text, nil, func(string) {}); rows == 0 {
		return blankRecord
	}
	return headerRecord
}

// topicOf returns a topic even for a payload that can't be read, along with the reason.
func (r *recordReader) topicOf(payload []byte) (string, error) {
	rows, err := r.decode(payload)
	return r.topic.Fill(r.gateway, func(field scenario.Part) string {
		values := r.rows.Columns[r.fields[field.Text]]
		if rows == 0 || values.Nulls[0] || len(values.Bytes(0)) == 0 {
			return noValue
		}
		r.seen[field.Text] = true
		return topicLevel(values.Bytes(0))
	}), err
}

func topicLevel(value []byte) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("/+#", r) || unicode.IsControl(r) {
			return rune(noValue[0])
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
