package edge

import (
	"context"
	"time"

	"github.com/blinklist/blinklist/internal/watermark"
)

const (
	// minIdleStep keeps a window that is microseconds from closing from spinning the loop.
	minIdleStep = 10 * time.Millisecond
	// maxIdleStep keeps the watermark in a heartbeat fresh.
	maxIdleStep        = time.Minute
	probeRetryInterval = time.Second
	// maxDisturbedProbes lets a table become idle whose messages never pause but show no event time.
	maxDisturbedProbes = 30
	// redeliveryTime is longer than a broker takes to send again what an earlier connection left
	// unacknowledged.
	redeliveryTime = 2 * time.Minute
)

// idleness is how a source's silence is told from a dead connection or a stalled disk. Silence
// proves nothing by itself, so the loop acknowledges everything and then probes the source. An
// answer with no message before it shows that the source was drained when the probe left.
type idleness struct {
	// quietSince is when a row last showed event time. Idle time is in the journal up to countedTo.
	quietSince, countedTo time.Time

	probe   func()
	probing bool
	// The last probe: when it left, and whether a message has come since.
	probedAt  time.Time
	probedNow watermark.Now
	disturbed bool
	// disturbedProbes counts such probes since quietSince.
	disturbedProbes int
}

func (i *idleness) restart(probe func(), now time.Time) {
	if i.probe, i.probing, i.quietSince, i.disturbedProbes = probe, false, now, 0; i.countedTo.IsZero() {
		i.countedTo = now
	}
}

func (i *idleness) sawRow(now time.Time) { i.quietSince, i.countedTo, i.disturbedProbes = now, now, 0 }

// idleFrom returns when the source counts as idle, if no row comes.
func (s *source) idleFrom() (time.Time, bool) {
	timeout := s.table.settings.IdleTimeout
	return s.quietSince.Add(timeout), timeout > 0 && s.table.timed()
}

// probeDue returns when idle time next needs counting: on becoming idle, and when it closes a window.
func (l *loop) probeDue(s *source) (time.Time, bool) {
	due, possible := s.idleFrom()
	if !s.countedTo.Before(due) {
		due = s.countedTo.Add(max(s.table.untilNextWindow(l.cloudWaits, maxIdleStep), minIdleStep))
	}
	if retry := s.probedAt.Add(probeRetryInterval); s.disturbed && due.Before(retry) {
		due = retry
	}
	return due, possible && !s.probing && !s.subscribedAt.IsZero()
}

func (l *loop) sendProbe(ctx context.Context, s *source) error {
	if s.probing || s.subscribedAt.IsZero() {
		return nil
	}
	if s.ack != nil {
		if err := l.commit(ctx); err != nil {
			return err
		}
	}
	s.probing, s.disturbed, s.probedAt, s.probedNow = true, false, time.Now(), l.clock.now()
	s.probe()
	return nil
}

func (l *loop) probed(s *source) {
	if !s.probing {
		return
	}
	s.probing = false
	if settled := s.probedAt.Add(-redeliveryTime); s.subscribedAt.Before(settled) {
		s.table.repeats.forgetBefore(settled.Sub(l.clock.started))
	}
	if from, possible := s.idleFrom(); !possible || s.probedAt.Before(from) {
		return
	}
	if s.disturbed && s.disturbedProbes < maxDisturbedProbes {
		s.disturbedProbes++
	} else {
		elapsed := s.probedAt.Sub(s.countedTo)
		l.recordAt(s.probedNow, &entry{kind: entryIdle, subject: s.table.id, count: uint64(elapsed.Microseconds())})
		s.countedTo = s.probedAt
	}
}
