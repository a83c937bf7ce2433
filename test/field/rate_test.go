package field

import (
	"testing"
	"time"

	"github.com/blinklist/blinklist/offload"
)

// feed is a client's connection, on which it sends bulk segments.
type feed struct {
	*client
	link     *offload.Link
	sender   *offload.Sender
	envelope offload.Envelope
}

func simulateFeed(t *testing.T, rate int, roundTrip time.Duration, test func(*testing.T, *feed)) {
	simulateBoth(t, countAndSum, func(t *testing.T, f *fleet, transport offload.Transport) {
		c := &feed{client: f.client("north")}
		c.transport = transport
		c.wire.setRate(rate)
		c.wire.setDelay(roundTrip / 2)
		var err error
		c.link, _, err = c.ask(hello)
		f.must(err)
		go func() {
			for _, err := c.link.Receive(); err == nil; _, err = c.link.Receive() {
			}
		}()
		c.sender = c.link.Sender(offload.Bulk, offload.Prefix{})
		c.envelope.Frame = c.encode(offload.Segment{Parts: []offload.Part{{Cut: offload.Partials, Rows: noise(c.random, 12_000)}}})
		test(t, c)
	})
}

// send sends segments for some time, with a pause after each, and returns their bytes a second.
func (c *feed) send(lasts, pause time.Duration) (rate int) {
	bytes, began := 0, time.Now()
	for ; time.Since(began) < lasts; time.Sleep(pause) {
		c.must(c.sender.Send(c.t.Context(), c.envelope))
		c.envelope.After, bytes = c.envelope.Position(), bytes+len(c.envelope.Frame)
	}
	return int(float64(bytes) / time.Since(began).Seconds())
}

// expectRate fails unless the link's rate is within bounds, or is unknown where that is allowed.
func (c *feed) expectRate(least, most float64, orUnknown bool) {
	c.t.Helper()
	if rate := c.link.Rate(); (rate < least || rate > most) && (rate > 0 || !orUnknown) {
		c.t.Fatalf("the rate is %.0f", rate)
	}
}

func TestBriefDropDoesNotSetTheRate(t *testing.T) {
	for name, pause := range map[string]time.Duration{"at leisure": 5 * time.Second, "in a backlog": 0} {
		t.Run(name, func(t *testing.T) {
			simulateFeed(t, 100_000, 2*latency, func(_ *testing.T, c *feed) {
				c.send(5*time.Second, pause)
				c.wire.setShares(0, 1)
				time.AfterFunc(5*time.Second, func() { c.wire.setShares(1, 1) })
				for began := time.Now(); time.Since(began) < 20*time.Second; c.expectRate(70_000, 110_000, pause > 0) {
					c.send(time.Millisecond, pause)
				}
			})
		})
	}
}

func TestRateOfASlowLinkIsMeasuredRisesAndExpires(t *testing.T) {
	simulateFeed(t, 2_000, 2*latency, func(_ *testing.T, c *feed) {
		c.send(2*time.Minute, 0)
		c.send(3*time.Minute, 20*time.Second)
		c.expectRate(1_500, 2_000, false)
		c.wire.setRate(0)
		c.send(time.Minute, 5*time.Second)
		c.expectRate(20_000, 1e9, false)
		c.pass(15 * time.Minute)
		c.expectRate(0, 0, true)
	})
}

func TestOwnWindowIsNotTakenForTheRate(t *testing.T) {
	simulateFeed(t, 1_250_000, 600*time.Millisecond, func(_ *testing.T, c *feed) {
		for range 20 {
			c.send(time.Second, 0)
			c.expectRate(1e6, 1_250_000, true)
		}
	})
}

func TestBacklogFillsALinkWithARoundTripOfSeconds(t *testing.T) {
	const rate = 6_000
	simulateFeed(t, rate, 10*time.Second, func(t *testing.T, c *feed) {
		c.send(12*time.Minute, 0)
		if got := c.send(3*time.Minute, 0); got < rate*3/4 {
			t.Fatalf("it carries %d of %d bytes a second", got, rate)
		}
	})
}
