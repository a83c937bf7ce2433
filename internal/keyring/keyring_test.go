package keyring

import (
	"strings"
	"testing"

	"github.com/blinklist/blinklist/internal/disk"
)

func TestKeyFiles(t *testing.T) {
	older, olderID := NewKey()
	newer, newerID := NewKey()
	digits := strings.TrimSpace(older[strings.Index(older, keyPrefix)+len(keyPrefix):])
	files := disk.NewMemory()
	load := func(path, text string) (*Ring, error) {
		if err := disk.Replace(files, path, []byte(text)); err != nil {
			t.Fatal(err)
		}
		return Load(files, path, "/data")
	}
	r, err := load("/data.key", strings.ReplaceAll(newer+"\n\ufeff"+older, "\n", "\r\n"))
	if err != nil || r.Current() != newerID || r.Require(olderID, newerID) != nil || r.Require(None) == nil {
		t.Fatalf("got %v", err)
	}
	for text, words := range map[string]string{
		"# nothing":                            "has no key",
		newer + keyPrefix + digits[1:]:         "line 3 is neither",
		digits:                                 "line 1 is neither",
		strings.Repeat(older, maxKeys) + newer: "more than 64 keys",
	} {
		if _, err := load("/key", text); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), digits[1:9]) {
			t.Errorf("for %q, got %v", words, err)
		}
	}
	if _, err := load("/other/../data/key", newer); err == nil || !strings.Contains(err.Error(), "in the data folder") {
		t.Errorf("got %v", err)
	}
}
