package release

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"
)

const publicPrefix, privatePrefix, signedPrefix = "blk1_", "bls1_", "blr1_"

// Key is a public key, which a gateway's owner chooses to trust.
type Key [ed25519.PublicKeySize]byte

func (k Key) String() string { return encode(publicPrefix, k[:]) }

// ParseKey reads what String wrote. Its errors don't repeat the text, which may be a secret that was pasted by mistake.
func ParseKey(text string) (Key, error) {
	data, ok := decode(publicPrefix, text)
	switch {
	case strings.Contains(text, privatePrefix):
		return Key{}, errors.New("this is the private key, which must not be on a gateway; give the public one, which starts with " + publicPrefix)
	case !ok || len(data) != ed25519.PublicKeySize:
		return Key{}, errors.New("the key is incomplete or mistyped; give the one that `blinklist release key` prints, which starts with " + publicPrefix)
	}
	return Key(data), nil
}

// Signer is a private key.
type Signer struct{ key ed25519.PrivateKey }

// NewSigner makes one.
func NewSigner() (Signer, error) {
	_, key, err := ed25519.GenerateKey(nil)
	return Signer{key}, err
}

// ParseSigner reads what Secret wrote.
func ParseSigner(text string) (Signer, error) {
	seed, ok := decode(privatePrefix, text)
	if !ok || len(seed) != ed25519.SeedSize {
		return Signer{}, errors.New("it holds no private key; give a file that `blinklist release key` has made")
	}
	return Signer{ed25519.NewKeyFromSeed(seed)}, nil
}

// Secret returns the key as text.
func (s Signer) Secret() string { return encode(privatePrefix, s.key.Seed()) }

// Key returns the public half.
func (s Signer) Key() Key { return Key(s.key.Public().(ed25519.PublicKey)) }

// encode adds a checksum, so that a typing error shows while the gateway is still within reach.
func encode(prefix string, data []byte) string {
	summed := binary.BigEndian.AppendUint32(append([]byte(nil), data...), crc32.ChecksumIEEE(data))
	return prefix + base64.RawURLEncoding.EncodeToString(summed)
}

func decode(prefix, text string) (data []byte, ok bool) {
	text = strings.TrimSpace(text)
	summed, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(text, prefix))
	data = summed[:max(0, len(summed)-crc32.Size)]
	return data, encode(prefix, data) == text
}
