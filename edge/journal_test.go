package edge

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/statecodec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// randomEntries returns one or more, of one boot.
func randomEntries(seed uint64) (entries []entry) {
	random := rand.New(rand.NewPCG(seed, 0))
	number := func() uint64 {
		return []uint64{0, 1 << 63, math.MaxUint64, random.Uint64() >> random.IntN(64)}[random.IntN(4)]
	}
	text := func() []byte { return []byte("\x00{sensor/1}")[:random.IntN(12)] }
	boot := number()
	for range 1 + random.IntN(3) {
		e := entry{
			kind: 1 + entryKind(random.IntN(int(lastEntryKind))), subject: number(), boot: boot, count: number(), state: text(),
			now: watermark.Now{Time: int64(number()), Trusted: random.IntN(2) == 0}, sinceBoot: time.Duration(number() / 2).Truncate(time.Microsecond),
		}
		for range random.IntN(4) {
			m := connectors.Message{ID: uint16(number()), Retained: random.IntN(2) == 0, Topic: text(), Payload: text()}
			m.Size = len(m.Payload) + random.IntN(2)<<28
			e.messages = append(e.messages, m)
		}
		entries = append(entries, e)
	}
	return entries
}

func journalRecord(entries []entry) []byte {
	j := journal{boot: entries[0].boot}
	for i := range entries {
		j.add(&entries[i])
	}
	return j.pending.Data
}

func entriesOf(record []byte) (entries []entry, err error) {
	err = readEntries(record, func(e *entry) {
		kept := *e
		kept.messages = append([]connectors.Message(nil), e.messages...)
		entries = append(entries, kept)
	})
	return entries, err
}

func TestRandomEntriesRoundTripAndNoneIsReadInPart(t *testing.T) {
	for seed := range uint64(200) {
		want := randomEntries(seed)
		record := journalRecord(want)
		if got, err := entriesOf(record); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %+v, %v; want %+v", seed, got, err, want)
		}
		for size := range record {
			got, err := entriesOf(record[:size])
			between := size == 8 || len(got) > 0 && size == len(journalRecord(got))
			if len(got) > 0 && !reflect.DeepEqual(got, want[:len(got)]) || between == errors.Is(err, statecodec.ErrCorrupt) {
				t.Fatalf("seed %d, cut to %d bytes: got %+v, %v", seed, size, got, err)
			}
		}
	}
}

func TestEntryWithImpossibleNumbersIsRefused(t *testing.T) {
	start := func(kind, messages uint64) *statecodec.Writer {
		w := &statecodec.Writer{}
		w.Fixed(1)
		w.Uint(kind)
		w.Data = append(w.Data, make([]byte, 13)...) // the fields before the messages
		w.Uint(messages)
		return w
	}
	if got, err := entriesOf(start(256+uint64(entryIdle), 0).Data); !errors.Is(err, statecodec.ErrNewer) {
		t.Errorf("an unknown kind gives %+v, %v", got, err)
	}
	const count = 100_000
	unreadable := append(start(uint64(entryMessages), count).Data, bytes.Repeat([]byte{0xff}, count)...)
	if allocations := testing.AllocsPerRun(1, func() { _, _ = entriesOf(unreadable) }); allocations > 15 {
		t.Errorf("messages that can't be read take %v allocations", allocations)
	}
}
