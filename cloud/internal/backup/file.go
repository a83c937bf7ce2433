// Package backup copies a running cloud's log to a file, and that file to an empty store.
//
// A file is whole streams, with the sequences that they are to have. All that makes them fit one another
// is done when it is written, so a restore knows nothing of what the records mean.
package backup

import (
	"encoding/json"
	"io"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/statecodec"
)

// A file is frames:
//
//	Z begin | Z stream | V | V | ... | Z stream | V | ... | Z end
//	V:        subject bytes | the record's data
//
// Only the V frames are encrypted, so a file can be verified where there is no key.
var (
	noteFormat   = statecodec.Format{Kind: 'Z', Version: 1, MaxBytes: 64 << 10, Plain: true}
	recordFormat = statecodec.Format{Kind: 'V', Version: 1, MaxBytes: 17 << 20, Plain: true}
)

// Summary says what a file holds. It is stored as JSON.
type Summary struct {
	Made       time.Time `json:"made"`
	Release    string    `json:"release"`
	Partitions int       `json:"partitions"`
	Gateways   int       `json:"gateways"`
	Jobs       int       `json:"jobs"`
	// EncryptionKey is the id of that of its records, if they have one. It, Records and Bytes are found by the reader.
	EncryptionKey  string `json:"-"`
	Records, Bytes int64  `json:"-"`
}

// note is stored as JSON, and has one of its fields.
type note struct {
	Begin  *Summary `json:"begin,omitempty"`
	Stream *stream  `json:"stream,omitempty"`
	// End is the hash of all bytes before this frame.
	End *uint64 `json:"end,omitempty"`
	// Failed takes its place, and says why the cloud gave up.
	Failed string `json:"failed,omitempty"`
}

// stream heads records whose sequences follow After.
type stream struct {
	Name  string `json:"name"`
	After uint64 `json:"after"`
}

type writer struct {
	to io.Writer
	// framer is for the records.
	framer *statecodec.Framer
	hash   *xxhash.Digest
	// sequence is the last record's.
	sequence uint64
}

func (w *writer) write(frame []byte) error {
	_, _ = w.hash.Write(frame) // it can't fail
	_, err := w.to.Write(frame)
	return err
}

func (w *writer) note(n note) error {
	data, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return w.write(new(statecodec.Framer).Append(nil, noteFormat, data))
}

func (w *writer) begin(name string, after uint64) error {
	w.sequence = after
	return w.note(note{Stream: &stream{name, after}})
}

// add returns the sequence that a restore will give the record.
func (w *writer) add(subject string, data []byte) (uint64, error) {
	var payload statecodec.Writer
	payload.Text(subject)
	w.sequence++
	return w.sequence, w.write(w.framer.Append(nil, recordFormat, append(payload.Data, data...)))
}
