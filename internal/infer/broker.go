package infer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/mqtt"
)

const (
	maxMessages     = 10_000
	maxMessageBytes = 32 << 20
	maxTopics       = 1000
	maxTables       = 20
)

// topic is the payloads that came on one topic.
type topic struct {
	name     string
	payloads [][]byte
}

func (r Request) fromBroker(ctx context.Context) (tables []*table, err error) {
	r.Filters = strings.Split(cmp.Or(strings.Join(r.Filters, ";"), "#"), ";")
	for i, filter := range r.Filters {
		if r.Filters[i] = strings.TrimSpace(filter); strings.HasPrefix(r.Filters[i], "$share/") {
			return nil, errors.New("a shared subscription would take messages away from its group; give the filter without $share/GROUP/")
		}
	}
	topics, err := r.listen(ctx)
	if err != nil {
		return nil, err
	}
	shown := connectors.Options{"connector": "mqtt", "url": r.Source}
	maps.Copy(shown, r.Options)
	if strings.Contains(r.Source, "@") {
		shown["url"] = "${MQTT_URL}"
		r.Note("the URL holds credentials, so the job reads it from MQTT_URL; set that before you run it")
	}
	if shown["password"] != "" {
		shown["password"] = "${MQTT_PASSWORD}"
		r.Note("the job reads the password from MQTT_PASSWORD; set that before you run it")
	}
	groups, size := r.groups(topics), 0
	for i, g := range groups {
		t, err := r.tableOf(ctx, g.format, g.feed(shown))
		if err != nil {
			r.Note(fmt.Sprintf("left out %.200q and the topics like it: %v", g.topics[0].name, err))
			continue
		}
		g.place(t, topics)
		if size += len(write([]*table{t})); len(tables) == maxTables || size > maxJobBytes {
			r.Note(fmt.Sprintf("left out %d rarer shapes of payload; to see them, name their topics, such as %.200q", len(groups)-i, g.topics[0].name))
			break
		}
		tables = append(tables, t)
	}
	if len(tables) == 0 {
		return nil, errors.New("none of the messages could be read")
	}
	return tables, nil
}

// listen has no identity, and so a clean session. An interrupt ends it early, with what has come.
func (r Request) listen(ctx context.Context) ([]*topic, error) {
	options := connectors.Options{}
	maps.Copy(options, r.Options)
	options["url"], options["topic"] = r.Source, strings.Join(r.Filters, ";")
	source, err := mqtt.Connector().Source.New(connectors.Config{Options: options, Dial: r.Dial, Log: slog.Default()})
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	heard := catch{byName: map[string]*topic{}, room: r.samples(maxMessages)}
	var deadline *time.Timer
	source.Run(ctx, func(e connectors.Event) {
		switch {
		case ctx.Err() != nil:
		case e.Kind == connectors.Subscribed && deadline == nil:
			r.Note(fmt.Sprintf("listening for %s or %d messages; press Ctrl-C to stop sooner", r.Listen, r.samples(maxMessages)))
			deadline = time.AfterFunc(r.Listen, stop)
		case e.Kind == connectors.Disconnected && deadline == nil:
			err = e.Err
			stop()
		case e.Kind == connectors.Received:
			for _, m := range e.Messages {
				heard.add(m)
			}
			if e.Ack != nil {
				e.Ack()
			}
			if heard.full() {
				stop()
			}
		}
	})
	if deadline != nil {
		deadline.Stop()
	}
	if heard.passed > 0 {
		r.Note(fmt.Sprintf("passed over %d messages that were empty or over %d KiB, on a topic that no filter can name, or beyond %d topics",
			heard.passed, connectors.MaxPayloadBytes>>10, maxTopics))
	}
	if len(heard.topics) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("no message came on %q; check the filters and the broker's access rules, or raise --listen", options["topic"]))
	}
	return heard.topics, nil
}

// catch is what has been heard so far.
type catch struct {
	topics              []*topic
	byName              map[string]*topic
	room, bytes, passed int
}

func (c *catch) full() bool { return c.room == 0 || c.bytes >= maxMessageBytes }

func (c *catch) add(m connectors.Message) {
	if c.full() {
		return
	}
	c.room--
	name := string(m.Topic)
	t := c.byName[name]
	if len(m.Payload) == 0 || m.Size > connectors.MaxPayloadBytes || t == nil && (len(c.topics) == maxTopics || !nameable(name)) {
		c.passed++
		return
	}
	if t == nil {
		t = &topic{name: name}
		c.topics, c.byName[name] = append(c.topics, t), t
	}
	t.payloads, c.bytes = append(t.payloads, bytes.Clone(m.Payload)), c.bytes+len(m.Payload)
}

// nameable reports whether the option 'topic' can hold a topic. A publisher must not get a variable into the job.
func nameable(name string) bool {
	return len(name) <= 1024 && usableText(name) && name == strings.TrimSpace(name) && !strings.Contains(name, ";") && !strings.Contains(name, "${")
}
