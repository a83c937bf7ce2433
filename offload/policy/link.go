package policy

import (
	"fmt"
	"math"
	"time"

	"github.com/blinklist/blinklist/offload"
)

const (
	ordinaryShare = 0.9 // of the link budget; the rest is for priority queries

	// A move that adds bytes needs more room than staying does.
	rateShareToMove = 0.7
	budgetToMove    = time.Hour
	budgetToStay    = time.Minute
	diskShareToMove = 0.5
	diskShareToStay = 0.75

	longestDrop = 30 * time.Second
	firstRest   = 30 * time.Second // after a retreat, before anything is offloaded again
	fewerBytes  = 0.9              // a retreat towards home must leave less than this share of the bytes

	trendPeriod = 30 * time.Second
	leastGrowth = 64 << 10 // bytes in a period
)

type linkMemory struct {
	down    streak
	backlog trend
	rest    backoff
}

// trend tells a backlog that keeps growing from one that comes and goes with seals and short drops.
type trend struct {
	age                       time.Duration // of this period
	first, lowest, lastLowest int64
	rises                     int // periods in a row
}

func (t *trend) growing(backlog int64, elapsed time.Duration) bool {
	if isGap(elapsed) || backlog == 0 {
		*t = trend{first: backlog, lowest: backlog, lastLowest: backlog}
		return false
	}
	t.age, t.lowest = t.age+elapsed, min(t.lowest, backlog)
	if t.age >= trendPeriod {
		rises := 0
		if backlog > t.first && t.lowest > t.lastLowest+leastGrowth {
			rises = t.rises + 1
		}
		*t = trend{first: backlog, lowest: backlog, lastLowest: t.lowest, rises: rises}
	}
	return t.rises >= 2
}

// retreat goes to the fewest bytes when the link can't carry the present cuts, and otherwise works
// out how many bytes the other rules may add.
func (d *decision) retreat() {
	cheapest := make([]Table, len(d.Tables))
	for i, t := range d.Tables {
		cheapest[i] = t.cheapest()
	}
	bytes, fewest := total(d.Tables).bytes, total(cheapest).bytes
	trouble := d.linkTrouble(bytes, fewest)
	if trouble == "" {
		if d.Link.Up && d.diskShare() < diskShareToMove && !d.resting() {
			most := d.affordable(fewest, budgetToMove)
			if d.Link.Rate > 0 {
				most = min(most, rateShareToMove*d.Link.Rate)
			}
			d.headroom = max(most-bytes, 0)
		}
		return
	}
	reason := fmt.Sprintf("%s, so the gateway goes from %s to its fewest bytes, %s", trouble, rate(bytes), rate(fewest))
	for i := range d.Tables {
		d.change(&d.Tables[i], cheapest[i], reason)
	}
	if len(d.moves) > 0 {
		rest := &d.memory.link.rest
		rest.undo(d.Now)
		rest.begin(d.Now + rest.wait(firstRest))
		d.memory.cpu.backoff.begin(d.Now)
	}
}

func (d *decision) resting() bool {
	return d.memory.link.rest.trying && d.Now < d.memory.link.rest.since
}

// linkTrouble says why the link can't carry so many bytes a second, or nothing if it can.
func (d *decision) linkTrouble(bytes, fewest float64) string {
	m := &d.memory.link
	down := m.down.observe(!d.Link.Up, d.elapsed, longestDrop)
	growing := m.backlog.growing(d.Link.Backlog, d.elapsed)
	switch {
	case bytes > d.affordable(fewest, budgetToStay):
		return fmt.Sprintf("%s of the link budget of %s a day is used or waiting, and the rest is needed",
			size(d.Link.UsedToday+d.Link.Backlog), size(d.Budgets.LinkBytes))
	case d.Link.Up && d.Link.Rate > 0 && bytes > d.Link.Rate:
		return "the link carries only " + rate(d.Link.Rate)
	case d.diskShare() >= diskShareToStay:
		return fmt.Sprintf("the backlog of %s fills %.0f%% of its room on the disk", size(d.DiskUsed), 100*d.diskShare())
	case down:
		return fmt.Sprintf("the link has been down for %s", m.down.held.Round(time.Second))
	case growing:
		return fmt.Sprintf("the backlog of %s keeps growing", size(d.Link.Backlog))
	}
	return ""
}

// affordable returns the bytes a second that the budget can pay for over a span. A whole day at the
// fewest bytes is set aside first: what is spent now comes back only after 24 hours, and until then
// results must still get through.
func (d *decision) affordable(fewest float64, span time.Duration) float64 {
	if d.Budgets.LinkBytes <= 0 {
		return math.Inf(1)
	}
	left := ordinaryShare*float64(d.Budgets.LinkBytes) - float64(d.Link.UsedToday) - float64(d.Link.Backlog)
	left -= fewest * (24 * time.Hour).Seconds()
	return fewest + max(left, 0)/span.Seconds()
}

// diskShare is how much of its room the backlog has taken.
func (d *decision) diskShare() float64 {
	used, share := float64(d.DiskUsed), 0.0
	if d.Budgets.DiskBytes > 0 {
		share = used / float64(d.Budgets.DiskBytes)
	}
	if d.Host.DiskFree >= 0 && used > 0 {
		share = max(share, used/(used+float64(d.Host.DiskFree)))
	}
	return share
}

// cheapest returns the table at its fewest bytes. Cuts that are about level stay as they are, or
// noise would move them to and fro for as long as the link is in trouble.
func (t Table) cheapest() Table {
	decoded := t.withCuts(func(q *Query) offload.Cut {
		switch {
		case q.PartialsBytes < fewerBytes*q.RowsBytes:
			return offload.Partials
		case clearlyBigger(q.PartialsBytes, q.RowsBytes):
			return offload.Rows
		}
		return q.Cut
	})
	bytes := decoded.cost().bytes
	if t.Raw && bytes >= fewerBytes*t.RawBytes || !t.Pinned && clearlyBigger(bytes, t.RawBytes) {
		return t.asRaw()
	}
	return decoded
}
