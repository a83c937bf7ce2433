package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/wake"
)

const (
	// queueTrial is how many messages a broker is asked to keep: ten times Mosquitto's default.
	queueTrial     = 10_000
	brokerPatience = 30 * time.Second
	// trialTopic starts with $, so that no wildcard of a job or of another program matches it.
	trialTopic = "$blinklist/doctor/"
)

// Broker is one that a table reads, or is to.
type Broker struct {
	// Name is what findings call it. The URL may hold a password.
	Name      string
	Connector connectors.Connector
	// Config has the table's options. With no 'topic', the devices are not listened to.
	Config connectors.Config
	// Listen is for how long they are.
	Listen time.Duration
	// MosquittoConfig is the path of what may be its configuration, if any.
	MosquittoConfig string
}

// heard is what a source has received.
type heard struct {
	messages, atQoS0 int
	// example is a topic at QoS 0.
	example string
	state   []byte
}

// Examine listens to the devices, and has the broker queue messages for a session of its own, which it then deletes.
// queues is false if that has been tried on this broker already.
func (b Broker) Examine(ctx context.Context, queues bool) []Finding {
	f, rate := &findings{area: "broker"}, 0.0
	if does, err := takesUserForClientID(b.MosquittoConfig); err != nil {
		f.add(Warning, "%s: it is not tried, as a connection would wipe the gateway's queue if Mosquitto has use_username_as_clientid, "+
			"and that can't be told: %v; give --mosquitto-config none if it hasn't", b.Name, err)
		return f.all
	} else if does {
		f.add(Warning, "%s: it is not tried, as %s has use_username_as_clientid, so any connection would wipe the gateway's queue; "+
			"check by hand, or give --mosquitto-config none if that is another broker's", b.Name, b.MosquittoConfig)
		return f.all
	}
	if b.Config.Options["topic"] != "" {
		h, err := b.listen(ctx)
		switch rate = float64(h.messages) / b.Listen.Seconds(); {
		case err != nil:
			f.add(Failure, "%s: %v", b.Name, err)
			return f.all
		case h.atQoS0 > 0:
			f.add(Failure, "%s: %d of %d messages came at QoS 0, as on %.200q, and those are lost whenever the gateway restarts; publish at QoS 1",
				b.Name, h.atQoS0, h.messages, h.example)
		case h.messages == 0:
			f.add(Warning, "%s: no message came in %s; if devices are publishing, check the topic and the broker's access rules, or raise --listen", b.Name, b.Listen)
		default:
			f.add(Fine, "%s: %d messages came in %s, all at QoS 1", b.Name, h.messages, b.Listen)
		}
	}
	if queues {
		b.judgeQueue(ctx, f, rate)
	}
	return f.all
}

var errUnheard = errors.New("its own messages on " + trialTopic + "# don't come back")

func (b Broker) judgeQueue(ctx context.Context, f *findings, rate float64) {
	kept, err := b.tryQueue(ctx)
	lasts := ""
	if rate > 0 {
		lasts = fmt.Sprintf(", which is %s at the present rate", spell(time.Duration(float64(kept)/rate*float64(time.Second))))
	}
	switch {
	case errors.Is(err, errUnheard):
		f.add(Warning, "%s: how much the broker queues could not be tried, as %v; allow that topic, or check the limit by hand", b.Name, err)
	case err != nil:
		f.add(Failure, "%s: %v", b.Name, err)
	case kept == 0:
		f.add(Failure, "%s: the broker queues nothing for a client that is away, so every restart of the gateway loses messages; "+
			"allow persistent sessions (Mosquitto: per_listener_settings false)", b.Name)
	case kept < queueTrial:
		f.add(Failure, "%s: the broker queues only %d messages for a client that is away%s, and silently drops the rest; "+
			"raise its limit (Mosquitto: max_queued_messages 1000000)", b.Name, kept, lasts)
	default:
		f.add(Fine, "%s: the broker queues at least %d messages for a client that is away%s", b.Name, kept, lasts)
	}
}

// config never has the table's client id, which would take over the gateway's session.
func (b Broker) config(identity, topic string, state []byte) connectors.Config {
	config := b.Config
	config.Options, config.Identity, config.State = maps.Clone(config.Options), identity, state
	delete(config.Options, "client-id")
	config.Options["topic"] = topic
	return config
}

// receive runs a source until it fails, or until it has had all that was sent by the end of meanwhile.
func (b Broker) receive(ctx context.Context, config connectors.Config, meanwhile func(context.Context) error) (h heard, _ error) {
	source, err := b.Connector.Source.New(config)
	if err != nil {
		return h, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, brokerPatience+b.Listen, errors.New("the broker has stopped answering; see its log"))
	defer cancel()
	ctx, end := context.WithCancelCause(ctx)
	done := errors.New("done")
	source.Run(ctx, func(e connectors.Event) {
		if e.State != nil {
			h.state = slices.Clone(e.State)
		}
		switch e.Kind {
		case connectors.Subscribed:
			go func() {
				if err := meanwhile(ctx); err != nil {
					end(err)
				}
				e.Probe()
			}()
		case connectors.Received:
			h.add(e.Messages)
			if e.Ack != nil {
				e.Ack()
			}
		case connectors.Probed:
			end(done)
		case connectors.Disconnected:
			end(e.Err)
		}
	})
	if end(nil); errors.Is(context.Cause(ctx), done) {
		return h, nil
	}
	return h, context.Cause(ctx)
}

func (h *heard) add(messages []connectors.Message) {
	for _, m := range messages {
		if m.Retained {
			continue
		}
		if h.messages++; m.ID == 0 {
			h.atQoS0, h.example = h.atQoS0+1, string(m.Topic)
		}
	}
}

func (b Broker) listen(ctx context.Context) (heard, error) {
	return b.receive(ctx, b.config("", b.Config.Options["topic"], nil), func(ctx context.Context) error {
		wake.After(ctx, b.Listen)
		return nil
	})
}

// tryQueue returns how many messages the broker keeps for a session, of queueTrial.
func (b Broker) tryQueue(ctx context.Context) (kept int, err error) {
	identity := "doctor/" + rand.Text()
	topic := trialTopic + rand.Text()
	sink, err := b.Connector.Sink.New(b.config("", topic, nil))
	if err != nil {
		return 0, err
	}
	defer func() { _ = sink.Close() }()
	publish := func(ctx context.Context, count int) error {
		ctx, cancel := context.WithTimeout(ctx, brokerPatience)
		defer cancel()
		rows := make([]connectors.Row, count)
		for i := range rows {
			rows[i] = connectors.Row{Number: int64(i + 1), Payload: []byte("{}")}
		}
		if refused, err := sink.Write(ctx, rows); err != nil || refused != nil {
			return errUnheard
		}
		return nil
	}
	reached := false
	defer func() {
		if source, err := b.Connector.Source.New(b.config(identity, topic, nil)); err == nil && reached {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), brokerPatience)
			defer cancel()
			_ = source.Forget(ctx) // or else it stays, with nothing more coming to it
		}
	}()
	h, err := b.receive(ctx, b.config(identity, topic, nil), func(ctx context.Context) error { return publish(ctx, 1) })
	if reached = h.state != nil; reached && h.messages == 0 {
		return 0, errUnheard
	} else if err != nil {
		return 0, err
	}
	if err := publish(ctx, queueTrial); err != nil {
		return 0, err
	}
	// A probe's answer may overtake what waits behind the in-flight window, so it asks until nothing more has come.
	for h.messages = 1; h.messages > 0 && err == nil; kept += h.messages {
		h, err = b.receive(ctx, b.config(identity, topic, h.state), func(context.Context) error { return nil })
	}
	return kept, err
}
