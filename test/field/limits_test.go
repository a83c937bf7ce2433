package field

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/offload"
)

// limitMetric returns the series blinklist_cloud_NAME whose one label has a value.
func (f *fleet) limitMetric(name, label string) int {
	f.t.Helper()
	response := httptest.NewRecorder()
	f.cloud.Handler().ServeHTTP(response, httptest.NewRequestWithContext(f.t.Context(), "GET", "/metrics", nil))
	for line := range strings.Lines(response.Body.String()) {
		if _, text, found := strings.Cut(line, `"`+label+`"} `); found && strings.HasPrefix(line, "blinklist_cloud_"+name+"{") {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			f.must(err)
			return int(value)
		}
	}
	f.t.Fatalf("there is no metric %s for %s in:\n%s", name, label, response.Body)
	return 0
}

func TestCrowdWithWrongTokensIsPacedAndAGatewayGoesOn(t *testing.T) {
	simulateBoth(t, countAndSum, func(t *testing.T, f *fleet, transport offload.Transport) {
		g, token, shared := f.join("north"), f.client("south").token, f.newWire()
		shared.setRate(1e9) // with no jitter, they come together
		var crowd sync.WaitGroup
		for range 80 {
			c := &client{fleet: f, wire: shared, token: token, key: trust.NewKey(), transport: transport}
			crowd.Go(func() {
				_, _, err := c.ask(offload.Message{Join: &offload.Join{Secret: []byte("mistyped")}})
				if refusal, _ := offload.Refused(err); !strings.Contains(string(refusal), "token is unknown") {
					t.Errorf("a wrong token got: %v", err)
				}
			})
			f.pass(time.Microsecond) // the fleet's random numbers serve one goroutine at a time
		}
		g.measure(1)
		crowd.Wait()
		f.await(totals, "1,1")
		f.pass(30 * time.Second) // half of a hello may have come before a Retry
		if waited, left := f.limitMetric("held_back_total", "handshakes"), f.limitMetric("strangers", string(transport)); waited == 0 || left > 0 {
			t.Errorf("%d handshakes waited, and %d strangers are left", waited, left)
		}
	})
}

func TestFullNodeHangsUpUntilThereIsRoom(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.stopCloud(false)
		f.maxGateways = 1
		f.startCloud()
		north, south := f.join("north"), f.client("south")
		if _, _, err := south.ask(hello); !offload.HungUp(err) || f.limitMetric("turned_away_total", "full") != 1 {
			t.Fatalf("a second gateway got: %v", err)
		}
		north.stop()
		f.pass(time.Second)
		south.holdings()
	})
}

func TestGatewayThatConnectsInALoopIsSlowedDown(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		c, began := f.client("restless"), time.Now()
		for range 30 {
			c.holdings()
		}
		if took := time.Since(began); took < 20*time.Second {
			t.Errorf("30 connections took %s", took)
		}
		var tries sync.WaitGroup
		for range 5 {
			tries.Go(func() { _, _, _ = c.ask(hello) })
			f.pass(time.Microsecond)
		}
		if tries.Wait(); f.limitMetric("turned_away_total", "reconnecting") != 4 {
			t.Error("of five more at once, one was to wait")
		}
	})
}

func TestFloodOfTinySegmentsAndReportsIsHeldToItsRate(t *testing.T) {
	simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
		g, c := f.join("north"), f.client("noisy")
		c.transport = transport
		link, _, err := c.ask(hello)
		f.must(err)
		go func() {
			sender, envelope := link.Sender(offload.Priority, offload.Prefix{}), offload.Envelope{Lane: offload.Priority, Frame: c.encode(offload.Segment{})}
			for sender.Send(t.Context(), envelope) == nil {
				envelope.After = envelope.Position()
			}
		}()
		began := time.Now()
		for i := range 100 {
			f.must(link.Send(offload.Message{Report: &offload.Report{Problems: []string{fmt.Sprint(i)}}}))
		}
		g.measure(-1)
		f.pass(3 * time.Second)
		f.expect(alarmCount, "1")
		heard, err := strconv.Atoi(strings.Trim(f.query("SELECT problems FROM _gateways WHERE name = 'noisy'"), "[]"))
		f.must(err)
		stored := c.holdings()[offload.Priority]
		if seconds := time.Since(began).Seconds(); stored < 1000 || float64(stored) > 1000+200*seconds || float64(heard) > 20+2*seconds {
			t.Errorf("in %.1f s the cloud took %d segments and %d reports", seconds, stored, heard)
		}
	})
}

// stall sends the start of a segment of the largest size, and no more.
func (c *client) stall(link *offload.Link, lane offload.Lane, frame []byte) {
	sender, pieces := link.Sender(lane, offload.Prefix{}), 0
	sender.Admit = func(context.Context, int64) error {
		if pieces++; pieces > 1 {
			return context.Canceled
		}
		return nil
	}
	_ = sender.Send(c.t.Context(), offload.Envelope{Lane: lane, Frame: frame})
}

func TestSlowSendersHoldUpOnlyLargeSegmentsAndNotForLong(t *testing.T) {
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		g, frame := f.joinOver(offload.QUIC, offload.Settings{}), make([]byte, offload.MaxSegmentBytes-100)
		var links []*offload.Link
		var c *client
		for i := range 64 {
			if i%4 == 0 {
				c = f.client(fmt.Sprint("slow", i))
			}
			link, _, err := c.ask(hello)
			f.must(err)
			links = append(links, link)
		}
		for _, link := range links {
			c.stall(link, offload.Bulk, frame)
			c.stall(link, offload.History, frame)
		}
		g.measure(1)
		f.await(bulkyRows, "1")
		g.publishRows(1, 100_000)
		f.pass(10 * time.Second)
		g.measure(-1)
		f.pass(3 * time.Second)
		f.expect(alarmCount, "1")
		f.expect(bulkyRows, "1")
		if held := f.limitMetric("receiving_bytes", "bulk"); held < 63<<20 || held > 64<<20 {
			t.Errorf("%d bytes are set aside", held)
		}
		if f.await(bulkyRows, "2"); f.limitMetric("turned_away_total", "slow") == 0 {
			t.Error("no slow sender was hung up on")
		}
	})
}
