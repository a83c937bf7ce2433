package edge

import (
	"context"
	"sync"
	"time"

	"github.com/blinklist/blinklist/connectors"
)

// A busy source gathers messages for this long, as each waking costs as much CPU as dozens of them.
const gatherDelay, alertGatherDelay = 10 * time.Millisecond, time.Millisecond

// source is a table's connection to the outside, as the loop sees it.
type source struct {
	table     *table
	connector connectors.Source // nil if the table's options don't work on this machine
	handled   chan struct{}
	// ack acknowledges all that was received, once the journal has it.
	ack func()
	// answerProbe stands in for the probe of a source that has none.
	answerProbe func()

	// subscribedAt is zero while there is no subscription.
	subscribedAt time.Time
	idleness
}

type sourceEvent struct {
	from *source
	connectors.Event
}

// startConnectors starts the task's sources and sinks. They run until stopConnectors, not until
// ctx ends, so that the last acknowledgements still reach the broker.
func (l *loop) startConnectors(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	l.sources, l.stopConnectors = nil, func() {
		cancel()
		running.Wait()
	}
	l.startReplies(ctx, &running)
	for _, t := range l.task.tables {
		s := &source{table: t, handled: make(chan struct{})}
		if l.sources = append(l.sources, s); t.barred != nil {
			continue
		}
		if connector, err := l.newSource(t); err != nil {
			l.setProblem("table "+t.name, err)
		} else {
			s.connector = connector
			s.answerProbe = func() {
				if ctx.Err() == nil {
					running.Go(func() { l.handOver(ctx, sourceEvent{s, connectors.Event{Kind: connectors.Probed}}) })
				}
			}
			running.Go(func() { connector.Run(ctx, func(e connectors.Event) { l.handOver(ctx, sourceEvent{s, e}) }) })
		}
		for _, alert := range t.alerts {
			if sink, err := l.newSink(alert); err != nil {
				l.setProblem("sink "+alert.name, err)
			} else {
				running.Go(func() { l.deliver(ctx, alert, sink, "sink "+alert.name) })
			}
		}
	}
}

// handOver runs on a source's goroutine. An event that it drops was never acknowledged.
func (l *loop) handOver(ctx context.Context, e sourceEvent) {
	select {
	case l.events <- e:
		<-e.from.handled
	case <-ctx.Done():
	}
}

func (l *loop) handle(ctx context.Context, e sourceEvent) error {
	s, now := e.from, time.Now()
	defer func() { s.handled <- struct{}{} }()
	switch e.Kind {
	case connectors.Connecting:
		l.record(&entry{kind: entrySourceState, subject: s.table.id, state: e.State})
		return l.commit(ctx)
	case connectors.Received:
		l.receive(s, e.Event, now)
		return nil
	case connectors.Probed:
		l.probed(s)
		return nil
	case connectors.Connected:
		if !e.Resumed {
			// Durable before the source subscribes: a restart must not trust the old subscription.
			hadIDs := s.table.repeats.ids.last != 0
			l.record(&entry{kind: entryNewSession, subject: s.table.id})
			if !hadIDs {
				return l.commit(ctx)
			}
			// Damage to that entry must not bring back the old session's packet ids.
			if err := l.seal(ctx); err != nil {
				return err
			}
			return l.saveCheckpoint(ctx)
		}
	case connectors.Subscribed:
		subscribed := entry{kind: entrySubscribed, subject: s.table.id, state: e.State}
		if e.Unsure {
			subscribed.count = 1
		}
		l.record(&subscribed)
		if err := l.commit(ctx); err != nil {
			return err
		}
		s.subscribedAt = now
		if s.restart(e.Probe, now); e.Probe == nil {
			s.probe = s.answerProbe
		}
		l.log.Info("subscribed", "table", s.table.name)
		l.setProblem("table "+s.table.name, nil)
	case connectors.Disconnected:
		s.subscribedAt = time.Time{}
		l.setProblem("table "+s.table.name, e.Err)
	}
	l.publish()
	return nil
}

func (l *loop) receive(s *source, e connectors.Event, now time.Time) {
	if e.Gap != "" {
		l.record(&entry{kind: entryGap, subject: s.table.id, state: []byte(e.Gap)})
	}
	if len(e.Messages) > 0 {
		s.disturbed = true
		l.fresh = s.table.repeats.admit(l.fresh[:0], e.Messages, l.clock.uptime())
		s.table.reader.Annotate(l.fresh, e.Reply)
		repeated := uint64(len(e.Messages) - len(l.fresh))
		l.countReceived(l.fresh)
		if l.record(&entry{kind: entryMessages, subject: s.table.id, messages: l.fresh, count: repeated}) {
			s.sawRow(now)
		}
	}
	if len(e.State) > 0 {
		position := entry{kind: entryPosition, subject: s.table.id, state: e.State}
		if e.Appends {
			position.count = 1
		}
		l.record(&position)
	}
	if e.Ack != nil {
		s.ack = e.Ack
	}
	if e.Full || len(l.journal.pending.Data) >= maxCommitBytes {
		l.commitAt = now
	} else if l.commitAt.IsZero() {
		l.commitAt = now.Add(commitInterval)
	}
}
