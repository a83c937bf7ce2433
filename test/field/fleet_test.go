package field

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/mqtt"
	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/connectors/webhook"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/gauge"
	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
)

const (
	readings = `
CREATE TABLE readings (
  device STRING, ts TIMESTAMP(3), v BIGINT,
  gateway STRING METADATA, site STRING METADATA FROM 'label.site',
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', 'format' = 'json');
`
	minutes = `
CREATE MATERIALIZED VIEW minutes AS
SELECT window_start, COUNT(*) AS n, SUM(v) AS total
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
WHERE v >= 0 GROUP BY window_start, window_end;
`
	countAndSum = readings + minutes

	totals      = "SELECT SUM(n), SUM(total) FROM minutes"
	byMinute    = "SELECT EXTRACT(MINUTE FROM window_start), n, _complete, _missing FROM minutes ORDER BY window_start"
	idleTimeout = 10 * time.Second
	// patience is in simulated time: enough for a dead connection to time out and another to follow.
	patience = 3 * time.Minute
)

// dawn is the true time at which each test starts.
var dawn = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

var offered = connectors.Set{Connectors: []connectors.Connector{mqtt.Connector(), webhook.Connector(), meterConnector()}, Formats: standard.Connectors().Formats}

type fleet struct {
	t       *testing.T
	job     string // the one that the test began with
	began   time.Time
	random  *rand.Rand
	network *netsim.Network
	store   *streamlog.Memory

	cloudSkew atomic.Int64
	// stateMemory, if not zero, is the cloud's. It then spills to a real disk, in spillDir if that is set.
	stateMemory int64
	spillDir    string
	maxGateways int
	// cloudKeys, and a gateway's keys, are the lines of a key file.
	cloudKeys   string
	cloud       *cloud.Cloud
	stopCloud   func(crash bool)
	directory   directory
	destination destination
	topic       sharedTopic
}

// long keeps a test out of the short run, which is for the race detector: that takes eight times as long.
func long(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for -short")
	}
}

// simulate runs a test with a cloud that has the job.
func simulate(t *testing.T, job string, test func(*testing.T, *fleet)) {
	simulateSeed(t, 1, job, test)
}

func simulateSeed(t *testing.T, seed uint64, job string, test func(*testing.T, *fleet)) {
	if seed != 1 {
		long(t)
	}
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{t: t, job: job, began: time.Now(), random: rand.New(rand.NewPCG(seed, 1)), store: &streamlog.Memory{}}
		f.network = netsim.New(seed)
		f.startCloud()
		t.Cleanup(func() { f.stopCloud(false) })
		f.apply(job)
		test(t, f)
	})
}

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) now() time.Time { return dawn.Add(time.Since(f.began)) }

// pass lets simulated time go by.
func (f *fleet) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (f *fleet) machine() *host.Host {
	var mutex sync.Mutex
	random := rand.New(rand.NewPCG(f.random.Uint64(), 3))
	return &host.Host{Wall: f.now, Disk: disk.NewMemory(), Random: func() uint64 {
		mutex.Lock()
		defer mutex.Unlock()
		return random.Uint64()
	}}
}

func (f *fleet) logger(name string) *slog.Logger {
	return slog.New(slog.NewTextHandler(f.t.Output(), nil)).With("process", name)
}

// mortalLog refuses writes once its process has crashed.
type mortalLog struct {
	streamlog.Log
	dead atomic.Bool
}

type mortalStream struct {
	streamlog.Stream
	log *mortalLog
}

func (l *mortalLog) Stream(ctx context.Context, name string) (streamlog.Stream, error) {
	stream, err := l.Log.Stream(ctx, name)
	return mortalStream{stream, l}, err
}

func (s mortalStream) Append(ctx context.Context, subject string, data []byte, after uint64) (uint64, error) {
	if s.log.dead.Load() {
		return 0, errors.New("crashed")
	}
	return s.Stream.Append(ctx, subject, data, after)
}

func (f *fleet) startCloud() { f.startCloudOn(f.store) }

func (f *fleet) startCloudOn(log streamlog.Log) {
	machine, store := f.machine(), &mortalLog{Log: log}
	machine.Wall = func() time.Time { return f.now().Add(time.Duration(f.cloudSkew.Load())) }
	unplug := f.network.PlugCloud(machine)
	config := cloud.Config{Dir: "/cloud", Connectors: f.directory.plug(machine), Log: f.logger("cloud"), Host: machine, Store: store}
	config.Connectors.Connectors = append(config.Connectors.Connectors, f.destination.connector(), f.topic.connector())
	config.MaxGateways, config.EncryptionKeyFile = f.maxGateways, f.keyFile(machine.Disk, f.cloudKeys)
	if f.stateMemory > 0 {
		config.Dir, config.StateMemoryBytes = cmp.Or(f.spillDir, f.t.TempDir()), f.stateMemory
	}
	node, err := cloud.Open(f.t.Context(), config)
	f.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- node.Serve(ctx) }()
	f.cloud, f.stopCloud = node, func(crash bool) {
		if store.dead.Store(crash); crash {
			unplug()
		}
		cancel()
		if err := <-served; err != nil {
			f.t.Error(err)
		}
		node.Close()
		f.stopCloud = func(bool) {}
	}
}

func (f *fleet) apply(job string) cloud.Applied {
	f.t.Helper()
	applied, err := f.cloud.ChangeJob(f.t.Context(), cloud.JobChange{File: "job.sql", SQL: job, AllowBreaking: true})
	f.must(err)
	return applied
}

// query returns CSV rows, without the header and quotes, separated by "; ".
func (f *fleet) query(sql string) string {
	f.t.Helper()
	var out strings.Builder
	f.must(f.cloud.Query(f.t.Context(), sql, "csv", &out))
	lines := strings.FieldsFunc(strings.ReplaceAll(out.String(), `"`, ""), func(r rune) bool { return r == '\r' || r == '\n' })
	return strings.Join(lines[1:], "; ")
}

// until waits, in simulated time, for problem to return nothing.
func (f *fleet) until(problem func() string) {
	f.t.Helper()
	for deadline := time.Now().Add(patience); ; f.pass(100 * time.Millisecond) {
		last := problem()
		if last == "" {
			return
		}
		if time.Now().After(deadline) {
			f.t.Fatal(last)
		}
	}
}

func (f *fleet) differs(sql, want string) string {
	f.t.Helper()
	if got := f.query(sql); got != want {
		return fmt.Sprintf("%s\n got: %.2000s\nwant: %.2000s", sql, got, want)
	}
	return ""
}

func (f *fleet) await(sql, want string) {
	f.t.Helper()
	f.until(func() string { return f.differs(sql, want) })
}

func (f *fleet) expect(sql, want string) {
	f.t.Helper()
	if problem := f.differs(sql, want); problem != "" {
		f.t.Fatal(problem)
	}
}

// settle waits for an answer, and then makes sure that nothing more comes to change it.
func (f *fleet) settle(sql, want string) {
	f.t.Helper()
	f.await(sql, want)
	f.pass(patience)
	f.expect(sql, want)
}

func (f *fleet) contains(what, text string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.t.Fatalf("%s lacks %q: %.2000s", what, part, text)
		}
	}
}

type gateway struct {
	*fleet
	name, token string
	asks        string // for this name, in a batch
	wire        *wire
	broker      *mqtttest.Broker
	disk        *disk.Memory
	diskBytes   int64
	settings    offload.Settings
	formats     []connectors.Format
	addresses   []string // of the cloud
	keys        string
	allowed     edge.Allowed
	// bootID stays zero unless a test wants restarts within one boot of the machine.
	bootID uint64
	faults

	// tap, if set, stands in each connection to the broker.
	tap func(net.Conn) net.Conn
	// service is what a webhook reaches at serviceAddress.
	service service

	edge   *edge.Gateway
	cancel func()
	unplug func()
	ended  chan error
}

// prepare returns a gateway that has a token and has never run.
func (f *fleet) prepare(name string, labels ...string) *gateway {
	f.t.Helper()
	invitation := cloud.Invitation{Name: name, Labels: map[string]string{}}
	for i := 0; i < len(labels); i += 2 {
		invitation.Labels[labels[i]] = labels[i+1]
	}
	token, err := f.cloud.Invite(f.t.Context(), invitation)
	f.must(err)
	return f.hardware(name, token)
}

func (f *fleet) hardware(name, token string) *gateway {
	g := &gateway{fleet: f, name: name, token: token, formats: offered.Formats, wire: f.newWire(), broker: mqtttest.NewBroker(), disk: disk.NewMemory()}
	g.addresses = []string{"cloud:7400"}
	f.t.Cleanup(func() {
		if g.cancel != nil {
			g.cancel()
			if err := g.end(); err != nil && !f.t.Failed() {
				f.t.Errorf("%s did not stop cleanly: %v", name, err)
			}
		}
		g.broker.Close()
	})
	return g
}

// join returns a gateway that is ready.
func (f *fleet) join(name string, labels ...string) *gateway {
	f.t.Helper()
	g := f.prepare(name, labels...)
	g.start()
	return g
}

func (g *gateway) machine() *host.Host {
	machine := g.fleet.machine()
	machine.Disk, machine.Checkpoints, machine.Dial = faultyDisk{g.disk, &g.faults}, g.openCheckpoints, g.dial
	machine.Wall = func() time.Time { return g.now().Add(time.Duration(g.skew.Load())) }
	machine.Boot = func() (uint64, time.Duration) { return g.bootID, time.Since(g.began) }
	machine.ThreadCPU, machine.Gauge = g.threadCPU, func(string) func() gauge.Reading { return g.readGauge }
	machine.LookupEnv = func(name string) (string, bool) { return "tcp://broker:1883", name == "MQTT_URL" }
	g.unplug = g.wire.plug(machine)
	return machine
}

func (g *gateway) config() edge.Config {
	return edge.Config{
		Dir: "/data", Cloud: g.addresses, JoinToken: g.token, Name: g.asks, Settings: offload.Settings{DiskBytes: g.diskBytes}.Over(g.settings),
		Connectors: connectors.Set{Connectors: offered.Connectors, Formats: g.formats}, Log: g.logger(g.name), Host: g.machine(),
		EncryptionKeyFile: g.keyFile(g.disk, g.keys), Allowed: g.allowed,
	}
}

func (g *gateway) boot() {
	g.t.Helper()
	opened, err := edge.Open(g.config())
	g.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	g.edge, g.cancel, g.ended = opened, cancel, ended
	go func() { ended <- opened.Run(ctx) }()
}

func (g *gateway) start() {
	g.t.Helper()
	g.boot()
	g.awaitStatus("ready", func(s edge.Status) bool { return s.Ready })
}

// end returns the error with which the gateway stops by itself, or has been told to.
func (g *gateway) end() error {
	err := <-g.ended
	g.cancel()
	g.cancel = nil
	return err
}

func (g *gateway) stop() {
	g.t.Helper()
	g.cancel()
	g.must(g.end())
}

// cutPower keeps a random share of what was written but not synced.
func (g *gateway) cutPower() {
	after := g.disk.CutPower(func(unsynced int) int { return g.random.IntN(unsynced + 1) })
	g.unplug()
	g.broker.SetDown(true)
	g.cancel()
	_ = g.end() // it complains that it can't save its state
	g.broker.SetDown(false)
	g.disk = after
}

func reading(device string, at time.Time, value int) mqtttest.Message {
	return mqtttest.Message{Topic: "in/" + device, Payload: fmt.Appendf(nil, `{"device":%q,"ts":%d,"v":%d}`, device, at.UnixMilli(), value)}
}

// measure publishes a reading of each value, taken now.
func (g *gateway) measure(values ...int) {
	for _, value := range values {
		g.broker.Publish(reading("d", g.now(), value))
	}
}

func (g *gateway) awaitAcks() {
	g.t.Helper()
	g.until(func() string {
		if n := g.broker.Unacknowledged(); n > 0 {
			return fmt.Sprintf("%d messages are unacknowledged", n)
		}
		return ""
	})
}

func (g *gateway) awaitStatus(what string, holds func(edge.Status) bool) {
	g.t.Helper()
	g.until(func() string {
		if status := g.edge.Status(); !holds(status) {
			return fmt.Sprintf("%s is not %s: %+v", g.name, what, status)
		}
		return ""
	})
}

func (g *gateway) awaitProblem(parts ...string) {
	g.t.Helper()
	g.awaitStatus("reporting "+parts[0], func(s edge.Status) bool { return strings.Contains(strings.Join(s.Problems, "\n"), parts[0]) })
	g.contains("the problems", strings.Join(g.edge.Status().Problems, "\n"), parts...)
}

// rejects returns the gateway's own list, as JSON Lines.
func (g *gateway) rejects() string {
	request, response := httptest.NewRequestWithContext(g.t.Context(), "GET", "http://127.0.0.1:7402/rejects", nil), httptest.NewRecorder()
	request.RemoteAddr = "127.0.0.1:1"
	g.edge.Handler().ServeHTTP(response, request)
	return response.Body.String()
}
