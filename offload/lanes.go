package offload

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/statecodec"
)

// A lane's channel:
//
//	to the cloud    bytes left out of the first envelope: uint | size: uint | envelope | size: uint | envelope ...
//	to the gateway  bytes read since the last credit: uint ...

// Prefix names the first bytes of an envelope, as Envelope.Write spells it.
type Prefix struct {
	Bytes int    `json:"bytes"`
	Hash  uint64 `json:"hash"`
}

// PrefixOf names the bytes that a Receiver has passed on. With none, it is the zero Prefix.
func PrefixOf(received []byte) Prefix {
	if len(received) == 0 {
		return Prefix{}
	}
	return Prefix{Bytes: len(received), Hash: xxhash.Sum64(received)}
}

// Sender is the gateway's end of a lane.
type Sender struct {
	// Admit, if set, is called before each piece of at most 8 KiB, and may hold it back. inFlight
	// is the lane's bytes that have drawn no credit yet, with those of the piece.
	Admit func(ctx context.Context, inFlight int64) error

	link    *Link
	lane    Lane
	held    Prefix
	channel io.Writer
}

// Sender returns the end of a lane. held is what the cloud has of the next envelope.
func (l *Link) Sender(lane Lane, held Prefix) *Sender {
	return &Sender{link: l, lane: lane, held: held}
}

// Send sends a segment. It blocks while the lane's window is full.
func (s *Sender) Send(ctx context.Context, e Envelope) error {
	w := statecodec.Writer{Data: make([]byte, 0, len(e.Frame)+envelopeSlack)}
	e.Write(&w)
	data, header := w.Data, []byte(nil)
	if s.channel == nil {
		channel, err := s.link.carrier.open(s.lane.channel())
		if err != nil {
			return err
		}
		s.channel = channel
		go s.link.flow.takeCredits(s.lane, channel)
		if n := s.held.Bytes; n > 0 && n <= len(data) && PrefixOf(data[:n]) == s.held {
			data = data[n:]
		}
		header = binary.AppendUvarint(header, uint64(len(w.Data)-len(data)))
	}
	// The header shares a packet with the first bytes.
	header = binary.AppendUvarint(header, uint64(len(w.Data)))
	first := min(len(data), creditBytes-len(header))
	err := s.write(ctx, append(header, data[:first]...))
	for data = data[first:]; len(data) > 0 && err == nil; data = data[min(len(data), creditBytes):] {
		err = s.write(ctx, data[:min(len(data), creditBytes)])
	}
	return err
}

func (s *Sender) write(ctx context.Context, piece []byte) error {
	inFlight, err := s.link.flow.reserve(ctx, s.lane, len(piece))
	if err == nil && s.Admit != nil {
		err = s.Admit(ctx, inFlight)
	}
	if err == nil {
		_, err = s.channel.Write(piece)
	}
	return err
}

// Receiver is the cloud's end of a lane.
type Receiver struct {
	// Admit, if set, is told an envelope's size before any memory is taken for it, and may hold it back.
	Admit func(size int) error
	// Partly, if set, is shown all that there is of an envelope whenever more has come, until it
	// is whole. It may keep the bytes, which never change.
	Partly func(received []byte)

	link    *Link
	lane    Lane
	held    []byte
	inbound *bufio.Reader
}

// Receiver returns the end of a lane. held is what the gateway was told that the cloud has of the
// next envelope.
func (l *Link) Receiver(lane Lane, held []byte) *Receiver {
	return &Receiver{link: l, lane: lane, held: held}
}

// AwaitOpen returns once the gateway may have used this lane or a later one.
func (r *Receiver) AwaitOpen() error {
	_, err := r.link.carrier.open(r.lane.channel())
	return err
}

// Receive waits for a segment. One that is too large is an error before it is read.
func (r *Receiver) Receive() (Envelope, error) {
	held, err := r.resume()
	if err != nil {
		return Envelope{}, err
	}
	size, err := readSize(r.inbound, MaxSegmentBytes)
	if err != nil {
		return Envelope{}, err
	}
	if size < len(held) {
		return Envelope{}, fmt.Errorf("%w: an envelope of %d bytes goes on after byte %d", statecodec.ErrCorrupt, size, len(held))
	}
	if r.Admit != nil {
		if err := r.Admit(size); err != nil {
			return Envelope{}, err
		}
	}
	data := make([]byte, size)
	for filled := copy(data, held); filled < size; {
		n, err := r.inbound.Read(data[filled:])
		if filled += n; filled < size && n > 0 && r.Partly != nil {
			r.Partly(data[:filled])
		}
		if err != nil {
			return Envelope{}, err
		}
	}
	reader := statecodec.NewReader(data)
	envelope := ReadEnvelope(reader)
	if reader.Err() == nil && envelope.Lane != r.lane {
		reader.Fail(fmt.Sprintf("a segment of the %s lane came in the %s lane", envelope.Lane, r.lane))
	}
	return envelope, reader.Err()
}

// resume returns the bytes that the gateway leaves out of the next envelope.
func (r *Receiver) resume() ([]byte, error) {
	if r.inbound != nil {
		return nil, nil
	}
	channel, err := r.link.carrier.open(r.lane.channel())
	if err != nil {
		return nil, err
	}
	held := r.held
	r.inbound, r.held = bufio.NewReaderSize(&creditor{channel: channel}, 256), nil
	skipped, err := readUint(r.inbound)
	if err != nil || skipped == 0 {
		return nil, err
	}
	if skipped != uint64(len(held)) {
		return nil, fmt.Errorf("%w: it goes on after byte %d, and the cloud holds %d", statecodec.ErrCorrupt, skipped, len(held))
	}
	return held, nil
}

// creditor reads a lane, and tells the sender how much it has read.
type creditor struct {
	channel io.ReadWriter
	owed    int
}

func (c *creditor) Read(buffer []byte) (int, error) {
	n, err := c.channel.Read(buffer)
	if c.owed += n; c.owed >= creditBytes {
		_, _ = c.channel.Write(binary.AppendUvarint(nil, uint64(c.owed))) // if this fails, so will a read
		c.owed = 0
	}
	return n, err
}
