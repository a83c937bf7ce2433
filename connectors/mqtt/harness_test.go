package mqtt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/outgoing"
)

// testPatience only ends a test that would hang. It outlasts a keepalive, for those in a bubble.
const testPatience = time.Minute

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// broker hides whether a test has the twin or a real server.
type broker struct {
	options connectors.Options
	dial    dialer
	publish func(...mqtttest.Message)
	restart func()
}

func twinBroker(twin *mqtttest.Broker) broker {
	return broker{connectors.Options{"url": "mqtt://twin"}, twin.Dial, twin.Publish, twin.Restart}
}

func newTwin(t *testing.T) *mqtttest.Broker {
	twin := mqtttest.NewBroker()
	t.Cleanup(twin.Close)
	return twin
}

func realBroker(t *testing.T, server *mqtttest.Server, version string) broker {
	return broker{
		options: connectors.Options{"url": server.URL, "protocol-version": version},
		dial:    new(net.Dialer).DialContext,
		publish: func(messages ...mqtttest.Message) { server.Publish(t, messages...) },
		restart: func() { server.Stop(); server.Start() },
	}
}

func eachVersion(t *testing.T, test func(t *testing.T, version string)) {
	for _, version := range []string{"5", "3.1.1"} {
		t.Run("mosquitto "+version, func(t *testing.T) { test(t, version) })
	}
}

// eachBroker keeps the twin honest.
func eachBroker(t *testing.T, test func(*testing.T, broker)) {
	t.Run("twin", func(t *testing.T) { test(t, twinBroker(newTwin(t))) })
	eachVersion(t, func(t *testing.T, version string) { test(t, realBroker(t, mqtttest.Mosquitto(t), version)) })
}

// config takes further options as pairs of name and value.
func (b broker) config(topic string, pairs ...string) connectors.Config {
	options := maps.Clone(b.options)
	options["topic"] = topic
	for pair := range slices.Chunk(pairs, 2) {
		options[pair[0]] = pair[1]
	}
	return connectors.Config{Options: options, Identity: "north/job/air", Dial: b.dial}
}

// running is a source whose events a test takes one by one.
type running struct {
	t      *testing.T
	source connectors.Source
	events chan connectors.Event
	// early holds Received events that came while another kind was awaited.
	early []connectors.Event
	stop  func()
}

func run(t *testing.T, config connectors.Config) *running {
	t.Helper()
	return runWith(t, config, func(connectors.Event) {})
}

// runWith calls before from the handler.
func runWith(t *testing.T, config connectors.Config, before func(connectors.Event)) *running {
	t.Helper()
	source, err := Connector().Source.New(config)
	must(t, err)
	r := &running{t: t, source: source, events: make(chan connectors.Event, 1<<14)}
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	group.Go(func() {
		source.Run(ctx, func(event connectors.Event) {
			before(event)
			event.Messages = slices.Clone(event.Messages)
			for i := range event.Messages {
				m := &event.Messages[i]
				m.Topic, m.Payload = bytes.Clone(m.Topic), bytes.Clone(m.Payload)
			}
			select {
			case r.events <- event:
			case <-ctx.Done():
			}
		})
	})
	r.stop = func() { cancel(); group.Wait() }
	t.Cleanup(r.stop)
	return r
}

// await skips other events, but keeps their messages for later.
func (r *running) await(kind connectors.EventKind) connectors.Event {
	r.t.Helper()
	if kind == connectors.Received && len(r.early) > 0 {
		event := r.early[0]
		r.early = r.early[1:]
		return event
	}
	var lastErr error
	for timeout := time.After(testPatience); ; {
		select {
		case event := <-r.events:
			switch event.Kind {
			case kind:
				return event
			case connectors.Received:
				r.early = append(r.early, event)
			case connectors.Disconnected:
				lastErr = event.Err
			default:
			}
		case <-timeout:
			r.t.Fatalf("no event of kind %d came; the last error was: %v", kind, lastErr)
		}
	}
}

// take returns at least count messages, which it acknowledges if asked to.
func (r *running) take(count int, acknowledge bool) []connectors.Message {
	r.t.Helper()
	var messages []connectors.Message
	for len(messages) < count {
		event := r.await(connectors.Received)
		messages = append(messages, event.Messages...)
		if acknowledge && event.Ack != nil {
			event.Ack()
		}
	}
	return messages
}

// expect acknowledges the next messages, which must have these payloads.
func (r *running) expect(want ...string) []connectors.Message {
	r.t.Helper()
	messages := r.take(len(want), true)
	var got []string
	for _, m := range messages {
		got = append(got, string(m.Payload))
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("got the payloads %.200s, want %.200s", fmt.Sprint(got), fmt.Sprint(want))
	}
	return messages
}

func (r *running) expectSession(resumed bool) {
	r.t.Helper()
	if got := r.await(connectors.Connected).Resumed; got != resumed {
		r.t.Fatalf("Resumed is %v, want %v", got, resumed)
	}
}

func openSink(t *testing.T, config connectors.Config) connectors.Sink {
	t.Helper()
	sink, err := Connector().Sink.New(config)
	must(t, err)
	t.Cleanup(func() { must(t, sink.Close()) })
	return sink
}

func write(t *testing.T, sink connectors.Sink, texts ...string) error {
	var payloads [][]byte
	for _, text := range texts {
		payloads = append(payloads, []byte(text))
	}
	refused, err := sink.Write(t.Context(), outgoing.Bare(1, payloads))
	if len(refused) > 0 {
		return errors.New(refused[0].Reason)
	}
	return err
}

func numbers(count int) []string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = strconv.Itoa(i)
	}
	return texts
}

func on(topic string, payloads ...string) []mqtttest.Message {
	var messages []mqtttest.Message
	for _, payload := range payloads {
		messages = append(messages, mqtttest.Message{Topic: topic, Payload: []byte(payload)})
	}
	return messages
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError also checks that the tests' passwords, which all hold "s3cret", don't show.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "s3cret") {
			t.Fatalf("got the error %v, want one with %q and no password", err, part)
		}
	}
}
