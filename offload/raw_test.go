package offload

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/statecodec"
)

func message(topic string, payload []byte) connectors.Message {
	return connectors.Message{Topic: []byte(topic), Payload: payload, Size: len(payload)}
}

// FuzzShapes sends any two payloads, several times each, and wants every byte back.
func FuzzShapes(f *testing.F) {
	for _, seed := range []string{
		"", "0", "00", "0.0", "0.", ".5", "00.50", "-0.00001", "1.2.3.4", "21.37000000000001", "1e-09", "007", "0000000000000000000001",
		"99999999999999.99999", "123456789012345678901234567890.123456789", "2024-01-02T03:04:05.060Z", strings.Repeat("1.5,", 70) + "0.3",
		"\x00\xff1\xfe",
	} {
		f.Add([]byte(seed), []byte(`{"id":"d01","t":21.5}`))
	}
	f.Fuzz(func(t *testing.T, a, b []byte) {
		var sent Arrival
		for i := range 11 {
			sent.Messages = append(sent.Messages, message(fmt.Sprint(i%3), [][]byte{a, b}[i%2]))
		}
		_, got, err := DecodeRaw(EncodeRaw(RawHeader{}, sent))
		must(t, err)
		for i, want := range sent.Messages {
			if m := got[0].Messages[i]; !bytes.Equal(m.Payload, want.Payload) || !bytes.Equal(m.Topic, want.Topic) || m.Size != want.Size {
				t.Fatalf("%q on %q became %q on %q", want.Payload, want.Topic, m.Payload, m.Topic)
			}
		}
	})
}

func TestRawPartsKeepToTheirSize(t *testing.T) {
	const most = 100 << 10
	random := rand.New(rand.NewPCG(1, 2))
	for name, payload := range map[string]func() []byte{
		"empty":    func() []byte { return nil },
		"the same": func() []byte { return make([]byte, 5000) },
		"noise":    func() []byte { return fmt.Appendf(nil, "%x%x%x", random.Uint64(), random.Uint64(), random.Uint64()) },
		"numbers": func() (text []byte) {
			for range 64 {
				text = fmt.Appendf(text, "%d,", random.Uint64()>>random.IntN(64)%1e14)
			}
			return text
		},
	} {
		var w RawWriter
		for w.Add(Arrival{At: random.Int64(), SinceBoot: random.Int64(), Messages: []connectors.Message{message(fmt.Sprint(random.IntN(999)), payload())}}, most) > 0 {
		}
		if size := len(w.Encode(RawHeader{})); size > w.Size() || w.Size() > most {
			t.Errorf("%s: %d bytes, where the writer said %d and was allowed %d", name, size, w.Size(), most)
		}
	}
}

func TestARawPartOfLongAlikeMessagesDecodesToLittle(t *testing.T) {
	var w RawWriter
	for w.Add(Arrival{Messages: []connectors.Message{message("in", bytes.Repeat([]byte("x"), 1000))}}, MaxSegmentBytes) > 0 {
	}
	_, arrivals, err := DecodeRaw(w.Encode(RawHeader{}))
	if must(t, err); len(arrivals) < 500 || len(arrivals) > 1100 {
		t.Errorf("a part has %d messages of 1 kB", len(arrivals))
	}
}

func TestEncodeRawTakesMoreThanAWritersPart(t *testing.T) {
	sent := Arrival{Messages: slices.Repeat([]connectors.Message{message("in", bytes.Repeat([]byte("x"), 1000))}, 3000)}
	_, got, err := DecodeRaw(EncodeRaw(RawHeader{}, sent, sent))
	if must(t, err); len(got) != 2 || len(got[0].Messages) != 3000 || len(got[1].Messages) != 3000 {
		t.Errorf("%d arrivals came, the first with %d messages", len(got), len(got[0].Messages))
	}
}

func TestDevicesMessagesTakeAFewBytesEach(t *testing.T) {
	const count, devices = 5000, 200
	random := rand.New(rand.NewPCG(1, 2))
	var sent Arrival
	var levels [devices]float64
	for i := range count {
		d := random.IntN(devices)
		levels[d] += float64(random.IntN(9)-4) / 100
		sent.Messages = append(sent.Messages, message(fmt.Sprintf("site/d%04d", d),
			fmt.Appendf(nil, `{"device":"d%04d","ts":%d,"temperature":%.2f}`, d, 1700000000000+10*i, 10+float64(d)/7+levels[d])))
	}
	frame, err := (&Segment{Parts: []Part{{Cut: Raw, Rows: EncodeRaw(RawHeader{}, sent)}}}).Encode(new(statecodec.Framer))
	if must(t, err); len(frame) > 5*count/2 {
		t.Errorf("%d messages take %d bytes", count, len(frame))
	}
}
