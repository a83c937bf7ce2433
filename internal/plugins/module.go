package plugins

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"sync"
	"weak"

	"github.com/klauspost/compress/zstd"

	"github.com/blinklist/blinklist/internal/sandbox"
	"github.com/blinklist/blinklist/statecodec"
)

// Limits on the modules of all jobs that are in force or on trial, which a gateway may have to hold together.
const (
	MaxModules     = 32
	MaxPackedBytes = 8 << 20
)

// packedFormat holds one zstd frame. A module crosses many dear links, so it is worth more effort than a Framer makes.
var packedFormat = statecodec.Format{Kind: 'w', Version: 1, MaxBytes: MaxPackedBytes, Plain: true}

// Module is a WebAssembly file that has been read. A process has one for each hash, with one sandbox for each limit on
// memory, however many plans use them. They are freed with the last of those.
type Module struct {
	Hash string
	// Size is that of the file.
	Size int

	parsed    *sandbox.Module
	sandboxes shared[int, sandbox.Sandbox]
	validate  func() error
}

var modules shared[string, Module]

// HashOf returns a file's SHA-256, in hexadecimal.
func HashOf(wasm []byte) string {
	sum := sha256.Sum256(wasm)
	return hex.EncodeToString(sum[:])
}

// Load keeps the bytes, which must not be changed.
func Load(wasm []byte) (*Module, error) {
	hash := HashOf(wasm)
	return modules.get(hash, func() (*Module, error) { return parse(hash, wasm) })
}

func parse(hash string, wasm []byte) (*Module, error) {
	parsed, err := sandbox.Parse(wasm)
	if err != nil {
		return nil, err
	}
	return &Module{Hash: hash, Size: len(wasm), parsed: parsed, validate: sync.OnceValue(parsed.Validate)}, nil
}

// Pack returns a module as it is stored and sent.
func Pack(wasm []byte) []byte {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedBestCompression)) // the options are valid
	return new(statecodec.Framer).Append(nil, packedFormat, encoder.EncodeAll(wasm, nil))
}

// Unpack is Load for what Pack has returned.
func Unpack(hash string, packed []byte) (*Module, error) {
	return modules.get(hash, func() (*Module, error) {
		compressed, _, err := new(statecodec.Framer).Read(packed, packedFormat)
		if err != nil {
			return nil, err
		}
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(sandbox.MaxModuleBytes)) // the options are valid
		defer decoder.Close()
		wasm, err := decoder.DecodeAll(compressed, nil)
		if err != nil || HashOf(wasm) != hash {
			return nil, fmt.Errorf("%w: its bytes are not those of its hash", statecodec.ErrCorrupt)
		}
		return parse(hash, wasm)
	})
}

// shared has values for as long as something else does.
type shared[Key comparable, Value any] struct {
	mutex  sync.Mutex
	values map[Key]weak.Pointer[Value]
}

func (s *shared[Key, Value]) get(key Key, create func() (*Value, error)) (*Value, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if value := s.values[key].Value(); value != nil {
		return value, nil
	}
	value, err := create()
	if err != nil {
		return nil, err
	}
	if s.values == nil {
		s.values = map[Key]weak.Pointer[Value]{}
	}
	maps.DeleteFunc(s.values, func(_ Key, p weak.Pointer[Value]) bool { return p.Value() == nil })
	s.values[key] = weak.Make(value)
	return value, nil
}
