package system

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/pgtest"
)

const (
	roundInterval   = 250 * time.Millisecond
	roundsPerWindow = 20
	// Every gateway also has readings of so many shared devices, whose results are gathered from all partitions.
	sharedDevices = 4
)

const clusterDatabase = `'connector' = 'jdbc', 'url' = '${DATABASE_URL}', 'username' = '` + pgtest.User + `', 'password' = '` + pgtest.Password + `'`

const clusterWindows = `SELECT device, window_start, COUNT(*) AS n, SUM(v) AS total, MIN(turn) AS earliest, MAX(turn) AS latest
FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '5' SECOND) GROUP BY device, window_start, window_end;`

const clusterJob = `SET 'sync.interval' = '500 ms';
CREATE TABLE readings (device STRING, ts TIMESTAMP(3), turn BIGINT, v BIGINT, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in', 'format' = 'json');
CREATE TABLE appended (device STRING, turn BIGINT, v BIGINT) WITH (` + clusterDatabase + `, 'table-name' = 'appended');
CREATE TABLE upserted (
  device STRING, began TIMESTAMP(3), n BIGINT, total BIGINT, earliest BIGINT, latest BIGINT, PRIMARY KEY (device, began) NOT ENFORCED
) WITH (` + clusterDatabase + `, 'table-name' = 'upserted');

CREATE MATERIALIZED VIEW windows AS ` + clusterWindows + `
CREATE MATERIALIZED VIEW devices AS
SELECT device, COUNT(*) AS spans, SUM(n) AS n, MAX(total) AS peak, MAX(latest) AS latest FROM windows GROUP BY device;
INSERT INTO appended SELECT device, turn, v FROM readings;
INSERT INTO upserted ` + clusterWindows

type sample struct {
	device   string
	round, v int
}

// load publishes rounds of readings at every gateway.
type load struct {
	// begun is the last round that has begun.
	begun atomic.Int64
	stop  func()
	// samples may be read after stop.
	samples []sample
}

func (c *cluster) startLoad() *load {
	ctx, cancel := context.WithCancel(c.t.Context())
	var publishing sync.WaitGroup
	l := &load{stop: func() { cancel(); publishing.Wait() }}
	c.t.Cleanup(l.stop)
	origin := time.Now().Truncate(roundsPerWindow * roundInterval).Add(-time.Minute)
	publishing.Go(func() {
		for round, ticks := 0, time.Tick(roundInterval); ctx.Err() == nil; round++ {
			l.begun.Store(int64(round))
			for _, n := range c.nodes {
				var messages []mqtttest.Message
				for i := range sharedDevices + 1 {
					s := sample{fmt.Sprint("shared", i), round, len(l.samples)}
					if i == sharedDevices {
						s.device = n.gatewayName
					}
					payload := fmt.Appendf(nil, `{"device":%q,"ts":%d,"turn":%d,"v":%d}`, s.device, origin.Add(time.Duration(round)*roundInterval).UnixMilli(), round, s.v)
					l.samples, messages = append(l.samples, s), append(messages, mqtttest.Message{Topic: "in", Payload: payload})
				}
				n.broker.Publish(c.t, messages...)
			}
			<-ticks
		}
	})
	return l
}

// answers returns the rows that the two views and the appended table must have, each sorted.
func (l *load) answers() (windows, devices, appended []string) {
	type window struct{ n, total, earliest, latest int }
	all := map[string]map[int]window{}
	for _, s := range l.samples {
		if all[s.device] == nil {
			all[s.device] = map[int]window{}
		}
		w, known := all[s.device][s.round/roundsPerWindow]
		if !known {
			w.earliest = s.round
		}
		all[s.device][s.round/roundsPerWindow] = window{w.n + 1, w.total + s.v, w.earliest, s.round}
		appended = append(appended, fmt.Sprintf("%s,%d,%d", s.device, s.round, s.v))
	}
	for device, spans := range all {
		var n, peak, latest int
		for w := range maps.Values(spans) {
			n, peak, latest = n+w.n, max(peak, w.total), max(latest, w.latest)
			windows = append(windows, fmt.Sprintf("%s,%d,%d,%d,%d", device, w.n, w.total, w.earliest, w.latest))
		}
		devices = append(devices, fmt.Sprintf("%s,%d,%d,%d,%d", device, len(spans), n, peak, latest))
	}
	return slices.Sorted(slices.Values(windows)), slices.Sorted(slices.Values(devices)), slices.Sorted(slices.Values(appended))
}

// sortedRows drops the header of CSV.
func sortedRows(csv string) []string {
	_, rows, _ := strings.Cut(csv, "\n")
	return slices.Sorted(strings.FieldsSeq(rows))
}
