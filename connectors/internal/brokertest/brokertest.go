// Package brokertest has what the tests of the Kafka and NATS connectors share.
package brokertest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/blinklist/blinklist/connectors"
)

// Must ends a test at an error.
func Must(t testing.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// Secret is the tests' password.
const Secret = "s3cret"

// WantError expects an error with some words, and without the Secret.
func WantError(t testing.TB, err error, words string) {
	if t.Helper(); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), Secret) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

// Config returns that of a table with the columns device STRING and v BIGINT.
func Config(t testing.TB, options connectors.Options) connectors.Config {
	return connectors.Config{
		Options: options, Identity: t.Name(), Dial: new(net.Dialer).DialContext, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Columns: []connectors.Column{{Name: "device", Type: "STRING"}, {Name: "v", Type: "BIGINT"}},
	}
}

// Rows returns some of that table, numbered from first.
func Rows(first int64, devices ...string) (rows []connectors.Row) {
	for i, device := range devices {
		n := first + int64(i)
		rows = append(rows, connectors.Row{Number: n, ID: fmt.Sprint("id", n), Values: []any{device, n}, Payload: fmt.Appendf(nil, `{"device":%q,"v":%d}`, device, n)})
	}
	return rows
}

// Open returns a sink that is closed when the test ends.
func Open(t testing.TB, connector connectors.Connector, config connectors.Config) connectors.Sink {
	t.Helper()
	sink, err := connector.Sink.New(config)
	Must(t, err)
	t.Cleanup(func() { _ = sink.Close() })
	return sink
}

// Write expects no refusals.
func Write(t testing.TB, sink connectors.Sink, rows []connectors.Row) error {
	refused, err := sink.Write(t.Context(), rows)
	if t.Helper(); refused != nil {
		t.Errorf("refused: %v", refused)
	}
	return err
}

// TLS returns the settings of a server on loopback that wants a client's certificate, and a file with a certificate and its
// key. The file serves as that, and as the server's authority.
func TLS(t testing.TB) (config *tls.Config, file string) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	own := server.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(own.PrivateKey)
	Must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own.Certificate[0]}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	file = filepath.Join(t.TempDir(), "own.pem")
	Must(t, os.WriteFile(file, text, 0o600))
	return &tls.Config{Certificates: []tls.Certificate{own}, ClientAuth: tls.RequireAnyClientCert}, file
}

// Line is a way to a server that can be cut.
type Line struct {
	mutex sync.Mutex
	down  bool
	open  []net.Conn
}

// Dial is for a Config.
func (l *Line) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if err == nil && l.down {
		_ = conn.Close()
		return nil, fmt.Errorf("the line to %s is down", address)
	} else if err == nil {
		l.open = append(l.open, conn)
	}
	return conn, err
}

// Down ends the connections, and fails new ones until Up.
func (l *Line) Down() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, conn := range l.open {
		_ = conn.Close()
	}
	l.down, l.open = true, nil
}

// Up mends the line.
func (l *Line) Up() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.down = false
}
