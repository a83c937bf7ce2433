package statecodec

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"testing"
)

var (
	testFormat   = Format{Kind: 'T', Version: 1, MaxBytes: 1 << 20}
	compressible = bytes.Repeat([]byte("temperature "), 100)
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestFramesRoundTripInSequence(t *testing.T) {
	var (
		framer Framer
		data   []byte
	)
	payloads := [][]byte{nil, []byte("short"), compressible, noise(1000), make([]byte, testFormat.MaxBytes)}
	for _, payload := range payloads {
		data = framer.Append(data, testFormat, payload)
	}
	for i, want := range payloads {
		got, size, err := framer.Read(data, testFormat)
		if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("frame %d: %d bytes, %v", i, len(got), err)
		}
		if compressed := i == 2 || i == 4; compressed && size > len(want)/10 || !compressed && size != headerBytes+len(want) {
			t.Errorf("frame %d takes %d bytes for %d", i, size, len(want))
		}
		data = data[size:]
	}
	if len(data) != 0 {
		t.Errorf("%d bytes are left", len(data))
	}
}

func TestEveryDamageIsCorrupt(t *testing.T) {
	var framer Framer
	for _, payload := range [][]byte{nil, []byte("short"), compressible} {
		frame := framer.Append(nil, testFormat, payload)
		for size := range frame {
			if _, _, err := framer.Read(frame[:size], testFormat); !errors.Is(err, ErrCorrupt) {
				t.Errorf("cut to %d bytes: %v", size, err)
			}
		}
		for bit := range 8 * len(frame) {
			damaged := bytes.Clone(frame)
			damaged[bit/8] ^= 1 << (bit % 8)
			if _, _, err := framer.Read(damaged, testFormat); !errors.Is(err, ErrCorrupt) {
				t.Errorf("bit %d flipped: %v", bit, err)
			}
		}
	}
}

func TestReadChecksTheFormat(t *testing.T) {
	var framer Framer
	for _, payload := range [][]byte{[]byte("short"), compressible} {
		frame := framer.Append(nil, Format{Kind: 'T', Version: 2}, payload)
		for _, c := range []struct {
			reader Format
			want   error
		}{
			{Format{Kind: 'T', Version: 2, MaxBytes: len(payload)}, nil},
			{Format{Kind: 'T', Version: 3, MaxBytes: len(payload)}, nil},
			{Format{Kind: 'T', Version: 1, MaxBytes: len(payload)}, ErrNewer},
			{Format{Kind: 'U', Version: 2, MaxBytes: len(payload)}, ErrCorrupt},
			{Format{Kind: 'T', Version: 2, MaxBytes: len(payload) - 1}, ErrCorrupt},
		} {
			_, _, err := framer.Read(frame, c.reader)
			if !errors.Is(err, c.want) || errors.Is(err, ErrNewer) && errors.Is(err, ErrCorrupt) {
				t.Errorf("%d bytes read as %v: %v, want %v", len(payload), c.reader, err, c.want)
			}
		}
	}
}

func TestWrongStatedLengthIsCorrupt(t *testing.T) {
	var framer Framer
	for _, stated := range []uint64{200, 2000} {
		frame := framer.Append(nil, testFormat, compressible)
		binary.PutUvarint(frame[headerBytes:], stated)
		binary.LittleEndian.PutUint32(frame[9:], checksum(frame))
		if _, _, err := framer.Read(frame, testFormat); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%d bytes stated as %d: %v", len(compressible), stated, err)
		}
	}
}

func TestSkipDamageFindsTheNextFrame(t *testing.T) {
	var framer Framer
	frame := framer.Append(nil, testFormat, []byte("short"))
	if got := SkipDamage(append(frame[:10:10], frame...)); got != 10 {
		t.Errorf("after a torn frame: %d, want 10", got)
	}
	if got := SkipDamage(make([]byte, 4096)); got != 4096 {
		t.Errorf("in zeros: %d, want 4096", got)
	}
}

// Deployed gateways hold these bytes on disk: a change here needs a new version.
func TestVersionOneBytes(t *testing.T) {
	const (
		plain      = "b11c5401004200000028cfd19aac0203080706050403020102c3a92ad00f01010104b2211a079a05f0ec879fc3dd02040400000264313200000201006dc80102140a00003d53020161010101620102"
		compressed = "b11c54010120000000563e5d06b00928b52ffd60b003a500006074656d70657261747572652001540c032ea13c"
	)
	var (
		framer Framer
		w      Writer
	)
	w.Uint(300)
	w.Int(-2)
	w.Fixed(0x0102030405060708)
	w.Text("é")
	var c ColumnWriter
	c.Ints([]int64{1000, 999})
	c.Flags([]bool{true, false}, 2)
	c.Floats([]float64{21.37, 21.5})
	c.Floats([]float64{1.0 / 3})
	c.Texts(Texts{[]byte("d1d2d1d2d1d2"), []int32{2, 4, 6, 8, 10, 12}})
	c.Ints([]int64{100, 900, 110, 910, 130, 920})
	w.Bytes(c.Finish())
	w.Snapshot(Snapshot{"b": {2}, "a": {1}})
	if got := hex.EncodeToString(framer.Append(nil, testFormat, w.Data)); got != plain {
		t.Errorf("got  %s\nwant %s", got, plain)
	}
	// The compressor's output may change; only reading it is pinned.
	frame, _ := hex.DecodeString(compressed)
	if got, _, err := framer.Read(frame, testFormat); err != nil || !bytes.Equal(got, compressible) {
		t.Errorf("the compressed frame reads as %q, %v", got, err)
	}
}

func TestPlainFormatIsStoredAsItIs(t *testing.T) {
	var framer Framer
	payload, format := bytes.Repeat([]byte("a"), 1000), Format{Kind: 'T', Version: 1, MaxBytes: 1000, Plain: true}
	frame := framer.Append(nil, format, payload)
	if got, _, err := framer.Read(frame, format); err != nil || !bytes.Equal(got, payload) || !bytes.HasSuffix(frame, payload) {
		t.Errorf("a frame of %d bytes gave %d, and %v", len(frame), len(got), err)
	}
}
