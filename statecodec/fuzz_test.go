package statecodec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
)

// FuzzFrame reads any bytes as a frame, with its length and checksum put right, and then reads its
// payload as values of the given kinds.
func FuzzFrame(f *testing.F) {
	format := Format{Kind: 'T', Version: 1, MaxBytes: 16 << 10}
	var framer Framer
	random := rand.New(rand.NewPCG(1, 2))
	for i, c := range codecs {
		var w Writer
		c.write(random, &w)
		f.Add(framer.Append(nil, format, w.Data), []byte{byte(i)})
		f.Add(framer.Append(nil, format, w.Data[:len(w.Data)-1]), []byte{byte(i)})
		f.Add(framer.Append(nil, format, bytes.Repeat(w.Data, 40)), []byte{byte(i), byte(i)})
	}
	f.Fuzz(func(t *testing.T, frame, kinds []byte) {
		if skip := SkipDamage(frame); skip > len(frame) || skip == 0 && len(frame) > 0 {
			t.Fatalf("SkipDamage goes to %d of %d bytes", skip, len(frame))
		}
		if _, _, err := framer.Read(frame, format); errors.Is(err, ErrCorrupt) && len(frame) >= headerBytes {
			frame = slices.Clone(frame)
			binary.LittleEndian.PutUint32(frame[5:], uint32(len(frame)-headerBytes))
			binary.LittleEndian.PutUint32(frame[9:], checksum(frame))
		}
		// A megabyte is for zstd's blocks, and the factor for a snapshot's map.
		defer limitAllocation(t, 1<<20+256*format.MaxBytes)()
		payload, size, err := framer.Read(frame, format)
		if err != nil {
			if errors.Is(err, ErrCorrupt) == errors.Is(err, ErrNewer) {
				t.Fatalf("the error is not either ErrCorrupt or ErrNewer: %v", err)
			}
			return
		}
		if size > len(frame) || len(payload) > format.MaxBytes {
			t.Fatalf("%d bytes gave a frame of %d and a payload of %d", len(frame), size, len(payload))
		}
		if again, _, err := framer.Read(framer.Append(nil, format, payload), format); err != nil || !bytes.Equal(again, payload) {
			t.Fatalf("%x became %x: %v", payload, again, err)
		}
		r := NewReader(payload)
		for _, kind := range kinds[:min(len(kinds), 16)] {
			var w Writer
			readsBack := codecs[int(kind)%len(codecs)].copy(r, &w)
			if r.Err() != nil && (!errors.Is(r.Err(), ErrCorrupt) || r.Left() > 0) {
				t.Fatalf("%v, with %d bytes left", r.Err(), r.Left())
			}
			if again := NewReader(w.Data); !readsBack(again) || again.Err() != nil || again.Left() > 0 {
				t.Fatalf("what was read doesn't read back from %x: %v", w.Data, again.Err())
			}
		}
	})
}

func limitAllocation(t *testing.T, limit int) (check func()) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	return func() {
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > uint64(limit) {
			t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
		}
	}
}
