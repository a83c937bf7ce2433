package protobuf

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/blinklist/blinklist/connectors/internal/wire"
	"github.com/blinklist/blinklist/internal/column"
)

// valueBytes is what a value takes in a vector, besides its text.
const valueBytes = 16

// rowPlan reads a message into a ROW's fields, or a table's columns. It follows their types, which are
// finite, so even a recursive message has a plan for each depth, and slots can hold the work in hand.
type rowPlan struct {
	// slots has one for each column.
	slots []*slot
	// byNumber also has the members of oneofs that no column reads, as they displace the others.
	byNumber map[protowire.Number]*slot
	// chosen has, for each oneof, the member that came last.
	chosen []*slot
	// weight is the most that a row takes, but for its arrays' elements and the text that was sent.
	weight int
}

type slot struct {
	field
	// path names the column in reports.
	path string
	// column is -1 if none reads it, and group is its oneof's place in chosen, or -1.
	column, group int
	// fallback, unless its Number is 0, stands for a value that is absent.
	fallback wire.Field
	row      *rowPlan
	// wrapped is the value of a wrapper.
	wrapped *slot
	names   map[int32]string
	weight  int

	// The message in hand.
	seen, mistyped bool
	last           wire.Field
	merged         []byte
}

type planner struct {
	*schema
	readsDefaults bool
}

func (p *planner) planRow(m *message, columns []column.Field, prefix string, depth int) (*rowPlan, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("column %.100s nests more than %d deep", prefix, maxDepth)
	}
	plan, groups := &rowPlan{byNumber: map[protowire.Number]*slot{}}, map[uint64]int{}
	for i, c := range columns {
		f, err := m.findField(c.Name)
		if err != nil {
			return nil, fmt.Errorf("column %s%s: %w", prefix, c.Name, err)
		}
		s := &slot{field: f, path: prefix + c.Name, column: i, group: -1}
		if plan.slots = append(plan.slots, s); c.Type.Kind == column.Null {
			continue
		}
		if err := p.planField(s, c.Type, depth); err != nil {
			return nil, err
		}
		if f.implicit || m.isMapEntry || p.readsDefaults {
			s.fallback = p.defaultOf(f)
		}
		if _, known := groups[f.oneof]; f.oneof > 0 && !known {
			groups[f.oneof], plan.chosen = len(plan.chosen), append(plan.chosen, nil)
		}
		plan.byNumber[f.number], plan.weight = s, plan.weight+s.weight
	}
	for _, f := range m.fields {
		if group, known := groups[f.oneof]; known {
			s := cmp.Or(plan.byNumber[f.number], &slot{field: f, column: -1})
			plan.byNumber[f.number], s.group = s, group
		}
	}
	return plan, nil
}

func (p *planner) planField(s *slot, t column.Type, depth int) (err error) {
	if s.repeated != (t.Kind == column.Array) {
		return p.misfit(s)
	} else if s.repeated {
		t = t.Fields[0].Type
	}
	s.weight = valueBytes + 2*len(s.preset)
	m, wrapped := p.messages[s.typeName], wrappers[s.typeName]
	switch {
	case s.kind == kindGroup, s.kind == kindMessage && s.delimited && (m == nil || !m.isMapEntry):
		return fmt.Errorf("column %s: groups, and messages that are encoded as groups, are not supported; leave the column out", s.path)
	case s.typeName == timestampName && t.Kind == column.Timestamp && s.kind == kindMessage:
	case wrapped != 0 && fits(wrapped, t) && s.kind == kindMessage:
		s.wrapped = &slot{field: field{kind: wrapped}}
	case s.kind == kindMessage && t.Kind == column.Row && m != nil:
		if s.row, err = p.planRow(m, t.Fields, s.path+".", depth+1); err == nil {
			s.weight += s.row.weight
		}
	case s.kind == kindMessage && t.Kind == column.Row, s.kind == kindEnum && len(p.enums[s.typeName]) == 0:
		return fmt.Errorf("column %s: the descriptor set lacks its type %.200s; %s", s.path, s.typeName, howToMake)
	case !fits(s.kind, t):
		return p.misfit(s)
	case s.kind == kindEnum && t.Kind == column.String:
		s.names = map[int32]string{}
		for _, value := range p.enums[s.typeName] {
			s.names[value.number] = cmp.Or(s.names[value.number], value.name) // of aliases, the first
			s.weight = max(s.weight, valueBytes+len(value.name))
		}
	}
	return err
}

func fits(k kind, t column.Type) bool {
	switch k {
	case kindMessage:
		return false
	case kindDouble:
		return t.Kind == column.Double
	case kindFloat:
		return t.Kind == column.Float || t.Kind == column.Double
	case kindBool:
		return t.Kind == column.Boolean
	case kindString:
		return t.Kind == column.String || t.Kind == column.Timestamp
	case kindBytes:
		return t.Kind == column.String
	case kindEnum:
		return t.Kind == column.String || t.IsInteger()
	}
	return t.IsNumber() || t.Kind == column.Timestamp
}

func (p *planner) misfit(s *slot) error {
	what, suggestion := cmp.Or(s.typeName, kinds[s.kind].name), kinds[s.kind].sql
	if s.typeName == timestampName {
		suggestion = "TIMESTAMP(3)"
	} else if wrapped := wrappers[s.typeName]; wrapped != 0 {
		suggestion = kinds[wrapped].sql
	}
	if m := p.messages[s.typeName]; m != nil && m.isMapEntry {
		what, suggestion = "a map", "ARRAY<ROW<`key` ..., `value` ...>>"
	} else if s.repeated {
		what, suggestion = "repeated "+what, "an ARRAY of "+suggestion
	}
	return fmt.Errorf("column %s is %.200s in the descriptor; declare it as %s", s.path, what, suggestion)
}

// defaultOf returns a field's default value as it would be sent. protoc has checked its spelling.
func (p *planner) defaultOf(f field) wire.Field {
	value := wire.Field{Number: 1, Type: kinds[f.kind].wireType}
	signed, _ := strconv.ParseInt(f.preset, 10, 64)
	fraction, _ := strconv.ParseFloat(f.preset, 64)
	switch f.kind {
	case kindDouble:
		value.Bits = math.Float64bits(fraction)
	case kindFloat:
		value.Bits = uint64(math.Float32bits(float32(fraction)))
	case kindUint64, kindFixed64:
		value.Bits, _ = strconv.ParseUint(f.preset, 10, 64)
	case kindSint32, kindSint64:
		value.Bits = protowire.EncodeZigZag(signed)
	case kindBool:
		value.Bits = protowire.EncodeBool(f.preset == "true")
	case kindString:
		value.Bytes = []byte(f.preset)
	case kindBytes: // escaped as in C
		text, _ := strconv.Unquote(`"` + strings.NewReplacer(`\\`, `\\`, `\'`, `'`).Replace(f.preset) + `"`)
		value.Bytes = []byte(text)
	case kindEnum:
		for i, v := range p.enums[f.typeName] {
			if i == 0 || v.name == f.preset {
				value.Bits = uint64(v.number)
			}
		}
	default:
		value.Bits = uint64(signed)
	}
	return value
}
