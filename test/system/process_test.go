package system

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience only ends a test that would hang.
const patience = 2 * time.Minute

var root, binaries string

const stampVariable = "github.com/blinklist/blinklist/internal/release.stamp"

func stampOf(version string) string { return "blinklist-version=" + version + "=" }

func TestMain(m *testing.M) {
	os.Exit(func() int {
		var err error
		if root, err = filepath.Abs("../.."); err == nil {
			binaries, err = os.MkdirTemp("", "blinklist-test-")
		}
		if err == nil {
			defer func() { _ = os.RemoveAll(binaries) }()
			build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w -X "+stampVariable+"="+stampOf("v1.0.0"), "-o", binaries+"/", "./cmd/...")
			build.Dir, build.Env, build.Stderr = root, append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
			err = build.Run()
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return m.Run()
	}())
}

type text struct {
	mutex sync.Mutex
	bytes bytes.Buffer
}

func (b *text) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.bytes.Write(data)
}

func (b *text) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.bytes.String()
}

type process struct {
	t              testing.TB
	command        *exec.Cmd
	stdout, stderr text
	wait           func() error
}

// start runs one of the built programs, or any other by its absolute path, from the repository's root.
func start(t testing.TB, env []string, program string, args ...string) *process {
	t.Helper()
	if !filepath.IsAbs(program) {
		program = filepath.Join(binaries, program)
	}
	p := &process{t: t, command: exec.Command(program, args...)}
	p.command.Dir, p.command.Env, p.command.Stdout, p.command.Stderr = root, env, &p.stdout, &p.stderr
	must(t, p.command.Start())
	watchdog := time.AfterFunc(2*patience, func() { _ = p.command.Process.Kill() })
	p.wait = sync.OnceValue(p.command.Wait)
	t.Cleanup(func() {
		watchdog.Stop()
		if p.kill(); t.Failed() && p.stderr.String() != "" {
			t.Logf("%s %s:\n%s", filepath.Base(program), args[0], p.stderr.String())
		}
	})
	return p
}

func (p *process) kill() {
	_ = p.command.Process.Kill()
	_ = p.wait()
}

// terminate expects a clean stop.
func (p *process) terminate() {
	p.t.Helper()
	must(p.t, p.command.Process.Signal(syscall.SIGTERM))
	must(p.t, p.wait())
}

// output expects success.
func (p *process) output() string {
	p.t.Helper()
	must(p.t, p.wait())
	return p.stdout.String()
}

// fails expects exit status 1, nothing on standard output, and these words on standard error.
func (p *process) fails(words ...string) {
	p.t.Helper()
	if _ = p.wait(); p.command.ProcessState.ExitCode() != 1 || p.stdout.String() != "" {
		p.t.Fatalf("%v ended with %v and printed %q", p.command.Args, p.command.ProcessState, p.stdout.String())
	}
	contains(p.t, p.stderr.String(), words...)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func equal(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}

// await asks another process again and again, until its answer holds want.
func await(t testing.TB, want string, ask func() string) {
	t.Helper()
	awaitEvery(t, 50*time.Millisecond, want, ask)
}

func awaitEvery(t testing.TB, interval time.Duration, want string, ask func() string) {
	t.Helper()
	ticker, deadline := time.NewTicker(interval), time.Now().Add(patience)
	defer ticker.Stop()
	for now := range ticker.C {
		if got := ask(); strings.Contains(got, want) {
			return
		} else if now.After(deadline) {
			t.Fatalf("waited in vain for %q; the last answer was:\n%s", want, got)
		}
	}
}

// get returns the status line and the body.
func get(address, path string) string {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	response, err := client.Get("http://" + address + path)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return response.Status + "\n" + string(body)
}

func write(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
