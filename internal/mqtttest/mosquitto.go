// Package mqtttest gives tests an MQTT broker: a real Mosquitto on loopback, or a stand-in in memory
// that runs inside testing/synctest.
package mqtttest

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait for the real broker.
const patience = 30 * time.Second

// Message is one published message.
type Message struct {
	Topic   string
	Payload []byte
	Retain  bool
	// Watch, if set, is told what the twin does with the message for each client. It must not block.
	Watch func(client string, step Step)
}

// Server is a Mosquitto process.
type Server struct {
	// URL is tcp://127.0.0.1:port.
	URL string

	t                       testing.TB
	binary, address, config string
	process                 *os.Process
	exited                  chan struct{}
	log                     strings.Builder // may be read once exited is closed
}

// Mosquitto starts a broker that allows anonymous clients and queues without limit, and stops it
// when the test ends. Lines of extraConfig follow its listener's, and override these defaults.
// The binary is $BLINKLIST_TEST_MOSQUITTO, or else found in PATH or /usr/sbin. Without one the test
// is skipped, unless $CI is set.
func Mosquitto(t testing.TB, extraConfig ...string) *Server {
	t.Helper()
	s := &Server{t: t, binary: findMosquitto(t), config: filepath.Join(t.TempDir(), "mosquitto.conf")}
	t.Cleanup(s.Stop)
	var err error
	for range 3 { // Another process may take the port first.
		s.address = FreeAddress(t)
		s.URL = "tcp://" + s.address
		s.configure(extraConfig)
		if err = s.launch(); err == nil {
			return s
		}
	}
	t.Fatal(err)
	return nil
}

func findMosquitto(t testing.TB) string {
	t.Helper()
	if chosen := os.Getenv("BLINKLIST_TEST_MOSQUITTO"); chosen != "" {
		return chosen
	}
	inPath, _ := exec.LookPath("mosquitto")
	binary, err := exec.LookPath(cmp.Or(inPath, "/usr/sbin/mosquitto"))
	if err != nil {
		const advice = "mosquitto is missing: install it, or set BLINKLIST_TEST_MOSQUITTO"
		if os.Getenv("CI") != "" {
			t.Fatal(advice)
		}
		t.Skip(advice)
	}
	return binary
}

// Ports are from below the range that the kernel hands out, so that no connection takes one before its
// server has started, or while that restarts. Each process begins elsewhere, and goes through them in turn.
const firstPort, ports = 10_000, 22_000

var portsTried atomic.Int64

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range ports {
		port := firstPort + (int64(os.Getpid())*7919+portsTried.Add(1))%ports
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			_ = listener.Close() // it only showed that the port is free
			return listener.Addr().String()
		}
	}
	t.Fatal("no loopback port is free")
	return ""
}

func (s *Server) configure(extra []string) {
	host, port, _ := net.SplitHostPort(s.address)
	lines := []string{"listener " + port + " " + host, "allow_anonymous true", "max_queued_messages 0"}
	// Started by root, Mosquitto would become a user who can't read the test's files.
	if current, err := user.Current(); err == nil {
		lines = append(lines, "user "+current.Username)
	}
	text := strings.Join(append(lines, extra...), "\n") + "\n"
	if err := os.WriteFile(s.config, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// launch returns once Mosquitto logs that it runs, which it does after opening its listeners.
func (s *Server) launch() error {
	command := exec.Command(s.binary, "-c", s.config) //nolint:noctx // Stop ends it, in good order.
	output, err := command.StderrPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	running, exited := make(chan struct{}, 1), make(chan struct{})
	s.process, s.exited = command.Process, exited
	go func() {
		defer close(exited)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			s.log.WriteString(lines.Text() + "\n")
			if strings.HasSuffix(lines.Text(), " running") && len(running) == 0 {
				running <- struct{}{}
			}
		}
		_ = command.Wait()
	}()
	select {
	case <-running:
		return nil
	case <-exited:
	case <-time.After(patience):
	}
	s.Stop()
	return fmt.Errorf("mosquitto did not start:\n%s", s.log.String())
}

// Start starts a stopped broker on the same port. It has forgotten its sessions and retained
// messages, unless persistence is configured.
func (s *Server) Start() {
	s.t.Helper()
	if s.process != nil {
		return
	}
	if err := s.launch(); err != nil {
		s.t.Fatal(err)
	}
}

// Stop shuts the broker down in good order and waits for it.
func (s *Server) Stop() {
	if s.process == nil {
		return
	}
	_ = s.process.Signal(syscall.SIGTERM)
	select {
	case <-s.exited:
	case <-time.After(patience):
		_ = s.process.Kill()
		<-s.exited
	}
	s.process = nil
}

// Pid returns the running broker's process id.
func (s *Server) Pid() int { return s.process.Pid }
