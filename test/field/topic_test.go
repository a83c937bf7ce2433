package field

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/internal/wake"
)

// sharedTopic is a log beside the cloud, whose readers keep their own positions. Gateways lack its connector.
type sharedTopic struct {
	changed wake.Signal

	mutex    sync.Mutex
	payloads []string
	// A topic that is stalled takes connections, and then says nothing.
	down, stalled bool
	// gap comes with the next messages.
	gap          string
	acknowledged int
	forgotten    []string
}

func (t *sharedTopic) change(do func()) {
	defer t.changed.Raise()
	t.mutex.Lock()
	defer t.mutex.Unlock()
	do()
}

func (t *sharedTopic) publish(payloads ...string) {
	t.change(func() { t.payloads = append(t.payloads, payloads...) })
}

func order(device string, at time.Time, amount int) string {
	return fmt.Sprintf(`{"device":%q,"ts":%d,"amount":%d}`, device, at.UnixMilli(), amount)
}

func (t *sharedTopic) connector() connectors.Connector {
	return connectors.Connector{Name: "kafka", Source: &connectors.SourceSpec{
		Options: []connectors.Option{{Name: "topic"}}, InCloud: true,
		New: func(config connectors.Config) (connectors.Source, error) { return topicSource{t, config}, nil },
	}}
}

type topicSource struct {
	*sharedTopic
	connectors.Config
}

func (s topicSource) Forget(context.Context) error {
	s.change(func() { s.forgotten = append(s.forgotten, s.Options["topic"]+" at "+string(s.State)) })
	return nil
}

func (s topicSource) Run(ctx context.Context, handle func(connectors.Event)) {
	next, _ := strconv.Atoi(string(s.State))
	var probed atomic.Bool
	for subscribed := false; ctx.Err() == nil; {
		changed, asked := s.changed.Wait(), probed.Load()
		s.mutex.Lock()
		down, stalled, fresh := s.down, s.stalled, slices.Clone(s.payloads[next:])
		s.mutex.Unlock()
		switch {
		case down:
			subscribed = false
			handle(connectors.Event{Kind: connectors.Disconnected, Err: errors.New("connection refused")})
			wake.After(ctx, time.Second)
		case !subscribed:
			subscribed = true
			probed.Store(false)
			handle(connectors.Event{Kind: connectors.Subscribed, Probe: func() { s.change(func() { probed.Store(true) }) }})
		case !stalled && len(fresh) > 0:
			next += len(fresh)
			handle(s.received(fresh, next))
		case !stalled && asked:
			probed.Store(false)
			handle(connectors.Event{Kind: connectors.Probed})
		default:
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
}

func (s topicSource) received(payloads []string, next int) connectors.Event {
	e := connectors.Event{Kind: connectors.Received, State: []byte(strconv.Itoa(next))}
	for _, payload := range payloads {
		e.Messages = append(e.Messages, connectors.Message{Topic: []byte(s.Options["topic"]), Payload: []byte(payload), Size: len(payload)})
	}
	s.change(func() { e.Gap, s.gap = s.gap, "" })
	e.Ack = func() { s.change(func() { s.acknowledged = next }) }
	return e
}

// openBeside starts a second node on the cloud's store, which no gateway can reach.
func (f *fleet) openBeside() *cloud.Cloud {
	machine := f.machine()
	netsim.New(1).PlugCloud(machine)
	set := connectors.Set{Connectors: []connectors.Connector{f.topic.connector()}, Formats: offered.Formats}
	node, err := cloud.Open(f.t.Context(), cloud.Config{Dir: "/cloud", Connectors: set, Log: f.logger("second"), Host: machine, Store: f.store})
	f.must(err)
	return node
}
