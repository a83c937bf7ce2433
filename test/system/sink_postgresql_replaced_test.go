package system

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/postgres"
)

// pausing is a connection whose process stops just before it sends some words.
type pausing struct {
	net.Conn
	words string
	pause func()
}

func (c pausing) Write(data []byte) (sent int, err error) {
	if at := bytes.Index(data, []byte(c.words)); at >= 0 {
		if sent, err = c.Conn.Write(data[:at]); err != nil {
			return sent, err
		}
		c.pause()
	}
	rest, err := c.Conn.Write(data[sent:])
	return sent + rest, err
}

func (db database) testReplacedNode(t *testing.T) {
	db.Exec("CREATE SCHEMA replaced")
	// The second stops inside a message, where the server would wait for ever.
	for table, words := range map[string]string{"before_commit": "COMMIT\x00", "in_statement": `"v":1}`} {
		t.Run(table, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience/4) // short of the server's own timeout
			defer cancel()
			paused, resumed, options := make(chan struct{}), make(chan struct{}), db.options("replaced."+table)
			pause := sync.OnceFunc(func() {
				close(paused)
				select {
				case <-resumed:
				case <-ctx.Done():
				}
			})
			old, err := postgres.Connector().Sink.New(connectors.Config{
				Identity: t.Name(), Options: options, Columns: keyAndValue,
				Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
					conn, err := new(net.Dialer).DialContext(ctx, network, address)
					return pausing{conn, words, pause}, err
				},
			})
			must(t, err)
			stale, outcome := []connectors.Row{keyedRow("a", 1, connectors.Added), keyedRow("b", 2, connectors.Added)}, make(chan error, 1)
			go func() {
				_, err := old.Write(ctx, stale)
				outcome <- err
			}()
			select {
			case <-paused:
			case err := <-outcome:
				t.Fatal("the write ended before its pause:", err)
			}

			successor := openDirectly(t, postgres.Connector(), options, keyAndValue...)
			_, err = successor.Write(ctx, stale)
			must(t, err)
			successor.refuses([]connectors.Row{keyedRow("a", 3, connectors.Added), keyedRow("b", 4, connectors.Deleted)}, nil)
			if close(resumed); <-outcome == nil {
				t.Fatal("the replaced node finished its write")
			}
			directSink{old, t}.refuses(stale, nil)
			must(t, old.Close())
			equal(t, db.text(fmt.Sprintf("SELECT k, v, number FROM replaced.%s, replaced.blinklist_positions WHERE sink = '%s'", table, t.Name())), "a|3|4")
		})
	}
}
