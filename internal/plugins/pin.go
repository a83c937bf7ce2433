package plugins

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/blinklist/blinklist/internal/sandbox"
	"github.com/blinklist/blinklist/internal/sql"
)

// pinMark stands between a module's path and its hash.
const pinMark = "@sha256:"

// Files has modules by their paths, as a job's text spells them.
type Files map[string][]byte

// Opener opens a file that a job names.
type Opener func(path string) (io.ReadCloser, error)

// Beside opens paths from the folder of a job's file.
func Beside(file string) Opener {
	return func(path string) (io.ReadCloser, error) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(file), path)
		}
		return os.Open(path)
	}
}

func splitPin(value string) (path, hash string) {
	path, hash, _ = strings.Cut(value, pinMark)
	if len(hash) != 2*sha256.Size || strings.Trim(hash, "0123456789abcdef") != "" {
		return value, ""
	}
	return path, hash
}

// Read is Pin, with the files that it has taken.
func Read(file, text string, open Opener) (pinned string, files Files, err error) {
	read := Files{}
	return pin(file, text, func(path string) (_ []byte, err error) {
		if read[path] == nil {
			var from io.ReadCloser
			if from, err = open(path); err == nil {
				read[path], err = io.ReadAll(io.LimitReader(from, sandbox.MaxModuleBytes+1)) // enough to be refused
				err = errors.Join(err, from.Close())
			}
		}
		return read[path], err
	})
}

// Pin returns a job's text with each module's hash after its path, and the files that this names. A path that has a
// hash keeps it, and needs no file.
func (f Files) Pin(file, text string) (pinned string, used Files, err error) {
	return pin(file, text, func(path string) ([]byte, error) {
		if wasm, given := f[path]; given {
			return wasm, nil
		}
		return nil, errors.New("it was not sent with the job, among its modules")
	})
}

func pin(file, text string, read func(path string) ([]byte, error)) (pinned string, used Files, err error) {
	used = Files{}
	pinned, err = sql.ReplaceOption(file, text, ModuleOption, "give its path from the folder of the job's file", func(value string) (string, error) {
		path, hash := splitPin(value)
		if path == "" || strings.Contains(path, "${") { // the planner says why not
			return value, nil
		}
		wasm, err := read(path)
		switch {
		case hash != "" && (err != nil || hash != HashOf(wasm)):
			return value, nil
		case err != nil:
			return "", errors.New("the module can't be read: " + err.Error())
		}
		used[path] = wasm
		return path + pinMark + HashOf(wasm), nil
	})
	return pinned, used, err
}

// Try does so for each plug-in of a pinned job, all of whose modules must be among the files.
func (f Files) Try(all []*Plugin) error {
	for _, p := range all {
		if f[p.Path] == nil || HashOf(f[p.Path]) != p.Hash {
			return p.Refuse(errors.New("there is no such file with that hash; remove the hash from the path, to take the file as it is"))
		}
		m, err := Load(f[p.Path])
		if err != nil {
			return p.Refuse(err)
		}
		if err := p.Try(m); err != nil {
			return err
		}
	}
	return nil
}
