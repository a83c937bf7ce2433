package system

import (
	"fmt"
	"testing"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

// The job is that of docs/replies.md.
const fleetsPeak = `
CREATE TABLE meters (meter STRING, watts BIGINT, gateway STRING METADATA)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'meters/+', 'format' = 'json');

CREATE TABLE peaks (gateway STRING, meter STRING, watts BIGINT, PRIMARY KEY (gateway, meter) NOT ENFORCED)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'peaks/{meter}', 'gateway.column' = 'gateway', 'priority' = 'true');

INSERT INTO peaks
SELECT gateway, meter, watts FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY watts DESC) AS place FROM meters) WHERE place = 1;
`

func TestRepliesThroughKills(t *testing.T) {
	t.Parallel()
	job := write(t, "peak.sql", fleetsPeak)
	contains(t, start(t, nil, "blinklist", "check", job).output(), "from the cloud through the gateway that gateway names", "it needs ${MQTT_URL}")
	c, northBroker, southBroker := startCloud(t, "--job", job), mqtttest.Mosquitto(t), mqtttest.Mosquitto(t)
	north, south := c.join("north", northBroker, "blinklist-edge"), c.join("south", southBroker, "blinklist-edge")
	inNorth, inSouth := northBroker.Subscribe(t, "peaks/#"), southBroker.Subscribe(t, "peaks/#")
	measure := func(broker *mqtttest.Server, meter string, watts int) {
		broker.Publish(t, mqtttest.Message{Topic: "meters/x", Payload: fmt.Appendf(nil, `{"meter":%q,"watts":%d}`, meter, watts)})
	}
	expect := func(from <-chan mqtttest.Message, want string) {
		t.Helper()
		await(t, want, func() string {
			select {
			case m := <-from:
				return m.Topic + " " + string(m.Payload)
			default:
				return ""
			}
		})
	}
	measure(northBroker, "oven/1\u0085", 900)
	expect(inNorth, `peaks/oven%2f1%c2%85 {"gateway":"north","meter":"oven/1`)
	c.awaitRow("SELECT delivered_rows FROM _sinks", `{"delivered_rows":1}`)

	north.kill()
	measure(southBroker, "kiln", 4000)
	expect(inSouth, `peaks/kiln {"gateway":"south","meter":"kiln","watts":4000,"_change":null,"_id":"`)
	c.awaitRow("SELECT gateway, waiting_rows FROM _replies", `{"gateway":"north","waiting_rows":1}`)
	contains(t, get(c.http, "/metrics"), `blinklist_cloud_sink_waiting_rows{sink="peak.peaks"} 1`)
	c.terminate()
	c.start(t)
	north.start(t)
	expect(inNorth, `"watts":null,"_change":"deleted"`)
	c.awaitRow("SELECT waiting_rows, delivered_rows FROM _sinks", `{"waiting_rows":0,"delivered_rows":3}`)
	contains(t, start(t, nil, "blinklist-edge", "status", "--data", north.dir).output(), "replies  peak.peaks: 1 written")
	contains(t, get(south.http, "/metrics"), `blinklist_edge_replies_total{table="peak.peaks"} 1`)
	if len(inNorth)+len(inSouth) > 0 {
		t.Errorf("%d and %d more replies came", len(inNorth), len(inSouth))
	}
}
