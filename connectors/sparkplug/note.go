package sparkplug

import (
	"errors"
	"fmt"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/statecodec"
)

// A note is what earlier messages add to one. It is empty if they add nothing, and otherwise
//
//	version | flags | with noteGap: the seq that was due | with noteTime: a time | a reference for each metric
//
// all as uvarints. A reference is 0 for none, or counts the note's definitions from 1. The first to name a
// definition is followed by its datatype, and by the length and bytes of its name.
const noteVersion = 1

const (
	noteGap = 1 << iota
	noteTime
	noteStale
	noteOverflow
)

type note struct {
	// due is the sequence number that the message should have had, if it has another.
	due optional
	// time is that of a node's death.
	time optional
	// stale marks the death of another session than the node's present one.
	stale bool
	// overflow says that the references were too large to keep.
	overflow   bool
	references []byte
}

func (n note) encode() []byte {
	flags := uint64(0)
	for bit, set := range []bool{n.due.set, n.time.set, n.stale, n.overflow} {
		if set {
			flags |= 1 << bit
		}
	}
	if flags == 0 && len(n.references) == 0 {
		return nil
	}
	w := statecodec.Writer{Data: make([]byte, 0, 16+len(n.references))}
	w.Uint(noteVersion)
	w.Uint(flags)
	for _, number := range []optional{n.due, n.time} {
		if number.set {
			w.Uint(number.value)
		}
	}
	return append(w.Data, n.references...)
}

func decodeNote(data []byte) (n note, err error) {
	if len(data) == 0 {
		return n, nil
	}
	r := statecodec.NewReader(data)
	if version := r.Uint(); version > noteVersion {
		return n, fmt.Errorf("its note of version %d was %w", version, statecodec.ErrNewer)
	}
	flags := r.Uint()
	if flags&noteGap != 0 {
		n.due = some(r.Uint())
	}
	if flags&noteTime != 0 {
		n.time = some(r.Uint())
	}
	n.stale, n.overflow, n.references = flags&noteStale != 0, flags&noteOverflow != 0, data[len(data)-r.Left():]
	return n, r.Err()
}

var errOverflow = fmt.Errorf("with its metrics' names it has more than %d bytes; send fewer in each", connectors.MaxPayloadBytes)

// complete gives metrics the names and datatypes that they lack. scratch is memory to reuse.
func (n *note) complete(metrics []metric, scratch *[]definition) error {
	if n.overflow {
		return errOverflow
	}
	r, definitions := statecodec.NewReader(n.references), (*scratch)[:0]
	for i := 0; i < len(metrics) && r.Left() > 0; i++ {
		reference := r.Uint()
		if reference == uint64(len(definitions))+1 {
			definitions = append(definitions, definition{datatype: datatype(r.Uint()), name: r.Bytes()})
		}
		if reference > uint64(len(definitions)) {
			return errors.New("its note is damaged")
		}
		if m := &metrics[i]; reference > 0 {
			born := definitions[reference-1]
			if len(m.name) == 0 {
				m.name = born.name
			}
			if m.datatype == typeUnknown {
				m.datatype = born.datatype
			}
		}
	}
	*scratch = definitions
	return r.Err()
}
