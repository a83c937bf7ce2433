package mqtt

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/outgoing"
)

func TestSinkBesideASourceOfTheSameTable(t *testing.T) {
	eachBroker(t, func(t *testing.T, b broker) {
		config := b.config("alerts", "client-id", "north")
		r := run(t, config)
		r.await(connectors.Subscribed)
		must(t, write(t, openSink(t, config), numbers(1200)...))
		r.expect(numbers(1200)...)
	})
}

func TestSinkRetains(t *testing.T) {
	eachBroker(t, func(t *testing.T, b broker) {
		must(t, write(t, openSink(t, b.config("alerts", "retain", "true")), "old", "last"))
		run(t, b.config("alerts")).expect("last")
	})
}

func TestSinkAtQoS0(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		server := mqtttest.Mosquitto(t)
		b := realBroker(t, server, version)
		independent := server.Subscribe(t, "alerts")
		r := run(t, b.config("alerts"))
		r.await(connectors.Subscribed)
		must(t, write(t, openSink(t, b.config("alerts", "qos", "0")), "hot"))
		if id := r.expect("hot")[0].ID; id != 0 {
			t.Errorf("a QoS 0 message has the id %d", id)
		}
		if m := <-independent; m.Topic != "alerts" || string(m.Payload) != "hot" {
			t.Errorf("Paho got %+v", m)
		}
	})
}

func TestSinkReportsWhatTheBrokerRefuses(t *testing.T) {
	acl := writeFile(t, "topic readwrite allowed\n")
	b := realBroker(t, mqtttest.Mosquitto(t, "acl_file "+acl, "max_packet_size 1000", "retain_available false"), "5")
	wantError(t, write(t, openSink(t, b.config("denied")), "x"), `"denied"`, "ACL")
	wantError(t, write(t, openSink(t, b.config("allowed", "retain", "true")), "x"), "'retain'")
	sink := openSink(t, b.config("allowed"))
	wantError(t, write(t, sink, strings.Repeat("x", 1000)), "limit of 1000")
	must(t, write(t, sink, "small"))
}

func TestRefusalRepeatsNoOtherMessage(t *testing.T) {
	b := realBroker(t, mqtttest.Mosquitto(t, "max_packet_size 1000"), "5")
	r := run(t, b.config("alerts"))
	r.await(connectors.Subscribed)
	texts := slices.Insert(numbers(300), 150, strings.Repeat("x", 2000))
	wantError(t, write(t, openSink(t, b.config("alerts")), texts...), "limit of 1000")
	r.expect(numbers(300)...)
}

// This limit is not in the CONNACK, and the broker hangs up at it, perhaps before its answers are read.
func TestSinkGetsPastAnUnannouncedLimit(t *testing.T) {
	b := realBroker(t, mqtttest.Mosquitto(t, "message_size_limit 1000"), "5")
	sink, large := openSink(t, b.config("alerts")), bytes.Repeat([]byte("x"), 2000)
	payloads := slices.Repeat([][]byte{[]byte("small")}, 300)
	payloads[150], payloads[151], payloads[299] = large, large, large
	var rows []int
	for tries, err := 0, io.EOF; err != nil; tries++ {
		var refused []connectors.Refusal
		if refused, err = sink.Write(t.Context(), outgoing.Bare(1, payloads)); tries == 10 {
			t.Fatal(err)
		}
		for _, r := range refused {
			rows = append(rows, r.Row)
		}
	}
	if !slices.Equal(rows, []int{150, 151, 299}) {
		t.Errorf("refused: %v", rows)
	}
}

func TestFailedWriteGoesOnSinglyToFindWhatTheBrokerHungUpAt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t)
		sink, result := openSink(t, s.config("alerts")), make(chan error)
		go func() {
			result <- write(t, sink, "a", "b", "c")
			result <- write(t, sink, "a", "b", "c")
		}()
		expect := func(p scriptedPeer, payloads string) {
			for _, payload := range []byte(payloads) {
				if body := p.expect(packets.PUBLISH); body[len(body)-1] != payload {
					t.Errorf("got %q, want %c", body, payload)
				}
			}
		}
		p := s.session(0)
		expect(p, "abc")
		p.send(0x40, 2, 0, 1)
		p.close()
		wantError(t, <-result, "closed the connection")

		p = s.session(0)
		expect(p, "b")
		p.send(0xe0, 1, packets.DisconnectPacketTooLarge)
		p.close()
		p = s.session(0)
		expect(p, "c")
		p.send(0x40, 2, 0, 1)
		wantError(t, <-result, "too large")
		p.close()
	})
}

func TestSinkOutlivesIdlenessAndRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		twin := newTwin(t)
		sink := openSink(t, twinBroker(twin).config("alerts"))
		must(t, write(t, sink, "first"))
		time.Sleep(3 * time.Hour)
		must(t, write(t, sink, "after a pause"))
		twin.Restart()
		synctest.Wait()
		must(t, write(t, sink, "after a restart"))
		twin.SetDown(true)
		synctest.Wait()
		wantError(t, write(t, sink, "lost"), "that the broker runs")
		if got := twin.Published(); len(got) != 3 {
			t.Errorf("the broker has %v", got)
		}
		must(t, sink.Close())
		if err := write(t, sink, "late"); !errors.Is(err, net.ErrClosed) {
			t.Errorf("a write after Close gave %v", err)
		}
	})
}

func TestSinkKeepsToReceiveMaximumAndGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t)
		sink, result := openSink(t, s.config("alerts")), make(chan error)
		go func() { result <- write(t, sink, numbers(10)...) }()
		p := s.accept()
		p.expect(packets.CONNECT)
		p.send(0x20, 6, 0, 0, 3, packets.PropReceiveMaximum, 0, 2)
		p.expect(packets.PUBLISH)
		p.expect(packets.PUBLISH)
		p.send(0x40, 2, 0, 1)
		p.expect(packets.PUBLISH)
		p.expect(packets.DISCONNECT)
		if err := <-result; !errors.Is(err, errPublishTimeout) {
			t.Errorf("got %v", err)
		}
	})
}
