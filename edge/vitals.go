package edge

import (
	"context"
	"math"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

// Vitals go with every tenth segment, so that they are a small share of any link, but no more often than
// every few seconds. A gateway that says little sends them with its first segment after some minutes.
const (
	segmentsPerVitals                 = 10
	leastVitalsGap, longestVitalsWait = 3 * time.Second, 4 * time.Minute
	// They take about vitalsBytes with their packets' headers and acknowledgement, and get vitalsPercent of a link budget.
	vitalsBytes, vitalsPercent = 500, 1
	// They may run ahead of that, since a start's first figures have no rates yet, and further when they are news.
	vitalsAhead, vitalNewsAhead = 6 * time.Hour, 12 * time.Hour
)

// counters are what Vitals are worked out from.
type counters struct {
	at       time.Time
	cpu      time.Duration
	sealed   int64
	messages map[string]uint64
}

func (g *Gateway) countReceived(messages []connectors.Message) {
	size := 0
	for i := range messages {
		size += len(messages[i].Topic) + len(messages[i].Payload)
	}
	g.received.Add(int64(size))
}

func (g *Gateway) count(status Status) (now counters, resident int64) {
	now = counters{at: time.Now(), messages: map[string]uint64{}}
	if g.host.Process != nil {
		now.cpu, resident = g.host.Process()
	}
	now.sealed = g.outboxes[offload.Bulk].added.Load() + g.outboxes[offload.Priority].added.Load()
	for _, t := range status.Tables {
		now.messages[t.Name] = t.Messages
	}
	return now, resident
}

func (u *uplink) vitals() *offload.Vitals {
	status, was := u.Status(), u.counted
	now, resident := u.count(status)
	seconds := max(now.at.Sub(was.at).Seconds(), 1)
	v := &offload.Vitals{
		UptimeSeconds: int64(time.Since(u.startedAt).Seconds()), MilliCores: int64(math.Ceil((now.cpu - was.cpu).Seconds() / seconds * 1000)),
		MemoryBytes: resident, MemoryBudget: status.Settings.MemoryBytes,
		BacklogBytes: status.BacklogBytes, BacklogRoom: u.disk().full(), HourlyBytes: int64(float64(now.sealed-was.sealed) / seconds * 3600),
		ReceivedBytes: u.received.Load(), LinkBytes: int64(status.LinkSentBytes + status.LinkReceivedBytes),
		Rates: map[string]float32{}, States: map[string]int64{}, Stalled: u.stalled(),
	}
	for _, t := range status.Tables {
		// A table's count outlives a restart, so the first figure has nothing to go by.
		if before, known := was.messages[t.Name]; known && t.Messages > before && len(v.Rates) < offload.MaxVitalsNames {
			v.Rates[t.Name] = float32(math.Ceil(float64(t.Messages-before)/seconds*1000) / 1000)
		}
	}
	for _, q := range status.Queries {
		if q.StateBytes > 0 && len(v.States) < offload.MaxVitalsNames {
			v.States[q.Name] = int64(q.StateBytes)
		}
	}
	u.counted = now
	return v
}

// sendVitals begins at once, as the backlog that a gateway returns with is news. So is a stall, and its end.
func (c *conversation) sendVitals(ctx context.Context) error {
	var last *offload.Vitals
	for sentAt, sent := time.Now(), c.segments.Load(); ctx.Err() == nil; wake.After(ctx, leastVitalsGap) {
		err := c.untilVitalsAreDue(ctx, func() bool {
			if last == nil || last.Stalled != c.stalled() {
				return c.vitalsShare.allows(vitalNewsAhead)
			}
			since := c.segments.Load() - sent
			return (since >= segmentsPerVitals || since > 0 && time.Since(sentAt) >= longestVitalsWait) && c.vitalsShare.allows(vitalsAhead)
		})
		if err != nil {
			break
		}
		last, sentAt, sent = c.vitals(), time.Now(), c.segments.Load()
		if err := c.send(offload.Message{Vitals: last}); err != nil {
			return err
		}
		c.vitalsShare.spend(vitalsBytes)
	}
	return context.Cause(ctx)
}

// untilVitalsAreDue also looks when the status changes, as a gateway that has stalled may begin no segment.
func (c *conversation) untilVitalsAreDue(ctx context.Context, due func() bool) error {
	for {
		began, changed := c.began.Wait(), c.reports.Wait()
		if due() {
			return nil
		}
		select {
		case <-began:
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (g *Gateway) stalled() (is bool) {
	g.update(func() { is = g.work.stalled })
	return is
}
