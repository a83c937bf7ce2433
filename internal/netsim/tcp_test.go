package netsim

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/host"
)

func (r *rig) listen() net.Listener {
	listener, err := r.cloud.ListenTCP("")
	r.must(err)
	return listener
}

func (r *rig) connect() (gateway, cloud net.Conn) {
	listener := r.listen()
	gateway, err := r.gateway.DialTCP(r.Context(), CloudAddress)
	r.must(err)
	cloud, err = listener.Accept()
	r.must(err)
	return gateway, cloud
}

func (r *rig) write(conn net.Conn, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	_, err := conn.Write(data)
	r.must(err)
	return data
}

// read returns what comes within some time, up to a size, and the error that cut it short.
func (r *rig) read(conn net.Conn, size int, within time.Duration) ([]byte, error) {
	r.must(conn.SetReadDeadline(time.Now().Add(within)))
	data := make([]byte, size)
	n, err := io.ReadFull(conn, data)
	return data[:n], err
}

func (r *rig) expectRead(conn net.Conn, want []byte, within time.Duration) {
	r.Helper()
	if got, err := r.read(conn, len(want), within); !bytes.Equal(got, want) {
		r.Fatalf("read %d bytes, which are not the %d written: %v", len(got), len(want), err)
	}
}

func (r *rig) expectError(conn net.Conn, within time.Duration, want error) {
	r.Helper()
	if _, err := r.read(conn, 1, within); !errors.Is(err, want) {
		r.Fatalf("a read gave %v; want %v", err, want)
	}
}

func TestStreamCrossesEachConditionWhole(t *testing.T) {
	const size, line = 120_000, 100 * 1252 * time.Second / 10_000
	for name, c := range map[string]struct {
		Conditions
		least, most time.Duration
	}{
		"perfect":    {Conditions{}, 0, 0},
		"delay":      {Conditions{Delay: delay}, delay, delay},
		"jitter":     {Conditions{Delay: delay, Jitter: delay}, delay + 1, 2 * delay},
		"rate":       {Conditions{RateUp: 10_000, RateDown: 10_000}, line, line + time.Second/10},
		"loss":       {Conditions{Loss: 0.2}, firstTimeout, time.Minute},
		"bursts":     {Conditions{Loss: 0.2, Burst: 4}, firstTimeout, 10 * time.Minute},
		"reordering": {Conditions{Delay: delay, Reorder: 0.3, Duplicate: 0.3}, delay + 1, 2 * delay},
		"small MTU":  {Conditions{MTU: 152, RateUp: 15_200, RateDown: 15_200}, 12 * time.Second, 12*time.Second + time.Second/10},
		"no UDP":     {Conditions{NoUDP: true}, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, Conditions{}, func(r *rig) {
				gateway, cloud := r.connect()
				r.link.Set(c.Conditions)
				for _, ends := range [][2]net.Conn{{gateway, cloud}, {cloud, gateway}} {
					began := time.Now()
					r.expectRead(ends[1], r.write(ends[0], size), time.Hour)
					if took := time.Since(began); took < c.least || took > c.most {
						r.Errorf("it took %s; want from %s to %s", took, c.least, c.most)
					}
				}
				if usage := r.link.Usage(); usage.Metered < 2*size || usage.Metered > usage.Billed {
					r.Errorf("the usage is %+v", usage)
				}
			})
		})
	}
}

func TestPartitionStallsAStreamUntilItHeals(t *testing.T) {
	for c, passes := range map[Conditions]int{{NoUp: true}: 0, {NoTCP: true}: 0, {NoDown: true}: windowSegments * mostSegmentBytes} {
		simulate(t, Conditions{}, func(r *rig) {
			gateway, cloud := r.connect()
			r.link.Set(c)
			sent := r.write(gateway, 100_000)
			r.expectRead(cloud, sent[:passes], time.Second)
			r.expectError(cloud, time.Minute, os.ErrDeadlineExceeded)
			r.link.Set(Conditions{MTU: 500})
			r.expectRead(cloud, sent[passes:], longestTimeout)
			r.expectError(cloud, time.Hour, os.ErrDeadlineExceeded)
		})
	}
}

func TestTCPUsage(t *testing.T) {
	simulate(t, Conditions{}, func(r *rig) {
		gateway, cloud := r.connect()
		r.expectUsage(104, 104)
		r.write(gateway, 96)
		r.expectUsage(304, 304)
		sent := r.write(cloud, 96)
		r.expectUsage(504, 304)
		r.expectRead(gateway, sent, time.Second)
		r.expectUsage(504, 504)

		r.link.Set(Conditions{NoUp: true})
		r.write(gateway, 48)
		time.Sleep(time.Second) // it is sent again after 250 and 750 ms
		r.expectUsage(804, 604)
	})
}

func TestConnectionThatTheNATForgotDiesSilently(t *testing.T) {
	for _, forget := range []func(*rig){func(r *rig) { r.link.Rebind() }, func(*rig) { time.Sleep(time.Minute) }} {
		simulate(t, Conditions{Delay: delay, NATTimeout: time.Minute}, func(r *rig) {
			gateway, cloud := r.connect()
			for range 3 {
				time.Sleep(59 * time.Second)
				r.expectRead(cloud, r.write(gateway, 1), time.Second)
			}
			forget(r)
			r.write(gateway, 1)
			r.write(cloud, 1)
			r.expectError(cloud, time.Minute, os.ErrDeadlineExceeded)
			r.must(cloud.Close())
			r.expectError(gateway, 10*time.Minute, os.ErrDeadlineExceeded)
			r.expectError(gateway, 10*time.Minute, syscall.ETIMEDOUT)
			gateway, cloud = r.connect()
			r.expectRead(cloud, r.write(gateway, 1), time.Second)
		})
	}
}

func TestCloseResetsAfterWhatWasSent(t *testing.T) {
	simulate(t, Conditions{Delay: delay}, func(r *rig) {
		gateway, cloud := r.connect()
		sent := r.write(gateway, 5000)
		r.must(gateway.Close())
		r.expectRead(cloud, sent, time.Second)
		r.expectError(cloud, time.Second, syscall.ECONNRESET)
		r.expectError(cloud, time.Second, syscall.ECONNRESET)
		r.expectError(gateway, time.Second, net.ErrClosed)
		if _, err := cloud.Write(sent); !errors.Is(err, syscall.ECONNRESET) {
			r.Fatalf("a write gave %v", err)
		}
	})
}

func TestUnpluggedCloudIsSilentUntilAnotherResets(t *testing.T) {
	simulate(t, Conditions{Delay: delay}, func(r *rig) {
		gateway, cloud := r.connect()
		r.unplugCloud()
		r.write(gateway, 1)
		r.write(cloud, 1)
		r.expectError(cloud, time.Second, os.ErrDeadlineExceeded)
		r.must(cloud.Close())
		r.expectError(gateway, time.Minute, os.ErrDeadlineExceeded)
		r.network.PlugCloud(&host.Host{})
		r.expectError(gateway, longestTimeout, syscall.ECONNRESET)
	})
}

func TestDial(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*rig)
		want    error
		takes   time.Duration
	}{
		"answered":          {func(*rig) {}, nil, 2 * delay},
		"listener closed":   {func(r *rig) { r.must(r.listen().Close()) }, syscall.ECONNREFUSED, 2 * delay},
		"cloud unplugged":   {func(r *rig) { r.unplugCloud() }, context.DeadlineExceeded, time.Minute},
		"gateway unplugged": {func(r *rig) { r.unplugGateway() }, context.DeadlineExceeded, time.Minute},
		"no way back for 2 s": {func(r *rig) {
			r.link.Set(Conditions{NoDown: true})
			time.AfterFunc(2*time.Second, func() { r.link.Set(Conditions{}) })
		}, nil, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, Conditions{Delay: delay}, func(r *rig) {
				r.listen()
				c.prepare(r)
				ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
				defer cancel()
				began := time.Now()
				if _, err := r.gateway.DialTCP(ctx, CloudAddress); !errors.Is(err, c.want) || time.Since(began) != c.takes {
					r.Fatalf("got %v after %s; want %v after %s", err, time.Since(began), c.want, c.takes)
				}
			})
		})
	}
}

func TestWriterWaitsForAReader(t *testing.T) {
	simulate(t, Conditions{Delay: delay}, func(r *rig) {
		gateway, cloud := r.connect()
		sent := append(r.write(gateway, bufferBytes), r.write(gateway, bufferBytes+mostSegmentBytes)...)
		r.must(gateway.SetDeadline(time.Now().Add(time.Hour)))
		if _, err := gateway.Write([]byte{1}); !errors.Is(err, os.ErrDeadlineExceeded) {
			r.Fatalf("a write to full buffers gave %v", err)
		}
		r.must(gateway.SetDeadline(time.Time{}))
		go func() { _, _ = gateway.Write([]byte{2}) }()
		r.expectRead(cloud, append(sent, 2), time.Minute)
	})
}
