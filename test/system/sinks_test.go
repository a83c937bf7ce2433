package system

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors/connectortest"
	"github.com/blinklist/blinklist/internal/mqtttest"
)

// destination is a real system that a sink is tested against.
type destination struct {
	connectortest.Destination
	// interrupt returns a channel that is closed when the next write has come so many steps, from 1, and
	// has yet to learn of the last. The write is then held up until resume. See relay.interrupt.
	interrupt func(step int) (reached <-chan struct{}, resume func())
	// steps are those at which the cloud is killed. They should include the one at which a write takes effect.
	steps []int
}

// exercise runs the suite that every sink passes, and then the sink in a real cloud.
func exercise(t *testing.T, d destination) {
	t.Run("suite", func(t *testing.T) { connectortest.TestSink(t, d.Destination) })
	for keyed, can := range map[bool]bool{false: d.Connector.Sink.Appends, true: d.Connector.Sink.Upserts} {
		if can {
			t.Run(fmt.Sprint("kills and an outage/keyed=", keyed), func(t *testing.T) { throughKillsAndAnOutage(t, d, keyed) })
		}
	}
}

const sinkJob = `SET 'sync.interval' = '100 ms';
CREATE TABLE readings (device STRING, ts TIMESTAMP(3), v BIGINT) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in', 'format' = 'json');
CREATE MATERIALIZED VIEW counted AS SELECT COUNT(*) AS n FROM readings;
INSERT INTO target SELECT * FROM readings;`

func throughKillsAndAnOutage(t *testing.T, d destination, keyed bool) {
	const rowsPerRound = 50
	broker, target := mqtttest.Mosquitto(t), d.Target(t, fmt.Sprint("killed", keyed), keyed)
	c := startCloud(t, "--job", write(t, "job.sql", d.Table("target", target, keyed)+sinkJob))
	c.join("north", broker, "blinklist-edge")
	var want []connectortest.Reading
	published, began := int64(0), time.Now().Add(-time.Minute)
	publish := func() {
		var messages []mqtttest.Message
		for range rowsPerRound {
			published++
			r := connectortest.Reading{Device: fmt.Sprint("d", published%70), Time: began.Add(time.Duration(published) * time.Millisecond), Value: published}
			want = append(slices.DeleteFunc(want, func(old connectortest.Reading) bool { return keyed && old.Device == r.Device }), r)
			messages = append(messages, mqtttest.Message{Topic: "in", Payload: fmt.Appendf(nil, `{"device":%q,"ts":%d,"v":%d}`, r.Device, r.Time.UnixMilli(), r.Value)})
		}
		broker.Publish(t, messages...)
	}
	// Once nothing waits, no repeat is still to come.
	settle := func() {
		t.Helper()
		c.awaitRow("SELECT n, waiting_rows, refused_rows, problem FROM counted, _sinks", fmt.Sprintf(`{"n":%d,"waiting_rows":0,"refused_rows":0,"problem":null}`, published))
		target.Await(t, want)
	}
	publish()
	settle()

	for _, step := range d.steps {
		reached, resume := d.interrupt(step)
		publish()
		select {
		case <-reached:
		case <-time.After(patience):
			t.Fatalf("no write came to its step %d", step)
		}
		c.kill()
		resume()
		c.start(t)
		settle()
	}

	d.SetDown(true)
	publish()
	c.awaitRow("SELECT n, waiting_rows > 0 AS waits, problem IS NOT NULL AS fails FROM counted, _sinks", fmt.Sprintf(`{"n":%d,"waits":true,"fails":true}`, published))
	d.SetDown(false)
	settle()
}

// inbox gathers JSON payloads, as a reader would that drops repeats by their _id.
type inbox struct {
	mutex    sync.Mutex
	ids      map[string]bool
	readings []connectortest.Reading
}

func (b *inbox) take(t testing.TB, payload []byte) {
	var row struct {
		ID     string `json:"_id"`
		Device string
		TS     time.Time
		V      int64
	}
	if err := json.Unmarshal(payload, &row); err != nil {
		t.Errorf("%q: %v", payload, err)
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.ids == nil {
		b.ids = map[string]bool{}
	}
	if row.ID == "" || !b.ids[row.ID] {
		b.ids[row.ID], b.readings = true, append(b.readings, connectortest.Reading{Device: row.Device, Time: row.TS, Value: row.V})
	}
}

func (b *inbox) read() []connectortest.Reading {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.readings)
}
