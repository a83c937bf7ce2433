package statecodec

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/internal/keyring"
	"github.com/blinklist/blinklist/internal/leaktest"
)

const (
	keyA = "ble1_0101010101010101010101010101010101010101010101010101010101010101\n"
	keyB = "ble1_0202020202020202020202020202020202020202020202020202020202020202\n"
)

var secretFormat = Format{Kind: 'x', Version: 2, MaxBytes: 1 << 20}

func withKeys(t testing.TB, file string) *Framer {
	keys, err := keyring.Parse(file)
	if err != nil {
		t.Fatal(err)
	}
	return new(Framer).AtRest(keys)
}

func TestEncryptedFramesTellAWrongKeyFromDamage(t *testing.T) {
	a := withKeys(t, keyA)
	for _, text := range []string{"", "MARKER", strings.Repeat("a MARKER, ", 100)} {
		frame := a.Append([]byte("before"), secretFormat, []byte(text))[len("before"):]
		plain := new(Framer).Append(nil, secretFormat, []byte(text))
		if leaktest.Shows(frame, "MARKER") || leaktest.Shows(plain, "MARKER") != (text != "") || len(frame) != len(plain)+keyring.Overhead {
			t.Fatalf("%q became %q", plain, frame)
		}
		if bytes.Equal(frame, a.Append(nil, secretFormat, []byte(text))) {
			t.Fatal("a nonce was used twice")
		}
		if got, size, err := withKeys(t, keyB+keyA).Read(frame, secretFormat); err != nil || string(got) != text || size != len(frame) {
			t.Fatalf("got %q, %v", got, err)
		}
		for framer, data := range map[*Framer][]byte{withKeys(t, keyB): frame, new(Framer).AtRest(nil): frame, a: plain} {
			if _, _, err := framer.Read(data, secretFormat); !errors.Is(err, keyring.ErrKey) || errors.Is(err, ErrCorrupt) {
				t.Fatalf("the wrong key gave %v", err)
			}
		}
		// No gateway can make the cloud doubt its own keys.
		if _, _, err := new(Framer).Read(frame, secretFormat); !errors.Is(err, ErrCorrupt) || errors.Is(err, keyring.ErrKey) {
			t.Fatalf("on the link it gave %v", err)
		}
		for bit := range 8 * len(frame) {
			changed := slices.Clone(frame)
			changed[bit/8] ^= 1 << (bit % 8)
			if _, _, err := a.Read(changed, secretFormat); !errors.Is(err, ErrCorrupt) {
				t.Fatalf("bit %d gave %v", bit, err)
			}
			binary.LittleEndian.PutUint32(changed[9:], checksum(changed))
			if _, _, err := a.Read(changed, secretFormat); err == nil && !bytes.Equal(changed, frame) {
				t.Fatalf("bit %d was changed on purpose, and passed", bit)
			}
		}
	}
}

func TestRekeyKeepsFramesAndDamageButNoPlainText(t *testing.T) {
	var file []byte
	for i, framer := range []*Framer{{}, withKeys(t, keyA), withKeys(t, keyB), {}} {
		file = framer.Append(file, secretFormat, bytes.Repeat(fmt.Append(nil, "MARKER", i), 1+50*(i%2)))
	}
	torn := new(Framer).Append(nil, secretFormat, []byte("a MARKER that was cut short"))[:30]
	file = withKeys(t, keyB+keyA+"none").Rekey(append(file, torn...))
	if b := withKeys(t, keyB); leaktest.Shows(file, "MARKER") || !bytes.Equal(b.Rekey(file), file) {
		t.Fatalf("got %q", file)
	}
	for i := range 4 {
		got, size, err := withKeys(t, keyB).Read(file, secretFormat)
		if file = file[size:]; err != nil || !bytes.HasPrefix(got, fmt.Append(nil, "MARKER", i)) {
			t.Fatalf("frame %d: %q, %v", i, got, err)
		}
	}
	if !bytes.Equal(file, make([]byte, len(torn))) {
		t.Fatalf("the torn frame became %q", file)
	}
	if planted := new(Framer).Append(nil, secretFormat, []byte("planted")); !bytes.Equal(withKeys(t, keyB).Rekey(planted), planted) {
		t.Fatal("a frame that no key vouches for was encrypted")
	}
}

// This was written by the first release.
func TestFirstEncryptedFrameStillOpens(t *testing.T) {
	frame, _ := hex.DecodeString("b11c7802023500000017af95eaffdd24e9e6a461d83e3bba2ed03dd5c646cdaf3df574a7b2927cd9b97ea259ce4719d68921841a8d19a6183468cd227e62920e24ce")
	got, _, err := withKeys(t, keyA).Read(frame, secretFormat)
	if blinded := withKeys(t, keyA).Keys().Blind("name"); err != nil || string(got) != "first" || blinded != "a24d45c8026a3d687d73efdf97e48a07" {
		t.Fatalf("got %q, %q, %v", got, blinded, err)
	}
}

func BenchmarkFrameAtRest(b *testing.B) {
	var payload []byte
	for random := rand.New(rand.NewPCG(1, 1)); len(payload) < 64<<10; {
		payload = fmt.Appendf(payload, `sensors/%d{"temperature":%.2f,"ts":%d}`, random.IntN(100), 20*random.Float64(), 1772359200000+len(payload))
	}
	for _, size := range []int{100, 64 << 10} {
		for name, framer := range map[string]*Framer{"none": new(Framer).AtRest(nil), "key": withKeys(b, keyA)} {
			b.Run(fmt.Sprint(size, "/", name), func(b *testing.B) {
				var frame []byte
				for b.Loop() {
					frame = framer.Append(frame[:0], secretFormat, payload[:size])
				}
			})
		}
	}
}
