package connectors

import "context"

// MaxPayloadBytes is the largest message that is read. A larger one is acknowledged and rejected.
const MaxPayloadBytes = 256 << 10

// SourceSpec is a connector's side for reading.
type SourceSpec struct {
	// Options lists what a table may set, besides 'connector' and its format.
	Options []Option
	// Format, if set, is that of every message, and a table names none.
	Format string
	// OnGateway and InCloud say where it can run. In the cloud it must report its position as a State.
	OnGateway, InCloud bool
	// New does no I/O. It is nil for files that end.
	New func(Config) (Source, error)
}

// Source delivers messages at least once.
type Source interface {
	// Run connects, and reconnects after any failure, until ctx ends. It calls handle from one
	// goroutine. handle may block for hours, which holds back the sender.
	// Acknowledgements given before ctx ended are sent before Run returns.
	Run(ctx context.Context, handle func(Event))
	// Forget removes what the outside system keeps for this source. Run is not running.
	Forget(ctx context.Context) error
}

// EventKind says what a source reports.
type EventKind int

// A connection reports Connected first and Disconnected last. Messages of a resumed session may
// come before Subscribed. A failed attempt to connect reports no Connected.
const (
	// Connecting comes first, and only if there is a State to store before the sender hears of the source.
	Connecting EventKind = iota + 1
	Connected
	Subscribed
	Received
	Probed
	Disconnected
)

// Event is one report of a source.
type Event struct {
	Kind EventKind
	// Resumed, with Connected, says that the sender still had this source's session.
	Resumed bool
	// State is for Config.State at the next start. With Connecting or Subscribed, it is stored when the
	// handler returns. With Received, it is stored together with the messages or not at all, so a source
	// that goes on from there has each of them counted once.
	State []byte
	// Unsure, with Subscribed, says that the resumed session may be a new one, whose start was not seen.
	Unsure bool
	// Probe, with Subscribed, asks for a Probed event. That comes once the sender has had every
	// acknowledgement given before the call, and all that it had sent by then has been handled.
	// Like Ack, it doesn't block and does nothing once the connection is gone.
	Probe func()
	// Messages, with Received, are valid until the handler returns. There may be none, with Full.
	Messages []Message
	// Full says that the sender is, or soon will be, waiting for acknowledgements.
	Full bool
	// Ack, with Received, acknowledges these messages and all earlier ones of their connection.
	// Any goroutine may call it. It doesn't block, and does nothing once the connection is gone.
	Ack func()
	// Err, with Disconnected, names the cause and the way out.
	Err error
}

// Message is one payload as it arrived.
type Message struct {
	Topic   []byte
	Payload []byte
	// Size is the payload's full length. Above MaxPayloadBytes, Payload holds only its start.
	Size int
	// ID names the message while it is unacknowledged. It is 0 if it will never be sent again.
	ID uint16
	// Repeat says that the sender may have sent this message before, under the same ID.
	Repeat bool
	// Retained says that this is the topic's stored last message, sent because of a subscription.
	Retained bool
}
