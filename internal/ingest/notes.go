package ingest

import (
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/statecodec"
)

// annotator is a Decoder of messages that refer to earlier ones. Those are not at hand wherever a message is
// decoded, so what it needs of them is put into its note once, as it arrives, and is stored and sent with it.
type annotator interface {
	// Annotate takes in a source's next message, and sets its Note. reply may be nil. The state that it
	// builds is bounded, depends on the messages alone, and has no bearing on Decode.
	Annotate(m *connectors.Message, reply func(topic string, payload []byte))
	// Save adds that state under keys that start with key, and Load gives it to a new decoder.
	Save(into statecodec.Snapshot, key string)
	Load(from statecodec.Snapshot, key string) error
	// SetNote comes right before each Decode. It says what is missing before the message, if anything.
	SetNote(note []byte) (gap string)
}

// Annotate sets the notes of a source's messages. It must see each just once, in order.
func (r *Reader) Annotate(messages []connectors.Message, reply func(topic string, payload []byte)) {
	if a, annotates := r.pieces[0].decoder.(annotator); annotates {
		for i := range messages {
			a.Annotate(&messages[i], reply)
		}
	}
}

// Recall takes the place of Annotate in a replay. The messages keep the notes that they were stored with.
func (r *Reader) Recall(messages []connectors.Message) {
	if a, annotates := r.pieces[0].decoder.(annotator); annotates {
		for _, m := range messages {
			a.Annotate(&m, nil)
		}
	}
}

// Save adds what Annotate has learnt.
func (r *Reader) Save(into statecodec.Snapshot, key string) {
	if a, annotates := r.pieces[0].decoder.(annotator); annotates {
		a.Save(into, key+"/"+r.format.Name)
	}
}

// Load gives a new reader what Save has added, if that was for the same format.
func (r *Reader) Load(from statecodec.Snapshot, key string) error {
	if a, annotates := r.pieces[0].decoder.(annotator); annotates {
		return a.Load(from, key+"/"+r.format.Name)
	}
	return nil
}
