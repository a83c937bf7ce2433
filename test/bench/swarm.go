//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const devicesOfAGateway, readingsInAnInterval = 20, 10

var errDropped = errors.New("the whole fleet lost its connections")

// A swarm is a fleet of light gateways, all in this process.
type swarm struct {
	query    *plan.Query
	interval time.Duration
	hotKey   bool
	framer   statecodec.Framer
	gateways []*lightGateway
	nodes    atomic.Pointer[[]net.Addr]
	// vitals, if set before any gateway is added, gives what each reports when it connects.
	vitals func(gateway int) *offload.Vitals
	// quiet ends the sealing of segments.
	quiet   atomic.Bool
	failure atomic.Pointer[error]

	mutex sync.Mutex
	// connected ends when all connections are to be dropped.
	connected context.Context
	drop      context.CancelFunc
	tally     tally
}

// tally is of the segments that were confirmed.
type tally struct {
	bytes int
	// waits has each one's milliseconds since it was sealed.
	waits []float64
}

func newSwarm(job string, interval time.Duration, hotKey bool) (*swarm, error) {
	planned, err := plan.Compile("job.sql", job)
	if err != nil {
		return nil, err
	}
	s := &swarm{query: planned.Queries[0], interval: interval, hotKey: hotKey}
	s.connected, s.drop = context.WithCancel(context.Background())
	return s, nil
}

// add starts a gateway, which syncs at a phase of its own until ctx ends.
func (s *swarm) add(ctx context.Context, token trust.Token) {
	g := &lightGateway{swarm: s, number: len(s.gateways), token: token, key: trust.NewKey()}
	s.gateways = append(s.gateways, g)
	go g.stayConnected(ctx)
	go func() {
		for next := time.Now().Add(rand.N(s.interval)); wake.After(ctx, time.Until(next)); next = next.Add(s.interval) {
			g.update(g.seal)
		}
	}()
}

func (s *swarm) fail(err error) { s.failure.CompareAndSwap(nil, &err) }

func (s *swarm) network() context.Context {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.connected
}

// dropAll ends every connection. Each gateway then calls its own share of the nodes first.
func (s *swarm) dropAll() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.drop()
	s.connected, s.drop = context.WithCancel(context.Background())
}

func (s *swarm) noteConfirmed(segment sealed) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.tally.bytes, s.tally.waits = s.tally.bytes+len(segment.Frame), append(s.tally.waits, milliseconds(time.Since(segment.at)))
}

// takeTally returns what was confirmed since it was last called.
func (s *swarm) takeTally() (taken tally) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	taken, s.tally = s.tally, tally{}
	return taken
}

// those returns the gateways of which something holds.
func (s *swarm) those(holds func(*lightGateway) bool) (found []*lightGateway) {
	for _, g := range s.gateways {
		g.mutex.Lock()
		if holds(g) {
			found = append(found, g)
		}
		g.mutex.Unlock()
	}
	return found
}

// truth has each device's totals. The swarm must be quiet.
func (s *swarm) truth() table {
	truth := table{}
	for _, g := range s.gateways {
		for i, total := range g.sensors.totals {
			total.Device = g.sensors.devices[i]
			truth.add(total)
		}
	}
	return truth
}

// sensors makes up one gateway's readings, and aggregates them with the gateway's own operator.
type sensors struct {
	query   *plan.Query
	id      offload.QueryID
	period  time.Duration
	random  *rand.Rand
	devices [devicesOfAGateway]string
	totals  [devicesOfAGateway]stats
	// newest is the time of the last readings, and records counts them all.
	newest  time.Time
	records uint64
}

func (s *swarm) newSensors(gateway int, id offload.QueryID) *sensors {
	made := &sensors{query: s.query, id: id, period: s.interval / readingsInAnInterval, random: rand.New(rand.NewPCG(uint64(gateway), 0))}
	made.newest = time.Now().Add(-made.period).Truncate(time.Millisecond)
	for i := range made.devices {
		if made.devices[i] = fmt.Sprintf("g%05d-d%02d", gateway, i); s.hotKey && i%10 != 0 {
			made.devices[i] = "hot"
		}
	}
	return made
}

// segment holds the readings since the last one.
func (s *sensors) segment(now time.Time) *offload.Segment {
	rows := column.NewBatch(s.query.Source.Columns)
	for ; !s.newest.Add(s.period).After(now); rows.Len += len(s.devices) {
		s.newest = s.newest.Add(s.period)
		for i, device := range s.devices {
			celsius := float64(1800+s.random.IntN(800)) / 100
			rows.Columns[0].AppendString(device)
			rows.Columns[1].AppendInt(s.newest.UnixMicro())
			rows.Columns[2].AppendFloat(celsius)
			s.totals[i] = s.totals[i].merge(stats{N: 1, Mean: celsius, Low: celsius, High: celsius})
		}
	}
	segment := &offload.Segment{JournalFrom: s.records, JournalTo: s.records + uint64(rows.Len), SealedAt: now.UnixMicro()}
	s.records = segment.JournalTo
	partial := operator.NewPartial(s.query)
	partial.Push(rows, nil)
	partial.Flush(64<<10, func(pane int64, b *column.Batch) {
		segment.Parts = append(segment.Parts, offload.Part{Query: s.id, Cut: offload.Partials, Pane: pane, Rows: b.Encode()})
	})
	segment.Progress = []offload.Progress{{
		Query: s.id, Watermark: s.newest.Add(-watermarkDelay).UnixMicro(), Newest: s.newest.UnixMicro(), Before: math.MinInt64,
	}}
	return segment
}
