package limits

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/blinklist/blinklist/offload"
)

// Each rate is one gateway's, and has a burst.
const (
	connectionInterval, connectionBurst = 2 * time.Second, 20
	messagesPerSecond, messageBurst     = 2, 20
	// These hold for each lane.
	segmentsPerSecond, segmentBurst = 200, 1000
	// The priority lane runs ahead of the views, so its bytes stand before other gateways' alarms.
	priorityBytesPerSecond, priorityByteBurst = 1 << 20, 4 << 20

	// quotaLife is more than any rate takes to regain its burst. A quota that has rested so long is as good as new.
	quotaLife = time.Minute
)

var (
	errFull         = errors.New("this node has all the gateways that it may; raise --max-gateways, or add a node")
	errReconnecting = errors.New("it connects over and over; look at its log, and whether two gateways share a data folder")
)

// quota is a gateway's. It outlasts the connections, so a new one gains nothing.
type quota struct {
	connections, messages, priorityBytes *rate.Limiter
	segments                             [offload.Lanes]*rate.Limiter
	seats                                int
	// expiry runs from when the last seat was left.
	expiry *time.Timer
}

func newQuota() *quota {
	q := &quota{
		connections:   rate.NewLimiter(rate.Every(connectionInterval), connectionBurst),
		messages:      rate.NewLimiter(messagesPerSecond, messageBurst),
		priorityBytes: rate.NewLimiter(priorityBytesPerSecond, priorityByteBurst),
	}
	for lane := range q.segments {
		q.segments[lane] = rate.NewLimiter(segmentsPerSecond, segmentBurst)
	}
	return q
}

// Seat is one connection of a known gateway.
type Seat struct {
	node    *Node
	gateway uint64
	quota   *quota
}

// Seat may make a gateway wait for a moment. After an error, hang up on it. Otherwise call Leave in the end.
func (n *Node) Seat(ctx context.Context, gateway uint64) (*Seat, error) {
	seat, err := n.takeSeat(gateway)
	if err != nil {
		return nil, err
	}
	// One connection may wait for the rate, so a gateway gets in at its next try once a loop has ended.
	if seat.quota.connections.Tokens() < 0 {
		n.turnedAway.reconnecting.Add(1)
		err = errReconnecting
	} else {
		err = await(ctx, seat.quota.connections, 1, &n.heldBack.connections)
	}
	if err != nil {
		seat.Leave()
		return nil, err
	}
	return seat, nil
}

// takeSeat lets a gateway into a full node if it is there already: its other connection may be dead.
func (n *Node) takeSeat(gateway uint64) (*Seat, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	q := n.quotas[gateway]
	if q == nil {
		q = newQuota()
	}
	if q.seats == 0 {
		if n.seated >= n.maxGateways {
			n.turnedAway.full.Add(1)
			return nil, errFull
		}
		if n.seated++; q.expiry != nil {
			q.expiry.Stop()
		}
	}
	n.quotas[gateway] = q
	q.seats++
	return &Seat{n, gateway, q}, nil
}

// Leave gives the seat up.
func (s *Seat) Leave() {
	s.node.mutex.Lock()
	defer s.node.mutex.Unlock()
	if s.quota.seats--; s.quota.seats == 0 {
		s.node.seated--
		s.quota.expiry = time.AfterFunc(quotaLife, s.forgetQuota)
	}
}

// forgetQuota keeps a node from holding one for each gateway that has ever passed by.
func (s *Seat) forgetQuota() {
	s.node.mutex.Lock()
	defer s.node.mutex.Unlock()
	if s.quota.seats == 0 && s.node.quotas[s.gateway] == s.quota {
		delete(s.node.quotas, s.gateway)
	}
}

// AwaitMessage comes between two control messages.
func (s *Seat) AwaitMessage(ctx context.Context) error {
	return await(ctx, s.quota.messages, 1, &s.node.heldBack.messages)
}

// AwaitSegment returns once a segment of a size may be read. Unless it fails, release must be called
// once the segment is stored or lost. Until then hangUp may be called, if it takes too long while others wait.
func (s *Seat) AwaitSegment(ctx context.Context, lane offload.Lane, size int, hangUp func()) (release func(), err error) {
	memory, waits := s.node.bulk, &s.node.heldBack.segments
	err = await(ctx, s.quota.segments[lane], 1, waits)
	if lane == offload.Priority && err == nil {
		memory, err = s.node.priority, await(ctx, s.quota.priorityBytes, size, waits)
	}
	if err != nil {
		return nil, err
	}
	return memory.reserve(ctx, int64(size), hangUp)
}
