package mqtt

import (
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
)

func TestOnlyDenseTrafficIsGathered(t *testing.T) {
	for _, c := range []struct {
		delay, gap time.Duration
		dense      bool
	}{
		{10 * time.Millisecond, time.Millisecond, true},
		{10 * time.Millisecond, 5 * time.Millisecond, false},
		{time.Millisecond, time.Millisecond, false},
		{time.Millisecond, 100 * time.Microsecond, true},
		{0, time.Microsecond, false},
	} {
		p, now := pace{delay: c.delay}, time.Unix(1e9, 0)
		for end := now.Add(time.Second); now.Before(end); now = now.Add(c.gap) {
			p.arrive(1, now)
		}
		if p.dense != c.dense {
			t.Errorf("with a delay of %v, a message every %v is dense: %v", c.delay, c.gap, p.dense)
		}
		if p.arrive(1, now.Add(time.Hour)); p.dense {
			t.Error("a message after a silence is dense")
		}
	}
}

// The last messages of each burst are too few to end the wait by their size.
func TestGatheringHoldsNothingBack(t *testing.T) {
	eachBroker(t, func(t *testing.T, b broker) {
		config := b.config("air")
		config.Delay = 200 * time.Millisecond
		r := run(t, config)
		r.await(connectors.Subscribed)
		for began := time.Now(); time.Since(began) < 5*paceSpan; {
			b.publish(on("air", numbers(50)...)...)
			r.expect(numbers(50)...)
		}
		b.publish(on("air", "last")...)
		r.expect("last")
	})
}

func TestMessagesThatWaitOverTLSComeTogether(t *testing.T) {
	start := time.Now().Add(-time.Hour)
	authority := issue(t, "authority", start, nil)
	b := tlsBroker(t, "5", authority, issue(t, "broker", start, authority), "set_tcp_nodelay true")
	published := make(chan struct{})
	r := runWith(t, b.config("air"), func(e connectors.Event) {
		if e.Kind == connectors.Received {
			<-published
		}
	})
	r.await(connectors.Subscribed)
	must(t, write(t, openSink(t, b.config("air")), numbers(400)...))
	close(published)
	events := 0
	for count := 0; count < 400; events++ {
		count += len(r.await(connectors.Received).Messages)
	}
	if events > 100 {
		t.Errorf("400 messages came in %d events", events)
	}
}
