package plan

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// endless is far beyond any real time, and far from overflow however many are added up.
const endless = 1 << 59

// anchor is an Anchor while its relation is being planned.
type anchor struct {
	*expr.Expr
	before, after int64
	// isTime says that it is an event time. The rows before a time are final at lag past it.
	isTime bool
	lag    int64
	// dated says that it comes from a window or another operator on time, and not straight from a table.
	dated bool
	// family is the same for the columns of one window.
	family string
	// nullable says that some rows lack it, as after an outer join. They then lack all of its family.
	nullable bool
}

// instant returns the anchor of a table's event time.
func instant(time *expr.Expr) anchor { return anchor{Expr: time, after: 1, isTime: true} }

// windows returns the anchors of WindowFields, for windows of at most some size over this time.
func (a anchor) windows(bounds []*expr.Expr, size int64) []anchor {
	family := meaningOf(bounds[0])
	return []anchor{
		{Expr: bounds[0], before: a.before, after: size + a.lag, dated: true, family: family},
		{Expr: bounds[1], before: size + a.before, after: a.lag, dated: true, family: family},
		{Expr: bounds[2], before: size + a.before, after: 1000 + a.lag, isTime: true, lag: a.lag, dated: true, family: family},
	}
}

// anchorWindows adds the anchors of windows over an event time.
func (r *relation) anchorWindows(time *expr.Expr, bounds []*expr.Expr, size int64, nullable bool) {
	added := func(anchors []anchor) []anchor {
		windows := (&relation{anchors: anchors}).timeAnchor(time).windows(bounds, size)
		for i := range windows {
			windows[i].nullable = nullable
		}
		return slices.Concat(anchors, windows)
	}
	if r.anchors = added(r.anchors); r.unsettled != nil {
		u := *r.unsettled
		u.firm, r.unsettled = added(u.firm), &u
	}
}

// noteKnown takes in a filter, which may say that an anchor IS NOT NULL.
func (r *relation) noteKnown(filter *expr.Expr) {
	var f formula
	for _, known := range r.anchors {
		if !known.nullable || f.call("NOT", f.call("IS NULL", known.Expr)).ID() != filter.ID() {
			continue
		}
		r.anchors = slices.Clone(r.anchors)
		for i, a := range r.anchors {
			r.anchors[i].nullable = a.nullable && a.family != known.family
		}
	}
}

func (a anchor) width() int64 { return a.before + a.after }

// overhang returns how far the stretch of another anchor of the same row can reach beyond its own.
// They overlap, and those of one window are the same but for window_time's millisecond.
func (a anchor) overhang(other anchor) int64 {
	if a.ID() == other.ID() || a.family == other.family && a.width()+1000 >= other.width() {
		return 0
	}
	return other.width() - 1
}

// widened returns the anchor of rows that have come to depend on earlier and later ones.
func (a anchor) widened(earlier, later int64) anchor {
	a.before, a.after, a.lag, a.dated = min(a.before+earlier, endless), min(a.after+later, endless), min(a.lag+later, endless), true
	return a
}

func anchorOf(anchors []anchor, e *expr.Expr) (anchor, bool) {
	if i := slices.IndexFunc(anchors, func(a anchor) bool { return a.ID() == e.ID() }); i >= 0 {
		return anchors[i], true
	}
	return anchor{}, false
}

// timeAnchor returns the anchor of what eventTime gave.
func (r *relation) timeAnchor(time *expr.Expr) anchor {
	if a, found := anchorOf(r.anchors, time); found {
		return a
	}
	return instant(time)
}

// ends reports whether it says when a row is final, as a session's start doesn't.
func (a anchor) ends() bool { return a.dated && a.after < endless }

// datedOnly returns nil unless one of them ends.
func datedOnly(anchors []anchor) []anchor {
	if !slices.ContainsFunc(anchors, anchor.ends) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(anchors), func(a anchor) bool { return !a.dated })
}

func anchorExpressions(anchors []anchor) (list []*expr.Expr) {
	for _, a := range anchors {
		list = append(list, a.Expr)
	}
	return list
}

// moveAnchors returns those that have become columns of a later relation.
func moveAnchors(anchors []anchor, moved map[expr.ID]*expr.Expr) (kept []anchor) {
	for _, a := range anchors {
		if a.Expr = moved[a.ID()]; a.Expr != nil {
			kept = append(kept, a)
		}
	}
	return kept
}

// placeAnchors is for anchors that are plain columns.
func placeAnchors(anchors []anchor) (placed []Anchor) {
	for _, a := range anchors {
		placed = append(placed, Anchor{a.Index(), a.before, a.after})
	}
	return placed
}

// partitionAnchors is for an operator that makes rows depend on all others with the same keys. It
// returns the keys that place a partition in time, by their number, and what is left of the anchors.
// If nullsMeet, rows of all times share the partition of a NULL key, as they don't in a join.
func partitionAnchors(anchors []anchor, keys []*expr.Expr, nullsMeet bool) (until []Anchor, left []anchor) {
	if datedOnly(moveAnchors(anchors, pairUp(keys, keys))) == nil {
		return nil, nil
	}
	var dated []anchor
	for i, key := range keys {
		if a, _ := anchorOf(anchors, key); a.dated {
			until, dated = append(until, Anchor{i, a.before, a.after}), append(dated, a)
		}
	}
	for _, a := range anchors {
		beyond := int64(endless)
		for _, key := range dated {
			if !nullsMeet || !key.nullable || a.nullable && a.family == key.family {
				beyond = min(beyond, a.overhang(key))
			}
		}
		left = append(left, a.widened(beyond, beyond))
	}
	return until, left
}

// eventTime binds a value that must be an event time. Over finite relations any TIMESTAMP will do.
func (s *scope) eventTime(syntax *sql.Expr) (*expr.Expr, error) {
	e, err := s.bind(syntax)
	if err != nil {
		return nil, err
	}
	r, name := s.relation, e.String()
	if a, _ := anchorOf(r.anchors, e); a.isTime || s.job == nil && e.Type.Kind == column.Timestamp {
		return e, nil
	}
	if nameOf(syntax) != "" {
		name = nameOf(syntax)
	}
	switch t := r.table; {
	case s.job == nil:
		return nil, s.source.Error(syntax.Start(), name+" is not a TIMESTAMP", "name a column that is")
	case t == nil || len(r.stages) > 0:
		return nil, s.source.Error(syntax.Start(), name+" is not an event time",
			"after a window, select window_time and use that; an aggregate, a join or a ranking with no window has no event time")
	case t.EventTime < 0:
		return nil, s.source.Error(syntax.Start(), "this needs event time, and the table "+t.Name+" has no WATERMARK",
			fmt.Sprintf("add WATERMARK FOR %[1]s AS %[1]s - INTERVAL '5' SECOND to its columns", name))
	default:
		return nil, s.source.Error(syntax.Start(), name+" is not the event time of the table "+t.Name,
			"use "+t.Columns[t.EventTime].Name+", which has the WATERMARK; a view may rename it, but not change it")
	}
}
