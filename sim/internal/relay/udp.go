package relay

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/netsim"
)

type datagram struct {
	client netip.AddrPort
	data   []byte
	copies int
}

// flow is a client as the NAT knows it. The NAT stands at the cloud's end of the link.
type flow struct {
	client netip.AddrPort
	socket *net.UDPConn
	used   time.Time
}

func (r *Relay) readClients() error {
	buffer := make([]byte, maxDatagramBytes+1)
	for {
		n, client, err := r.packets.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return err
		}
		r.mutex.Lock()
		r.carry(netsim.Up, client, buffer[:n])
		r.mutex.Unlock()
	}
}

func (r *Relay) readCloud(f *flow) {
	buffer := make([]byte, maxDatagramBytes+1)
	for {
		n, err := f.socket.Read(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // one packet was refused, as by a cloud that is down
			continue
		}
		r.mutex.Lock()
		if r.knows(f) {
			f.used = time.Now()
			r.carry(netsim.Down, f.client, buffer[:n])
		} else {
			r.path.Drop(netsim.Down, netsim.UDP, n)
		}
		r.mutex.Unlock()
	}
}

// carry puts a datagram on the link. The caller holds the mutex.
func (r *Relay) carry(d netsim.Direction, client netip.AddrPort, data []byte) {
	if len(data) > maxDatagramBytes || r.underWay[d] == maxDatagrams {
		r.path.Drop(d, netsim.UDP, len(data))
	} else if fate := r.path.Carry(time.Now(), d, netsim.UDP, len(data)); fate.Copies > 0 {
		r.underWay[d]++
		r.queues[d].Put(fate.Arrives, datagram{client, bytes.Clone(data), fate.Copies})
	}
}

// deliver passes on a direction's datagrams as they arrive. One that can't be written is lost, as UDP allows.
func (r *Relay) deliver(ctx context.Context, d netsim.Direction) {
	for {
		packet, err := r.queues[d].Take()
		if err != nil {
			return
		}
		var f *flow
		r.mutex.Lock()
		if r.underWay[d]--; d == netsim.Up && ctx.Err() == nil { // no flow may open after Serve has closed them
			f, err = r.flowOf(packet.client)
		}
		r.mutex.Unlock()
		if err != nil {
			r.log.Warn("a packet can't go to the cloud", "client", packet.client, "error", err)
		}
		for range packet.copies {
			if d == netsim.Down {
				_, _ = r.packets.WriteToUDPAddrPort(packet.data, packet.client)
			} else if f != nil {
				_, _ = f.socket.Write(packet.data)
			}
		}
	}
}

// flowOf opens a flow if the NAT has none for the client. The caller holds the mutex: opening a UDP socket never waits.
func (r *Relay) flowOf(client netip.AddrPort) (*flow, error) {
	old := r.flows[client]
	if old != nil && r.knows(old) {
		old.used = time.Now()
		return old, nil
	}
	socket, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(r.to))
	if err != nil {
		return nil, err
	}
	if old == nil && len(r.flows) == maxFlows {
		old = slices.MinFunc(slices.Collect(maps.Values(r.flows)), func(a, b *flow) int { return a.used.Compare(b.used) })
	}
	if old != nil {
		r.closeFlow(old)
	}
	f := &flow{client, socket, time.Now()}
	r.flows[client] = f
	r.workers.Go(func() { r.readCloud(f) })
	return f, nil
}

func (r *Relay) knows(f *flow) bool { return r.flows[f.client] == f && !r.expired(f.used) }

func (r *Relay) closeFlow(f *flow) {
	delete(r.flows, f.client)
	_ = f.socket.Close()
}
