package natstest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// Build compiles the nats-server that this module depends on, and returns its path.
func Build(t testing.TB) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "nats-server")
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", binary, "github.com/nats-io/nats-server/v2")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building nats-server: %v\n%s", err, output)
	}
	return binary
}

// StartProcesses runs servers from Build's binary. They take connections, but may have no leader yet.
// If the test fails, it shows their logs.
func StartProcesses(t testing.TB, binary string, config Config) Cluster {
	t.Helper()
	cluster := configure(t, config)
	for _, s := range cluster {
		s.binary = binary
		t.Cleanup(func() {
			s.Kill()
			if log, err := os.ReadFile(s.file + ".log"); err == nil && t.Failed() {
				t.Logf("the log of the NATS server %s ends:\n%s", s.Name, log[max(0, len(log)-4000):])
			}
		})
		s.Restart()
	}
	return cluster
}

// Restart starts the process anew with its data and ports, and kills it first if it runs.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	process := exec.Command(s.binary, "-c", s.file, "-l", s.file+".log") //nolint:noctx // Kill ends it.
	must(s.t, process.Start())
	s.process = process
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.Address)
		if err == nil {
			_ = conn.Close() // it only showed that the server listens
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("the NATS server %s did not start: %v", s.Name, err)
		}
	}
}

// Kill ends the process without warning, and waits for it.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Process.Kill() // it may have ended by itself
		_ = s.process.Wait()
		s.process = nil
	}
}

// Pause stops the process, whose connections stay open.
func (s *Server) Pause() { must(s.t, s.process.Process.Signal(syscall.SIGSTOP)) }

// Resume ends a Pause.
func (s *Server) Resume() { must(s.t, s.process.Process.Signal(syscall.SIGCONT)) }
