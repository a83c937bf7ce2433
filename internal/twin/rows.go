package twin

import (
	"slices"

	"github.com/blinklist/blinklist/internal/column"
)

// The columns of a twin's row. NameColumn is its key.
const (
	NameColumn = iota
	gatewayColumn
	updatedColumn
	asOfColumn
	latitudeColumn
	longitudeColumn
	sharedColumn
	resultColumn
	settledColumn
	linksColumn
	overColumn
)

// Columns describes a twin's row.
func (l *Logic) Columns() []column.Field {
	text, double := column.Type{Kind: column.String}, column.Type{Kind: column.Double}
	time := column.Type{Kind: column.Timestamp, Precision: 6}
	link := column.Type{Kind: column.Row, Fields: []column.Field{
		{Name: "peer", Type: text}, {Name: "kind", Type: text}, {Name: "weight", Type: double}, {Name: "gateway", Type: text}, {Name: "updated_at", Type: time},
	}}
	return []column.Field{
		{Name: "twin", Type: text}, {Name: "gateway", Type: text}, {Name: "updated_at", Type: time}, {Name: "as_of", Type: time},
		{Name: "latitude", Type: double}, {Name: "longitude", Type: double}, {Name: "shared", Type: l.Shared}, {Name: "result", Type: l.Result},
		{Name: "settled", Type: column.Type{Kind: column.Boolean}}, {Name: "links", Type: column.ArrayOf(link)},
		{Name: "links_over", Type: column.Type{Kind: column.BigInt}},
	}
}

// rows makes twins' rows when they are asked for, so that the graph is their only copy. Columns that are not used are NULL.
type rows struct {
	*column.Batch
	logic *Logic
	code  Code
	used  []bool
}

func (l *Logic) newRows(used []bool) rows {
	return rows{column.NewBatch(l.Columns()), l, l.NewCode(), used}
}

// add takes what finds the state under a name, or nil.
func (r rows) add(name string, s *state, find func(name string) *state) {
	var place *Place
	if r.used[latitudeColumn] || r.used[longitudeColumn] {
		claims, _ := r.logic.claims(r.code, s.report())
		place = claims.Place
	}
	for i, v := range r.Columns {
		switch {
		case !r.used[i] || place == nil && (i == latitudeColumn || i == longitudeColumn):
			v.AppendNull()
		case i == NameColumn:
			v.AppendString(name)
		case i == gatewayColumn:
			appendGateway(v, s.report().Gateway)
		case i == updatedColumn:
			appendTime(v, s.report().Time)
		case i == asOfColumn:
			appendTime(v, s.asOf)
		case i == latitudeColumn:
			v.AppendFloat(place.Latitude)
		case i == longitudeColumn:
			v.AppendFloat(place.Longitude)
		case i == sharedColumn:
			column.UnpackOrNulls(s.report().Shared, r.Columns[i:i+1])
		case i == resultColumn:
			column.UnpackOrNulls(s.result(r.logic.Rounds), r.Columns[i:i+1])
		case i == settledColumn:
			v.AppendBool(len(s.results) <= max(1, r.logic.Rounds))
		case i == linksColumn:
			appendLinks(v, s.links, find)
		case i == overColumn:
			v.AppendInt(int64(s.over))
		}
	}
	r.Len++
}

func appendLinks(v *column.Vector, list links, find func(name string) *state) {
	fields := v.Children[0].Children
	for l := range list.all() {
		to := find(l.name)
		if to == nil || !to.exists() {
			continue
		}
		fields[0].AppendString(l.name)
		if fields[1].AppendString(l.kind.String()); l.kind >= Near {
			fields[2].AppendFloat(l.weight)
		} else {
			fields[2].AppendNull()
		}
		appendGateway(fields[3], to.report().Gateway)
		appendTime(fields[4], to.report().Time)
		v.Children[0].AppendNested()
	}
	v.AppendNested()
}

func appendGateway(v *column.Vector, name string) {
	if name == "" {
		v.AppendNull()
	} else {
		v.AppendString(name)
	}
}

func appendTime(v *column.Vector, time int64) {
	if time == Unheard {
		v.AppendNull()
	} else {
		v.AppendInt(time)
	}
}

// Changes passes on a twin's row as it was and as it is, each packed, or none if the twin didn't exist.
type Changes struct {
	rows
	replace func(old, current []string)
}

// NewChanges is for rows of which only some columns are used.
func (l *Logic) NewChanges(used []bool, replace func(old, current []string)) *Changes {
	return &Changes{l.newRows(used), replace}
}

func (c *Changes) add(g *Graph, v *visit) {
	pack := func(at func(*visit) *state) []string {
		if !at(v).exists() {
			return nil
		}
		c.Reset()
		c.rows.add(v.name, at(v), func(name string) *state { return at(g.visit(name)) })
		g.packed = column.Pack(g.packed[:0], c.Columns, 0)
		return []string{string(g.packed)}
	}
	c.replace(pack(func(v *visit) *state { return &v.was }), pack(func(v *visit) *state { return &v.state }))
}

// Scan yields the rows of some twins or, if those are nil, of all, by name and until yield returns false. A batch is
// valid during the call. It follows a Flush and changes nothing, so several may run at once.
func (g *Graph) Scan(names []string, used []bool, yield func(*column.Batch) bool) {
	const batchRows, batchBytes = 256, 1 << 20
	out := g.logic.newRows(used)
	find := func(name string) *state {
		if e := g.twins.Peek(name); e != nil {
			return &e.Value
		}
		return nil
	}
	add := func(name string, s *state) (more bool) {
		if s != nil && s.exists() {
			out.add(name, s, find)
		}
		if out.Len < batchRows && out.Size() < batchBytes {
			return true
		}
		defer out.Reset()
		return yield(out.Batch)
	}
	if names == nil {
		for e := range g.twins.Each {
			if !add(e.Key, &e.Value) {
				return
			}
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !add(name, find(name)) {
			return
		}
	}
	if out.Len > 0 {
		yield(out.Batch)
	}
}
