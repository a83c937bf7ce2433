// Package pgtest gives tests a real PostgreSQL on loopback.
package pgtest

import (
	"bufio"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

// The server's one user.
const User, Password = "reader", "p4ss w&rd"

// Server is a PostgreSQL process.
type Server struct {
	// URL is jdbc:postgresql://127.0.0.1:port/postgres.
	URL string

	t                 testing.TB
	bin, dir, address string
	owner             *syscall.Credential
	stop              func()
}

// Start starts an empty server, and stops it when the test ends. Its programs are found in PATH or
// where Debian puts them. Without them the test is skipped, unless $CI is set.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, bin: findPrograms(t), stop: func() {}}
	var err error
	s.dir, err = os.MkdirTemp("", "pgtest") // another user couldn't reach t.TempDir
	s.must(err)
	t.Cleanup(func() {
		s.Stop()
		s.must(os.RemoveAll(s.dir))
	})
	if os.Geteuid() == 0 { // PostgreSQL doesn't run as root
		nobody, err := user.Lookup("nobody")
		s.must(err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		s.must(os.Chown(s.dir, uid, gid))
	}
	s.must(os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644))
	initdb := s.command("initdb", "-D", "data", "-U", User, "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	s.address = mqtttest.FreeAddress(t)
	s.URL = "jdbc:postgresql://" + s.address + "/postgres"
	s.Restart()
	return s
}

func findPrograms(t testing.TB) string {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if inPath, err := exec.LookPath("initdb"); err == nil {
		found = append(found, inPath)
	}
	if len(found) == 0 {
		const advice = "PostgreSQL is missing: install it, or put its initdb and postgres in PATH"
		if os.Getenv("CI") != "" {
			t.Fatal(advice)
		}
		t.Skip(advice)
	}
	return filepath.Dir(found[len(found)-1])
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(s.bin, program), args...) //nolint:noctx // Stop ends it, in good order.
	command.Dir, command.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	return command
}

// Restart ends every connection, and returns once the server takes new ones.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	host, port, _ := net.SplitHostPort(s.address)
	command := s.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "", "-F", "-c", "timezone=UTC")
	output, err := command.StderrPipe()
	s.must(err)
	s.must(command.Start())
	ready, exited := make(chan struct{}), make(chan struct{})
	var log strings.Builder
	go func() {
		defer close(exited)
		for lines, waits := bufio.NewReader(output), true; ; {
			line, err := lines.ReadString('\n')
			if log.WriteString(line); err != nil {
				break
			}
			if waits && strings.Contains(line, "ready to accept connections") {
				waits = false
				close(ready)
			}
		}
		_ = command.Wait()
	}()
	s.stop = func() {
		_ = command.Process.Signal(syscall.SIGINT)
		<-exited
	}
	select {
	case <-ready:
	case <-exited:
		s.t.Fatalf("PostgreSQL did not start:\n%s", log.String())
	}
}

// Stop shuts the server down and waits for it.
func (s *Server) Stop() {
	s.stop()
	s.stop = func() {}
}

// Address returns the host and port.
func (s *Server) Address() string { return s.address }

// Exec runs statements, and returns the last one's rows as text. NULL is "NULL".
func (s *Server) Exec(statements string) (rows [][]string) {
	s.t.Helper()
	config, err := pgconn.ParseConfig(strings.TrimPrefix(s.URL, "jdbc:"))
	s.must(err)
	config.User, config.Password = User, Password
	conn, err := pgconn.ConnectConfig(s.t.Context(), config)
	s.must(err)
	defer func() { _ = conn.Close(s.t.Context()) }()
	results, err := conn.Exec(s.t.Context(), statements).ReadAll()
	s.must(err)
	for _, values := range results[len(results)-1].Rows {
		row := make([]string, len(values))
		for i, value := range values {
			if row[i] = string(value); value == nil {
				row[i] = "NULL"
			}
		}
		rows = append(rows, row)
	}
	return rows
}
