package spill

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// The limit holds for a whole process, so the test runs in one of its own.
func TestWriteThatTheSystemRefuses(t *testing.T) {
	const marker = "SPILL_TEST_CHILD"
	if os.Getenv(marker) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), marker+"=1")
		if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	var before syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 100_000, Max: before.Max}))
	m := newModel(t, 1)
	for i := 0; i < 5000 && m.Err() == nil; i++ {
		if !m.step() && m.Err() == nil {
			t.Fatalf("step %d is silently wrong", i)
		}
	}
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before))
	if err := m.Err(); !errors.Is(err, syscall.EFBIG) || !errors.Is(err, ErrFailed) || !strings.Contains(err.Error(), "free some space") {
		t.Fatalf("got %v", err)
	}
	if _, err := os.Stat(m.path); err == nil {
		t.Error("the file still takes room")
	}
}
