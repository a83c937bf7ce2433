// Package host is everything that a gateway or a cloud takes from the machine under it, so that a
// simulation can stand in for all of it. Monotonic time and timers come from package time, which
// testing/synctest already replaces.
package host

import (
	"context"
	"math/rand/v2"
	"net"
	"os"
	"time"

	"github.com/blinklist/blinklist/internal/checkpoint"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/gauge"
)

// Host is a machine. Its functions are safe for concurrent use.
type Host struct {
	// Wall is the machine's own clock, which may be wrong and may jump.
	Wall func() time.Time
	// Boot returns an id of the machine's present boot, or 0, and the monotonic time since.
	Boot func() (id uint64, since time.Duration)
	// ThreadCPU returns the calling thread's CPU time.
	ThreadCPU func() time.Duration
	// Process returns its CPU time and resident bytes. A simulation may leave it nil.
	Process func() (cpu time.Duration, resident int64)
	// Gauge returns what measures the machine for a data folder, for use by one goroutine.
	Gauge func(dir string) func() gauge.Reading
	// Random serves ids and jitter. Keys and secrets always come from crypto/rand.
	Random      func() uint64
	LookupEnv   func(name string) (string, bool)
	Disk        disk.FS
	Checkpoints checkpoint.Opener
	Dial        func(ctx context.Context, network, address string) (net.Conn, error)
	// ListenUDP opens a socket; the address "" asks for any free port.
	ListenUDP func(address string) (net.PacketConn, error)
	// ResolveUDP returns every address that a host:port stands for.
	ResolveUDP func(ctx context.Context, address string) ([]net.Addr, error)
	// DialTCP and ListenTCP are for the link. Their connections send no keepalives of their own.
	DialTCP   func(ctx context.Context, address string) (net.Conn, error)
	ListenTCP func(address string) (net.Listener, error)
}

// Real returns the machine that this process runs on.
func Real() *Host {
	return &Host{
		Wall:        time.Now,
		Boot:        gauge.Boot,
		ThreadCPU:   gauge.ThreadCPU,
		Process:     gauge.Process,
		Gauge:       func(dir string) func() gauge.Reading { return gauge.New(dir).Read },
		Random:      rand.Uint64,
		LookupEnv:   os.LookupEnv,
		Disk:        disk.OS{},
		Checkpoints: checkpoint.OpenBolt,
		Dial:        new(net.Dialer).DialContext,
		ListenUDP:   func(address string) (net.PacketConn, error) { return net.ListenPacket("udp", address) },
		ResolveUDP:  resolveUDP,
		DialTCP: func(ctx context.Context, address string) (net.Conn, error) {
			return (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", address)
		},
		ListenTCP: func(address string) (net.Listener, error) {
			return (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), "tcp", address)
		},
	}
}

func resolveUDP(ctx context.Context, address string) ([]net.Addr, error) {
	name, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "udp", service)
	if err != nil {
		return nil, err
	}
	found, err := net.DefaultResolver.LookupIPAddr(ctx, name)
	addresses := make([]net.Addr, len(found))
	for i, ip := range found {
		addresses[i] = &net.UDPAddr{IP: ip.IP, Zone: ip.Zone, Port: port}
	}
	return addresses, err
}
