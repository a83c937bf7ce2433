package statecodec

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/blinklist/blinklist/internal/keyring"
)

// AtRest returns a framer for what is stored, which shares f's memory. It encrypts with the current key, if there is one. A
// frame that is intact, but under a key that is not among keys, is an error of its own and not damage. It is for
// Blinklist's own use.
func (f *Framer) AtRest(keys *keyring.Ring) *Framer { return &Framer{base: f.compressor(), keys: keys} }

// Keys returns those that AtRest was given.
func (f *Framer) Keys() *keyring.Ring { return f.keys }

// Starts reports whether data starts as a frame of this kind does. It checks nothing more.
func (f Format) Starts(data []byte) bool {
	return len(data) > kindAt && data[kindAt] == f.Kind && bytes.HasPrefix(data, magic)
}

// KeyOf returns the key of the frame that data starts with, and its size. It needs no key to find damage.
func KeyOf(data []byte) (id keyring.ID, size int, err error) {
	if size, err = measure(data); err != nil || data[flagsAt]&flagEncrypted == 0 {
		return keyring.None, size, err
	}
	if id, err = keyring.IDOf(data[headerBytes:size]); err != nil {
		err = fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return id, size, err
}

// bound is what a body's encryption also vouches for.
func bound(frame []byte) []byte { return []byte{frame[kindAt], frame[versionAt], frame[flagsAt]} }

// body returns that of an intact frame, decrypted.
func (f *Framer) body(frame []byte) ([]byte, error) {
	if frame[flagsAt]&flagEncrypted == 0 {
		return frame[headerBytes:], f.keys.Require(keyring.None)
	}
	if f.base == nil {
		return nil, fmt.Errorf("%w: an encrypted frame where none belongs", ErrCorrupt)
	}
	body, err := f.keys.Open(nil, frame[headerBytes:], bound(frame))
	if errors.Is(err, keyring.ErrForged) {
		err = fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return body, err
}

// Rekey returns a file of frames with each under the current key. Any that it can't open stay as they are. Bytes that
// belong to no frame may be the plain text of a torn one, so they become zeros, which are as much damage as they were.
func (f *Framer) Rekey(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for len(data) > 0 {
		id, size, err := KeyOf(data)
		if err != nil {
			size = SkipDamage(data)
			out = append(out, make([]byte, size)...)
		} else if id == f.keys.Current() {
			out = append(out, data[:size]...)
		} else if body, err := f.body(data[:size]); err != nil {
			out = append(out, data[:size]...)
		} else {
			start := len(out)
			out = append(append(out, data[:headerBytes]...), body...)
			out[start+flagsAt] &^= flagEncrypted
			out = f.finish(out, start)
		}
		data = data[size:]
	}
	return out
}
