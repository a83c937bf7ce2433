package cli

import (
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/blinklist/blinklist/internal/wake"
)

// The lines of systemd's protocol, sd_notify(3), that are used.
const (
	Started = "READY=1"
	Alive   = "WATCHDOG=1"
	Status  = "STATUS="
)

// Supervisor is what has started this program, and restarts it if it falls silent. The zero value is none.
type Supervisor struct {
	To io.Writer
	// Patience is how long it waits to hear Alive, or zero if it doesn't.
	Patience time.Duration
}

// Systemd returns the service manager, if this is a service of Type=notify.
func Systemd() Supervisor {
	address := os.Getenv("NOTIFY_SOCKET")
	if address == "" {
		return Supervisor{}
	}
	s := Supervisor{To: datagrams(address)}
	if pid := os.Getenv("WATCHDOG_PID"); pid == "" || pid == strconv.Itoa(os.Getpid()) {
		microseconds, _ := strconv.ParseInt(os.Getenv("WATCHDOG_USEC"), 10, 64)
		s.Patience = time.Duration(microseconds) * time.Microsecond
	}
	return s
}

// datagrams dials for each, as the service manager makes its socket anew when it is itself upgraded.
type datagrams string

func (address datagrams) Write(data []byte) (int, error) {
	conn, err := net.Dial("unixgram", string(address))
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetWriteDeadline(time.Now().Add(5 * time.Second)) // if this fails, so will the write
	return conn.Write(data)
}

// Say sends one line.
func (s Supervisor) Say(line string) {
	if s.To == nil {
		return
	}
	if _, err := io.WriteString(s.To, line+"\n"); err != nil {
		slog.Warn("the supervisor can't be told how this program is doing", "error", err)
	}
}

// Attend says Started, and then Alive each time that pulse has returned nil, until ctx ends.
// pulse must block for as long as the program makes no progress.
func (s Supervisor) Attend(ctx context.Context, pulse func(context.Context) error) {
	s.Say(Started)
	for s.Patience > 0 && pulse(ctx) == nil {
		if s.Say(Alive); !wake.After(ctx, s.Patience/8) {
			return
		}
	}
}
