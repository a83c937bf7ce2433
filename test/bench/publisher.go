//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

// A script is messages that were encoded beforehand, so that publishing them takes little CPU
// from what is measured.
type script struct {
	packets bytes.Buffer
	ends    []int
	// due counts from the start of publishing, and never falls.
	due []time.Duration
}

func (s *script) add(topic string, payload []byte, due time.Duration) {
	packet := packets.PublishPacket{
		FixedHeader: packets.FixedHeader{MessageType: packets.Publish, Qos: 1},
		TopicName:   topic, Payload: payload, MessageID: uint16(len(s.ends)%math.MaxUint16 + 1),
	}
	_ = packet.Write(&s.packets) // a buffer takes all
	s.ends, s.due = append(s.ends, s.packets.Len()), append(s.due, due)
}

// traffic is a workload with its times fixed.
type traffic struct {
	workload
	script
	start time.Time
}

// traffic starts on a window's edge in the recent past, so that every run has the same groups.
func (w workload) traffic() *traffic {
	t := &traffic{workload: w, start: time.Now().Truncate(w.window)}
	var payload []byte
	for r := range w.readings() {
		payload = r.appendJSON(payload[:0], t.start)
		t.add(r.topic(), payload, r.at)
	}
	t.add(w.closing().topic(), w.closing().appendJSON(nil, t.start), max(w.length, t.due[len(t.due)-1]))
	return t
}

func (t *traffic) check(rows []stats) error { return t.truth(t.start).check(rows) }

// publish sends what is due about once a millisecond, and returns when the broker has acknowledged
// it all. It gives the time at which each message left.
func (t *trial) publish(b *broker, s *script) (sent []time.Time, err error) {
	conn, err := t.connect(b)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(time.Now().Add(3*s.due[len(s.due)-1] + patience)); err != nil {
		return nil, err
	}
	acknowledged := make(chan error, 1)
	go func() {
		const pubackBytes = 4
		_, err := io.CopyN(io.Discard, conn, int64(pubackBytes*len(s.ends)))
		acknowledged <- err
	}()

	sent = make([]time.Time, 0, len(s.ends))
	for began, offset := time.Now(), 0; len(sent) < len(s.ends); {
		if err := t.sleep(max(time.Millisecond, time.Until(began.Add(s.due[len(sent)])))); err != nil {
			return nil, err
		}
		now := time.Now()
		for len(sent) < len(s.ends) && s.due[len(sent)] <= now.Sub(began) {
			sent = append(sent, now)
		}
		end := s.ends[len(sent)-1]
		if _, err := conn.Write(s.packets.Bytes()[offset:end]); err != nil {
			return nil, fmt.Errorf("publishing: %w", err)
		}
		offset = end
	}
	if err := <-acknowledged; err != nil {
		return nil, fmt.Errorf("waiting for the broker's acknowledgements: %w", err)
	}
	return sent, nil
}
