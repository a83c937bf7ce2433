package view

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/dataflow"
	"github.com/blinklist/blinklist/internal/handover"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// host returns the cloud's side of a gateway's share in a feed with a Local graph.
func (v *View) host(id uint64) *handover.Cloud {
	if v.hosted[id] == nil {
		d := v.owner
		v.hosted[id] = handover.NewCloud(v.Query, &v.Settings, dataflow.Config{Reject: d.reject, Output: func(b *column.Batch) {
			name := v.members[id].scope.name
			d.changed[name] = true
			d.run(name).graph.Push(v.number, 0, b)
		}})
	}
	return v.hosted[id]
}

// takeStep applies a Keyed part.
func (v *View) takeStep(m *member, part offload.Part, now int64) error {
	if v.Query.Local == nil || part.Cut != offload.Keyed {
		return errors.New("they are of another kind of query")
	}
	v.owner.now, v.stepped[m.ID] = now, true
	err := v.host(m.ID).Take(part.Rows, now)
	if errors.Is(err, handover.ErrStateLost) {
		v.owner.reject(rejects.Damage, m.Name+": "+err.Error())
		v.Lose(m.ID, m.Lane, now)
		return nil
	}
	return err
}

// flushHosted follows steps, and reports whether a gateway may now have something to be told.
func (v *View) flushHosted(now int64) (ask bool) {
	for _, id := range slices.Sorted(maps.Keys(v.stepped)) {
		host := v.hosted[id]
		if host.Flush(now); host.NextDue() <= now+askAhead {
			ask = v.want(v.members[id].scope.name, host.NextDue()) || ask
		}
		ask = ask || host.IsRecalled()
	}
	if len(v.stepped) > 0 { // made anew, as Derived.changed is
		v.stepped = map[uint64]bool{}
	}
	return ask
}

// Piece answers a gateway that takes its state back, as handover.Cloud does.
func (v *View) Piece(id uint64, want offload.StateWant) (piece offload.StatePiece, data []byte, known bool) {
	if host := v.hosted[id]; host != nil {
		return host.Piece(want)
	}
	return piece, nil, false
}

// NeedsWholeSave reports whether the next Save must be of everything.
func (v *View) NeedsWholeSave() bool {
	for _, host := range v.hosted {
		if host.Replaced() {
			return true
		}
	}
	return false
}

func (v *View) saveHosted(put keyed.Put, everything bool) {
	for id, host := range v.hosted {
		host.Save(put, fmt.Sprintf("%shosted/%x/", v.prefix(), id), everything)
	}
}

func (v *View) loadHosted(key string, value []byte) error {
	digits, key, _ := strings.Cut(key, "/")
	id, err := strconv.ParseUint(digits, 16, 64)
	if err != nil || v.Query.Local == nil {
		return fmt.Errorf("%w: the state is of an operator that the query lacks", statecodec.ErrCorrupt)
	}
	return v.host(id).Restore(key, value)
}
