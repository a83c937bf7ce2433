package nats

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const positionVersion = 1

// position is a source's State, as JSON. Its Version is 0 until the source has first found where to start.
type position struct {
	Version int `json:"version"`
	// Created tells a stream from an earlier one of its name.
	Stream  string    `json:"stream"`
	Created time.Time `json:"created"`
	// Next is the stream's sequence to read from, and Stored when the last message that was read was stored.
	Next   uint64    `json:"next"`
	Stored time.Time `json:"stored,omitzero"`
	// Passed is a sequence through which the stream had nothing more for us, so that removing its other subjects' messages is
	// no loss. Reading never skips by it, as a replica that lags may have told us so.
	Passed uint64 `json:"passed,omitempty"`
}

// unread is the first sequence that may hold a message for us.
func (p position) unread() uint64 { return max(p.Next, p.Passed+1) }

func parsePosition(state []byte) (p position, err error) {
	if len(state) > 0 && (json.Unmarshal(state, &p) != nil || p.Version != positionVersion) {
		return p, fmt.Errorf("the stored position is not a NATS source's of version %d; rename the table to start anew", positionVersion)
	}
	return p, nil
}

func (p position) encode() []byte {
	state, _ := json.Marshal(p) // plain values only
	return state
}

func startOf(stream *jetstream.StreamInfo) position {
	return position{Version: positionVersion, Stream: stream.Config.Name, Created: stream.Created, Next: max(1, stream.State.FirstSeq)}
}

// fit returns where to go on in a stream as it is now, and what can no longer be read.
func (p position) fit(stream *jetstream.StreamInfo) (now position, gap string) {
	now, state := startOf(stream), stream.State
	// One that was restored from a backup may look new, but has messages that were counted.
	restored := state.Msgs > 0 && !state.FirstTime.After(p.Stored)
	if p.Stream != now.Stream || !p.Created.Equal(now.Created) && !restored {
		return now, fmt.Sprintf("the stream %s was replaced by a new one, %s, which is read from its start; any messages that were not yet read are gone", p.Stream, now.Stream)
	}
	now.Next, now.Stored = min(max(now.Next, p.Next), state.LastSeq+1), p.Stored
	if now.Next < p.Next {
		return now, fmt.Sprintf("the stream %s has gone back from sequence %d to %d, as after a restore from a backup", p.Stream, p.Next-1, state.LastSeq)
	}
	now.Passed = min(p.Passed, state.LastSeq)
	return now, p.removed(p.unread(), now.Next)
}

// removed tells of the loss of the messages from first up to end, if there are any.
func (p position) removed(first, end uint64) string {
	if end <= first {
		return ""
	}
	return fmt.Sprintf("messages %d to %d of the stream %s, on any of its subjects, were removed before they were read: raise its limits", first, end-1, p.Stream)
}
