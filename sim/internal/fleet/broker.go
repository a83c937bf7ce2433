package fleet

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"syscall"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/sim/internal/hardware"
	"github.com/blinklist/blinklist/sim/internal/judge"
)

// broker is a gateway's MQTT broker, and the way to it.
type broker struct {
	*mqtttest.Broker
	down, deaf trouble

	mutex sync.Mutex
	// A gateway makes the sources of one topic in the order of the job's tables. clients has, by a source's
	// identity, the table whose name it connects under, and unclaimed the tables that are left.
	clients   map[string]string
	unclaimed []route
}

// redirect points a job's MQTT tables at this broker, whatever their address and credentials.
func (b *broker) redirect(set connectors.Set) connectors.Set {
	set.Connectors = slices.Clone(set.Connectors)
	for i, real := range set.Connectors {
		if real.Name != "mqtt" {
			continue
		}
		source, sink := *real.Source, *real.Sink
		set.Connectors[i].Source, set.Connectors[i].Sink = &source, &sink
		source.New = func(config connectors.Config) (connectors.Source, error) {
			config = local(config)
			config.Options["client-id"] = b.clientOf(config.Identity, config.Options["topic"])
			return real.Source.New(config)
		}
		sink.New = func(config connectors.Config) (connectors.Sink, error) {
			if config = local(config); !config.PayloadOnly {
				config.Options["topic"] = replyTopic(config.Options["topic"])
			}
			return real.Sink.New(config)
		}
	}
	return set
}

func local(config connectors.Config) connectors.Config {
	config.Options = maps.Clone(config.Options)
	maps.DeleteFunc(config.Options, func(name, _ string) bool { return name != "topic" && name != "format" })
	config.Options["url"] = "mqtt://broker"
	return config
}

func (b *broker) clientOf(identity, topic string) string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if i := slices.IndexFunc(b.unclaimed, func(t route) bool { return t.options["topic"] == topic }); identity != "" && b.clients[identity] == "" && i >= 0 {
		name := b.unclaimed[i].name
		b.clients[identity], b.unclaimed = name, slices.DeleteFunc(b.unclaimed, func(t route) bool { return t.name == name })
	}
	return b.clients[identity]
}

func (b *broker) dialer(life *hardware.Life) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if life.Dead() || b.down.on.Load() > 0 {
			return nil, syscall.ECONNREFUSED
		}
		conn, err := b.Dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		life.AtDeath(func() { _ = conn.Close() })
		return &brokerConn{Conn: conn, broker: b}, nil
	}
}

// hangUp drops the connections, and keeps the sessions.
func (b *broker) hangUp() {
	b.SetDown(true)
	b.SetDown(false)
}

// brokerConn is a connection on which, once the broker has missed anything, it hears nothing more.
type brokerConn struct {
	net.Conn
	broker *broker
	broken bool // only the one writer uses it
}

func (c *brokerConn) Write(data []byte) (int, error) {
	if c.broken = c.broken || c.broker.deaf.on.Load() > 0; c.broken {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

// alerts returns what the gateway has sent to a sink.
func (g *gateway) alerts(sink map[string]string) (alerts []judge.Alert) {
	for _, m := range g.broker.Published() {
		if m.Topic == g.routes.sinkTopics[sink["topic"]] {
			alerts = append(alerts, judge.Alert{At: m.At.Sub(g.zero), Payload: m.Payload})
		}
	}
	return alerts
}
