package connectortest

import (
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/csv"
	"github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/outgoing"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/wiring"
)

// trial is one test of a sink, on a target of its own. Its rows are made as the cloud makes them.
type trial struct {
	*testing.T
	Destination
	target  Target
	number  uint64
	keyed   bool
	sink    wiring.Sink
	encoder *outgoing.Encoder
	// want is what the target should hold, and so many rows have been made since began.
	want  []Reading
	made  int64
	began time.Time
}

var trials atomic.Uint64

// Table returns the CREATE TABLE of a target, for Readings that the cloud writes.
func (d Destination) Table(name string, target Target, keyed bool) string {
	text := "CREATE TABLE " + name + " (device STRING, ts TIMESTAMP(3), v BIGINT"
	if keyed {
		text += ", PRIMARY KEY (device) NOT ENFORCED"
	}
	text += ") WITH ('connector' = '" + d.Connector.Name + "', 'runs-on' = 'cloud'"
	for _, key := range slices.Sorted(maps.Keys(target.Options)) {
		text += fmt.Sprintf(", '%s' = '%s'", key, strings.ReplaceAll(target.Options[key], "'", "''"))
	}
	return text + ");\n"
}

func newTrial(t *testing.T, d Destination, keyed bool) *trial {
	number := trials.Add(1)
	x := &trial{T: t, Destination: d, number: number, keyed: keyed, target: d.Target(t, fmt.Sprint("trial", number), keyed), began: time.Now().Truncate(time.Millisecond)}
	job, err := plan.Compile("trial.sql", d.Table("target", x.target, keyed)+
		"CREATE TABLE readings (device STRING, ts TIMESTAMP(3), v BIGINT) WITH ('connector' = 'mqtt'); INSERT INTO target SELECT * FROM readings")
	x.must(err)
	x.sink, err = wiring.FindSink(connectors.Set{Connectors: []connectors.Connector{d.Connector}, Formats: []connectors.Format{json.Format(), csv.Format()}}, job.Queries[0])
	x.must(err)
	x.encoder, err = outgoing.NewEncoder(x.sink, nil, number)
	x.must(err)
	return x
}

func (x *trial) must(err error) {
	if x.Helper(); err != nil {
		x.Fatal(err)
	}
}

func (x *trial) log() *slog.Logger { return slog.New(slog.NewTextHandler(x.Output(), nil)) }

func (x *trial) open(identity string) connectors.Sink {
	if x.Helper(); identity != "" {
		identity = fmt.Sprintf("%s-%016x", identity, x.number)
	}
	sink, err := x.sink.New(connectors.Config{Identity: identity, Dial: new(net.Dialer).DialContext, Log: x.log()}, nil)
	x.must(err)
	x.Cleanup(func() { _ = sink.Close() })
	return sink
}

func (x *trial) add(devices ...string) []connectors.Row { return x.rows(devices, connectors.Added) }

func (x *trial) remove(devices ...string) []connectors.Row {
	return x.rows(devices, connectors.Deleted)
}

func (x *trial) rows(devices []string, change connectors.Change) []connectors.Row {
	b, first := column.NewBatch(x.sink.Query.Columns), x.began.UnixMicro()+2*x.made
	for _, device := range devices {
		x.made++
		r := Reading{device, x.began.Add(time.Duration(x.made)*time.Millisecond - time.Minute), x.made}
		x.want = slices.DeleteFunc(x.want, func(old Reading) bool { return x.keyed && old.Device == device })
		if b.Columns[0].AppendString(device); change == connectors.Deleted {
			b.Columns[1].AppendNull()
			b.Columns[2].AppendNull()
		} else {
			b.Columns[1].AppendInt(r.Time.UnixMicro())
			b.Columns[2].AppendInt(r.Value)
			x.want = append(x.want, r)
		}
		b.Len++
	}
	changes := outgoing.NewChanges(x.sink.Query)
	changes.Add(b, 0, b.Len, change, first)
	return x.encoder.Rows(changes)
}

// write allows for a connection that was lost, which only a write shows.
func (x *trial) write(sink connectors.Sink, rows []connectors.Row) {
	x.Helper()
	refused, err := sink.Write(x.Context(), rows)
	if err != nil && refused == nil {
		x.Log("trying again after: ", err)
		refused, err = sink.Write(x.Context(), rows)
	}
	if x.must(err); refused != nil {
		x.Fatalf("refused: %v", refused)
	}
}

func (x *trial) expect() {
	x.Helper()
	x.target.Await(x.T, x.want)
}
