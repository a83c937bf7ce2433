//go:build linux

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

// These are a real gateway's.
const (
	minReconnectInterval, maxReconnectInterval = 500 * time.Millisecond, 30 * time.Second
	defaultKeepalive                           = 15 * time.Second
)

// A lightGateway speaks a gateway's protocol on QUIC, with no journal, disk or broker behind it.
type lightGateway struct {
	swarm       *swarm
	number      int
	token       trust.Token
	key         trust.Key
	certificate []byte
	changed     wake.Signal

	mutex sync.Mutex
	// node is the one that has welcomed it, or nil.
	node net.Addr
	// linkedAt is when the last welcome came, and deliveredAt when a segment was first confirmed after it.
	linkedAt, deliveredAt time.Time
	revision              string
	sensors               *sensors // nil until the job has come
	// outbox holds the unconfirmed segments, which end at last.
	outbox []sealed
	last   offload.Position
}

type sealed struct {
	offload.Envelope
	at time.Time
}

type unmetered struct{}

func (unmetered) Send(int) bool { return true }
func (unmetered) Received(int)  {}

// stayConnected tries the nodes in turn, with a real gateway's pauses.
func (g *lightGateway) stayConnected(ctx context.Context) {
	turn := 0
	for interval := minReconnectInterval; ctx.Err() == nil; interval = min(2*interval, maxReconnectInterval) {
		began, nodes := time.Now(), *g.swarm.nodes.Load()
		err := g.attempt(ctx, nodes[(g.number+turn)%len(nodes)])
		if refusal, refused := offload.Refused(err); refused {
			g.swarm.fail(refusal)
		}
		if turn++; errors.Is(err, errDropped) {
			turn = 0
		}
		// A real gateway starts small again after 30 s of a connection, which a short phase may not give it.
		if g.deliveredSince(began) {
			began, interval = time.Now(), minReconnectInterval
		}
		pause := interval/2 + rand.N(interval/2) - time.Since(began)
		if offload.HungUp(err) {
			pause = max(pause, minReconnectInterval/2)
		}
		wake.After(ctx, pause)
	}
}

func (g *lightGateway) dial(ctx context.Context, node net.Addr) (*offload.Link, error) {
	config, err := trust.ClientTLS(g.token.Authority, g.key, g.certificate, time.Now())
	if err != nil {
		return nil, err
	}
	return offload.Dialer{Host: host.Real(), TLS: config, Framer: &g.swarm.framer, Keepalive: defaultKeepalive, Meter: unmetered{}}.QUIC(ctx, node)
}

// ask makes a connection, which lasts no longer than ctx, and returns the answer to its first message.
func (g *lightGateway) ask(ctx context.Context, node net.Addr, first offload.Message) (link *offload.Link, answer offload.Message, err error) {
	if link, err = g.dial(ctx, node); err != nil {
		return nil, answer, err
	}
	context.AfterFunc(ctx, func() { link.Close(nil) })
	if err = link.Send(first); err == nil {
		answer, err = link.Receive()
	}
	return link, answer, err
}

func (g *lightGateway) attempt(ctx context.Context, node net.Addr) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	if g.certificate == nil {
		link, answer, err := g.ask(ctx, node, offload.Message{Join: &offload.Join{Secret: g.token.Secret}})
		if err != nil {
			return err
		}
		g.certificate = answer.Joined.Certificate
		link.Close(nil)
	}
	defer context.AfterFunc(g.swarm.network(), func() { end(errDropped) })()
	link, answer, err := g.ask(ctx, node, offload.Message{Hello: &offload.Hello{Release: "bench", Jobs: g.revision}})
	if err != nil {
		return err
	}
	if g.swarm.vitals != nil {
		if err := link.Send(offload.Message{Vitals: g.swarm.vitals(g.number)}); err != nil {
			return err
		}
	}
	held := answer.Welcome[offload.Bulk]
	g.update(func() {
		g.confirm(held.Last.Number)
		g.node, g.linkedAt, g.deliveredAt = node, time.Now(), time.Time{}
		if len(g.outbox) == 0 {
			g.seal() // so that the time until it delivers has no wait for the next interval in it
		}
	})
	defer g.update(func() { g.node = nil })

	var listening sync.WaitGroup
	listening.Go(func() { end(g.listen(link)) })
	end(g.send(ctx, link.Sender(offload.Bulk, held.Prefix), held.Last.Number))
	listening.Wait()
	return context.Cause(ctx)
}

func (g *lightGateway) update(change func()) {
	defer g.changed.Raise()
	g.mutex.Lock()
	defer g.mutex.Unlock()
	change()
}

func (g *lightGateway) listen(link *offload.Link) error {
	for {
		news, err := link.Receive()
		if err != nil {
			return err
		}
		g.update(func() {
			if news.Jobs != nil && g.sensors == nil {
				g.revision, g.sensors = news.Jobs.Revision, g.swarm.newSensors(g.number, news.Jobs.Jobs[0].Queries["stats"])
				g.seal()
			}
			if len(news.Confirmed) > 0 {
				if g.confirm(news.Confirmed[offload.Bulk]); g.deliveredAt.IsZero() {
					g.deliveredAt = time.Now()
				}
			}
		})
	}
}

func (g *lightGateway) send(ctx context.Context, sender *offload.Sender, after uint64) error {
	for ; ; after++ {
		var next offload.Envelope
		err := g.changed.Until(ctx, func() bool {
			g.mutex.Lock()
			defer g.mutex.Unlock()
			i := slices.IndexFunc(g.outbox, func(s sealed) bool { return s.After.Number == after })
			if i >= 0 {
				next = g.outbox[i].Envelope
			}
			return i >= 0
		})
		if err == nil {
			err = sender.Send(ctx, next)
		}
		if err != nil {
			return err
		}
	}
}

// confirm and seal need the mutex.
func (g *lightGateway) confirm(number uint64) {
	for ; len(g.outbox) > 0 && g.outbox[0].After.Number < number; g.outbox = g.outbox[1:] {
		g.swarm.noteConfirmed(g.outbox[0])
	}
}

func (g *lightGateway) seal() {
	if g.sensors == nil || g.swarm.quiet.Load() {
		return
	}
	now := time.Now()
	frame, err := g.sensors.segment(now).Encode(&g.swarm.framer)
	if err != nil {
		g.swarm.fail(err)
	}
	envelope := offload.Envelope{After: g.last, Frame: frame}
	g.outbox, g.last = append(g.outbox, sealed{envelope, now}), envelope.Position()
}

// deliveredSince reports whether a connection made after a time has had a segment confirmed.
func (g *lightGateway) deliveredSince(since time.Time) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.linkedAt.After(since) && !g.deliveredAt.IsZero()
}
