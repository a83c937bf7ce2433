package sparkplug

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/blinklist/blinklist/connectors/internal/wire"
)

// The numbers of a DataSet's fields. A cell's are those of a metric's values, in order, from 1 on.
const (
	dataSetColumns, dataSetTypes, dataSetRows = 2, 3, 4
	rowCells                                  = 1
	cellToMetric                              = intValue - 1
)

// dataSetJSON spells a DataSet as {"columns":["a","b"],"rows":[[1,2]]}.
func dataSetJSON(data []byte) ([]byte, error) {
	cell := newValue()
	var types []datatype
	r := wire.Reader{Rest: data}
	for r.Err == nil && r.Next() {
		switch {
		case r.Is(dataSetColumns, delimited):
			r.Err = cell.addText(r.Bytes)
		case r.Is(dataSetTypes, varint):
			types = append(types, datatype(r.Bits))
		case r.Is(dataSetTypes, delimited):
			packed := wire.Reader{Field: wire.Field{Type: varint}, Rest: r.Bytes}
			for len(packed.Rest) > 0 && packed.NextPacked() {
				types = append(types, datatype(packed.Bits))
			}
			r.Err = packed.Err
		}
	}
	if r.Err != nil {
		return nil, r.Err
	} else if len(types) != cell.strings.Len() {
		return nil, fmt.Errorf("it has %d columns and %d types", cell.strings.Len(), len(types))
	}
	text := []byte(`{"columns":[`)
	for i := range types {
		text = cell.strings.AppendJSON(separate(text), i)
	}
	text = append(text, `],"rows":[`...)
	for r = (wire.Reader{Rest: data}); r.Err == nil && advance(&r, dataSetRows); {
		text, r.Err = appendCells(separate(text), r.Bytes, types, &cell)
	}
	return append(text, "]}"...), r.Err
}

func separate(list []byte) []byte {
	if list[len(list)-1] == '[' {
		return list
	}
	return append(list, ',')
}

var errCells = errors.New("a row has not one value for each column")

func appendCells(text, row []byte, types []datatype, cell *value) ([]byte, error) {
	text = append(text, '[')
	cells := wire.Reader{Rest: row}
	for _, t := range types {
		if !advance(&cells, rowCells) {
			return nil, errCells
		}
		m, r := metric{definition: definition{datatype: t}}, wire.Reader{Rest: cells.Bytes}
		for r.Next() {
			if r.Number <= stringValue-cellToMetric {
				m.value = r.Field
				m.value.Number += cellToMetric
			}
		}
		if err := cmp.Or(r.Err, cell.read(&m)); err != nil {
			return nil, fmt.Errorf("in a row, %w", err)
		}
		if text = separate(text); cell.exact() == nil {
			text = append(text, "null"...)
		} else if cell.family == unsigned {
			text = strconv.AppendUint(text, m.value.Bits, 10)
		} else {
			text = cell.exact().AppendJSON(text, 0)
		}
	}
	if advance(&cells, rowCells) {
		return nil, errCells
	}
	return append(text, ']'), cells.Err
}
