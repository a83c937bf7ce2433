package offload

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/statecodec"
)

type counter struct{ sent atomic.Int64 }

func (c *counter) Send(bytes int) bool { return c.sent.Add(int64(bytes)) > 0 }
func (*counter) Received(int)          {}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newEnds(t *testing.T) (Dialer, *tls.Config) {
	authority, err := trust.NewAuthority(time.Now())
	must(t, err)
	server, err := authority.ServerTLS(time.Now())
	must(t, err)
	client, err := trust.ClientTLS(authority.NewToken().Authority, trust.NewKey(), nil, time.Now())
	must(t, err)
	return Dialer{Host: host.Real(), TLS: client, Framer: &statecodec.Framer{}, Keepalive: time.Minute, Meter: &counter{}}, server
}

// openGate admits everyone, but has QUIC prove its address.
type openGate struct{}

func (openGate) Crowded() bool                   { return true }
func (g openGate) Admit(net.Addr) (Pass, bool)   { return g, true }
func (openGate) AwaitTurn(context.Context) error { return nil }
func (openGate) Displaced() context.Context      { return context.Background() }
func (openGate) Return()                         {}

// onBothTransports runs a test with the two ends of a link on loopback.
func onBothTransports(t *testing.T, test func(t *testing.T, gateway, cloud *Link, sent *atomic.Int64)) {
	for _, transport := range []Transport{QUIC, TCP} {
		t.Run(string(transport), func(t *testing.T) {
			dialer, config := newEnds(t)
			var listener Listener
			var dial func() (*Link, error)
			if transport == QUIC {
				socket, err := dialer.Host.ListenUDP("127.0.0.1:0")
				must(t, err)
				defer func() { _ = socket.Close() }()
				listener, err = ListenQUIC(socket, config, [32]byte{}, dialer.Framer, openGate{})
				must(t, err)
				dial = func() (*Link, error) { return dialer.QUIC(t.Context(), socket.LocalAddr()) }
			} else {
				socket, err := dialer.Host.ListenTCP("127.0.0.1:0")
				must(t, err)
				listener = ListenTCP(socket, config, dialer.Framer, openGate{})
				dial = func() (*Link, error) { return dialer.TCP(t.Context(), socket.Addr().String()) }
			}
			defer func() { _ = listener.Close() }()

			var cloud *Link
			answered := make(chan error, 1)
			go func() {
				caller, _, err := listener.Accept(t.Context())
				if err == nil {
					cloud, err = caller(t.Context())
				}
				answered <- err
			}()
			gateway, err := dial()
			must(t, err)
			defer gateway.Close(nil)
			must(t, gateway.Send(Message{Hello: &Hello{}}))
			must(t, <-answered)
			defer cloud.Close(nil)
			_, err = cloud.Receive()
			must(t, err)
			test(t, gateway, cloud, &dialer.Meter.(*counter).sent)
		})
	}
}

func noisy(lane Lane, seed byte) (e Envelope, spelt []byte) {
	e = Envelope{Lane: lane, Frame: make([]byte, 400_000)}
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(e.Frame)
	var w statecodec.Writer
	e.Write(&w)
	return e, w.Data
}

func transfer(t *testing.T, sender *Sender, receiver *Receiver, e Envelope) {
	t.Helper()
	sent := make(chan error, 1)
	go func() { sent <- sender.Send(t.Context(), e) }()
	got, err := receiver.Receive()
	must(t, errors.Join(err, <-sent))
	if got.Lane != e.Lane || !bytes.Equal(got.Frame, e.Frame) {
		t.Fatal("another envelope arrived")
	}
}

func TestEnvelopeGoesOnAfterAPrefixOnlyIfThatIsItsOwn(t *testing.T) {
	onBothTransports(t, func(t *testing.T, gateway, cloud *Link, sent *atomic.Int64) {
		e, spelt := noisy(Bulk, 1)
		held, before := spelt[:390_000], sent.Load()
		sender, receiver := gateway.Sender(Bulk, PrefixOf(held)), cloud.Receiver(Bulk, held)
		if transfer(t, sender, receiver, e); sent.Load()-before > 100_000 {
			t.Fatalf("the last 10 kB took %d bytes", sent.Load()-before)
		}
		transfer(t, sender, receiver, e) // the prefix was only for the first

		e, _ = noisy(History, 2)
		transfer(t, gateway.Sender(History, PrefixOf(held)), cloud.Receiver(History, held), e)
	})
}

func TestLanesThatNobodyReadsHoldUpNoOtherAndFillOnlyTheirWindows(t *testing.T) {
	onBothTransports(t, func(t *testing.T, gateway, cloud *Link, _ *atomic.Int64) {
		ctx, cancel := context.WithCancel(t.Context())
		var pieces atomic.Int64
		full, ended := make(chan struct{}), make(chan error)
		for _, lane := range []Lane{Bulk, History} {
			sender := gateway.Sender(lane, Prefix{})
			sender.Admit = func(context.Context, int64) error {
				if pieces.Add(1) == 2*leastWindow/creditBytes {
					close(full)
				}
				return nil
			}
			e, _ := noisy(lane, 1)
			go func() { ended <- sender.Send(ctx, e) }()
		}
		<-full
		e, _ := noisy(Priority, 2)
		transfer(t, gateway.Sender(Priority, Prefix{}), cloud.Receiver(Priority, nil), e)
		must(t, gateway.Send(Message{Report: &Report{}}))
		_, err := cloud.Receive()
		must(t, err)
		cancel()
		if bulk, history := <-ended, <-ended; bulk == nil || history == nil || pieces.Load() != 2*leastWindow/creditBytes {
			t.Fatalf("%d pieces were sent with no credit", pieces.Load())
		}
	})
}

func TestRefusalArrivesWhileTheOtherSideIsSending(t *testing.T) {
	onBothTransports(t, func(t *testing.T, gateway, cloud *Link, _ *atomic.Int64) {
		e, _ := noisy(Bulk, 1)
		go cloud.Close(Refusal(strings.Repeat("é", 1000)))
		if refusal, _ := Refused(gateway.Sender(Bulk, Prefix{}).Send(t.Context(), e)); string(refusal) != strings.Repeat("é", maxReasonBytes/2) {
			t.Fatalf("the refusal is %q", refusal)
		}
	})
}

func TestHangingUpIsNoRefusal(t *testing.T) {
	onBothTransports(t, func(t *testing.T, gateway, cloud *Link, _ *atomic.Int64) {
		gateway.Close(errors.New("not for the cloud"))
		_, err := cloud.Receive()
		if _, refused := Refused(err); refused || !HungUp(err) {
			t.Fatal(err)
		}
	})
}

func TestWebServerIsNotTakenForAnotherCloud(t *testing.T) {
	portal := httptest.NewUnstartedServer(nil)
	portal.TLS = &tls.Config{NextProtos: []string{}}
	portal.StartTLS()
	defer portal.Close()
	dialer, _ := newEnds(t)
	if _, err := dialer.TCP(t.Context(), portal.Listener.Addr().String()); !errors.Is(err, errOtherProtocol) {
		t.Fatal(err)
	}
}

func TestProxyRules(t *testing.T) {
	for _, c := range []struct{ env, address, want string }{
		{"", "cloud:7400", "none"},
		{"HTTP_PROXY=http://a:1", "cloud:7400", "none"},
		{"HTTPS_PROXY=http://a:1 https_proxy=b:2", "cloud:7400", "http://b:2"},
		{"HTTPS_PROXY=https://me:se%2Fcret@[::1]/", "cloud:7400", "https://me:se%2Fcret@[::1]:443/"},
		{"HTTPS_PROXY=a NO_PROXY=other,.plant", "cloud.plant:7400", "none"},
		{"HTTPS_PROXY=a no_proxy=10.0.0.0/8", "10.1.2.3:7400", "none"},
		{"HTTPS_PROXY=a no_proxy=cloud:443", "cloud:7400", "http://a:80"},
		{"HTTPS_PROXY=a", "127.0.0.1:7400", "none"},
		{"HTTPS_PROXY=socks5://me:secret@a:1", "cloud:7400", "must start with http://"},
		{"HTTPS_PROXY=http://me:secret#1@a:1", "cloud:7400", "percent-encode"},
		{"HTTPS_PROXY=http://me:1234/secret@a:1", "cloud:7400", "percent-encode"},
	} {
		proxy, err := proxyFor(c.address, func(name string) (string, bool) {
			for pair := range strings.FieldsSeq(c.env) {
				if value, set := strings.CutPrefix(pair, name+"="); set {
					return value, true
				}
			}
			return "", false
		})
		got := "none"
		if err != nil {
			got = err.Error()
		} else if proxy != nil {
			got = proxy.String()
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%s to %s: got %q; want %q", c.env, c.address, got, c.want)
		}
	}
}
