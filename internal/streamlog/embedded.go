package streamlog

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// Embed starts a server inside this process, with no socket, that stores in dir.
func Embed(dir string, log *slog.Logger) (*JetStream, error) {
	embedded, err := server.NewServer(&server.Options{
		ServerName: "blinklist", DontListen: true, NoSigs: true, JetStream: true, StoreDir: dir,
		SyncAlways: true, // by default JetStream acknowledges before fsync
	})
	if err != nil {
		return nil, err
	}
	embedded.SetLogger(serverLog{log}, false, false)
	embedded.Start()
	if !embedded.ReadyForConnections(time.Minute) || !embedded.JetStreamEnabled() {
		embedded.Shutdown()
		return nil, fmt.Errorf("the store in %s did not start; the log above has the cause", dir)
	}
	conn, err := nats.Connect("", nats.InProcessServer(embedded), nats.SyncQueueLen(inboxMessages))
	if err != nil {
		embedded.Shutdown()
		return nil, err
	}
	return &JetStream{embedded: embedded, conn: conn}, nil
}

// serverLog passes on the embedded server's warnings and errors.
type serverLog struct{ log *slog.Logger }

func (l serverLog) Warnf(format string, v ...any) { l.log.Warn("store: " + fmt.Sprintf(format, v...)) }
func (l serverLog) Errorf(format string, v ...any) {
	l.log.Error("store: " + fmt.Sprintf(format, v...))
}
func (l serverLog) Fatalf(format string, v ...any) { l.Errorf(format, v...) }
func (serverLog) Noticef(string, ...any)           {}
func (serverLog) Debugf(string, ...any)            {}
func (serverLog) Tracef(string, ...any)            {}
