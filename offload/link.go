package offload

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/blinklist/blinklist/statecodec"
)

const (
	protocolName = "blinklist/1"

	// MaxJobsBytes bounds the cloud's control messages, the largest of which holds all jobs.
	MaxJobsBytes    = 4 << 20
	maxGatewayBytes = 64 << 10
	maxReasonBytes  = 800 // a refusal must fit in one packet
	envelopeSlack   = 256 // an envelope's fields and its frame's header

	// callTimeout ends an attempt to connect that draws no answer. A round trip may take 10 s.
	callTimeout = 12 * time.Second
	// maxIdleTimeout is the most that the cloud grants. It is above that of the longest keepalive.
	maxIdleTimeout = 2 * time.Hour
)

// idleTimeout is the silence after which either side takes the other for dead.
func idleTimeout(keepalive time.Duration) time.Duration {
	return min(2*keepalive+15*time.Second, maxIdleTimeout)
}

func withProtocol(config *tls.Config) *tls.Config {
	config = config.Clone()
	config.NextProtos = []string{protocolName}
	return config
}

// Transport names what carries a link.
type Transport string

// The transports.
const (
	QUIC Transport = "quic"
	TCP  Transport = "tcp"
)

// channel numbers a connection's two-way byte streams: that for control, and then one for each lane.
type channel uint8

const (
	controlChannel channel = 0
	channels               = 1 + Lanes
)

func (l Lane) channel() channel { return 1 + channel(l) }

// urgent channels are sent ahead of the others, which take turns.
func (c channel) urgent() bool { return c == controlChannel || c == Priority.channel() }

// carrier is what a transport provides. Its channels fail once the connection has ended.
type carrier interface {
	// open returns a channel, which costs nothing until it is written to. The cloud may wait here
	// until the gateway has done that.
	open(channel) (io.ReadWriter, error)
	// roundTrip returns the shortest that was measured, which no queue of our own has lengthened.
	roundTrip() time.Duration
	// close tells the other side of a refusal, if there is one. It may be called again.
	close(Refusal)
}

// Link is one connection: control messages both ways, and lanes of segments to the cloud.
// Send, Receive, and each Sender and Receiver serve one goroutine each.
type Link struct {
	carrier   carrier
	transport Transport
	tls       tls.ConnectionState
	remote    net.Addr
	framer    *statecodec.Framer
	control   io.Writer
	inbound   *bufio.Reader
	limit     int // on received control messages
	flow      flow
	arrivals  *arrivals // only at the gateway
}

// start opens the control channel. It gives up when ctx ends.
func (l *Link) start(ctx context.Context) (*Link, error) {
	defer context.AfterFunc(ctx, func() { l.Close(nil) })()
	control, err := l.carrier.open(controlChannel)
	if err != nil {
		l.Close(nil)
		return nil, err
	}
	l.flow.roundTrip = l.carrier.roundTrip
	l.control, l.inbound = control, bufio.NewReaderSize(control, 256)
	return l, nil
}

// Transport returns what carries the link.
func (l *Link) Transport() Transport { return l.transport }

// TLS returns the outcome of the handshake.
func (l *Link) TLS() tls.ConnectionState { return l.tls }

// RemoteAddr returns the address of the other side, or of a proxy on the way.
func (l *Link) RemoteAddr() net.Addr { return l.remote }

// LastArrival returns when anything last came from the cloud, on a link that a Dialer made.
func (l *Link) LastArrival() time.Time { return l.arrivals.last() }

// RoundTrip returns the shortest round trip that the gateway has measured.
func (l *Link) RoundTrip() time.Duration { return l.carrier.roundTrip() }

func messageFormat(limit int) statecodec.Format {
	return statecodec.Format{Kind: 'M', Version: 1, MaxBytes: limit}
}

// Send sends a control message.
func (l *Link) Send(m Message) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	frame := l.framer.Append(nil, messageFormat(MaxJobsBytes), data)
	_, err = l.control.Write(append(binary.AppendUvarint(nil, uint64(len(frame))), frame...))
	return err
}

// Receive waits for a control message.
func (l *Link) Receive() (m Message, err error) {
	size, err := readSize(l.inbound, l.limit)
	if err != nil {
		return m, err
	}
	data := make([]byte, size)
	if _, err = io.ReadFull(l.inbound, data); err == nil {
		data, _, err = l.framer.Read(data, messageFormat(l.limit))
	}
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return m, fmt.Errorf("%w: a control message: %w", statecodec.ErrCorrupt, err)
	}
	return m, nil
}

// readUint tells a number that is too long from a failure to read, which binary.ReadUvarint doesn't.
func readUint(r io.ByteReader) (uint64, error) {
	digits := make([]byte, 0, binary.MaxVarintLen64)
	for more := true; more && len(digits) < cap(digits); {
		digit, err := r.ReadByte()
		if err != nil {
			return 0, err
		}
		digits, more = append(digits, digit), digit >= 0x80
	}
	value, width := binary.Uvarint(digits)
	if width <= 0 {
		return 0, fmt.Errorf("%w: a number is too long", statecodec.ErrCorrupt)
	}
	return value, nil
}

func readSize(r io.ByteReader, limit int) (int, error) {
	size, err := readUint(r)
	if err == nil && size > uint64(limit+envelopeSlack) {
		err = fmt.Errorf("%w: %d bytes are over the limit of %d", statecodec.ErrCorrupt, size, limit)
	}
	return int(size), err
}

// Close ends the connection and frees its socket. If cause is a Refusal, the other side is told.
func (l *Link) Close(cause error) {
	reason, _ := errors.AsType[Refusal](cause)
	l.carrier.close(Refusal(strings.ToValidUTF8(string(reason[:min(len(reason), maxReasonBytes)]), "")))
}

// Refusal is a reason to end a connection that trying again won't cure. It names the way out.
type Refusal string

func (r Refusal) Error() string { return string(r) }

var errHungUp = errors.New("the other side hung up")

// HungUp reports whether the other side ended the connection in good order.
func HungUp(err error) bool { return errors.Is(fromQUIC(err), errHungUp) }

// Refused returns the refusal, by either side, that an error stands for.
func Refused(err error) (Refusal, bool) { return errors.AsType[Refusal](fromQUIC(err)) }
