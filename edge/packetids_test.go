package edge

import (
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

func delivered(r *repeats, repeat bool, ids ...uint16) (fresh int) {
	for _, id := range ids {
		m := connectors.Message{ID: id, Repeat: repeat, Topic: []byte("t"), Payload: []byte{byte(id)}}
		fresh += len(r.admit(nil, []connectors.Message{m}, 1))
	}
	return fresh
}

func restarted(t *testing.T, r *repeats) *repeats {
	t.Helper()
	state, again := statecodec.Snapshot{}, &repeats{}
	r.save(state, "table")
	if err := again.load(state, "table"); err != nil {
		t.Fatal(err)
	}
	return again
}

func TestASealKeepsOnlyIDsThatRise(t *testing.T) {
	in := &table{id: 7}
	work, r := task{tables: []*table{in}}, &in.repeats
	expect := func(when string, want uint16) {
		t.Helper()
		*r = *restarted(t, r)
		if got := work.lastIDs(offload.Bulk)[7]; got != want {
			t.Errorf("%s: got %d, want %d", when, got, want)
		}
	}
	expect("at first", 0)
	delivered(r, false, 65534, 65535, 1, 3, 0)
	delivered(r, true, 65535)
	expect("after a wrap, QoS 0 and a redelivery", 3)
	delivered(r, false, 1, 2, 3, 4)
	expect("after an id was used again", 0)
	for id := range uint16(maxRecent) {
		delivered(r, false, 5+id)
	}
	expect("after more have risen than a window holds", 4+maxRecent)
	delivered(r, false, 1)
	work.apply(&entry{kind: entryNewSession, subject: 7})
	delivered(r, false, 1)
	expect("in a new session", 1)
}

func TestOnlyTheIDsOfAGapAreAssumed(t *testing.T) {
	afterAGap := func() *repeats {
		r := restarted(t, &repeats{})
		delivered(r, false, 65534)
		r.ids.gap, r.ids.unproven = true, 3 // the missing ids would have proved it
		delivered(r, false, 3)
		return restarted(t, r)
	}
	if fresh := delivered(afterAGap(), true, 65534, 65535, 1, 2, 3); fresh != 0 {
		t.Errorf("%d redeliveries counted again", fresh)
	}
	for _, id := range []uint16{65533, 4} {
		if delivered(afterAGap(), true, id) != 1 {
			t.Errorf("id %d was taken for one of the gap", id)
		}
	}
	if r := afterAGap(); delivered(r, false, 1)+delivered(r, true, 2) != 2 {
		t.Error("a new message was taken for a repeat after the ids fell")
	}
}
