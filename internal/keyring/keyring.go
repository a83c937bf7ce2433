// Package keyring holds the keys that encrypt what is stored. docs/encryption.md tells how they are used.
//
// The cipher is XChaCha20-Poly1305. It is fast without AES instructions, and its nonces are long enough to be random,
// so there is no counter for a power cut, a restore or a cloned folder to set back.
package keyring

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"
)

// What is sealed is:
//
//	key id: 8 | nonce: 24 | ciphertext | tag: 16
const (
	idBytes   = 8
	headBytes = idBytes + chacha20poly1305.NonceSizeX
	// Overhead is what sealing adds.
	Overhead = headBytes + chacha20poly1305.Overhead
)

var (
	// ErrKey marks intact data that needs a key which was not given.
	ErrKey = errors.New("the encryption key is missing or wrong")
	// ErrForged marks data that is not what its key has sealed.
	ErrForged = errors.New("it was changed after it was encrypted")
)

// ID names a key, and gives nothing of it away.
type ID uint64

// None stands for no encryption.
const None ID = 0

func (id ID) String() string {
	if id == None {
		return noneLine
	}
	return fmt.Sprintf("%016x", uint64(id))
}

// IDOf returns the key that data was sealed with.
func IDOf(sealed []byte) (ID, error) {
	if len(sealed) < Overhead || binary.LittleEndian.Uint64(sealed) == 0 {
		return None, ErrForged
	}
	return ID(binary.LittleEndian.Uint64(sealed)), nil
}

type key struct {
	id     ID
	cipher cipher.AEAD
	naming []byte
}

func newKey(secret []byte) key {
	// These fail only for lengths that are wrong, and those are constants.
	derive := func(use string) []byte {
		derived, _ := hkdf.Key(sha256.New, secret, nil, "blinklist at rest 1 "+use, chacha20poly1305.KeySize)
		return derived
	}
	aead, _ := chacha20poly1305.NewX(derive("cipher"))
	return key{ID(binary.LittleEndian.Uint64(derive("id"))), aead, derive("names")}
}

// Ring is a key file's keys, of which the first writes and all read. A nil Ring has only None. It is safe for concurrent use.
type Ring struct{ keys []key }

// Current returns the key that writes.
func (r *Ring) Current() ID {
	if r == nil {
		return None
	}
	return r.keys[0].id
}

// WritingWith returns the same keys, but with another of them as the current one.
func (r *Ring) WritingWith(id ID) *Ring {
	k, _ := r.find(id)
	return &Ring{append([]key{k}, r.keys...)}
}

func (r *Ring) find(id ID) (key, bool) {
	if r == nil {
		return key{}, id == None
	}
	if i := slices.IndexFunc(r.keys, func(k key) bool { return k.id == id }); i >= 0 {
		return r.keys[i], true
	}
	return key{}, false
}

// Require says which of some keys is lacking, and what to do about it.
func (r *Ring) Require(ids ...ID) error {
	for _, id := range ids {
		switch _, held := r.find(id); {
		case held:
		case id == None:
			return fmt.Errorf("%w: there is data that is not encrypted; to take it in, add the line `%s` to the end of the key file", ErrKey, noneLine)
		case r == nil:
			return fmt.Errorf("%w: there is data under the key %s; give the file with that key as --%s", ErrKey, id, Flag)
		default:
			return fmt.Errorf("%w: there is data under the key %s, which the key file lacks; add it there, below any newer key", ErrKey, id)
		}
	}
	return nil
}

// Seal encrypts data[from:] in place, and ties it to bound. Current must not be None.
func (r *Ring) Seal(data []byte, from int, bound []byte) []byte {
	k, size := r.keys[0], len(data)-from
	data = slices.Grow(data, Overhead)[:len(data)+Overhead]
	head, text := data[from:from+headBytes], data[from+headBytes:]
	copy(text, data[from:from+size])
	binary.LittleEndian.PutUint64(head, uint64(k.id))
	_, _ = rand.Read(head[idBytes:]) // it can't fail
	k.cipher.Seal(text[:0], head[idBytes:], text[:size], bound)
	return data
}

// Open appends what was sealed to dst. It fails with ErrKey or ErrForged.
func (r *Ring) Open(dst, sealed, bound []byte) ([]byte, error) {
	id, err := IDOf(sealed)
	if err != nil {
		return nil, err
	}
	k, held := r.find(id)
	if !held {
		return nil, r.Require(id)
	}
	if dst, err = k.cipher.Open(dst, sealed[idBytes:headBytes], sealed[headBytes:], bound); err != nil {
		return nil, ErrForged
	}
	return dst, nil
}

// Blind returns what stands for a name where that can't be encrypted. With no current key it is the name itself.
func (r *Ring) Blind(name string) string {
	if r.Current() == None {
		return name
	}
	hash := hmac.New(sha256.New, r.keys[0].naming)
	hash.Write([]byte(name))
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}
