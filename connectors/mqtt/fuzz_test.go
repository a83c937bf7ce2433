package mqtt

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"

	"github.com/eclipse/paho.golang/packets"

	"github.com/blinklist/blinklist/connectors"
)

// FuzzReader reads any bytes, at once and one by one, and then some zeros. Those can fill a packet
// that is larger than the buffer, which no mutation would.
func FuzzReader(f *testing.F) {
	f.Add(slices.Concat(publishPacket(1), []byte{0x90, 4, 0, 2, 0, 1}), true, false)
	f.Add([]byte{0x20, 6, 0, 0, 3, 0x21, 0, 2, 0xe0, 1, 0x8e}, false, false)
	f.Add([]byte{0x3b, 10, 0, 1, 'a', 0, 9, 2, 1, 1, 'x', 'y'}, false, false)
	f.Add([]byte{0x32, 0x81, 0x80, 0x08, 0, 1, 'a', 0, 7, 3}, false, true)
	f.Add([]byte{0x30, 0x90, 0x80, 0x10, 0, 1, 'a'}, true, true)
	padding := make([]byte, connectors.MaxPayloadBytes+1<<10)
	whole, trickled := readerOf(nil, version5), readerOf(nil, version5)
	f.Fuzz(func(t *testing.T, data []byte, old, padded bool) {
		v, tail := version5, padding[:0]
		if old {
			v = version311
		}
		if padded {
			tail = padding
		}
		whole.version, trickled.version = v, v
		whole.buffer.Reset(io.MultiReader(bytes.NewReader(data), bytes.NewReader(tail)))
		trickled.buffer.Reset(io.MultiReader(iotest.OneByteReader(bytes.NewReader(data)), bytes.NewReader(tail)))
		for range len(data)/2 + 1 { // a packet has two bytes or more
			ready := whole.ready()
			p, err := whole.next()
			other, otherErr := trickled.next()
			if (err == nil) != (otherErr == nil) || err == nil && !reflect.DeepEqual(p, other) {
				t.Fatalf("got %+v, %v at once, and %+v, %v byte by byte", p, err, other, otherErr)
			}
			if err != nil {
				cutShort := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
				if cutShort && ready || !cutShort && !errors.Is(err, errMalformed) && !strings.Contains(err.Error(), "above QoS 1") {
					t.Fatalf("got %v from a packet that was ready: %t", err, ready)
				}
				return
			}
			if p.kind == packets.PUBLISH {
				checkMessage(t, v, p.message)
			} else {
				checkReply(t, v, p)
			}
		}
	})
}

// checkMessage has the library write the message, and reads that back.
func checkMessage(t *testing.T, v version, m connectors.Message) {
	kept := m.Size
	if kept > connectors.MaxPayloadBytes {
		kept = previewBytes
	}
	if len(m.Payload) != kept || len(m.Topic) == 0 || m.Repeat && m.ID == 0 {
		t.Fatalf("%d of %d bytes are kept, for topic %q and id %d", len(m.Payload), m.Size, m.Topic, m.ID)
	}
	m.Payload = m.Payload[:min(kept, 100)]
	m.Size, m.Repeat = len(m.Payload), false
	var written bytes.Buffer
	publish := packets.Publish{Topic: string(m.Topic), Payload: m.Payload, PacketID: m.ID, QoS: byte(min(m.ID, 1)), Retain: m.Retained}
	if err := v.writePublish(&written, publish); err != nil {
		if utf8.Valid(m.Topic) && !bytes.ContainsFunc(m.Topic, unicode.IsControl) {
			t.Fatal(err)
		}
		return // the reader leaves it to the broker to check topics
	}
	r := reader{buffer: bufio.NewReaderSize(&written, written.Len()), version: v}
	if again, err := r.next(); err != nil || !reflect.DeepEqual(again.message, m) {
		t.Fatalf("%+v became %+v, %v", m, again.message, err)
	}
}

func checkReply(t *testing.T, v version, p packet) {
	connack, connackErr := parseConnack(p)
	_, reasons, reasonsErr := v.parseReasons(p.body)
	for _, err := range []error{connackErr, reasonsErr} {
		if err != nil && !errors.Is(err, errMalformed) {
			t.Fatalf("the error is not errMalformed: %v", err)
		}
	}
	if connackErr == nil && (connack.Properties == nil || connack.ReasonCode != p.body[1]) || !bytes.HasSuffix(p.body, reasons) || unexpected(p) == nil {
		t.Fatalf("%x reads as %+v, and as the reasons %x", p.body, connack, reasons)
	}
}
