package judge

import (
	"cmp"
	"time"
)

// Claim is what the product says of one gateway at one time.
type Claim struct {
	// Delivered is the cloud's delivered_through. It may be behind the true time by up to Lag.
	Delivered time.Time
	Lag       time.Duration
	// Drained says that the gateway has no backlog in any lane.
	Drained bool
	// Once it has Restarted or shipped Raw messages, a watermark may overtake Delivered.
	Restarted, Raw bool
	// Rejects are the kinds that have been reported.
	Rejects []string
	// Full says that its files have come near their budget.
	Full bool
}

// Hear takes in a claim, which the next check holds the views to. It returns the age of the oldest
// message that a view lacks, or zero.
func (l *Logbook) Hear(claim Claim) (staleness time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.takeIn()
	now := l.judge.now()
	l.claimed, l.unsteady, l.wasFull = l.judge.since(claim.Delivered), l.unsteady || claim.Restarted || claim.Raw, l.wasFull || claim.Full
	l.drained, l.silence = claim.Drained, max(l.silence, now+l.judge.ahead()-l.delivered[true])
	if l.clockLag = max(l.clockLag, claim.Lag); claim.Restarted { // its time may then rest on one message, which was sent again and again
		l.clockLag = max(l.clockLag, longestDelay)
	}
	for _, kind := range claim.Rejects {
		l.reported[kind] = true
	}
	for _, priority := range []bool{false, true} {
		if priority && !claim.Drained {
			continue
		}
		l.delivered[priority] = max(l.delivered[priority], l.claimed-l.judge.ahead())
		for _, t := range l.tables {
			if t.firstAckedAt < l.delivered[priority] {
				t.heardAt[priority] = cmp.Or(t.heardAt[priority], now)
			}
		}
	}
	for ; len(l.undelivered) > 0; l.undelivered = l.undelivered[1:] {
		if d := l.undelivered[0]; d.ships && !d.lost() && d.sentAt > l.claimed+claim.Lag {
			return now - d.published
		}
	}
	return 0
}

// takeIn gives what is new to the views. The mutex is held.
func (l *Logbook) takeIn() {
	for _, d := range l.fresh {
		for _, v := range l.judge.views {
			if !v.gone || v.Alert || v.Sink {
				v.add(d)
			}
		}
	}
	if l.judge.Changes {
		l.all = append(l.all, l.fresh...)
	}
	l.fresh = nil
}

// Calm records that nothing has kept the gateway from its work, from some time until now.
func (l *Logbook) Calm(since time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if n := len(l.calm); n > 0 && l.calm[n-1].from == since {
		l.calm = l.calm[:n-1]
	}
	l.calm = append(l.calm, span{since, l.judge.now()})
}

// Delivered reports whether the cloud claims to have all that the gateway was ever sent, as of some time or later.
func (l *Logbook) Delivered(since time.Duration) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.run == (Run{}) { // with no job it seals only heartbeats, so the cloud's claim is minutes behind
		return l.drained
	}
	held, _ := l.held()
	return held == 0 && l.delivered[true] > max(l.ackedAt, l.switchedAt, since)
}
