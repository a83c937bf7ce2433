package edge

import (
	"fmt"
	"math"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/edge/internal/filelog"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/statecodec"
)

var journalFormat = statecodec.Format{Kind: 'J', Version: 1, MaxBytes: 32 << 20}

// entryKind values are stored.
type entryKind uint8

const (
	// entryMessages holds a table's new messages; count is how many repeats came with them.
	entryMessages entryKind = 1
	// entryIdle says that a table has been quiet for count more microseconds.
	entryIdle entryKind = 2
	// entryTimeKnown says that the cloud's time has been learnt.
	entryTimeKnown entryKind = 3
	// entryNewSession says that a table's sender has no earlier session of it.
	entryNewSession entryKind = 4
	// entrySubscribed holds a source's state; count is 1 if its session may have been lost unseen.
	entrySubscribed entryKind = 5
	// entryAlertsSent says that a query's sink has taken its first count alerts.
	entryAlertsSent entryKind = 6
	// entryTableState repeats a table's watermark, session and counts, in case the checkpoint is ruined.
	entryTableState entryKind = 7
	// entrySourceState holds a source's state between two subscriptions.
	entrySourceState entryKind = 8
	// entryPosition holds a source's state after the messages before it, which are in the same record.
	// If count is 1, it is added to the end of the state so far.
	entryPosition entryKind = 9
	// entryGap holds a source's own words on what it has missed.
	entryGap entryKind = 10

	lastEntryKind = entryGap
)

// entry is one input of the task. Whatever steers processing is an entry, so that a replay of the
// journal arrives at the same state.
type entry struct {
	kind    entryKind
	subject uint64 // a table's id, or a query's
	now     watermark.Now
	// boot and sinceBoot date an entry once the boot's own time is known, whatever the clock said.
	boot      uint64
	sinceBoot time.Duration
	count     uint64
	state     []byte
	messages  []connectors.Message
}

// journal gathers entries, and commits them as one record.
type journal struct {
	*filelog.Log
	boot    uint64
	pending statecodec.Writer
}

func (j *journal) add(e *entry) {
	w := &j.pending
	if len(w.Data) == 0 {
		w.Fixed(j.boot)
	}
	w.Uint(uint64(e.kind))
	w.Fixed(e.subject)
	w.Int(e.now.Time)
	w.Bool(e.now.Trusted)
	w.Int(e.sinceBoot.Microseconds())
	w.Uint(e.count)
	w.Bytes(e.state)
	w.Count(len(e.messages))
	previous := uint16(0)
	for i := range e.messages {
		m := &e.messages[i]
		w.Uint(uint64(m.ID - previous)) // brokers count up, so this compresses to nothing
		w.Uint(flagsOf(m))
		w.Count(m.Size - len(m.Payload))
		w.Bytes(m.Topic)
		w.Bytes(m.Payload)
		if len(m.Note) > 0 {
			w.Bytes(m.Note)
		}
		previous = m.ID
	}
}

const messageRetained, messageHasNote = 1, 2

func flagsOf(m *connectors.Message) (flags uint64) {
	if m.Retained {
		flags |= messageRetained
	}
	if len(m.Note) > 0 {
		flags |= messageHasNote
	}
	return flags
}

func (j *journal) commit() error {
	if len(j.pending.Data) == 0 {
		return nil
	}
	if err := j.Append(j.pending.Data); err != nil {
		return err
	}
	j.pending.Data = j.pending.Data[:0]
	return nil
}

// readEntries passes on each entry of a record. An entry is valid during the call.
func readEntries(record []byte, each func(*entry)) error {
	r := statecodec.NewReader(record)
	boot := r.Fixed()
	var e entry
	for r.Left() > 0 {
		e = entry{
			kind: entryKind(min(r.Uint(), math.MaxUint8)), subject: r.Fixed(), now: watermark.Now{Time: r.Int(), Trusted: r.Bool()},
			boot: boot, sinceBoot: time.Duration(r.Int()) * time.Microsecond, count: r.Uint(), state: r.Bytes(), messages: e.messages[:0],
		}
		id := uint16(0)
		for n := r.Count(); n > 0 && r.Err() == nil; n-- {
			id += uint16(r.Uint())
			flags := r.Uint()
			m := connectors.Message{ID: id, Retained: flags&messageRetained != 0, Size: int(r.Uint()), Topic: r.Bytes(), Payload: r.Bytes()}
			if m.Size += len(m.Payload); flags&messageHasNote != 0 {
				m.Note = r.Bytes()
			}
			e.messages = append(e.messages, m)
		}
		if r.Err() != nil {
			return r.Err()
		}
		if e.kind > lastEntryKind {
			return fmt.Errorf("a journal entry of kind %d was %w", e.kind, statecodec.ErrNewer)
		}
		each(&e)
	}
	return r.Err()
}
