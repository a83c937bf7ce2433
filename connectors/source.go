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
	// Exclusive says that a table can have only one source at a time, as when it listens on a port.
	// Otherwise a gateway whose disk is full keeps its alerts going with a second one, which has the
	// first one's State and no Identity, and must take no message away from it.
	Exclusive bool
	// Check, if set, says why a table's Options and Columns don't fit together. Its options are as they
	// were written, so any may still hold a ${NAME}.
	Check func(Config) error
	// New does no I/O.
	New func(Config) (Source, error)
}

// Source delivers messages in order. The simplest one reports Subscribed, and then Received for
// whatever comes. To have each message counted once through crashes, it does one of two things:
//
//   - It reports its position as a State with each Received, and goes on from Config.State. It then
//     needs no Ack, ID or Repeat, and needn't report Connecting or Connected.
//   - It leaves the position to a sender that repeats what was not acknowledged, as MQTT brokers do,
//     and sets Ack, ID and Repeat.
//
// connectortest.TestSource checks either kind.
type Source interface {
	// Run connects, and reconnects after any failure, until ctx ends. It calls handle from one
	// goroutine. handle may block for hours, which holds back the sender. Once ctx has ended, handle may
	// drop events. Acknowledgements given before that are sent before Run returns.
	Run(ctx context.Context, handle func(Event))
	// Forget removes what the outside system keeps for this source. Run is not running.
	Forget(ctx context.Context) error
}

// EventKind says what a source reports.
type EventKind int

// Messages of a resumed session may come before Subscribed.
const (
	// Connecting comes first, and only if there is a State to store before the sender hears of the source.
	Connecting EventKind = iota + 1
	// Connected is only for senders that keep a session, and says whether they still had it.
	Connected
	// Subscribed says that the source works, and that whatever is sent from now on will come.
	Subscribed
	Received
	Probed
	// Disconnected says that it doesn't work, until the next Subscribed.
	Disconnected
)

// Event is one report of a source.
type Event struct {
	Kind EventKind
	// Resumed, with Connected, says that the sender still had this source's session. If not, the stored
	// State is dropped and, if there was one, the user is told of a gap.
	Resumed bool
	// State is for Config.State at the next start; nil leaves the stored one as it is. With Connecting or
	// Subscribed, it is stored when the handler returns. With Received, it is stored together with the
	// messages or not at all, so a source that goes on from there has each of them counted once.
	State []byte
	// Appends, with Received, adds State to the end of the stored one, which spares a gateway's disk
	// where that is large. The source bounds it by replacing it now and then. Not for the cloud.
	Appends bool
	// Unsure, with Subscribed, says that the resumed session may be a new one, whose start was not seen.
	Unsure bool
	// Probe, with Subscribed, asks for a Probed event. That comes once the sender has had every
	// acknowledgement given before the call, and all that it had sent by then has been handled: for a
	// source that polls, after the next poll that reaches the end. It tells a quiet table, whose windows
	// may close, from one that is behind. Like Ack, it doesn't block and does nothing once the connection
	// is gone. It is nil where nothing can be on its way.
	Probe func()
	// Messages, with Received, are valid until the handler returns, as is State. There may be none.
	Messages []Message
	// Gap, with Received, tells the user what was lost before these messages, why, and how to avoid it.
	Gap string
	// Full says that the sender is, or soon will be, waiting for acknowledgements. Without it, they may
	// take a second.
	Full bool
	// Ack, with Received, is called once these messages and all earlier ones are durable; earlier events'
	// may then never be. Any goroutine may call it. It doesn't block, and does nothing once the connection
	// is gone. It may be nil.
	Ack func()
	// Reply, with Received, sends the sender a message that may get lost. It doesn't block, and may be nil.
	Reply func(topic string, payload []byte)
	// Err, with Disconnected, names the cause and the way out.
	Err error
}

// Message is one payload as it arrived.
type Message struct {
	Topic   []byte
	Payload []byte
	// Size is the payload's full length. Above MaxPayloadBytes, Payload holds only its start.
	Size int
	// ID names the message while it is unacknowledged. It is 0 if it will never come again once stored.
	ID uint16
	// Repeat says that the sender may have sent this message before, under the same ID.
	Repeat bool
	// Retained says that this is the topic's stored last message, sent because of a subscription.
	Retained bool
	// Note is Blinklist's own, and a source leaves it nil. It holds what the format needs of earlier messages to read this one.
	Note []byte
}
