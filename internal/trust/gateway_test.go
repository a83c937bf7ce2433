package trust

import (
	"crypto/sha256"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// FuzzToken checks that any token reads back, and that a slip in copying it never gives another one.
// It replaces some of the token's characters, from a place on, with any text.
func FuzzToken(f *testing.F) {
	for at := range uint8(76) {
		f.Add([]byte{at}, at, uint8(1), "A")
	}
	f.Add([]byte{}, uint8(0), uint8(0), " \t")
	f.Add([]byte{}, uint8(40), uint8(0), "\r\n")
	f.Add([]byte{}, uint8(74), uint8(1), "")
	f.Add([]byte{}, uint8(75), uint8(0), "AAAA")
	f.Add([]byte{}, uint8(0), uint8(75), "blj1_")
	f.Fuzz(func(t *testing.T, seed []byte, at, count uint8, typed string) {
		authority := sha256.Sum256(seed)
		secret := sha256.Sum256(authority[:])
		want := Token{Authority: authority[:], Secret: secret[:secretBytes]}
		text := want.String()
		if got, err := ParseToken(" " + text + "\n"); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s reads as %v, %v", text, got, err)
		}
		from := min(int(at), len(text))
		to := min(from+int(count), len(text))
		slipped := string(slices.Replace([]byte(text), from, to, []byte(typed)...))
		got, err := ParseToken(slipped)
		if err != nil {
			if !strings.Contains(err.Error(), "gateway invite") || strings.Contains(err.Error(), text[len(text)-16:]) {
				t.Fatalf("the error has no way out, or shows the secret: %v", err)
			}
			return
		}
		// CRC32 misses no change within 32 bits, which five characters are.
		if to-from <= 5 && len(typed) == to-from && !reflect.DeepEqual(got, want) {
			t.Fatalf("%s passes for a token, and is a slip from %s", slipped, text)
		}
		if again, err := ParseToken(got.String()); err != nil || !reflect.DeepEqual(again, got) || len(got.Secret) != secretBytes {
			t.Fatalf("%q reads as %v, and then as %v, %v", slipped, got, again, err)
		}
	})
}
