// Package plugintest builds WebAssembly modules for tests.
package plugintest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/blinklist/blinklist/internal/plugins"
)

// Build returns the module of a Go package.
func Build(pkg string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "blinklist-plugin-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // it has been read
	file := filepath.Join(dir, "guest.wasm")
	build := exec.Command("go", "build", "-buildmode=c-shared", "-buildvcs=false", "-ldflags=-s", "-o", file, pkg)
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return os.ReadFile(file)
}

var guest = sync.OnceValues(func() ([]byte, error) {
	return Build("github.com/blinklist/blinklist/internal/plugintest/testdata/guest")
})

// guests has each with a plug-in that holds its sandbox, so that it is validated and started once in a run.
var guests sync.Map

type held struct {
	wasm   []byte
	plugin *plugins.Plugin
}

// Guest returns the module of testdata/guest, with a factor from 1 to 9.
func Guest(t testing.TB, factor int) []byte {
	t.Helper()
	if known, is := guests.Load(factor); is {
		return known.(held).wasm
	}
	wasm, err := guest()
	if err != nil {
		t.Fatal(err)
	}
	wasm = bytes.Replace(wasm, []byte("the factor is 1"), fmt.Append(nil, "the factor is ", factor), 1)
	guests.Store(factor, held{wasm, Decoder(t, wasm, "decode@1")})
	return wasm
}

// Decoder returns one with the usual limits, which is bound but has not been started.
func Decoder(t testing.TB, wasm []byte, name string) *plugins.Plugin {
	t.Helper()
	m, err := plugins.Load(wasm)
	if err != nil {
		t.Fatal(err)
	}
	settings, _, _ := plugins.ReadSettings(map[string]string{plugins.ModuleOption: "guest.wasm", plugins.FunctionOption: name})
	p := plugins.NewDecoder(settings, nil)
	p.Bind(m, 1)
	return p
}
