package edge

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/statecodec"
)

// standbyIdleStep is how often, at most, a quiet table's windows move on in a standby.
const standbyIdleStep = time.Second

// setStalled keeps local alerts going while the loop acknowledges nothing, and the broker therefore
// sends it nothing. Each table with alerts gets a standby: a copy of their state, fed by a passing
// subscription, that stores nothing. When the loop gets the same messages later, it raises the
// same alerts with the same ids.
func (l *loop) setStalled(ctx context.Context, stalled bool) {
	if !stalled && l.stopStandby != nil {
		l.stopStandby()
		l.stopStandby = nil
	}
	if !stalled || l.stopStandby != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	l.stopStandby = func() {
		cancel()
		running.Wait()
		l.clearProblems("standby ")
	}
	for _, job := range l.jobs.Jobs {
		_, copies, _ := l.planJob(job, l.jobs.Tables, func(rejects.Reject) {}) // the loop reports both kinds of trouble
		for _, t := range copies {
			// Each table's standby runs by itself, so an alert that reads several has none.
			t.alerts = slices.DeleteFunc(t.alerts, func(a *alertQuery) bool { return a.tables > 1 })
			t.inlets = slices.DeleteFunc(t.inlets, func(in alertInlet) bool { return in.alert.tables > 1 })
			if original := l.task.table(t.id); original != nil && original.barred == nil && len(t.alerts) > 0 {
				l.setProblem("standby for "+t.name, l.startStandby(ctx, &running, t, original))
			}
		}
	}
}

func (g *Gateway) startStandby(ctx context.Context, running *sync.WaitGroup, t, original *table) error {
	if t.endpoint.Connector.Source.Exclusive {
		return fmt.Errorf("its alerts wait until the gateway takes messages again, as a table can have only one %s source", t.endpoint.Connector.Name)
	}
	state := statecodec.Snapshot{}
	state.Put(t.key(), original.tableState)
	if original.reader.Save(state, t.key()); original.keys != nil {
		original.keys.Save(state, t.key())
	}
	for _, alert := range original.alerts {
		alert.stream.Save(state, queryKey(alert.id))
	}
	t.views, t.keyed = nil, nil
	if err := t.load(state, 0, 0, g.clock.now()); err != nil {
		return err
	}
	for _, alert := range t.alerts {
		sink, err := alert.sink.New(g.means(), g.guard.LookupEnv)
		if err != nil {
			return err
		}
		running.Go(func() { g.deliver(ctx, alert, sink, "standby sink "+alert.name) })
	}
	config, err := g.connectorConfig(t.endpoint, 0)
	if err != nil {
		return err
	}
	if config.Identity = ""; t.Positioned {
		config.State = t.Session // where the copied alerts stand
	}
	source, err := t.endpoint.Connector.Source.New(config)
	if err == nil {
		running.Go(func() { g.runStandby(ctx, t, source) })
	}
	return err
}

func (g *Gateway) runStandby(ctx context.Context, t *table, source connectors.Source) {
	work := task{tables: []*table{t}, rejects: &rejects.List{}, log: slog.New(slog.DiscardHandler)}
	events, handled := make(chan connectors.Event), make(chan struct{})
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() {
		source.Run(ctx, func(e connectors.Event) {
			select {
			case events <- e:
				<-handled
			case <-ctx.Done():
			}
		})
	})
	quiet := time.NewTimer(never)
	defer quiet.Stop()
	var countedTo time.Time
	awaitIdleness := func() {
		if countedTo = time.Now(); t.settings.IdleTimeout > 0 && t.timed() {
			quiet.Reset(t.settings.IdleTimeout)
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-quiet.C:
			work.apply(&entry{kind: entryIdle, subject: t.id, now: g.clock.now(), count: uint64(time.Since(countedTo).Microseconds())})
			countedTo = time.Now()
			quiet.Reset(max(t.untilNextWindow(nil, maxIdleStep), standbyIdleStep))
		case e := <-events:
			switch e.Kind {
			case connectors.Subscribed:
				awaitIdleness()
				g.setProblem("standby for "+t.name, nil)
			case connectors.Disconnected:
				quiet.Stop()
				g.setProblem("standby for "+t.name, e.Err)
			case connectors.Received:
				fresh := slices.DeleteFunc(slices.Clone(e.Messages), func(m connectors.Message) bool { return m.Retained })
				t.reader.Annotate(fresh, nil)
				if work.apply(&entry{kind: entryMessages, subject: t.id, now: g.clock.now(), messages: fresh}) {
					awaitIdleness()
				}
				if e.Ack != nil {
					e.Ack()
				}
			}
			handled <- struct{}{}
		}
	}
}
