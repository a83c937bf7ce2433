// Package ingest turns a table's messages into rows, once for all the queries that read it.
package ingest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/parallel"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wiring"
)

// A short payload can give many wide rows, each with a copy of the topic.
const (
	valueBytes         = 16
	batchBytes         = 1 << 20
	maxMessageRowBytes = 8 << 20
)

// Gateway is the origin of rows, as their metadata columns show it.
type Gateway struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
}

// Metadata returns the value of the metadata key "gateway" or "label.NAME", if it has one.
func (g Gateway) Metadata(key string) (string, bool) {
	if label, ok := strings.CutPrefix(key, "label."); ok {
		value, present := g.Labels[label]
		return value, present
	}
	return g.Name, true
}

// Reader decodes one table's messages.
type Reader struct {
	// Spread runs the pieces of a large call of Read. It starts as parallel.EachIfSlow.
	Spread func(tasks int, task func(i int))

	table      *plan.Table
	format     codec.Format
	options    connectors.Options
	fields     []column.Field // the payload's, as decoders are told of them
	needed     []bool         // of the stored columns
	gateway    Gateway
	standalone bool // messages come from a source, not from a file
	pieces     []*piece
	scan       *operator.Scan
	keys       *Keys
	reject     func(origin int, r rejects.Reject)

	badValue     func(reason string)
	topicColumns int
	// empty holds the columns that are read, and have had no value yet.
	empty   []int
	hadRows bool

	// The call of Read in progress, or the last one.
	origin   int
	messages []connectors.Message
	arrival  int64
}

// NewReader returns a reader that passes whatever it can't use to reject, with the index of its
// message or -1. Columns that the table's job doesn't read are NULL.
func NewReader(source wiring.Endpoint, env wiring.Environment, gateway Gateway, reject func(origin int, r rejects.Reject)) (*Reader, error) {
	options, err := source.FormatOptions(env)
	if err != nil {
		return nil, err
	}
	table := source.Table
	r := &Reader{
		Spread: parallel.EachIfSlow, table: table, format: source.Format, options: options, fields: table.PayloadRead(), gateway: gateway,
		needed: table.StoredRead(), standalone: source.IsLive(), scan: operator.NewScan(table), reject: reject,
	}
	for _, metadata := range table.Metadata {
		if strings.HasPrefix(metadata.Key, "topic") {
			r.topicColumns++
		}
	}
	for i, read := range table.Read {
		if read {
			r.empty = append(r.empty, i)
		}
	}
	r.badValue = func(reason string) { r.Report(r.origin, reason) }
	return r, r.Restart()
}

// Restart forgets what earlier payloads have taught the decoder, such as a file's header.
func (r *Reader) Restart() error {
	first, err := r.newPiece()
	if err != nil {
		return r.table.OptionError("format", fmt.Sprintf("table %s can't be read as %s", r.table.Name, r.format.Name), err.Error())
	}
	r.pieces = []*piece{first}
	return nil
}

// Read decodes messages that arrived at one time, and passes their rows on in order, in batches of
// bounded size. A batch is valid during the call of each.
func (r *Reader) Read(messages []connectors.Message, arrival int64, each func(*column.Batch)) {
	r.messages, r.arrival = messages, arrival
	pieces := r.divide()
	if len(pieces) > 1 {
		r.Spread(len(pieces), func(i int) { r.decodeAhead(pieces[i]) })
	}
	for _, p := range pieces {
		for p.next < p.end || p.size > 0 {
			r.decodeRest(p)
			each(r.complete(p.stored))
			r.clear(p)
		}
	}
}

// complete turns decoded payloads into the table's rows.
func (r *Reader) complete(stored *column.Batch) *column.Batch {
	stored.Len = len(stored.Origins)
	for i, metadata := range r.table.Metadata {
		if v := stored.Columns[len(r.fields)+i]; r.needed[len(r.fields)+i] {
			r.fill(v, metadata, stored.Origins)
		} else {
			for range stored.Len {
				v.AppendNull()
			}
		}
	}
	rows := r.scan.Rows(stored, r.Report)
	r.hadRows = r.hadRows || rows.Len > 0
	r.empty = slices.DeleteFunc(r.empty, func(i int) bool { return slices.Contains(rows.Columns[i].Nulls, false) })
	if r.keys != nil {
		return r.keys.filter(rows)
	}
	return rows
}

// EmptyColumns names the columns that have been NULL in every row so far. No single row shows a
// misspelt key or label, as an absent one is no mistake.
func (r *Reader) EmptyColumns() (names []string) {
	for _, i := range r.empty {
		if r.hadRows {
			names = append(names, r.table.Columns[i].Name)
		}
	}
	return names
}

func (r *Reader) fill(v *column.Vector, metadata plan.Metadata, origins []int32) {
	if level, is := metadata.TopicLevel(); is {
		r.fillLevel(v, level, origins)
		return
	}
	switch metadata.Key {
	case "topic":
		for _, origin := range origins {
			if v.AppendParsed(r.messages[origin].Topic) != nil {
				v.AppendNull()
				r.Report(int(origin), "the topic is not UTF-8")
			}
		}
	case "timestamp":
		unit := int64(1)
		for range 6 - metadata.Type.Precision {
			unit *= 10
		}
		for range origins {
			v.AppendInt(r.arrival - r.arrival%unit)
		}
	default:
		value, present := r.gateway.Metadata(metadata.Key)
		for range origins {
			if present {
				v.AppendString(value)
			} else {
				v.AppendNull()
			}
		}
	}
}

// Report is the operator.Report for the rows that Read passes on.
func (r *Reader) Report(origin int, reason string) { r.Reject(rejects.Value, origin, reason) }

// Reject records a problem, with the message that caused it unless origin is -1.
func (r *Reader) Reject(kind rejects.Kind, origin int, reason string) {
	reject := rejects.Reject{Time: time.UnixMicro(r.arrival), Gateway: r.gateway.Name, Kind: kind, Source: r.table.Name, Reason: reason}
	if origin >= 0 {
		reject.Topic, reject.Payload = rejects.Text(r.messages[origin].Topic), rejects.Text(r.messages[origin].Payload)
	}
	r.reject(origin, reject)
}
