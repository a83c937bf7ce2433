package json

import (
	"bytes"
	"fmt"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

// node is the place of a column, or of a part of one, in the payload.
type node struct {
	name     string
	path     string // such as scan.gate or tags[], for messages
	declared *column.Declared
	asJSON   bool
	children []node
	byName   map[string]int
	// layout has the keys of the objects so far, by their place. A device sends the same each time.
	layout []member
	// members is how many of those the last object had.
	members int
}

// member is a key as it was spelt, from the comma or the brace before it up to its value.
type member struct {
	spelling []byte
	child    int // or -1
}

// The bounds of a layout. Further keys, and longer ones, are only slower.
const maxMembers, maxSpellingBytes = 256, 64

func newNode(name, path string, t column.Type) node {
	n := node{name: name, path: path, declared: t.Declared, asJSON: t.Reading().JSON, byName: make(map[string]int, len(t.Fields))}
	for i, f := range t.Fields {
		childPath := f.Name
		if t.Kind == column.Array {
			childPath = path + "[]"
		} else if path != "" {
			childPath = path + "." + f.Name
		}
		n.children = append(n.children, newNode(f.Name, childPath, f.Type))
		if f.Type.Kind != column.Null && f.Type.Reading().Part == column.OwnKey {
			n.byName[f.Name] = i
		}
	}
	return n
}

type decoder struct {
	scanner
	root     node
	rules    column.TimeRules
	scratch  []byte
	places   []int
	sawBad   bool
	badValue func(reason string) // nil until the payload is known to be valid

	// parts are the columns that take the whole object, or its keys other than declaredKeys.
	parts        []int
	declaredKeys map[string]bool
	text         []byte
}

func newDecoder(fields []column.Field, options connectors.Options) (codec.Decoder, error) {
	if err := scalar.Check(knownOptions(), options); err != nil {
		return nil, err
	}
	root := newNode("", "", column.Type{Kind: column.Row, Fields: fields})
	d := &decoder{root: root, rules: scalar.TimeRules(name, options), declaredKeys: map[string]bool{}}
	for i, f := range fields {
		if f.Type.Reading().Part == column.OwnKey {
			d.declaredKeys[f.Name] = true
		} else if f.Type.Kind != column.Null {
			d.parts = append(d.parts, i)
		}
	}
	return d, nil
}

// Decode reads a payload with bad values twice: they may be reported only if all of it is valid,
// and keeping their reasons until then would take memory in proportion to their number.
func (d *decoder) Decode(payload []byte, into []*column.Vector, badValue func(reason string)) (int, error) {
	before := length(into)
	rows := d.payload(payload, into, nil)
	if d.err == nil && !d.sawBad {
		return rows, nil
	}
	for _, v := range into {
		v.Truncate(before)
	}
	if d.err != nil {
		return 0, d.err
	}
	return d.payload(payload, into, badValue), nil
}

func length(vectors []*column.Vector) int {
	if len(vectors) == 0 {
		return 0
	}
	return vectors[0].Len()
}

func (d *decoder) payload(payload []byte, into []*column.Vector, badValue func(string)) (rows int) {
	d.scanner, d.sawBad, d.badValue = scanner{data: payload}, false, badValue
	if mark := []byte("\ufeff"); bytes.HasPrefix(payload, mark) {
		d.at = len(mark)
	}
	switch first := d.peek(); {
	case first == '{':
		d.row(into)
		rows = 1
	case first == '[':
		for more := d.enter(']'); more; more = d.next(']') {
			if d.peek() != '{' {
				d.expected("an object for each row")
				break
			}
			d.row(into)
			rows++
		}
	case d.at == len(payload):
		d.fail("the payload is empty")
	default:
		d.expected("an object or an array of objects")
	}
	if d.peek(); d.at < len(payload) {
		d.expected("the end of the payload")
	}
	return rows
}

// object appends exactly one value to each of the vectors, which are equally long.
func (d *decoder) object(n *node, vectors []*column.Vector) {
	row, place, start := length(vectors), 0, d.at
	for more := d.enter('}'); more; more = d.next('}') {
		if i := d.member(n, place, start); i < 0 {
			d.skip()
		} else {
			if vectors[i].Len() > row {
				vectors[i].Truncate(row) // of two equal keys, the last wins
			}
			d.value(&n.children[i], vectors[i])
		}
		place, start = place+1, d.at
	}
	n.members = min(place, len(n.layout))
	for i, v := range vectors {
		if v.Len() == row {
			v.AppendAbsent(n.children[i].declared)
		}
	}
}

// member passes a key whose spelling began at start, and returns the child that it names, or -1.
func (d *decoder) member(n *node, place, start int) int {
	if place < len(n.layout) {
		if m := &n.layout[place]; bytes.HasPrefix(d.data[start:], m.spelling) {
			d.at = start + len(m.spelling)
			return m.child
		}
	}
	child, found := n.byName[string(d.unescaped(d.key()))]
	if !found {
		child = -1
	}
	if d.peek(); d.err == nil && d.at-start <= maxSpellingBytes && place <= min(len(n.layout), maxMembers-1) {
		if place == len(n.layout) {
			n.layout = append(n.layout, member{})
		}
		n.layout[place] = member{append(n.layout[place].spelling[:0], d.data[start:d.at]...), child}
	}
	return child
}

// unescaped returns a string's text, which is valid until scratch is used again.
func (d *decoder) unescaped(text []byte, escaped bool) []byte {
	if !escaped {
		return text
	}
	d.scratch = appendUnescaped(d.scratch[:0], text)
	return d.scratch
}

// value appends exactly one value to v.
func (d *decoder) value(n *node, v *column.Vector) {
	switch first := d.peek(); {
	case n.asJSON && (first == '"' || first == '{' || first == '['):
		d.text = d.text[:0]
		d.copy(n)
		d.scalar(n, v, d.text)
	case first == '"':
		d.scalar(n, v, d.unescaped(d.quoted()))
	case first == '{' && v.Type.Kind == column.Row:
		d.object(n, v.Children)
		v.AppendNested()
	case first == '[' && v.Type.Kind == column.Array:
		for more := d.enter(']'); more; more = d.next(']') {
			d.value(&n.children[0], v.Children[0])
		}
		v.AppendNested()
	case first == '{' || first == '[':
		start := d.at
		d.skip()
		d.scratch = appendCompact(d.scratch[:0], d.data[start:d.at])
		d.scalar(n, v, d.scratch) // only a STRING takes it
	default:
		switch kind, text := d.token(); kind {
		case plain:
			d.scalar(n, v, text)
		case notFinite:
			d.reject(n, v, column.NotFinite(text))
		case null, invalid:
			v.AppendNull()
		}
	}
}

func (d *decoder) scalar(n *node, v *column.Vector, text []byte) {
	if err := v.AppendReading(text, d.rules); err != nil {
		d.reject(n, v, err)
	}
}

func (d *decoder) reject(n *node, v *column.Vector, cause error) {
	v.AppendNull()
	d.report(n, cause)
}

func (d *decoder) report(n *node, cause error) {
	d.sawBad = true
	if d.badValue != nil {
		d.badValue(fmt.Sprintf("column %s: %v", n.path, cause))
	}
}
