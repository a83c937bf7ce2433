package field

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const serviceAddress = "service:80"

// service is an HTTP server beside a gateway. It takes the rows of each request, and answers after a delay.
type service struct {
	mutex sync.Mutex
	delay time.Duration
	taken []int
	// lateness is the most that it has taken a row after its ts.
	lateness time.Duration
	now      func() time.Time
}

func (s *service) dial() net.Conn {
	client, server := net.Pipe()
	go func() {
		defer func() { _ = server.Close() }()
		for reader := bufio.NewReader(server); ; {
			request, err := http.ReadRequest(reader)
			if err != nil {
				return
			}
			body, _ := io.ReadAll(request.Body)
			_ = server.SetReadDeadline(time.Now().Add(s.take(body)))
			_, _ = reader.Peek(1) // until then, or the client has hung up
			_ = server.SetReadDeadline(time.Time{})
			_, _ = io.WriteString(server, "HTTP/1.1 204 No Content\r\n\r\n")
		}
	}()
	return client
}

func (s *service) take(body []byte) (delay time.Duration) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var rows []struct {
		V  int
		TS time.Time
	}
	_ = json.Unmarshal([]byte("["+strings.Trim(string(body), "[]")+"]"), &rows)
	for _, row := range rows {
		s.taken, s.lateness = append(s.taken, row.V), max(s.lateness, s.now().Sub(row.TS))
	}
	return s.delay
}

func (s *service) got() (values []int, lateness time.Duration) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.taken), s.lateness
}

func (f *fleet) joinWithService(name string, delay time.Duration) *gateway {
	g := f.prepare(name)
	g.service.delay, g.service.now = delay, f.now
	g.start()
	return g
}

func hookTable(options string) string {
	return `CREATE TABLE orders (addressee STRING, v BIGINT, ts TIMESTAMP_LTZ(3)) WITH (
'connector' = 'webhook', 'url' = 'http://` + serviceAddress + `/', 'gateway.column' = 'addressee'` + urgently + options + ");\n"
}

func TestWebhookGetsTheRepliesOfTwoInsertsWhoseNumbersInterleave(t *testing.T) {
	job := readings + hookTable("") + `INSERT INTO orders SELECT device, v, ts FROM readings WHERE v > 0;
INSERT INTO orders SELECT device, v, ts FROM readings WHERE v < 0;`
	simulate(t, job, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.joinWithService("south", 0)
		south.stop()
		for _, v := range []int{1, -1, 2, -2, 3} {
			north.tell("south", v)
			f.pass(10 * time.Second)
		}
		south.start()
		f.await("SELECT SUM(waiting_rows), SUM(delivered_rows) FROM _sinks", "0,5")
		if got, _ := south.service.got(); fmt.Sprint(got) != "[1 2 3 -1 -2]" {
			t.Errorf("the service has taken %v", got)
		}
	})
}

// After an outage that is longer than their life, the oldest reply is always about to expire.
func TestSinkCatchesUpWithRepliesThatKeepExpiring(t *testing.T) {
	for name, c := range map[string]struct {
		options string
		delay   time.Duration
	}{"single rows": {"", 100 * time.Millisecond}, "slow batches": {", 'batch-size' = '1000'", 2 * time.Second}} {
		t.Run(name, func(t *testing.T) {
			const rows, pause, ttl = 600, 300 * time.Millisecond, 30 * time.Second
			job := readings + hookTable(", 'reply.ttl' = '30 s'"+c.options) + "INSERT INTO orders SELECT device, v, ts FROM readings;"
			simulate(t, job, func(t *testing.T, f *fleet) {
				north, south := f.join("north"), f.joinWithService("south", c.delay)
				south.stop()
				for v := range rows {
					if north.tell("south", v); v == rows/4 {
						south.boot()
					}
					f.pass(pause)
				}
				f.await(mailboxes, "")
				got, lateness := south.service.got()
				want, _ := countTo(rows/4, rows-1)
				if !slices.Equal(got[max(0, len(got)-len(want)):], want) {
					t.Errorf("the service has taken %v", got)
				}
				if lateness > ttl+2*time.Second { // of which it took up to 2 s to become a reply
					t.Errorf("it has taken one after %v", lateness)
				}
				f.expect(fmt.Sprint("SELECT delivered_rows + refused_rows, delivered_rows >= ", len(want), " FROM _sinks"), fmt.Sprint(rows, ",true"))
			})
		})
	}
}
