package view

import (
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/operator"
)

// Evict moves the panes that have had no rows since a time out of memory. The one pane of an
// aggregate with no window stays, as every segment needs it.
func (v *View) Evict(to keyed.Shelter, mergedBefore int64) {
	if v.Rows != nil {
		v.Rows.Evict(to, v.rowsPrefix(), mergedBefore)
	}
	if v.owner != nil || v.Query.Window == nil && v.Query.Aggregates {
		return
	}
	v.shelter = to
	for _, s := range v.scopes {
		for _, p := range s.panes {
			if p.state != nil && p.mergedAt < mergedBefore {
				encoded := v.encoded(s, p)
				to.Put(v.paneKey(s, p), encoded)
				p.state, p.evicted = nil, len(encoded)
			}
		}
	}
}

// encoded returns a pane's state as it is stored.
func (v *View) encoded(s *scope, p *pane) []byte {
	if p.state == nil {
		return v.shelter.Get(v.paneKey(s, p))
	}
	return p.state.Export().Encode()
}

func (v *View) decodeState(encoded []byte) (*operator.State, error) {
	state := operator.NewState(v.Query)
	rows, err := column.Decode(encoded, v.Query.Shipped)
	if err == nil {
		err = state.Merge(rows)
	}
	return state, err
}

// stateOf returns a pane's state, or a copy if it is not in memory.
func (v *View) stateOf(s *scope, p *pane) *operator.State {
	if p.state != nil {
		return p.state
	}
	state, _ := v.decodeState(v.encoded(s, p)) // the shelter checks what it holds, and reports its failures
	return state
}

// warm brings a pane back to memory.
func (v *View) warm(s *scope, p *pane) {
	state := v.stateOf(s, p)
	v.release(s, p)
	p.state = state
}

// release frees a pane's place in the shelter, if it has one.
func (v *View) release(s *scope, p *pane) {
	if p.state == nil {
		v.shelter.Put(v.paneKey(s, p), nil)
		p.evicted = 0
	}
}

// Size returns the bytes of state that the view holds in memory, and outside it.
func (v *View) Size() (resident, evicted int) {
	if v.Rows != nil {
		return v.Rows.Size()
	}
	for _, host := range v.hosted {
		resident += host.Size()
	}
	for _, s := range v.scopes {
		for _, p := range s.panes {
			if evicted += p.evicted; p.state != nil {
				resident += p.state.Size()
			}
		}
	}
	return resident, evicted
}

// Evict moves the keys and rows that have not changed since a time out of memory.
func (d *Derived) Evict(to keyed.Shelter, changedBefore int64) {
	for name, r := range d.runs {
		r.graph.Evict(to, Prefix(d.ID)+"graph/"+name+"/", changedBefore)
		r.result.Evict(to, Prefix(d.ID)+"result/"+name+"/", changedBefore)
	}
}

// Size returns the bytes of state that the view holds beside its feeds, in memory and outside it.
func (d *Derived) Size() (resident, evicted int) {
	for _, r := range d.runs {
		resident, evicted = resident+r.graph.Size()+r.result.Size(), evicted+r.graph.Evicted()+r.result.Evicted()
	}
	return resident, evicted
}
