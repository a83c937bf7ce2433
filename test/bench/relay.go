//go:build linux

package main

import (
	"errors"
	"net"
	"sync/atomic"
)

// udpHeaderBytes are those of IPv4 and UDP.
const udpHeaderBytes = 20 + 8

// A relay stands between a gateway and its cloud, so that the product doesn't count its own bytes.
// It has no TCP side, so nothing can pass uncounted.
type relay struct {
	address string
	// bytes counts both directions, with headers.
	bytes atomic.Int64
	cut   atomic.Bool
}

func (t *trial) startRelay(cloud string) (*relay, error) {
	r := &relay{address: freeAddress()}
	front, err := net.ListenPacket("udp", r.address)
	if err != nil {
		return nil, err
	}
	t.own(front)
	go func() {
		backs, packet := map[string]net.Conn{}, make([]byte, 64<<10)
		for {
			size, gateway, err := front.ReadFrom(packet)
			if err != nil {
				return
			}
			back := backs[gateway.String()]
			if back == nil {
				if back, err = net.Dial("udp", cloud); err != nil {
					continue
				}
				t.own(back)
				backs[gateway.String()] = back
				go r.answer(back, front, gateway)
			}
			if r.passes(size) {
				_, _ = back.Write(packet[:size])
			}
		}
	}()
	return r, nil
}

func (r *relay) answer(back net.Conn, front net.PacketConn, gateway net.Addr) {
	packet := make([]byte, 64<<10)
	for {
		size, err := back.Read(packet)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil && r.passes(size) {
			_, _ = front.WriteTo(packet[:size], gateway)
		}
	}
}

func (r *relay) passes(size int) bool {
	r.bytes.Add(int64(size + udpHeaderBytes))
	return !r.cut.Load()
}
