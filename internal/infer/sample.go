package infer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

type field = column.Field

// feed is the sample for one table.
type feed struct {
	// options are those of the table so far.
	options connectors.Options
	live    bool
	// first has the first payloads, or a file's first lines with the blank ones.
	first [][]byte
	// read passes on all payloads. One that is fresh follows no header.
	read func(ctx context.Context, options connectors.Options, columns []field, each func(payload []byte, fresh bool)) error
	// partial says that files go on beyond the records that were read.
	partial bool
	records int
}

// flaws are the rejects that no choice of types avoids.
type flaws struct {
	count, payloads int
	first           string
}

func (f *flaws) add(reason string) { f.count, f.first = f.count+1, cmp.Or(f.first, reason) }

func (f *flaws) report(t *table) {
	if f.count > 0 {
		t.note("The sample gives %d reject(s) with any types. The first: %s", f.count, f.first)
	}
}

func (f *feed) decode(ctx context.Context, format codec.Format, options connectors.Options, columns []field, bad *flaws,
	each func(b *column.Batch, row int),
) error {
	decoder, err := format.NewDecoder(columns, options)
	if err != nil {
		return err
	}
	b := column.NewBatch(columns)
	return f.read(ctx, options, columns, func(payload []byte, fresh bool) {
		if learner, learns := decoder.(codec.Forgetter); learns && fresh {
			learner.Forget()
		}
		b.Reset()
		rows, err := decoder.Decode(payload, b.Columns, bad.add)
		if err != nil {
			bad.payloads++
			bad.add(err.Error())
		}
		for row := range rows {
			each(b, row)
		}
	})
}

// objects returns the shape of the rows of a keyed format, which can show each as JSON.
func (f *feed) objects(ctx context.Context, format codec.Format, options connectors.Options) (root *shape, bad flaws, err error) {
	root = &shape{}
	var o observer
	err = f.decode(ctx, format, options, wholeObject, &bad, func(b *column.Batch, row int) {
		if !b.Columns[0].Nulls[row] {
			o.observe(root, b.Columns[0].Bytes(row))
		}
	})
	return root, bad, err
}

func (r Request) tableOf(ctx context.Context, name string, f *feed) (*table, error) {
	format, offered := r.format(name)
	t := &table{options: with(connectors.Options{"format": name}, f.options), window: "'1' HOUR"}
	if f.live {
		t.window = "'10' SECOND"
	}
	switch {
	case name == "":
		return nil, errors.New("the payloads are binary, in no format that can be told from them; Protobuf needs its descriptor")
	case !offered:
		return nil, fmt.Errorf("there is no format %q", name)
	case name == csvFormat:
		return t, t.fromCSV(ctx, format, f)
	case format.Keyed:
		return t, t.fromObjects(ctx, format, f)
	case name == rawFormat:
		return t, t.fromValues(ctx, format, f)
	case name == "senml", name == "senml-cbor":
		t.fixed([][2]string{{"n", "STRING"}, {"u", "STRING"}, {"t", "TIMESTAMP(3)"}, {"v", "DOUBLE"}, {"vs", "STRING"}, {"vb", "BOOLEAN"}, {"s", "DOUBLE"}})
		t.time, t.keys, t.measures = "t", []string{"n"}, []string{"v"}
		var bad flaws
		defer bad.report(t)
		return t, f.decode(ctx, format, t.options, senmlName, &bad, func(*column.Batch, int) {})
	case name == sparkplugFormat:
		t.fixed([][2]string{
			{"group_id", "STRING"}, {"edge_node_id", "STRING"}, {"device_id", "STRING"}, {"message_type", "STRING"}, {"metric", "STRING"},
			{"ts", "TIMESTAMP(3)"}, {"double_value", "DOUBLE"}, {"boolean_value", "BOOLEAN"}, {"string_value", "STRING"},
		})
		t.time, t.keys, t.measures = "ts", []string{"group_id", "edge_node_id", "device_id", "metric"}, []string{"double_value"}
		t.note("Aliases are known only from a node's birth. 'sparkplug-b.request-rebirth' = 'true' asks for one.")
		return t, nil
	}
	return nil, fmt.Errorf("the columns of the format %q can't be inferred", name)
}

func (t *table) fixed(columns [][2]string) {
	for _, c := range columns {
		t.add(c[0], c[1], "")
	}
}

func (t *table) fromObjects(ctx context.Context, format codec.Format, f *feed) error {
	root, bad, err := f.objects(ctx, format, t.options)
	if err != nil {
		return err
	}
	if root.objects == 0 {
		return fmt.Errorf("no record is %s with an object: %s", format.Name, cmp.Or(bad.first, "there are none"))
	}
	bad.report(t)
	if root.keysVary() {
		root.open, root.fields = true, slices.DeleteFunc(root.fields, func(s *shape) bool { return s.count() <= 1 })
	}
	if format.Name == "influx" {
		root.fields = slices.DeleteFunc(root.fields, func(s *shape) bool { return s.name == "_time" })
		t.time = t.add("_time", "TIMESTAMP(3)", "the line's timestamp, or else its arrival")
	}
	t.declare(root, typist{fits: fitsAsReading, complete: !f.live && !f.partial}, f.live)
	if root.open || len(root.fields) == 0 {
		t.add("other_keys", "JSON METADATA FROM 'payload.undeclared'", "keys that vary, are too many, or can't be names")
	}
	return nil
}

func (t *table) fromValues(ctx context.Context, format codec.Format, f *feed) error {
	value := &shape{name: "reading", textual: true}
	root := &shape{fields: []*shape{value}}
	var bad flaws
	err := f.decode(ctx, format, t.options, []field{{Name: value.name, Type: column.Type{Kind: column.String}}}, &bad, func(b *column.Batch, row int) {
		root.objects++
		value.addScalar(b.Columns[0].Bytes(row))
	})
	bad.report(t)
	t.declare(root, typist{fits: fitsAsReading}, f.live)
	return err
}
