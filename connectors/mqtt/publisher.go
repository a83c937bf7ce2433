package mqtt

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/template"
)

const (
	// maxPublishing is the most messages in flight, unless the broker asks for fewer.
	maxPublishing = 100
	// publishBatchBytes is the size at which a write takes no further message.
	publishBatchBytes = 64 << 10
	// publishTimeout is how long the broker may go without taking anything.
	publishTimeout = 15 * time.Second
)

var errPublishTimeout = fmt.Errorf("it took nothing for %v; check the network and its log", publishTimeout)

type puback struct {
	id   uint16
	code byte
}

// publisher is a sink's connection. It reads between writes too, to take the answers to pings and
// to notice when the broker has gone.
type publisher struct {
	conn   *connection
	window int
	lastID uint16
	acks   chan puback

	stop   chan struct{}
	failed chan struct{} // closed once err is set
	closed chan struct{}
	err    error
}

func startPublisher(conn *connection) *publisher {
	p := &publisher{
		conn: conn, window: maxPublishing, acks: make(chan puback, maxPublishing),
		stop: make(chan struct{}), failed: make(chan struct{}), closed: make(chan struct{}),
	}
	if limit := conn.connack.Properties.ReceiveMaximum; limit != nil && *limit > 0 {
		p.window = min(p.window, int(*limit))
	}
	go func() {
		defer close(p.closed)
		_ = conn.serve(p.stop, func() error {
			p.err = p.read()
			close(p.failed)
			return nil
		})
	}()
	return p
}

func (p *publisher) read() error {
	for {
		reply, err := p.conn.reader.next()
		switch {
		case err != nil:
			return err
		case reply.kind == packets.PINGRESP:
			continue
		case reply.kind != packets.PUBACK || len(reply.body) < 2:
			return unexpected(reply)
		}
		ack := puback{id: binary.BigEndian.Uint16(reply.body)}
		if len(reply.body) > 2 {
			ack.code = reply.body[2]
		}
		select {
		case p.acks <- ack:
		default:
			return malformed("more PUBACKs than messages")
		}
	}
}

func (p *publisher) broken() bool {
	select {
	case <-p.failed:
		return true
	default:
		return false
	}
}

func (p *publisher) close() {
	close(p.stop)
	<-p.closed
}

// publish settles each row that the broker has taken, or never will. At QoS 0 it is enough to have tried.
func (p *publisher) publish(ctx context.Context, message packets.Publish, topic template.Template, rows []connectors.Row, settle func(row int, unfit error)) error {
	unacknowledged := map[uint16]int{}
	var writing <-chan struct{}
	timeout := time.NewTimer(publishTimeout)
	defer timeout.Stop()
	for next := 0; ; {
		if writing == nil {
			var batch bytes.Buffer
			for ; next < len(rows) && len(unacknowledged) < p.window && batch.Len() < publishBatchBytes; next++ {
				if message.Topic, message.Payload = topic.Expand(rows[next].Values, escape), rows[next].Payload; message.QoS > 0 {
					p.lastID = p.lastID%math.MaxUint16 + 1
					message.PacketID = p.lastID
				}
				switch err := p.encode(&batch, message); {
				case err == nil && message.QoS > 0:
					unacknowledged[message.PacketID] = next
				case err == nil || errors.Is(err, errUnfit):
					settle(next, err)
				default:
					return err
				}
			}
			if batch.Len() > 0 {
				writing = p.conn.send(batch.Bytes())
			} else if len(unacknowledged) == 0 {
				return nil
			}
		}
		select {
		case <-writing:
			writing = nil
		case ack := <-p.acks:
			switch row, awaited := unacknowledged[ack.id]; {
			case !awaited:
				return malformed("a PUBACK matches no message")
			case ack.code == packets.DisconnectPacketTooLarge:
				err := fmt.Errorf("%w: %w", errUnfit, reason(ack.code))
				settle(row, err)
				return err // Mosquitto hangs up next
			case ack.code >= firstFailure:
				return fmt.Errorf("it refused a message: %w", reason(ack.code))
			default:
				settle(row, nil)
			}
			delete(unacknowledged, ack.id)
		case <-p.failed:
			if len(p.acks) == 0 { // What came before the failure counts, and may explain it.
				return p.err
			}
		case <-timeout.C:
			return errPublishTimeout
		case <-ctx.Done():
			return ctx.Err()
		}
		timeout.Reset(publishTimeout)
	}
}

// encode refuses what the broker's CONNACK has ruled out.
func (p *publisher) encode(batch *bytes.Buffer, message packets.Publish) error {
	if err := checkLength(message.Topic); err != nil {
		return fmt.Errorf("%w in its topic: %w", errUnfit, err)
	}
	before := batch.Len()
	if err := p.conn.version.writePublish(batch, message); err != nil {
		return err
	}
	size, limits := batch.Len()-before, p.conn.connack.Properties
	switch {
	case limits.MaximumPacketSize != nil && int64(size) > int64(*limits.MaximumPacketSize):
		batch.Truncate(before)
		return fmt.Errorf("%w: a packet of %d bytes is over the broker's limit of %d; raise that", errUnfit, size, *limits.MaximumPacketSize)
	case limits.MaximumQOS != nil && message.QoS > *limits.MaximumQOS:
		return errors.New(reason(packets.DisconnectQoSNotSupported).advice())
	case limits.RetainAvailable != nil && *limits.RetainAvailable == 0 && message.Retain:
		return errors.New(reason(packets.DisconnectRetainNotSupported).advice())
	}
	return nil
}
