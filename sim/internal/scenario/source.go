package scenario

import (
	"fmt"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/spelling"
)

const (
	maxDevices = 10_000
	// maxShift keeps a wrong time within what a Duration holds.
	maxShift = 100 * 365 * 24 * time.Hour
)

// Source is one stream of messages to a gateway's broker: generated, or replayed from files.
type Source struct {
	// Line is that of its entry.
	Line  int
	Topic Template
	// Every is the time between a device's messages. It is zero if a file's event times decide.
	Every time.Duration
	// From and Until count from the start of the data. Until is Forever if it is left open.
	From, Until time.Duration
	// Garbled is the share of messages that are damaged, and Repeated of those that are published twice.
	Garbled, Repeated float64

	// File is the path of the file or folder to replay. The rest is for a source with none.
	File string

	Payload     Template
	Devices     int
	Late, Early Shift
}

// Shift stamps a share of the messages with a time that is wrong by up to By.
type Shift struct {
	Share float64
	By    time.Duration
}

// sourceEntry is a source before it is any one gateway's.
type sourceEntry struct {
	Source
	file value
	path Template
}

func (p *parser) readSource(v value) sourceEntry {
	v.name = "an entry of data"
	m := v.mapping().only("topic", "payload", "devices", "every", "from", "until", "late", "early", "garbled", "repeated", "file")
	s := sourceEntry{file: m.get("file"), Source: Source{
		Line:    m.line,
		Every:   m.get("every").duration(0, time.Millisecond, MaxDuration),
		From:    m.get("from").duration(0, 0, MaxDuration),
		Until:   m.get("until").duration(Forever, 0, MaxDuration),
		Garbled: m.get("garbled").share(), Repeated: m.get("repeated").share(),
	}}
	if s.Until <= s.From {
		m.get("until").wrong("give a time after from; both count from the start")
	}
	if p.Duration > 0 && s.From > p.Duration {
		m.get("from").fail(afterEnd("this data", s.From, p.Duration))
	}
	topic := m.need("topic", "engine/<device>")
	if s.file.given() {
		m.refuse("file", "a file's records are published as they are, so remove it", "payload", "devices", "late", "early")
		s.path, s.Topic = s.file.template(GatewayName), topic.template(GatewayName, Field)
	} else {
		s.Topic, s.Payload = topic.template(generated...), m.need("payload", `'{"ts":<millis>}'`).template(generated...)
		m.need("every", "10s")
		s.Devices = m.get("devices").integer(1, 1, maxDevices)
		s.Late, s.Early = readShift(m.get("late")), readShift(m.get("early"))
		if s.Late.Share+s.Early.Share > 1 {
			m.get("early").fail("more than 100% of the messages would be late or early", "lower a share")
		}
	}
	checkTopic(topic, s.Topic)
	return s
}

func afterEnd(what string, at, end time.Duration) (message, hint string) {
	return fmt.Sprintf("%s starts at %s, after the scenario's end at %s", what, spelling.FormatDuration(at), spelling.FormatDuration(end)),
		"start it earlier, or give a longer duration"
}

func readShift(v value) Shift {
	if !v.given() {
		return Shift{}
	}
	m := v.mapping().only("share", "by")
	return Shift{Share: m.need("share", "2%").share(), By: m.need("by", "5m").duration(0, time.Millisecond, maxShift)}
}

func checkTopic(v value, topic Template) {
	const maxBytes = 1024
	if len(topic) == 0 || len(v.text()) > maxBytes {
		v.wrong(fmt.Sprintf("give 1 to %d bytes, such as engine/<device>", maxBytes))
	}
	for _, part := range topic {
		if part.Kind != Field && strings.ContainsAny(part.Text+strings.Join(part.Choices, ""), "+#\x00") {
			v.wrong("a message's topic has no wildcards; put a name or a placeholder in place of + and #")
		}
	}
}

func (p *parser) sourceOf(gateway string, entry sourceEntry) Source {
	if entry.file.given() {
		entry.File = p.locate(entry.file, entry.path.Fill(gateway, nil))
	}
	return entry.Source
}
