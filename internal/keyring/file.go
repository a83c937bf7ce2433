package keyring

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/blinklist/blinklist/internal/disk"
)

// Flag names the key file, in both programs.
const Flag = "encryption-key-file"

const (
	keyPrefix, noneLine = "ble1_", "none"
	secretBytes         = 32
	maxKeys             = 64
)

// NewKey returns a key file's lines for a new key: a comment with its id, and the key.
func NewKey() (lines string, id ID) {
	secret := make([]byte, secretBytes)
	_, _ = rand.Read(secret) // it can't fail
	id = newKey(secret).id
	return fmt.Sprintf("# %s\n%s%x\n", id, keyPrefix, secret), id
}

// Parse reads a key file. Its errors repeat none of it.
func Parse(text string) (*Ring, error) {
	r := &Ring{}
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")) // on any line, as `rotate` moves the first one down
		digits, isKey := strings.CutPrefix(line, keyPrefix)
		switch secret, err := hex.DecodeString(digits); {
		case line == "" || line[0] == '#':
		case len(r.keys) == maxKeys:
			return nil, fmt.Errorf("it has more than %d keys; remove those that are no longer needed", maxKeys)
		case line == noneLine:
			r.keys = append(r.keys, key{})
		case isKey && err == nil && len(secret) == secretBytes:
			r.keys = append(r.keys, newKey(secret))
		default:
			return nil, fmt.Errorf("line %d is neither `%s` nor a key, which is %s and %d hexadecimal digits", i+1, noneLine, keyPrefix, 2*secretBytes)
		}
	}
	if len(r.keys) == 0 {
		return nil, errors.New("it has no key; the command `encryption-key create` makes a file with one")
	}
	return r, nil
}

// Load reads the key file for a data folder. With no path it returns nil.
func Load(fs disk.FS, path, dataDir string) (*Ring, error) {
	if path == "" {
		return nil, nil
	}
	if dataDir != "" && strings.HasPrefix(trueName(path), trueName(dataDir)+string(filepath.Separator)) {
		return nil, fmt.Errorf("the key file %s is in the data folder, where it protects nothing; move it to another disk", path)
	}
	text, err := fs.Read(path, 0)
	if err != nil {
		return nil, fmt.Errorf("the key file %s can't be read: %w; see --%s", path, err, Flag)
	}
	r, err := Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("the key file %s: %w", path, err)
	}
	return r, nil
}

// trueName does as well as it can, as it only catches a mistake.
func trueName(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	path, _ = filepath.Abs(path)
	return path
}
