package filesink

import (
	"bytes"
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/blinklist/blinklist/connectors"
)

const (
	rowGroupRows  = 128 << 10
	decimalBytes  = 16
	secondsPerDay = 24 * 60 * 60
)

var codecs = map[string]compress.Codec{
	"snappy": &parquet.Snappy, "zstd": &parquet.Zstd, "gzip": &parquet.Gzip, "uncompressed": &parquet.Uncompressed,
}

func newParquet(config connectors.Config) (format, error) {
	root, err := groupOf(config.Columns)
	if err != nil {
		return format{}, err
	}
	// Older readers know only the first version of pages, and the plain and dictionary encodings.
	options := []parquet.WriterOption{
		parquet.NewSchema("row", root.node), parquet.DataPageVersion(1), parquet.MaxRowsPerRowGroup(rowGroupRows),
		parquet.Compression(codecs[strings.ToLower(cmp.Or(config.Options[codecOption], "snappy"))]),
	}
	return format{extension: ".parquet", encode: func(rows []*connectors.Row) ([]byte, error) {
		var file bytes.Buffer
		writer, leaves, batch := parquet.NewWriter(&file, options...), make([][]parquet.Value, root.leaves), make([]parquet.Row, 64)
		for some := range slices.Chunk(rows, len(batch)) {
			for i, row := range some {
				root.shredFields(leaves, row.Values, place{})
				batch[i] = batch[i][:0]
				for leaf, values := range leaves {
					batch[i], leaves[leaf] = append(batch[i], values...), values[:0]
				}
			}
			if _, err := writer.WriteRows(batch[:len(some)]); err != nil {
				return nil, err
			}
		}
		err := writer.Close()
		return file.Bytes(), err
	}}, nil
}

// shape is how Parquet holds an SQL type. Everything in it is optional, as every type admits NULL.
type shape struct {
	node parquet.Node
	// leaves counts its columns of single values.
	leaves int
	// A single value has convert, an ARRAY its element, and a ROW its fields.
	convert func(any) parquet.Value
	element *shape
	fields  []shape
}

// ordered keeps the order of the table's columns, which a parquet.Group would sort by name.
type ordered struct {
	parquet.Group
	fields []parquet.Field
}

func (o ordered) Fields() []parquet.Field { return o.fields }

func groupOf(columns []connectors.Column) (s shape, err error) {
	group := ordered{Group: parquet.Group{}}
	for _, c := range columns {
		field, err := shapeOf(c)
		if err != nil {
			return s, fmt.Errorf("column %s: %w", c.Name, err)
		}
		group.Group[c.Name] = parquet.Optional(field.node)
		group.fields = append(group.fields, parquet.Group{c.Name: group.Group[c.Name]}.Fields()...)
		s.fields, s.leaves = append(s.fields, field), s.leaves+field.leaves
	}
	s.node = group
	return s, nil
}

func shapeOf(c connectors.Column) (shape, error) {
	switch c.Type {
	case "BOOLEAN":
		return leaf(parquet.Leaf(parquet.BooleanType), parquet.BooleanValue), nil
	case "TINYINT", "SMALLINT", "INT":
		bits := map[string]int{"TINYINT": 8, "SMALLINT": 16, "INT": 32}[c.Type]
		return leaf(parquet.Int(bits), func(v int64) parquet.Value { return parquet.Int32Value(int32(v)) }), nil
	case "BIGINT":
		return leaf(parquet.Int(64), parquet.Int64Value), nil
	case "FLOAT":
		return leaf(parquet.Leaf(parquet.FloatType), func(v float64) parquet.Value { return parquet.FloatValue(float32(v)) }), nil
	case "DOUBLE":
		return leaf(parquet.Leaf(parquet.DoubleType), parquet.DoubleValue), nil
	case "DECIMAL":
		return decimalOf(c), nil
	case "STRING":
		node := parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
		return leaf(node, func(v string) parquet.Value { return parquet.ByteArrayValue([]byte(v)) }), nil
	case "DATE":
		return leaf(parquet.Date(), func(v time.Time) parquet.Value { return parquet.Int32Value(int32(v.Unix() / secondsPerDay)) }), nil
	case "TIME":
		node := parquet.TimeAdjusted(parquet.Microsecond, false)
		return leaf(node, func(v time.Duration) parquet.Value { return parquet.Int64Value(v.Microseconds()) }), nil
	case "TIMESTAMP":
		return leaf(parquet.Timestamp(parquet.Microsecond), func(v time.Time) parquet.Value { return parquet.Int64Value(v.UnixMicro()) }), nil
	case "ARRAY":
		element, err := shapeOf(c.Fields[0])
		return shape{node: parquet.List(parquet.Optional(element.node)), leaves: element.leaves, element: &element}, err
	case "ROW":
		return groupOf(c.Fields)
	}
	return shape{}, fmt.Errorf("the type %s has no place in Parquet; CAST it to a number or a STRING", c.Type)
}

func leaf[T any](node parquet.Node, convert func(T) parquet.Value) shape {
	return shape{node: node, leaves: 1, convert: func(value any) parquet.Value { return convert(value.(T)) }}
}

// decimalOf relies on a DECIMAL's text having all the digits of its scale.
func decimalOf(c connectors.Column) shape {
	holder, hold := parquet.FixedLenByteArrayType(decimalBytes), func(n *big.Int) parquet.Value {
		if n.Sign() < 0 { // two's complement
			n.Add(n, new(big.Int).Lsh(big.NewInt(1), 8*decimalBytes))
		}
		return parquet.FixedLenByteArrayValue(n.FillBytes(make([]byte, decimalBytes)))
	}
	switch {
	case c.Precision <= 9:
		holder, hold = parquet.Int32Type, func(n *big.Int) parquet.Value { return parquet.Int32Value(int32(n.Int64())) }
	case c.Precision <= 18:
		holder, hold = parquet.Int64Type, func(n *big.Int) parquet.Value { return parquet.Int64Value(n.Int64()) }
	}
	return leaf(parquet.Decimal(c.Scale, c.Precision, holder), func(text string) parquet.Value {
		unscaled, _ := new(big.Int).SetString(strings.Replace(text, ".", "", 1), 10)
		return hold(unscaled)
	})
}

// place is where a value lies in its row, in Parquet's terms.
type place struct {
	// leaf is the index of its first column, and depth the number of arrays around it.
	leaf, depth int
	// repetition is the depth of the array that it continues, and definition counts the levels above it that are present.
	repetition, definition int
}

// shred adds at least one value to each of the shape's leaves.
func (s *shape) shred(leaves [][]parquet.Value, value any, at place) {
	if value != nil {
		at.definition++
	}
	switch parts, nested := value.([]any); {
	case value == nil || nested && len(parts) == 0:
		for leaf := at.leaf; leaf < at.leaf+s.leaves; leaf++ {
			leaves[leaf] = append(leaves[leaf], parquet.NullValue().Level(at.repetition, at.definition, leaf))
		}
	case !nested:
		leaves[at.leaf] = append(leaves[at.leaf], s.convert(value).Level(at.repetition, at.definition, at.leaf))
	case s.element == nil:
		s.shredFields(leaves, parts, at)
	default:
		at.depth, at.definition = at.depth+1, at.definition+1
		for _, element := range parts {
			s.element.shred(leaves, element, at)
			at.repetition = at.depth
		}
	}
}

func (s *shape) shredFields(leaves [][]parquet.Value, values []any, at place) {
	for i := range s.fields {
		s.fields[i].shred(leaves, values[i], at)
		at.leaf += s.fields[i].leaves
	}
}
