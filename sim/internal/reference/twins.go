package reference

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// This is sim_twin@1, as docs/twins.md defines twins. It compares every twin with every other, and computes every round whole.

const (
	twinRounds = 3
	twinLinks  = 3
	twinStep   = 20 * second
	twinSteps  = 6
)

// thing is a twin. A parent has no events.
type thing struct {
	name    string
	gateway any
	events  int64
	// The latest event.
	at, v       int64
	state, peer string
	// sums has those of v by step, since the step first.
	sums  map[int64]int64
	first int64

	children map[string]bool
	edges    []edge
	over     int64
}

type edge struct {
	to     *thing
	kind   string
	weight any
}

func simTwin(data *scope, syntax *sql.TableCall) relation {
	s, gateway := timelineOf(data, syntax), data.identifier("gateway")
	s.args = append(s.args, gateway)
	each := s.each(func(w *world, moments []moment) []input {
		if t := s.thingOf(w, moments); t != nil {
			return []input{w.row([]any{t})}
		}
		return nil
	})
	r := derived([]relation{each}, nil, func(w *world) (rows []input) {
		things := map[string]*thing{}
		for _, row := range each.rows(w) {
			t := row.values[0].(*thing)
			things[t.name] = t
		}
		if !w.spend(len(things) * len(things)) {
			return nil
		}
		linkThings(things)
		var last, results map[*thing][]any
		for range twinRounds + 1 {
			last, results = results, map[*thing][]any{}
			for _, t := range things {
				results[t] = t.compute(last)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(things)) {
			t := things[name]
			row := w.row(t.cells(results[t], slices.Equal(results[t], last[t])))
			row.until = math.MaxInt64
			rows = append(rows, row)
		}
		return rows
	})
	for i, f := range twinColumns() {
		r.columns = append(r.columns, named{f.Name, own(i, f.Type)})
	}
	return r
}

func twinColumns() []column.Field {
	fields := func(names string, types ...column.Type) (list []column.Field) {
		for i, name := range strings.Fields(names) {
			list = append(list, column.Field{Name: name, Type: types[i]})
		}
		return list
	}
	row := func(names string, types ...column.Type) column.Type {
		return column.Type{Kind: column.Row, Fields: fields(names, types...)}
	}
	at := timestampOf(6)
	return fields("twin gateway updated_at as_of latitude longitude shared result settled links links_over",
		varchar, varchar, at, at, double, double, row("events level", bigint, bigint), row("reach digest", bigint, bigint), boolean,
		column.ArrayOf(row("peer kind weight gateway updated_at", varchar, varchar, double, varchar, at)), bigint)
}

// thingOf returns what one key's events leave, or nil.
func (s timeline) thingOf(w *world, moments []moment) *thing {
	var parts []string
	for _, key := range evaluate(s.keys, moments[0].rows[0]) {
		if key == nil {
			return nil
		}
		parts = append(parts, key.(string))
	}
	t, life := &thing{}, s.integer(3)*millisecond
	expires := func() bool { return life > 0 && t.state == "fault" }
	for _, m := range moments {
		step := (m.at - (m.at%twinStep+twinStep)%twinStep) / twinStep
		if t.events == 0 || expires() && t.at+life <= m.at {
			t = &thing{name: strings.Join(parts, "/")}
		}
		if t.sums == nil || step-t.lastStep() >= twinSteps {
			t.sums, t.first = map[int64]int64{}, step
		}
		var latest []any
		t.gateway = nil
		for _, row := range m.rows {
			values := evaluate(s.args, row)
			v, _ := values[0].(int64)
			state, _ := values[1].(string)
			peer, _ := values[2].(string)
			if event := []any{v, state, peer}; latest == nil || order(event, latest) > 0 {
				latest, t.v, t.state, t.peer = event, v, state, peer
			}
			if order(values[4], t.gateway) > 0 {
				t.gateway = values[4]
			}
			t.at, t.events, t.sums[step] = m.at, t.events+1, t.sums[step]+v
		}
	}
	if !expires() {
		return t
	}
	possibly, _ := w.fired(t.at + life)
	if _, surely := w.fired(moments[len(moments)-1].after(t.at + life)); surely {
		return nil
	} else if possibly {
		w.giveUp("a twin's expiry is in doubt")
	}
	return t
}

func (t *thing) lastStep() int64 { return slices.Max(slices.Collect(maps.Keys(t.sums))) }

func (t *thing) level() int64 { return max(t.v, -t.v) }

// heard returns the time of the last event, or NULL.
func (t *thing) heard() any {
	if t.events == 0 {
		return nil
	}
	return t.at
}

// compute returns nil where the Go code fails.
func (t *thing) compute(results map[*thing][]any) []any {
	reach, digest := t.level(), int64(0)
	if t.events == 0 {
		reach = 9999
	} else if reach%50 == 13 {
		return nil
	}
	for i, e := range t.edges {
		if result := results[e.to]; result != nil {
			reach = min(reach, result[0].(int64)+10)
		}
		gateway, _ := e.to.gateway.(string)
		weight, _ := e.weight.(float64)
		seconds := int64(instant(e.to.at).Second())
		digest += int64(i+1) * (e.to.events + int64(len(e.to.name+e.kind+gateway)) + seconds + int64(math.Round(weight*100)))
	}
	return []any{reach, digest}
}

func (t *thing) cells(result []any, settled bool) []any {
	links, oldest := []any{}, t.heard()
	for _, e := range t.edges {
		if links = append(links, []any{e.to.name, e.kind, e.weight, e.to.gateway, e.to.heard()}); oldest == nil || e.to.events > 0 && e.to.at < oldest.(int64) {
			oldest = e.to.heard()
		}
	}
	cells := []any{t.name, t.gateway, t.heard(), oldest, nil, nil, nil, nil, settled, links, t.over}
	if t.events > 0 {
		cells[4], cells[5] = t.position()
		cells[6] = []any{t.events, t.level()}
	}
	if result != nil {
		cells[7] = result
	}
	return cells
}
