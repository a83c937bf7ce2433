package reference

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

const (
	// A gateway refuses a message whose rows would be over maxRowsBytes, at valueBytes for each column.
	maxRowsBytes = 8 << 20
	valueBytes   = 16
	// maxShared bounds the strings that a Reader remembers.
	maxShared = 4096
)

// Origin is the gateway that a table's messages reach.
type Origin struct {
	Gateway string
	// Env fills in ${NAME} in the format's options.
	Labels, Env map[string]string
}

// Row is one row of a table.
type Row struct {
	// Time is the event time, or zero if there is none.
	Time time.Time
	// Key is the primary key, or empty if there is none or it has a NULL. The caller removes repeats.
	Key string
	// GatewayKey is its value of the gateway.key, or empty if there is none or no view reads it.
	GatewayKey string

	values []any
}

// Reader turns one gateway's messages into a table's rows.
type Reader struct {
	// BadValues counts those in the last payload that fit no column. A gateway must count a reject for each.
	BadValues int

	table   *Table
	origin  Origin
	decoder codec.Decoder
	vectors []*column.Vector
	// shared lets rows hold one copy of a frequent string.
	shared map[string]any
}

var variable = regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`)

// NewReader fails if the table's format is unknown, or its options can't be filled in.
func (t *Table) NewReader(o Origin) (*Reader, error) {
	if t.format.NewDecoder == nil {
		return nil, fmt.Errorf("table %s has the unknown format %q", t.Name, t.Options["format"])
	}
	var err error
	options := connectors.Options{"format": t.format.Name}
	for _, option := range t.format.Options {
		if written, present := t.Options[option.Name]; present {
			options[option.Name] = variable.ReplaceAllStringFunc(written, func(reference string) string {
				value, set := o.Env[strings.Trim(reference, "${}")]
				if !set {
					err = fmt.Errorf("table %s needs %s: set it in the env of gateway %s", t.Name, reference, o.Gateway)
				}
				return value
			})
		}
	}
	if err != nil {
		return nil, err
	}
	r := &Reader{table: t, origin: o, vectors: column.NewBatch(t.payload).Columns, shared: map[string]any{}}
	fields := slices.Clone(t.payload)
	for i := range fields {
		if !slices.ContainsFunc(t.kept, func(c *stored) bool { return c.metadata == "" && c.field == i }) {
			fields[i].Type = fields[i].Type.Unread()
		}
	}
	if r.decoder, err = t.format.NewDecoder(fields, options); err != nil {
		return nil, fmt.Errorf("table %s can't be read as %s: %w", t.Name, t.format.Name, err)
	}
	return r, nil
}

// Read returns a message's rows. If it is refused, as unusable or too large, a gateway must count a reject.
func (r *Reader) Read(topic string, payload []byte, arrival time.Time) (rows []Row, refused bool) {
	if r.BadValues = 0; len(payload) > connectors.MaxPayloadBytes {
		return nil, true
	}
	r.forget()
	if decoder, asks := r.decoder.(codec.EnvelopeDecoder); asks {
		decoder.SetEnvelope([]byte(topic), arrival.UnixMicro())
	}
	return r.decode(topic, payload, arrival)
}

func (r *Reader) forget() {
	if decoder, learns := r.decoder.(codec.Forgetter); learns {
		decoder.Forget()
	}
}

func (r *Reader) decode(topic string, payload []byte, arrival time.Time) (rows []Row, refused bool) {
	for _, v := range r.vectors {
		v.Truncate(0)
	}
	t := r.table
	count, err := r.decoder.Decode(payload, r.vectors, func(string) { r.BadValues++ })
	if err != nil || int64(count)*int64(valueBytes*t.width+t.topics*len(topic)) > maxRowsBytes {
		return nil, true
	}
	rows = make([]Row, count)
	for i := range rows {
		values := make([]any, len(t.kept))
		for slot, c := range t.kept {
			if c.metadata == "" {
				values[slot] = r.valueAt(r.vectors[c.field], i)
			} else {
				values[slot] = r.metadata(c, topic, arrival)
			}
		}
		rows[i] = t.row(values)
	}
	return rows, false
}

func (t *Table) row(values []any) Row {
	row, in := Row{values: values}, &input{values: values}
	if t.time != nil {
		if at, known := t.time.eval(in).(int64); known {
			row.Time = instant(at)
		}
	}
	if key := evaluate(t.primaryKey, in); len(key) > 0 && !slices.Contains(key, nil) {
		row.Key = canonical(key)
	}
	if t.gatewayKey != nil && isKept(t.gatewayKey) {
		row.GatewayKey = canonical(t.gatewayKey.eval(in))
	}
	return row
}

func (r *Reader) metadata(c *stored, topic string, arrival time.Time) any {
	label, labelled := r.origin.Labels[strings.TrimPrefix(c.metadata, "label.")]
	switch {
	case c.isArrival():
		return floorTo(arrival.UnixMicro(), tick(c.Type))
	case c.metadata == "topic" && utf8.ValidString(topic):
		return r.share(topic)
	case strings.HasPrefix(c.metadata, "topic."):
		return r.level(c, topic)
	case c.metadata == "gateway":
		return r.share(r.origin.Gateway)
	case strings.HasPrefix(c.metadata, "label.") && labelled:
		return r.share(label)
	default:
		return nil
	}
}

func (r *Reader) level(c *stored, topic string) any {
	levels := strings.Split(topic, "/")
	n, _ := strconv.Atoi(strings.TrimPrefix(c.metadata, "topic.")) // the engine has accepted it
	if n < 0 {
		n += len(levels)
	}
	if topic == "" || n < 0 || n >= len(levels) {
		return nil
	}
	v := column.NewVector(c.Type)
	if v.AppendReading([]byte(levels[n]), column.TimeRules{}) != nil {
		r.BadValues++
		return nil
	}
	return r.valueAt(v, 0)
}

func (r *Reader) share(text string) any {
	value, known := r.shared[text]
	if !known {
		if len(r.shared) == maxShared {
			clear(r.shared)
		}
		value = text
		r.shared[text] = value
	}
	return value
}

func (r *Reader) valueAt(v *column.Vector, row int) any {
	if v.Nulls[row] {
		return nil
	}
	var parts []any
	switch v.Type.Kind {
	case column.Boolean:
		return v.Ints[row] != 0
	case column.Float, column.Double:
		return v.Floats[row]
	case column.Decimal:
		return new(big.Rat).SetFrac(v.Decimals[row].Big(), powerOfTen(v.Type.Scale).Num())
	case column.String:
		return r.share(string(v.Bytes(row)))
	case column.Array:
		for i, end := v.Span(row); i < end; i++ {
			parts = append(parts, r.valueAt(v.Children[0], i))
		}
		return parts
	case column.Row:
		for _, child := range v.Children {
			parts = append(parts, r.valueAt(child, row))
		}
		return parts
	default:
		return v.Ints[row]
	}
}
