// Package statecodec holds the encodings of everything that Blinklist stores or sends: checksummed frames, the primitives
// inside them, column encodings and state snapshots. docs/formats.md describes each byte, and those bytes are what stays
// compatible. Only [ErrCorrupt] and [ErrNewer] are for users' programs; all other names are Blinklist's own, and may change.
package statecodec

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/blinklist/blinklist/internal/keyring"
)

var (
	// ErrCorrupt marks bytes that are cut short, fail their checksum or break their format.
	ErrCorrupt = errors.New("damaged data")
	// ErrNewer marks intact data from a later release. It must never be treated as damage.
	ErrNewer = errors.New("written by a newer release of Blinklist; upgrade this program")
)

// Format names what a frame holds.
type Format struct {
	Kind    byte
	Version byte
	// MaxBytes bounds the payload before compression, so a reader's memory is bounded too.
	MaxBytes int
	// Plain says that compressing it would only take time, as when it wraps another frame.
	Plain bool
}

// A frame:
//
//	+-------+------+---------+-------+-------------+-------------+------+
//	| B1 1C | kind | version | flags | length: u32 | CRC32C: u32 | body |
//	+-------+------+---------+-------+-------------+-------------+------+
//
// The checksum covers the nine bytes before it and the body. A compressed body is the payload's
// length as a uvarint and then one zstd frame. Encryption comes after that and before the checksum,
// so that damage and a wrong key can be told apart.
const (
	headerBytes                   = 13
	kindAt, versionAt, flagsAt    = 2, 3, 4
	flagCompressed, flagEncrypted = 1, 2
	compressMinBytes              = 128
)

var (
	magic      = []byte{0xB1, 0x1C}
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Framer writes and reads frames. Its zero value is ready, and it is safe for concurrent use.
// There is no global one: zstd keeps channels, which must not cross testing/synctest bubbles.
type Framer struct {
	once    sync.Once
	encoder *zstd.Encoder
	decoder *zstd.Decoder
	// Only a framer from AtRest has these. It compresses with its base.
	base *Framer
	keys *keyring.Ring
}

func (f *Framer) compressor() *Framer { return cmp.Or(f.base, f) }

func (f *Framer) start() {
	// Both constructors fail only on invalid options, and these are constants.
	f.encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(256<<10),
		zstd.WithLowerEncoderMem(true), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
		zstd.WithAllLitEntropyCompression(true))
	f.decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
		zstd.WithDecoderMaxWindow(8<<20), zstd.WithDecodeAllCapLimit(true))
}

// Append adds payload to dst as one frame, compressed where that makes it smaller.
// The caller keeps payload within format.MaxBytes.
func (f *Framer) Append(dst []byte, format Format, payload []byte) []byte {
	start := len(dst)
	dst = append(dst, magic[0], magic[1], format.Kind, format.Version, 0, 0, 0, 0, 0, 0, 0, 0, 0)
	body := len(dst)
	if len(payload) >= compressMinBytes && !format.Plain {
		z := f.compressor()
		z.once.Do(z.start)
		dst = z.encoder.EncodeAll(payload, binary.AppendUvarint(dst, uint64(len(payload))))
	}
	if size := len(dst) - body; size > 0 && size < len(payload) {
		dst[start+flagsAt] = flagCompressed
	} else {
		dst = append(dst[:body], payload...)
	}
	return f.finish(dst, start)
}

// finish encrypts the frame at the end of dst if need be, and fills in its length and checksum.
func (f *Framer) finish(dst []byte, start int) []byte {
	body := start + headerBytes
	if f.keys.Current() != keyring.None {
		dst[start+flagsAt] |= flagEncrypted
		dst = f.keys.Seal(dst, body, bound(dst[start:]))
	}
	binary.LittleEndian.PutUint32(dst[start+5:], uint32(len(dst)-body))
	binary.LittleEndian.PutUint32(dst[start+9:], checksum(dst[start:]))
	return dst
}

// Read returns the payload of the frame that data starts with, and the frame's size.
// The payload may share memory with data.
func (f *Framer) Read(data []byte, format Format) (payload []byte, size int, err error) {
	switch size, err = measure(data); {
	case err != nil:
		return nil, 0, err
	case data[kindAt] != format.Kind:
		return nil, 0, fmt.Errorf("%w: a frame of kind %q where %q belongs", ErrCorrupt, data[kindAt], format.Kind)
	case data[versionAt] > format.Version || data[flagsAt] > flagCompressed|flagEncrypted:
		return nil, 0, fmt.Errorf("format %q version %d was %w", data[kindAt], data[versionAt], ErrNewer)
	}
	if payload, err = f.body(data[:size]); err != nil {
		return nil, 0, err
	}
	plain, skip := uint64(len(payload)), 0
	compressed := data[flagsAt]&flagCompressed != 0
	if compressed {
		if plain, skip = binary.Uvarint(payload); skip <= 0 {
			return nil, 0, fmt.Errorf("%w: no payload length", ErrCorrupt)
		}
	}
	if plain > uint64(format.MaxBytes) {
		return nil, 0, fmt.Errorf("%w: a payload of %d bytes is over the limit of %d", ErrCorrupt, plain, format.MaxBytes)
	}
	if compressed {
		z := f.compressor()
		z.once.Do(z.start)
		payload, err = z.decoder.DecodeAll(payload[skip:], make([]byte, 0, plain))
		if err != nil || uint64(len(payload)) != plain {
			return nil, 0, fmt.Errorf("%w: the payload does not decompress to its stated %d bytes", ErrCorrupt, plain)
		}
	}
	return payload, size, nil
}

// measure returns the size of the frame that data starts with, if that is intact.
func measure(data []byte) (size int, err error) {
	if len(data) < headerBytes || !bytes.HasPrefix(data, magic) {
		return 0, fmt.Errorf("%w: no frame header", ErrCorrupt)
	}
	length := binary.LittleEndian.Uint32(data[5:])
	if uint64(length) > uint64(len(data)-headerBytes) {
		return 0, fmt.Errorf("%w: a frame of %d bytes is cut short", ErrCorrupt, length)
	}
	if size = headerBytes + int(length); checksum(data[:size]) != binary.LittleEndian.Uint32(data[9:]) {
		return 0, fmt.Errorf("%w: wrong checksum", ErrCorrupt)
	}
	return size, nil
}

// SkipDamage returns the offset, above zero, at which another frame may start, or len(data).
func SkipDamage(data []byte) int {
	if len(data) > 1 {
		if i := bytes.Index(data[1:], magic); i >= 0 {
			return i + 1
		}
	}
	return len(data)
}

func checksum(frame []byte) uint32 {
	return crc32.Update(crc32.Checksum(frame[:9], castagnoli), castagnoli, frame[headerBytes:])
}
