package httpserver

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// The newest keptKeys are remembered for good, and up to maxKeys for keyLife. Every checkpoint writes
// them all, so a slow sender must not pile them up.
const (
	keptKeys, maxKeys = 1000, 20_000
	keyLife           = 10 * time.Minute

	stateStart = "H\x01"
	keyBytes   = 12
)

// key stands for a request with an Idempotency-Key.
type key struct {
	name uint64 // of the path and the header; 0 if there is none
	body uint32
}

func keyOf(path, header string, body []byte) key {
	if header == "" {
		return key{}
	}
	return key{max(1, xxhash.Sum64String(header+"\n"+path)), uint32(xxhash.Sum64(body))}
}

// keys are those of the latest requests. As a State they are a kind, a version and then keyBytes for each.
type keys struct {
	bodies map[uint64]uint32
	order  []datedKey // oldest first
	// stored is how many of them are in the State.
	stored int
}

type datedKey struct {
	key
	at time.Time
}

// restore takes the keys for new, as their senders have had no chance to try again.
func (k *keys) restore(state []byte) {
	k.bodies = map[uint64]uint32{}
	if !bytes.HasPrefix(state, []byte(stateStart)) { // it is new, or the table had another connector
		return
	}
	for one := range slices.Chunk(state[len(stateStart):], keyBytes) {
		if len(one) < keyBytes {
			return
		}
		k.add(key{binary.LittleEndian.Uint64(one), binary.LittleEndian.Uint32(one[8:])})
	}
	k.stored = len(k.order)
}

func (k *keys) add(fresh key) {
	if fresh.name != 0 {
		k.bodies[fresh.name], k.order = fresh.body, append(k.order, datedKey{fresh, time.Now()})
	}
}

// change returns what the State lacks, or all of it.
func (k *keys) change() (state []byte, appends bool) {
	if k.stored == len(k.order) {
		return nil, false
	}
	k.forgetOld()
	if appends = k.stored > 0; !appends {
		state = []byte(stateStart)
	}
	for _, one := range k.order[k.stored:] {
		state = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(state, one.name), one.body)
	}
	k.stored = len(k.order)
	return state, appends
}

// forgetOld drops a quarter of the keys at a time, as the State must then be written anew.
func (k *keys) forgetOld() {
	drop := len(k.order) / 4
	left := len(k.order) - drop
	if left < keptKeys || left < maxKeys && time.Since(k.order[drop-1].at) < keyLife {
		return
	}
	for _, old := range k.order[:drop] {
		delete(k.bodies, old.name)
	}
	k.order, k.stored = slices.Delete(k.order, 0, drop), 0
}
