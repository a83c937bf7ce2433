package edge

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge/internal/filelog"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// FuzzLog opens a log whose file has two intact frames of any content, with any bytes between them.
// It reads each record as the journal's and as the outbox's, and then goes on writing.
func FuzzLog(f *testing.F) {
	const firstNumber = 5
	var framer statecodec.Framer
	segment := sealedSegment{Envelope: offload.Envelope{Frame: []byte("frame"), Boots: []offload.Boot{{ID: 1, At: 2}}}, undated: true}
	torn := framer.Append(nil, journalFormat, []byte("torn"))[:15]
	for seed := range uint64(4) {
		record := journalRecord(randomEntries(seed))
		f.Add(append([]byte{firstNumber, 0, 1}, record...), []byte{}, append([]byte{firstNumber + 1, 0, byte(seed % 2)}, record...))
	}
	f.Add(append([]byte{firstNumber, 2, 0}, segment.encode()...), torn, append([]byte{firstNumber + 4, 0, 1}, segment.encode()...))
	f.Fuzz(func(t *testing.T, first, between, second []byte) {
		config := filelog.Config{FS: disk.NewMemory(), Dir: "journal", Format: journalFormat, Framer: &framer, FileBytes: 1 << 20}
		content := slices.Concat(framer.Append(nil, journalFormat, first), between, framer.Append(nil, journalFormat, second))
		must(t, disk.Replace(config.FS, "journal/00000000000000000005.log", content))
		log, _, err := filelog.Open(config)
		if errors.Is(err, statecodec.ErrNewer) {
			return
		}
		must(t, err)
		next := log.Next()
		if next < firstNumber {
			t.Fatalf("the next number is %d", next)
		}
		for reader, at := log.Reader(firstNumber), uint64(firstNumber); at < next; {
			record, more, err := reader.Next()
			end := record.Number + record.Span + record.Missing
			if err != nil || !more || record.Number > at || end <= at {
				t.Fatalf("at number %d of %d: %+v, %t, %v", at, next, record, more, err)
			}
			checkEntries(t, record.Data)
			checkSealed(t, record.Data)
			at = end
		}
		if next == math.MaxUint64 {
			return // there is no number left
		}

		must(t, log.Append([]byte("new")))
		log, _, err = filelog.Open(config)
		must(t, err)
		if record, _, err := log.Reader(next).Next(); err != nil || string(record.Data) != "new" || log.Next() != next+1 {
			t.Fatalf("record %d is %+v, %v, and the next is %d", next, record, err, log.Next())
		}
	})
}

func checkEntries(t *testing.T, record []byte) {
	entries, err := entriesOf(record)
	if err != nil && errors.Is(err, statecodec.ErrCorrupt) == errors.Is(err, statecodec.ErrNewer) {
		t.Fatalf("the error is not either ErrCorrupt or ErrNewer: %v", err)
	}
	for i := range entries {
		entries[i].sinceBoot = entries[i].sinceBoot.Truncate(time.Microsecond) // over 292 years, it has wrapped around
	}
	if len(entries) == 0 {
		return
	}
	written := journalRecord(entries)
	if again, err := entriesOf(written); err != nil || !reflect.DeepEqual(again, entries) {
		t.Fatalf("%+v became %+v, %v", entries, again, err)
	}
}

func checkSealed(t *testing.T, record []byte) {
	segment, err := decodeSealed(record)
	if err != nil {
		if !errors.Is(err, statecodec.ErrCorrupt) {
			t.Fatalf("the error is not ErrCorrupt: %v", err)
		}
		return
	}
	if again, err := decodeSealed(segment.encode()); err != nil || !reflect.DeepEqual(again, segment) {
		t.Fatalf("%+v became %+v, %v", segment, again, err)
	}
}
