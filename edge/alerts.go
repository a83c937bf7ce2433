package edge

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/emit"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/outgoing"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	maxAlertsPerWrite = 500
	sinkRetryInterval = time.Second
)

// alertQuery is an INSERT INTO a sink beside the gateway. It needs no cloud.
type alertQuery struct {
	id   offload.QueryID
	name string // job.query
	sink wiring.Sink
	// tables counts those that it reads. It belongs to the first.
	tables int
	stream interface {
		Size() int
		Save(into statecodec.Snapshot, key string)
		Load(from statecodec.Snapshot, key string) error
	}
	queue alertQueue
	// journaled is the queue's start as the journal knows it.
	journaled uint64
}

// addAlertQuery gives a query to its tables.
func (g *Gateway) addAlertQuery(job *wiring.Job, id offload.QueryID, query *plan.Query, tables map[*plan.Table]*table) error {
	from := tables[query.Parts()[0].Source]
	a := &alertQuery{id: id, name: job.Name + "." + query.Name, sink: job.Sinks[query]}
	encoder, err := outgoing.NewAlertEncoder(a.sink, g.guard.LookupEnv, g.self().Name+"/"+a.name)
	if err != nil {
		return err
	}
	limit := stateBytes(g.settings()) / 2
	out := emit.Output{
		Reject: from.reader.Reject,
		Rows: func(b *column.Batch, change connectors.Change) {
			for _, dropped := range a.queue.push(encoder.Payloads(b, change), limit) {
				from.reader.Reject(rejects.Alert, -1, fmt.Sprintf("%s is not taking alerts and its queue is full; dropped %s", a.name, dropped))
			}
		},
	}
	if from.alerts = append(from.alerts, a); query.Graph == nil {
		stream := emit.New(query, limit, out)
		a.stream, a.tables, from.inlets = stream, 1, append(from.inlets, alertInlet{stream, a})
		return nil
	}
	graph := emit.NewGraph(query, job.Settings, func(feed *plan.Query) emit.Input { return operator.NewPartial(feed) }, limit, out)
	for i, feed := range query.Graph.Feeds {
		t := tables[feed.Source]
		if !slices.ContainsFunc(t.inlets, func(in alertInlet) bool { return in.alert == a }) {
			a.tables++
		}
		a.stream, t.inlets = graph, append(t.inlets, alertInlet{graph.Inlet(i, t.reader.Report), a})
	}
	return nil
}

// alertInlet is where a table's rows enter an alert.
type alertInlet struct {
	emit.Inlet
	alert *alertQuery
}

// deliver writes alerts as they come, ahead of the journal's fsync, until ctx ends.
func (g *Gateway) deliver(ctx context.Context, a *alertQuery, sink connectors.Sink, about string) {
	defer func() { _ = sink.Close() }()
	for {
		var first uint64
		var payloads [][]byte
		if a.queue.grew.Until(ctx, func() bool { first, payloads = a.queue.peek(maxAlertsPerWrite); return len(payloads) > 0 }) != nil {
			return
		}
		refused, err := sink.Write(ctx, outgoing.Bare(first+1, payloads))
		for _, refusal := range refused {
			g.rejects.Add(rejects.Reject{
				Time: time.UnixMicro(g.clock.now().Time), Gateway: g.self().Name, Kind: rejects.Alert,
				Source: a.name, Reason: refusal.Reason, Payload: rejects.Text(payloads[refusal.Row]),
			})
		}
		if err == nil {
			a.queue.dropBelow(first + uint64(len(payloads)))
		}
		if ctx.Err() != nil {
			return
		}
		if g.setProblem(about, err); err != nil && !wake.After(ctx, sinkRetryInterval) {
			return
		}
	}
}

func (a *alertQuery) save(into statecodec.Snapshot) {
	a.stream.Save(into, queryKey(a.id))
	first, payloads := a.queue.peek(a.queue.length())
	var w statecodec.Writer
	w.Uint(first)
	for _, payload := range payloads {
		w.Bytes(payload)
	}
	into[queryKey(a.id)+"/queue"] = w.Data
}

func (a *alertQuery) load(from statecodec.Snapshot) error {
	if data, saved := from[queryKey(a.id)+"/queue"]; saved {
		r := statecodec.NewReader(data)
		a.queue.first = r.Uint()
		for r.Left() > 0 {
			payload := slices.Clone(r.Bytes())
			a.queue.payloads, a.queue.bytes = append(a.queue.payloads, payload), a.queue.bytes+len(payload)
		}
		if r.Err() != nil {
			return r.Err()
		}
	}
	return a.stream.Load(from, queryKey(a.id))
}

// alertQueue holds the alerts that a sink has yet to take. They are numbered from the query's
// creation, and a replay numbers them alike, so it can leave out those that were sent.
type alertQueue struct {
	grew wake.Signal

	mutex    sync.Mutex
	first    uint64
	payloads [][]byte
	bytes    int
}

// push returns the oldest alerts, if they had to go to keep the queue within maxBytes.
func (q *alertQueue) push(payloads [][]byte, maxBytes int) (dropped [][]byte) {
	defer q.grew.Raise()
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, payload := range payloads {
		q.payloads, q.bytes = append(q.payloads, payload), q.bytes+len(payload)
	}
	for q.bytes > maxBytes {
		dropped = append(dropped, q.pop())
	}
	return dropped
}

func (q *alertQueue) pop() []byte {
	oldest := q.payloads[0]
	q.payloads[0] = nil
	q.first, q.payloads, q.bytes = q.first+1, q.payloads[1:], q.bytes-len(oldest)
	return oldest
}

func (q *alertQueue) peek(most int) (first uint64, payloads [][]byte) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.first, slices.Clone(q.payloads[:min(most, len(q.payloads))])
}

func (q *alertQueue) length() int {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return len(q.payloads)
}

func (q *alertQueue) dropBelow(number uint64) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for q.first < number && len(q.payloads) > 0 {
		q.pop()
	}
}
