package worker

import (
	"log/slog"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/commits"
	"github.com/blinklist/blinklist/cloud/internal/finish"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/history"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// The views hold every kind of state. They are narrow, so that a mutation often leaves a part whole.
const fixtureJob = `
CREATE TABLE t (k STRING, ts TIMESTAMP(3), n BIGINT, x DOUBLE, f FLOAT, fee DECIMAL(20, 2), tags ARRAY<STRING>,
  gateway STRING METADATA, arrived TIMESTAMP(3) METADATA FROM 'arrival_time', WATERMARK FOR ts AS ts) WITH ('connector' = 'mqtt', 'format' = 'json');
CREATE MATERIALIZED VIEW own AS SELECT gateway, window_start, SUM(n), MAX(arrived)
  FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY gateway, window_start;
CREATE MATERIALIZED VIEW sums AS SELECT k, window_end, AVG(x), AVG(fee) / 3, MIN(k), CAST(MAX(f) AS STRING), LAST_VALUE(tags)
  FROM HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '2' MINUTE) GROUP BY k, window_end;
CREATE MATERIALIZED VIEW spread AS SELECT STDDEV(fee), VAR_POP(n), CORR(x, n), DATE_FORMAT(MAX(ts), 'EEE MMM') FROM t;
CREATE MATERIALIZED VIEW sets AS SELECT k, SUM(DISTINCT fee), COUNT(DISTINCT tags), PERCENTILE(x, 0.5, n), HISTOGRAM(n, ARRAY[0]) FROM t GROUP BY k;
CREATE MATERIALIZED VIEW sketches AS SELECT APPROX_COUNT_DISTINCT(k), APPROX_PERCENTILE(x, 0.9), APPROX_TOP_K(k, 2) FROM t;
CREATE MATERIALIZED VIEW plain AS SELECT gateway, tags[n], CEIL(ts TO MONTH), CAST(x AS DECIMAL(9, 2)), f FROM t WHERE n <> 0;`

// The ids of views, of a request for history, and of gateways.
const (
	ownView, sumsView, viewCount = 1, 2, 6
	fetchID                      = viewCount + 1
	sound, faulty                = 1, 2
)

var fixtureTime = time.Date(2024, 3, 10, 10, 0, 0, 0, time.UTC).UnixMicro()

// fixture is a fleet of two gateways and its job. It is planned once, and makes workers cheaply.
type fixture struct {
	job     *chain.Job
	plans   *finish.Plans
	catalog *catalog.State
	framer  statecodec.Framer
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFixture(t testing.TB) *fixture {
	sent := offload.Job{ID: 1, Name: "job", Number: 1, Text: fixtureJob, Queries: map[string]offload.QueryID{
		"own": ownView, "sums": sumsView, "spread": 3, "sets": 4, "sketches": 5, "plain": 6,
	}}
	plans := finish.NewPlans(finish.Sources{
		Formats: connectors.Set{Connectors: []connectors.Connector{{Name: "mqtt", Source: &connectors.SourceSpec{}}}, Formats: []connectors.Format{json.Format()}},
		Version: func(version uint64) offload.Job { return map[uint64]offload.Job{sent.Version(): sent}[version] },
	})
	_, err := plans.Apply(catalog.Job{Deployment: catalog.Deployment{Job: sent}})
	must(t, err)
	job, err := plans.Job(sent.Version())
	must(t, err)
	x := &fixture{job: job, plans: plans, catalog: catalog.NewState()}
	x.catalog.Apply(catalog.Event{Applied: &catalog.Applied{Job: sent}})
	x.catalog.Apply(catalog.Event{Invited: &catalog.Invitation{ID: sound, Name: "sound"}})
	x.catalog.Apply(catalog.Event{Invited: &catalog.Invitation{ID: faulty, Name: "faulty"}})
	return x
}

func (x *fixture) emptyWorker() *Worker {
	w := New(Config{
		Catalog: catalog.New(nil, &x.framer), Memory: Memory{Bytes: func() int64 { return 1 << 30 }}, Meter: &cluster.Meter{},
		Framer: &x.framer, Log: slog.New(slog.DiscardHandler),
	})
	s := w.state
	s.catalog, s.Plans, w.commits, w.started = x.catalog, x.plans, &commits.Store{}, true
	for id, query := range x.job.Views {
		s.Views[id] = view.New(id, x.job.Job.Job, query)
	}
	return w
}

func (x *fixture) emptyState() *State { return x.emptyWorker().state }

// newWorker returns one that waits for a backfill and for some history from the faulty gateway.
func (x *fixture) newWorker(t testing.TB) *Worker {
	w := x.emptyWorker()
	w.committedAt, w.commitTook = time.Now(), time.Hour // it has no store
	w.state.join(w.state.Views[sumsView], faulty, fixtureTime)
	w.state.Views[sumsView].AwaitBackfills()
	fetch := offload.Fetch{ID: fetchID, Table: "t", From: history.All.From, To: history.All.To}
	must(t, w.state.addRequest(&Request{Request: catalog.Request{Number: 1, Gateway: faulty, Fetch: fetch, Version: x.job.Version}, AskedAt: fixtureTime}))
	return w
}

func (w *Worker) feed(t testing.TB, in intake.Input) {
	t.Helper()
	must(t, w.take(t.Context(), streamlog.Record{Sequence: w.state.Input + 1, Data: in.Encode(w.Framer)}))
}

// parts returns what a gateway would send of a few messages: the raw part, and each view's at the other cuts.
func (x *fixture) parts(t testing.TB, gateway uint64) []offload.Part {
	header := offload.RawHeader{Job: x.job.Version, Table: "t", Queries: []offload.QueryID{1, 2, 3, 4, 5, 6}}
	payload := []byte(`[{"k":"a","ts":1710064790,"n":1,"x":21.5,"f":0.1,"fee":3.25,"tags":["p"]},{"ts":1710064799,"n":7,"x":-0.3,"fee":-1},{"n":"x"}]`)
	arrival := offload.Arrival{At: fixtureTime, Boot: 1, Messages: []connectors.Message{{Topic: []byte("t"), Payload: payload, Size: len(payload)}}}
	parts := []offload.Part{{Cut: offload.Raw, Rows: offload.EncodeRaw(header, arrival)}}
	reader, _, err := x.job.NewReader(header, x.emptyState().origin(gateway), func(rejects.Reject) {})
	must(t, err)
	reader.Read(arrival.Messages, arrival.At, func(rows *column.Batch) {
		for _, id := range header.Queries {
			partials, filtered := operator.NewPartial(x.job.Views[id]), operator.NewRows(x.job.Views[id])
			partials.Push(rows, reader.Report)
			filtered.Push(rows, reader.Report)
			ship := func(cut offload.Cut) func(int64, *column.Batch) {
				return func(pane int64, b *column.Batch) {
					parts = append(parts, offload.Part{Query: id, Cut: cut, Pane: pane, Rows: b.Encode()})
				}
			}
			partials.Flush(1<<20, ship(offload.Partials))
			filtered.Flush(1<<20, ship(offload.Rows))
		}
	})
	return parts
}
