package senml

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
)

const (
	// absent stands for a field that a record lacks. It is not UTF-8, so no payload can give it.
	absent = "\xff"
	// maxNameBytes bounds the names and units of a pack's rows, each of which repeats its base.
	maxNameBytes = 4 << 20
	// maxRecords bounds a pack's memory. A record may be three bytes, and has a place for every field.
	maxRecords = 20_000
)

// writtenFields are a record's fields as text, and then an object with any others.
func writtenFields() (fields []column.Field) {
	text := column.Type{Kind: column.String}
	marker := column.NewVector(text)
	marker.AppendString(absent)
	text.Declared = &column.Declared{Default: marker}
	for _, label := range labels {
		fields = append(fields, column.Field{Name: label, Type: text})
	}
	text.Declared = &column.Declared{JSON: true, Part: column.UndeclaredKeys}
	return append(fields, column.Field{Type: text})
}

// pack goes through a payload's records.
type pack struct {
	records *column.Batch
	at      int
	// from has, for each field, the record whose value holds at present, or -1.
	from [fieldCount]int
}

func (p *pack) rewind() {
	p.at = -1
	for field := range p.from {
		p.from[field] = -1
	}
}

func (p *pack) next() bool {
	if p.at++; p.at == p.records.Len {
		return false
	}
	for field := range p.from {
		if string(p.records.Columns[field].Bytes(p.at)) != absent {
			p.from[field] = p.at
		} else if field < baseName {
			p.from[field] = -1
		}
	}
	return true
}

func (p *pack) has(field int) bool { return p.from[field] >= 0 }

// measures reports whether the record has more than base fields.
func (p *pack) measures() bool { return slices.Contains(p.from[:baseName], p.at) }

// text is empty for a field that is absent.
func (p *pack) text(field int) ([]byte, error) {
	switch v := p.records.Columns[field]; {
	case !p.has(field):
		return nil, nil
	case v.Nulls[p.from[field]]:
		return nil, fmt.Errorf("%s is null, not finite or not UTF-8", labels[field])
	default:
		return v.Bytes(p.from[field]), nil
	}
}

// maxNumberBytes keeps a long base, which is read for each record, from taking long.
const maxNumberBytes = 100

// number is 0 for a field that is absent.
func (p *pack) number(field int) (float64, error) {
	text, err := p.text(field)
	if err != nil || !p.has(field) {
		return 0, err
	}
	x, err := strconv.ParseFloat(string(text[:min(len(text), maxNumberBytes)]), 64)
	if err != nil || len(text) > maxNumberBytes || math.IsNaN(x) || math.IsInf(x, 0) {
		return 0, fmt.Errorf("%s is %s, which is not a number", labels[field], column.Quote(text))
	}
	return x, nil
}

// check finds what makes the whole pack unusable.
func (p *pack) check() error {
	size := 0
	for p.rewind(); p.next(); {
		for _, field := range [...]int{baseName, baseUnit} {
			text, _ := p.text(field)
			size += len(text)
		}
		if size > maxNameBytes {
			return fmt.Errorf("the records' base names and units add up to more than %d bytes; send fewer records in each pack", maxNameBytes)
		}
		// 26 only adds the secondary units of RFC 8798, and units are passed on as they are.
		if number, err := p.number(version); err != nil || number > 10 && number != 26 {
			text, _ := p.text(version)
			return fmt.Errorf("the SenML version %s is unknown; up to 10, and 26, are read", column.Quote(text))
		}
		if label := essential(p.records.Columns[fieldCount].Bytes(p.at)); label != "" {
			return fmt.Errorf("record %d has the unknown field %s, which must be understood as it ends in _", p.at+1, column.Quote([]byte(label)))
		}
	}
	return nil
}

// essential returns one of an object's keys that a reader must not pass over, or "".
func essential(object []byte) string {
	if !bytes.ContainsAny(object, `_\`) {
		return ""
	}
	var others map[string]json.RawMessage
	_ = json.Unmarshal(object, &others) // a JSON column is always valid
	for _, label := range slices.Sorted(maps.Keys(others)) {
		if strings.HasSuffix(label, "_") {
			return label
		}
	}
	return ""
}
