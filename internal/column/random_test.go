package column

import (
	"bytes"
	"strings"
	"testing"
)

func TestExactKeysOfEveryKindReadBackAndTellValuesApart(t *testing.T) {
	const rows = 200
	for _, v := range randomBatch(2, everyKind, rows).Columns {
		read, keys := NewVector(v.Type), make([][]byte, rows)
		for row := range rows {
			keys[row] = v.AppendExactKey(nil, row)
			if rest := read.AppendFromKey(append(keys[row], "next"...)); string(rest) != "next" || read.Compare(row, v, row) != 0 {
				t.Fatalf("%s %s reads back as %s, before %q", v.Type, v.AppendText(nil, row), read.AppendText(nil, row), rest)
			}
			for other := range row {
				order := v.Compare(row, v, other)
				if byKey := bytes.Compare(keys[row], keys[other]); (byKey == 0) != (order == 0) || sortsByKey(v.Type) && byKey != order {
					t.Fatalf("%s %s and %s have the keys %x and %x", v.Type, v.AppendText(nil, row), v.AppendText(nil, other), keys[row], keys[other])
				}
			}
		}
	}
}

func sortsByKey(t Type) bool { return t.Kind != String && len(t.Fields) == 0 }

func TestTextOfEveryScalarKindReadsBack(t *testing.T) {
	const rows = 1000
	for _, v := range randomBatch(4, everyKind, rows).Columns {
		for row := range rows {
			if !v.Nulls[row] && v.Type.Kind != Interval && len(v.Children) == 0 {
				expectTextToReadBack(t, v, row)
			}
		}
	}
}

func expectTextToReadBack(t *testing.T, v *Vector, row int) {
	t.Helper()
	spellings := []string{string(v.AppendText(nil, row))}
	if v.Type.Kind != String {
		spellings = append(spellings, strings.Trim(string(v.AppendJSON(nil, row)), `"`))
	}
	for _, text := range spellings {
		read := NewVector(v.Type)
		if err := read.AppendParsed([]byte(text)); err != nil || read.Compare(0, v, row) != 0 {
			t.Fatalf("%s %q doesn't read back: %v", v.Type, text, err)
		}
	}
}
