// Package release signs and checks the gateway's binaries. The cloud only carries them: a gateway believes nothing
// about one but what a key of its owner's has signed.
package release

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/mod/semver"
)

const (
	// MaxBinaryBytes bounds a binary.
	MaxBinaryBytes = 128 << 20
	// MaxPackedBytes bounds a binary once it is compressed.
	MaxPackedBytes = 32 << 20
	// MaxSignedBytes bounds a Signed.
	MaxSignedBytes = 4 << 10
	// windowBytes is most of the memory that unpacking takes.
	windowBytes = 2 << 20
	// purpose keeps a signature from meaning anything else.
	purpose = "blinklist release 1\n"
)

var (
	// ErrDamaged says that bytes are not those that were signed.
	ErrDamaged = errors.New("its bytes are not those that were signed")
	// ErrNotNewer says that a release would take a gateway back, which its signer has not allowed.
	ErrNotNewer = errors.New("going back takes a release that is signed with --downgrade-from")

	validName = regexp.MustCompile(`^[0-9A-Za-z._+-]{1,80}$`)
	validHash = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// Digest names some bytes.
type Digest struct {
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

func digestOf(data []byte) Digest {
	hash := sha256.Sum256(data)
	return Digest{int64(len(data)), hex.EncodeToString(hash[:])}
}

// Check reads to the end, and returns ErrDamaged unless it has found just those bytes.
func (d Digest) Check(from io.Reader) error {
	hash := sha256.New()
	n, err := io.Copy(hash, io.LimitReader(from, d.Bytes+1))
	if err == nil && (Digest{n, hex.EncodeToString(hash.Sum(nil))}) != d {
		return ErrDamaged
	}
	return err
}

func (d Digest) within(most int64) bool {
	return d.Bytes > 0 && d.Bytes <= most && validHash.MatchString(d.SHA256)
}

// Manifest is what a signature covers, as JSON.
type Manifest struct {
	Build
	// Packed is the Binary as it travels: one zstd frame.
	Binary Digest `json:"binary"`
	Packed Digest `json:"packed"`
	// DowngradeFrom lists the versions that it may replace although it is not newer.
	DowngradeFrom []string `json:"downgrade_from,omitempty"`
}

func (m Manifest) check() error {
	for _, version := range append([]string{m.Version}, m.DowngradeFrom...) {
		if !semver.IsValid(version) || !validName.MatchString(version) {
			return fmt.Errorf("%.80q is no version such as v1.2.3; build from a git tag, or with `make dist VERSION=v1.2.3`", version)
		}
	}
	switch {
	case !validName.MatchString(m.Program) || !validName.MatchString(m.Platform):
		return errors.New("the release names no program or platform")
	case !m.Binary.within(MaxBinaryBytes) || !m.Packed.within(MaxPackedBytes):
		return fmt.Errorf("a binary may have up to %d MiB, and %d MiB once compressed", MaxBinaryBytes>>20, MaxPackedBytes>>20)
	case len(m.DowngradeFrom) > 16:
		return errors.New("a release may be a downgrade from up to 16 versions")
	}
	return nil
}

// Signed is a manifest with its signature, as a line of text: blr1_ and then, in base64url,
//
//	public key: 32 | Ed25519 signature: 64 | manifest | CRC32: 4
type Signed string

// Release is a Signed whose signature is right, though its Key may be anyone's.
type Release struct {
	Manifest
	Key    Key
	Signed Signed
}

// Sign returns a release's file, which is its Signed, a line feed, and the packed binary.
func (s Signer) Sign(build Build, binary []byte, downgradeFrom []string) (file []byte, err error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithWindowSize(windowBytes),
		zstd.WithSingleSegment(false), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	packed := encoder.EncodeAll(binary, nil)
	m := Manifest{Build: build, Binary: digestOf(binary), Packed: digestOf(packed), DowngradeFrom: downgradeFrom}
	if err := m.check(); err != nil {
		return nil, err
	}
	text, _ := json.Marshal(m) // strings and integers only
	key := s.Key()
	signed := encode(signedPrefix, slices.Concat(key[:], ed25519.Sign(s.key, append([]byte(purpose), text...)), text))
	return slices.Concat([]byte(signed+"\n"), packed), nil
}

// Open checks the signature.
func (s Signed) Open() (Release, error) {
	const keyEnd, signatureEnd = ed25519.PublicKeySize, ed25519.PublicKeySize + ed25519.SignatureSize
	data, ok := decode(signedPrefix, string(s))
	if !ok || len(data) < signatureEnd || len(s) > MaxSignedBytes {
		return Release{}, errors.New("it is not a release that this program can read; make one with `blinklist release sign`")
	}
	r, text := Release{Key: Key(data[:keyEnd]), Signed: s}, data[signatureEnd:]
	if !ed25519.Verify(r.Key[:], append([]byte(purpose), text...), data[keyEnd:signatureEnd]) {
		return Release{}, errors.New("its signature is wrong, so it was changed after it was signed")
	}
	if err := json.Unmarshal(text, &r.Manifest); err != nil {
		return Release{}, fmt.Errorf("its manifest is unreadable: %w", err)
	}
	return r, r.check()
}

// Read checks a release's file.
func Read(file []byte) (r Release, packed []byte, err error) {
	line, packed, _ := bytes.Cut(file, []byte("\n"))
	if r, err = Signed(line).Open(); err == nil {
		err = r.Packed.Check(bytes.NewReader(packed))
	}
	return r, packed, err
}

// OpenFor checks that one of some keys has signed it, for the program and platform of a build.
func (s Signed) OpenFor(b Build, keys []Key) (Release, error) {
	r, err := s.Open()
	switch {
	case err != nil:
	case !slices.Contains(keys, r.Key):
		err = fmt.Errorf("it is signed with %s, which is no --upgrade-key of this gateway", r.Key)
	case r.Program != b.Program || r.Platform != b.Platform:
		err = fmt.Errorf("it is %s for %s, and this is %s on %s", r.Program, r.Platform, b.Program, b.Platform)
	}
	return r, err
}

// Newer reports whether a version follows another. "devel" comes before all.
func Newer(version, than string) bool { return semver.Compare(version, than) > 0 }

// MayReplace keeps an old release, with its known faults, from being passed off as an upgrade.
func (m Manifest) MayReplace(running string) error {
	if Newer(m.Version, running) || slices.Contains(m.DowngradeFrom, running) {
		return nil
	}
	return fmt.Errorf("%s is not newer than %s; %w", m.Version, running, ErrNotNewer)
}

// Unpack writes the binary. packed must have passed its Check, so that no stranger's bytes reach the decoder.
func (m Manifest) Unpack(packed io.Reader, to io.Writer) error {
	decoder, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(windowBytes))
	if err != nil {
		return err
	}
	defer decoder.Close()
	return m.Binary.Check(io.TeeReader(decoder, to))
}
