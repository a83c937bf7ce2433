package netsim

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/trust"
)

const delay = 50 * time.Millisecond

// rig is a cloud and one gateway.
type rig struct {
	*testing.T
	network                    *Network
	link                       *Link
	cloud, gateway             host.Host
	unplugCloud, unplugGateway func()
}

func simulate(t *testing.T, c Conditions, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, network: New(1)}
		r.link = r.network.NewLink(c)
		r.unplugCloud, r.unplugGateway = r.network.PlugCloud(&r.cloud), r.link.Plug(&r.gateway)
		test(r)
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) socket(machine *host.Host) net.PacketConn {
	socket, err := machine.ListenUDP("")
	r.must(err)
	r.Cleanup(func() { _ = socket.Close() })
	return socket
}

// passes sends a packet of 100 bytes with its headers, and returns its sender as the receiver sees it, or nil.
func (r *rig) passes(from, to net.PacketConn, address net.Addr) net.Addr {
	r.Helper()
	_, err := from.WriteTo(make([]byte, 72), address)
	r.must(err)
	r.must(to.SetReadDeadline(time.Now().Add(time.Second)))
	_, sender, err := to.ReadFrom(make([]byte, 100))
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		r.must(err)
	}
	return sender
}

func (r *rig) expectUsage(billed, metered int64) {
	r.Helper()
	if usage := r.link.Usage(); usage.Billed != billed || usage.Metered != metered {
		r.Fatalf("the usage is %+v; want %d billed and %d metered", usage, billed, metered)
	}
}

func TestDatagramsArriveAsTheirFatesSay(t *testing.T) {
	c := Conditions{Delay: delay, Jitter: delay, RateUp: 1e5, Loss: 0.1, Burst: 2, Reorder: 0.1, Duplicate: 0.1}
	simulate(t, c, func(r *rig) {
		type arrival struct {
			number byte
			at     time.Time
		}
		gateway, cloud, twin := r.socket(&r.gateway), r.socket(&r.cloud), NewPath(New(1).seeds.Uint64(), c)
		var got, want []arrival
		buffer := make([]byte, 100)
		for buffer[0] = range byte(200) {
			_, err := gateway.WriteTo(buffer, cloudAddress)
			r.must(err)
			fate := twin.Carry(time.Now(), Up, UDP, len(buffer))
			want = append(want, slices.Repeat([]arrival{{buffer[0], fate.Arrives}}, fate.Copies)...)
		}
		slices.SortStableFunc(want, func(a, b arrival) int { return a.at.Compare(b.at) })
		r.must(cloud.SetDeadline(time.Now().Add(time.Minute)))
		for _, _, err := cloud.ReadFrom(buffer); err == nil; _, _, err = cloud.ReadFrom(buffer) {
			got = append(got, arrival{buffer[0], time.Now()})
		}
		if len(got) < 150 || !slices.EqualFunc(got, want, func(a, b arrival) bool { return a.number == b.number && a.at.Equal(b.at) }) {
			r.Fatalf("got %v\nwant %v", got, want)
		}
	})
}

func TestNATForgetsAFlow(t *testing.T) {
	for name, forget := range map[string]func(*rig){
		"rebinding":                func(r *rig) { r.link.Rebind() },
		"timeout":                  func(*rig) { time.Sleep(time.Minute) },
		"timeout that then lapses": func(r *rig) { time.Sleep(time.Minute); r.link.Set(Conditions{}) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, Conditions{Delay: delay, NATTimeout: time.Minute}, func(r *rig) {
				gateway, cloud := r.socket(&r.gateway), r.socket(&r.cloud)
				old := r.passes(gateway, cloud, cloudAddress)
				for range 3 {
					if time.Sleep(59 * time.Second); r.passes(cloud, gateway, old) == nil {
						r.Fatal("a flow in use was forgotten")
					}
				}
				if forget(r); r.passes(cloud, gateway, old) != nil {
					r.Fatal("the flow was not forgotten")
				}
				next := r.passes(gateway, cloud, cloudAddress)
				if next.String() == old.String() || r.passes(cloud, gateway, next) == nil || r.passes(cloud, gateway, old) != nil {
					r.Fatalf("the flow moved from %s to %s; want a new port, and replies only through that", old, next)
				}
			})
		})
	}
}

func TestUDPUsage(t *testing.T) {
	simulate(t, Conditions{Delay: delay, Duplicate: 1}, func(r *rig) {
		gateway, cloud := r.socket(&r.gateway), r.socket(&r.cloud)
		outside := r.passes(gateway, cloud, cloudAddress)
		r.expectUsage(100, 100)
		r.passes(cloud, gateway, outside) // one of the two copies is read
		r.expectUsage(300, 200)

		r.link.Set(Conditions{NoUp: true, NoDown: true})
		_, _ = gateway.WriteTo(make([]byte, 72), cloudAddress)
		_, _ = cloud.WriteTo(make([]byte, 72), outside)
		r.expectUsage(400, 300)

		r.link.Set(Conditions{})
		r.must(gateway.Close())
		_, _ = cloud.WriteTo(make([]byte, 72), outside)
		if _, err := gateway.WriteTo(nil, cloudAddress); !errors.Is(err, net.ErrClosed) {
			r.Fatalf("a write to a closed socket gave %v", err)
		}
		r.expectUsage(500, 300)
	})
}

func TestUnpluggedMachineIsGoneForGoodAndAnotherTakesItsPlace(t *testing.T) {
	simulate(t, Conditions{Delay: delay}, func(r *rig) {
		gateway, old := r.socket(&r.gateway), r.socket(&r.cloud)
		outside := r.passes(gateway, old, cloudAddress)
		time.AfterFunc(delay/2, r.unplugCloud)
		if r.passes(gateway, old, cloudAddress) != nil || r.passes(old, gateway, outside) != nil {
			r.Fatal("the cloud is still there")
		}
		var next host.Host
		r.network.PlugCloud(&next)
		cloud, late := r.socket(&next), r.socket(&r.cloud)
		if r.unplugCloud(); r.passes(gateway, cloud, cloudAddress) == nil || r.passes(late, gateway, outside) != nil {
			r.Fatal("the address is not the new cloud's alone")
		}

		before := r.link.Usage()
		if r.unplugGateway(); r.passes(cloud, gateway, outside) != nil || r.passes(r.socket(&r.gateway), cloud, cloudAddress) != nil {
			r.Fatal("the gateway is still there")
		}
		r.expectUsage(before.Billed, before.Metered)
	})
}

func TestCloseEndsEveryRead(t *testing.T) {
	simulate(t, Conditions{}, func(r *rig) {
		socket, errs := r.socket(&r.cloud), make(chan error)
		for range 3 {
			go func() {
				_, _, err := socket.ReadFrom(nil)
				errs <- err
			}()
		}
		synctest.Wait()
		r.must(socket.Close())
		for range 3 {
			if err := <-errs; !errors.Is(err, net.ErrClosed) {
				r.Error(err)
			}
		}
	})
}

// QUIC's transport closes like this, and a link may be closed twice at once. If the read ended
// through a timer, the second caller's wait for the mutex would keep it from ever firing.
func TestDeadlineEndsAReadWhileAnotherGoroutineWaitsForAMutex(t *testing.T) {
	simulate(t, Conditions{}, func(r *rig) {
		socket, ended := r.socket(&r.gateway), make(chan error)
		go func() {
			_, _, err := socket.ReadFrom(nil)
			ended <- err
		}()
		synctest.Wait()
		var stop func() error
		stop = sync.OnceValue(func() error {
			go func() { _ = stop() }()
			_ = socket.SetReadDeadline(time.Now())
			return <-ended
		})
		if err := stop(); !errors.Is(err, os.ErrDeadlineExceeded) {
			r.Fatal(err)
		}
	})
}

func TestQUICConnectionOutlivesRebindings(t *testing.T) {
	simulate(t, Conditions{Delay: delay, Loss: 0.02, Reorder: 0.02, Duplicate: 0.02}, func(r *rig) {
		authority, err := trust.NewAuthority(time.Now())
		r.must(err)
		server, err := authority.ServerTLS(time.Now())
		r.must(err)
		client, err := trust.ClientTLS(authority.NewToken().Authority, trust.NewKey(), nil, time.Now())
		r.must(err)
		server.NextProtos, client.NextProtos = []string{"echo"}, []string{"echo"}
		listener, err := quic.Listen(r.socket(&r.cloud), server, nil)
		r.must(err)
		near, err := quic.Dial(r.Context(), r.socket(&r.gateway), cloudAddress, client, nil)
		r.must(err)
		far, err := listener.Accept(r.Context())
		r.must(err)
		go func() {
			if stream, err := far.AcceptStream(r.Context()); err == nil {
				_, _ = io.Copy(stream, stream)
			}
		}()
		stream, err := near.OpenStream()
		r.must(err)
		addresses := map[string]bool{}
		for round := range byte(3) {
			sent, echo := bytes.Repeat([]byte{round}, 20_000), make([]byte, 20_000)
			_, err = stream.Write(sent)
			r.must(err)
			if _, err = io.ReadFull(stream, echo); err != nil || !bytes.Equal(sent, echo) {
				r.Fatalf("round %d has no true echo: %v", round, err)
			}
			time.Sleep(10 * time.Second)
			addresses[far.RemoteAddr().String()] = true
			r.link.Rebind()
		}
		if len(addresses) != 3 {
			r.Fatalf("the cloud saw the addresses %v", addresses)
		}
	})
}
