package fleet

import (
	"time"

	"github.com/blinklist/blinklist/sim/internal/feed"
)

const (
	// exchangeBytes are those of one packet, its answer and the acknowledgement of that: three IP and
	// TCP headers, and two TLS records.
	exchangeBytes = 3*52 + 2*22
	// Messages share a packet if they fit, and come within gatherTime of its first.
	packetBytes = 1400
	gatherTime  = 50 * time.Millisecond
)

// bridge estimates the bytes of forwarding every message at QoS 1 over TLS. It has a perfect link,
// and no handshakes or keepalives, so it errs in forwarding's favour.
type bridge struct {
	packetAt time.Duration
	room     int64
}

func (b *bridge) send(m feed.Message) (bytes int64) {
	const topicLength, packetID, puback = 2, 2, 4
	body := int64(topicLength + len(m.Topic) + packetID + len(m.Payload))
	publish := 2 + body
	for rest := body >> 7; rest > 0; rest >>= 7 {
		publish++
	}
	if m.At-b.packetAt > gatherTime {
		b.room = 0
	}
	for ; b.room < publish; b.room += packetBytes {
		b.packetAt, bytes = m.At, bytes+exchangeBytes
	}
	b.room -= publish
	return bytes + publish + puback
}
