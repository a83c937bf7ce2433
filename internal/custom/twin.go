package custom

import (
	"fmt"
	"time"
	"unsafe"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sequence"
	"github.com/blinklist/blinklist/internal/twin"
)

var errTwinTooLarge = fmt.Errorf("it is larger than %d KiB", twin.MaxValueBytes>>10)

// TwinCode is the code of a kind of twin. Update and Share make a twin's report from its own events, in a
// sequence.Machine. Compute runs in the twin.Graph.
type TwinCode[In, State, Shared, Result any] struct {
	Update  func(Life[State], In) error
	Share   func(State, *twin.Claims) Shared
	Compute func(self Peer[Shared, Result], linked []Peer[Shared, Result]) (Result, error)
}

// Register adds a table function whose machines take the gateway as their last argument, and give the fields of a
// twin.Report. It takes the limits from logic.
func (t TwinCode[In, State, Shared, Result]) Register(name string, logic twin.Logic) *Function {
	in, state, claims := codecFor[In](name), codecFor[lifeState[State]](name), codecFor[twin.Claims](name)
	shared, result := codecFor[Shared](name), codecFor[Result](name)
	logic.Shared, logic.Result = shared.sql, result.sql
	logic.NewCode = func() twin.Code {
		return &computer[Shared, Result]{compute: t.Compute, claims: newPacker(claims), shared: newPacker(shared), result: newPacker(result)}
	}
	keys := logicOf(name, in, state, codecFor[bool](name), func(k *Key[lifeState[State], bool], event In) error {
		k.State.Heard, k.State.Time, k.timers = true, k.now, nil
		return t.Update(Life[State]{k}, event)
	}, func(k *Key[lifeState[State], bool]) error {
		k.Clear()
		return nil
	})
	machines := func(report func(string)) func() sequence.Machine {
		newKey, s := keys(report), &sharer[State, Shared]{share: t.Share, shared: newPacker(shared), claims: newPacker(claims)}
		return func() sequence.Machine { return twinMachine[State, Shared]{newKey().(*Key[lifeState[State], bool]), s} }
	}
	table := &Table{
		Results: []column.Field{
			{Name: "gateway", Type: column.Type{Kind: column.String}}, {Name: "shared", Type: shared.sql}, {Name: "links", Type: claims.sql},
			{Name: "life", Type: column.Type{Kind: column.BigInt}},
		},
		Logic: func(_, _ int64) sequence.Logic { return machines }, Twins: &logic,
	}
	kept := fmt.Sprint(state.sql, shared.sql, claims.sql, logic.Rounds, logic.MaxLinks, logic.MaxRadius)
	return register(&Function{Name: name, Table: table}, in, result, kept)
}

type lifeState[State any] struct {
	Own     State
	Heard   bool
	Time    int64
	Gateway string
}

// Life is a twin while it takes an event.
type Life[State any] struct{ key *Key[lifeState[State], bool] }

// State returns the twin's own state.
func (l Life[State]) State() *State { return &l.key.State.Own }

// Time returns the event's.
func (l Life[State]) Time() time.Time { return l.key.Time() }

// ExpireAfter ends the twin unless another event comes within a time.
func (l Life[State]) ExpireAfter(silence time.Duration) {
	l.key.timers = nil
	l.key.SetTimer(l.Time().Add(silence))
}

// twinMachine has no results but its report, which it shows only for now. So no earlier report is kept.
type twinMachine[State, Shared any] struct {
	*Key[lifeState[State], bool]
	*sharer[State, Shared]
}

// sharer is what the twins of one operator have in common.
type sharer[State, Shared any] struct {
	share          func(State, *twin.Claims) Shared
	shared, claims *packer
}

// Step takes the last gateway by name, of those that the rows came through.
func (m twinMachine[State, Shared]) Step(in *sequence.Rows, from, to int, out *sequence.Rows) {
	m.Key.Step(in, from, to, out)
	gateways := in.Columns[len(in.Columns)-1]
	last := from
	for row := from + 1; row < to; row++ {
		if string(gateways.Bytes(row)) > string(gateways.Bytes(last)) {
			last = row
		}
	}
	if m.State.Heard && m.State.Gateway != string(gateways.Bytes(last)) {
		m.State.Gateway = string(gateways.Bytes(last))
	}
}

// Peek gives a twin whose Share fails no value and no links.
func (m twinMachine[State, Shared]) Peek(out *sequence.Rows) {
	if !m.State.Heard {
		return
	}
	shared, claims, err := m.packReport(m.State.Own)
	if err != nil {
		shared, claims = "", ""
		m.report(fmt.Errorf("a twin shares nothing: %w", err))
	}
	out.Columns[0].AppendString(m.State.Gateway)
	column.UnpackOrNulls(shared, out.Columns[1:2])
	column.UnpackOrNulls(claims, out.Columns[2:3])
	life := int64(0)
	if len(m.timers) > 0 {
		life = m.timers[0] - m.State.Time
	}
	out.Columns[3].AppendInt(life)
	out.Add(m.State.Time, "")
}

func (s *sharer[State, Shared]) packReport(state State) (shared, claims string, err error) {
	defer recovering(&err)
	var links twin.Claims
	value := s.share(state, &links)
	if shared, err = s.shared.packWhole(unsafe.Pointer(&value)); err == nil {
		claims, err = s.claims.packWhole(unsafe.Pointer(&links))
	}
	if len(shared)+len(claims) > twin.MaxValueBytes {
		err = errTwinTooLarge
	}
	return shared, claims, err
}
