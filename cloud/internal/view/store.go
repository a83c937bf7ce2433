package view

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/parallel"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// A view's keys:
//
//	view/ID/member/GATEWAY     JSON
//	view/ID/scope/SCOPE        JSON
//	view/ID/pane/SCOPE/START   start, completion time, and the state as a batch
//	view/ID/hosted/GATEWAY/... see handover.Cloud.Save
//	view/ID/rows/...           see ledger.Table.Save

// Prefix starts each of a view's keys.
func Prefix(id offload.QueryID) string { return fmt.Sprintf("view/%x/", uint64(id)) }

func (v *View) prefix() string { return Prefix(v.ID) }

func (v *View) paneKey(s *scope, p *pane) string {
	return fmt.Sprintf("%spane/%s/%d", v.prefix(), s.name, p.start)
}

func asJSON(record any) func() []byte {
	return func() []byte {
		data, _ := json.Marshal(record) // strings and integers only
		return data
	}
}

func (v *View) touchMember(m *member) {
	if v.unsavedMembers[m.ID] = m; v.Query.Window != nil {
		m.scope.update(v.Query.Window, m)
	}
}

func (v *View) touchScope(s *scope) { v.unsaved[v.prefix()+"scope/"+s.name] = asJSON(&s.scopeState) }

func (v *View) touchPane(s *scope, p *pane) {
	v.unsaved[v.paneKey(s, p)] = func() []byte {
		var w statecodec.Writer
		w.Int(p.start)
		w.Int(p.completedAt)
		w.Bytes(v.encoded(s, p))
		return w.Data
	}
}

// Save puts what has changed since the last Save, or everything.
// It may run beside Scan.
func (v *View) Save(put keyed.Put, everything bool) {
	if everything {
		clear(v.unsaved)
		for _, s := range v.scopes {
			v.touchScope(s)
			for _, m := range s.members {
				v.unsavedMembers[m.ID] = m
			}
			for _, p := range s.panes {
				v.touchPane(s, p)
			}
		}
	}
	putAll(v.unsaved, put)
	for id, m := range v.unsavedMembers {
		put(fmt.Sprintf("%smember/%x", v.prefix(), id), asJSON(m)())
	}
	v.unsaved, v.unsavedMembers = map[string]func() []byte{}, map[uint64]*member{}
	if v.saveHosted(put, everything); v.Rows != nil {
		v.Rows.Save(put, v.rowsPrefix(), everything)
	}
}

// putAll makes one value on each core at a time, for as long as they are slow to make, as large panes are.
func putAll(values map[string]func() []byte, put keyed.Put) {
	slow := false
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(values)), runtime.GOMAXPROCS(0)) {
		made, began := make([][]byte, len(keys)), time.Now()
		if slow {
			parallel.Each(len(keys), func(i int) { made[i] = values[keys[i]]() })
		} else {
			for i, key := range keys {
				made[i] = values[key]()
			}
		}
		slow = time.Since(began) >= parallel.Worthwhile
		for i, key := range keys {
			put(key, made[i])
		}
	}
}

// Restore takes in one value that Save put, given its key without the view's Prefix. Restored follows the last.
func (v *View) Restore(key string, value []byte) (err error) {
	kind, rest, _ := strings.Cut(key, "/")
	scopeName, _, _ := strings.Cut(rest, "/")
	switch record := (statecodec.Snapshot{key: value}); kind {
	case "member":
		m := &member{}
		if err = record.Get(key, m); err == nil {
			v.addMember(m)
		}
	case "hosted":
		err = v.loadHosted(rest, value)
	case "rows":
		err = v.restoreRow(rest, value)
	case "scope":
		err = record.Get(key, &v.scope(scopeName).scopeState)
	case "pane":
		r, s := statecodec.NewReader(value), v.scope(scopeName)
		p := &pane{start: r.Int(), completedAt: r.Int()}
		p.state, err = v.decodeState(r.Bytes())
		s.panes = append(s.panes, p)
	}
	return err
}

// Restored ends the calls of Restore.
func (v *View) Restored() {
	clear(v.unsaved)
	clear(v.unsavedMembers)
	for _, s := range v.scopes {
		slices.SortFunc(s.panes, func(a, b *pane) int { return cmp.Compare(a.start, b.start) })
	}
}
