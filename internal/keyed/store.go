// Package keyed holds an operator's state by key. It knows which keys have changed, which wait for
// a time, and how large they are, so that timers, expiry and snapshots are the same for every operator.
package keyed

import (
	"math"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/statecodec"
)

// Never is the time of a timer that is not set.
const Never = math.MaxInt64

// entryBytes is about what an entry costs beside its key and value.
const entryBytes = 160

// Value is a pointer to one key's state. Its zero value is the state of a new key.
type Value[V any] interface {
	*V
	// Size returns about the bytes held, in constant time.
	Size() int
	Save(w *statecodec.Writer)
	Load(r *statecodec.Reader)
}

// Entry is one key and its state.
type Entry[V any] struct {
	Key   string
	Value V
	// Settle visits it again when the watermark reaches Due, and when time is closed through Closes.
	Due, Closes int64

	// changedAt is on the clock of Time.Now.
	changedAt int64
	size      int
	// queued are the times under which it is in the store's queues.
	queued             [2]int64
	edited, unmeasured bool
}

// Time is how far time has come. Each is in microseconds.
type Time struct {
	// Mark is the watermark: only late rows are before it. No row at all can come before Closed.
	Mark, Closed int64
	// Now is the time by which unused keys expire.
	Now int64
}

// Store is for one goroutine. After Settle, Each and Size may run beside each other and beside Save.
type Store[V any, P Value[V]] struct {
	entries map[string]*Entry[V]
	bytes   int
	// Each list has the entries with the flag of the same name.
	edited, unmeasured []*Entry[V]
	// unsaved has the keys that have changed since Save, if there has been one.
	unsaved map[string]bool
	cold    cold
	queues  [2]queue[V]
	// swept is when Expire last looked at every key.
	swept int64
}

// Find returns a key's entry, which must not be changed, or nil.
func (s *Store[V, P]) Find(key []byte) *Entry[V] {
	if e := s.entries[string(key)]; e != nil || s.cold.count == 0 {
		return e
	}
	return s.warm(string(key))
}

// Peek is Find, but brings nothing back to memory. So it may run wherever Each may.
func (s *Store[V, P]) Peek(key string) *Entry[V] {
	e := s.entries[key]
	if e == nil {
		if data := s.cold.get(key); data != nil {
			e, _ = s.decode(key, data) // the shelter checks what it holds
		}
	}
	return e
}

// Edit returns a key's entry, which may be new. It may be changed until the next call of Size or Settle.
func (s *Store[V, P]) Edit(key []byte) *Entry[V] {
	e := s.Find(key)
	if e == nil {
		e = newEntry[V](string(key))
		s.add(e)
	}
	s.touch(e)
	return e
}

func newEntry[V any](key string) *Entry[V] {
	return &Entry[V]{Key: key, Due: Never, Closes: Never, queued: [2]int64{Never, Never}}
}

func (s *Store[V, P]) add(e *Entry[V]) {
	if s.entries == nil {
		s.entries = map[string]*Entry[V]{}
	}
	s.entries[e.Key] = e
}

// adopt adds an entry that has been read back.
func (s *Store[V, P]) adopt(e *Entry[V]) {
	s.add(e)
	s.measure(e)
	s.schedule(e)
}

func (s *Store[V, P]) touch(e *Entry[V]) {
	if !e.edited {
		e.edited, s.edited = true, append(s.edited, e)
	}
	if !e.unmeasured {
		e.unmeasured, s.unmeasured = true, append(s.unmeasured, e)
	}
}

// Wake returns the entries that have been edited, and then, by key, those whose time has come.
// They may be changed until Settle.
func (s *Store[V, P]) Wake(t Time) []*Entry[V] {
	first := len(s.edited)
	for which, reached := range [2]int64{t.Mark, t.Closed} {
		s.warmDue(which, reached)
		for e := s.queues[which].pop(which, reached); e != nil; e = s.queues[which].pop(which, reached) {
			s.touch(e)
		}
	}
	slices.SortFunc(s.edited[first:], byKey)
	return s.edited
}

func byKey[V any](a, b *Entry[V]) int { return strings.Compare(a.Key, b.Key) }

// Settle shows visit what Wake would return, to set its times. It deletes those that are not to be kept.
// Visit must not edit this store.
func (s *Store[V, P]) Settle(t Time, visit func(*Entry[V]) (keep bool)) {
	for _, e := range s.Wake(t) {
		if e.edited, e.changedAt = false, t.Now; visit(e) {
			s.measure(e)
			s.schedule(e)
			s.markUnsaved(e.Key)
		} else {
			s.drop(e)
		}
	}
	clear(s.unmeasured)
	clear(s.edited)
	s.edited, s.unmeasured = s.edited[:0], s.unmeasured[:0]
}

func (s *Store[V, P]) schedule(e *Entry[V]) {
	s.queues[0].push(0, e)
	s.queues[1].push(1, e)
}

func (s *Store[V, P]) markUnsaved(key string) {
	if s.unsaved != nil {
		s.unsaved[key] = true
	}
}

func (s *Store[V, P]) measure(e *Entry[V]) {
	size := entryBytes + len(e.Key) + P(&e.Value).Size()
	s.bytes, e.size, e.unmeasured = s.bytes+size-e.size, size, false
}

func (s *Store[V, P]) drop(e *Entry[V]) {
	delete(s.entries, e.Key)
	s.markUnsaved(e.Key)
	s.bytes -= e.size
	*e = Entry[V]{Due: Never, Closes: Never} // a queue may still point to it
}

// Expire deletes the entries that have not changed for so long and that forget agrees to.
// It follows Settle. It looks only about ten times in that time, so an entry may outlive it by a tenth.
func (s *Store[V, P]) Expire(now, life int64, forget func(*Entry[V]) bool) {
	step := life/10 + 1
	if life == 0 || now/step == s.swept/step {
		return
	}
	var old []*Entry[V]
	since := now - now%step - life // so the answer doesn't depend on when in a step it is asked
	for _, e := range s.entries {
		if e.changedAt <= since {
			old = append(old, e)
		}
	}
	slices.SortFunc(old, byKey)
	for _, e := range old {
		if forget(e) {
			s.drop(e)
		}
	}
	s.expireCold(since, forget)
	s.swept = now
}

// Each yields the entries by key, until yield returns false. It changes nothing.
func (s *Store[V, P]) Each(yield func(*Entry[V]) bool) {
	all := make([]*Entry[V], 0, len(s.entries))
	for _, e := range s.entries {
		all = append(all, e)
	}
	slices.SortFunc(all, byKey)
	more := true
	s.eachCold(func(key string, data []byte) bool {
		for ; more && len(all) > 0 && all[0].Key < key; all = all[1:] {
			more = yield(all[0])
		}
		e, _ := s.decode(key, data) // the shelter checks what it holds
		more = more && yield(e)
		return more
	})
	for ; more && len(all) > 0; all = all[1:] {
		more = yield(all[0])
	}
}

// NextDue returns a time that no entry's Due is before.
func (s *Store[V, P]) NextDue() int64 {
	if s.cold.count > 0 {
		return min(s.queues[0].first(), s.cold.next[0])
	}
	return s.queues[0].first()
}

// Size returns about the bytes held in memory.
func (s *Store[V, P]) Size() int {
	for ; len(s.unmeasured) > 0; s.unmeasured = s.unmeasured[:len(s.unmeasured)-1] {
		s.measure(s.unmeasured[len(s.unmeasured)-1])
	}
	return s.bytes
}
