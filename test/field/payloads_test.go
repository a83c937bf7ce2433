package field

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

// payloadCase is a table t, messages of the form "topic payload", and a view's rows in any order.
type payloadCase struct {
	columns, options string
	messages         []string
	view, want       string
	// rejects are the starts of their reasons.
	rejects []string
}

func under(topic string, payloads ...string) (messages []string) {
	for _, payload := range payloads {
		messages = append(messages, topic+" "+payload)
	}
	return messages
}

const asJSON = "'format' = 'json'"

var payloadCases = map[string]payloadCase{
	"large ids": {
		columns: "id BIGINT", options: asJSON, messages: under("in/d", `{"id":9007199254740992}`, `{"id":9007199254740993}`),
		view: "SELECT id, COUNT(*) AS n FROM t GROUP BY id", want: "9007199254740992,1; 9007199254740993,1",
	},
	"mixed values": {
		columns: "v DOUBLE, k INT", options: asJSON,
		messages: under("in/d", `{"v":1,"k":1}`, `{"v":2.5,"k":1}`, `{"v":"3.5","k":1}`, `{"v":"N","k":1}`, `{"v":null,"k":1}`, `{"k":1}`),
		view:     "SELECT SUM(v) AS total, COUNT(v) AS n, SUM(k) AS others FROM t", want: "7.0,3,6", rejects: []string{`column v: "N"`},
	},
	"spellings of a time": {
		columns: "ts TIMESTAMP(3)", options: asJSON,
		messages: under("in/d", `{"ts":"2021-09-09T11:22:25"}`, `{"ts":"2021-09-09 11:22:25.04"}`, `{"ts":"2021-09-09T11:22:25.040000009Z"}`,
			`{"ts":"2021-09-09T19:22:25.040+08:00"}`, `{"ts":1631186545.04}`, `{"ts":1631186545040}`, `{"ts":1631186545040000}`, `{"ts":1631186545040000000}`),
		view: "SELECT ts, COUNT(*) AS n FROM t GROUP BY ts", want: "2021-09-09T11:22:25.000Z,1; 2021-09-09T11:22:25.040Z,7",
	},
	"a declared zone and unit": {
		columns: "ts TIMESTAMP(0)", options: asJSON + ", 'json.time-zone' = '+08:00', 'json.timestamp-unit' = 's'",
		messages: under("in/d", `{"ts":"2021-09-09T19:22:25"}`, `{"ts":1631186545}`, `{"ts":1631186545040}`),
		view:     "SELECT MIN(ts) AS least, MAX(ts) AS most, COUNT(ts) AS n FROM t", want: "2021-09-09T11:22:25Z,2021-09-09T11:22:25Z,2",
		rejects: []string{`column ts: "1631186545040" is not a plausible time`},
	},
	"levels of the topic": {
		columns: "v INT, floor INT METADATA FROM 'topic.1', device STRING METADATA FROM 'topic.-1', unread DATE METADATA FROM 'topic.0'," +
			"fourth STRING METADATA FROM 'topic.3'", options: asJSON,
		messages: []string{`in/3/a {"v":1}`, `in/3/a {"v":2}`, `in/roof/b {"v":4}`, `in/4//c [{"v":8},{"v":16}]`},
		view:     "SELECT floor, device, fourth, SUM(v) AS total FROM t GROUP BY floor, device, fourth", want: ",b,,4; 3,a,,3; 4,c,c,24",
		rejects: []string{`metadata 'topic.1': "roof" is not a valid INT`},
	},
	"defaults": {
		columns: "v INT DEFAULT 0, up ROW<ok BOOLEAN DEFAULT FALSE>", options: asJSON,
		messages: under("in/d", `{"v":3,"up":{"ok":true}}`, `{"up":{}}`, `{"up":{}}`, `{"v":"N","up":{}}`, `{"v":null}`),
		view:     "SELECT up.ok AS ok, COUNT(*) AS n, COUNT(v) AS known FROM t GROUP BY up.ok", want: ",1,0; false,3,2; true,1,1",
		rejects: []string{`column v: "N"`},
	},
	"an array of readings with keys that vary": {
		columns: "k STRING, rest JSON METADATA FROM 'payload.undeclared'", options: asJSON,
		messages: under("in/d", `[{"k":"a","co2":400},{"k":"a","co2":600,"voc":nan},{"k":"b"}]`),
		view:     "SELECT k, SUM(JSON_VALUE(rest, 'lax $.co2' RETURNING INT)) AS co2, MIN(rest) AS one FROM t GROUP BY k", want: "a,1000,{co2:400}; b,,{}",
		rejects: []string{`column rest: "nan"`},
	},
	"bare values and their arrival": {
		columns: "v DOUBLE, ts TIMESTAMP(0) METADATA FROM 'timestamp'", options: "'format' = 'raw'", messages: under("in/d", "21.5", "-1.5\n", "nan", ""),
		view: "SELECT ts, SUM(v) AS total, COUNT(*) AS n FROM t GROUP BY ts", want: "2026-03-01T10:01:00Z,20.0,3",
		rejects: []string{`column v: "nan"`, "the payload is empty"},
	},
	"SenML with base names and relative times": {
		columns: "n STRING, t TIMESTAMP(0), v DOUBLE", options: "'format' = 'senml'",
		messages: under("in/d", `[{"bn":"d/","bt":-30,"n":"a","v":1},{"n":"b","t":10,"v":2},{"bt":1772359200,"n":"c","v":3}]`),
		view:     "SELECT n, t, v FROM t", want: "d/a,2026-03-01T10:00:30Z,1.0; d/b,2026-03-01T10:00:40Z,2.0; d/c,2026-03-01T10:00:00Z,3.0",
	},
	"line protocol": {
		columns: "room STRING, co2 INT, _time TIMESTAMP(0)", options: "'format' = 'influx'",
		messages: under("in/d", "air,room=a co2=400i 1772359200000000000\nair,room=b co2=500i", "air,room=c"),
		view:     "SELECT room, co2, _time FROM t", want: "a,400,2026-03-01T10:00:00Z; b,500,2026-03-01T10:01:00Z", rejects: []string{"invalid line protocol in line 1"},
	},
	"CBOR": {
		columns: "v INT, ts TIMESTAMP(0)", options: "'format' = 'cbor'", messages: under("in/d", "\xa2\x61v\x18\xff\x62ts\xc1\x1a\x51\x4b\x67\xb0", "\xa1\xff"),
		view: "SELECT v, ts FROM t", want: "255,2013-03-21T20:04:00Z", rejects: []string{"invalid CBOR at byte 1"},
	},
}

func (g *gateway) publishLines(messages []string) {
	for _, message := range messages {
		topic, payload, _ := strings.Cut(message, " ")
		g.broker.Publish(mqtttest.Message{Topic: topic, Payload: []byte(payload)})
	}
}

func (c payloadCase) job() string {
	return fmt.Sprintf(`CREATE TABLE t (%s) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', %s);
		CREATE MATERIALIZED VIEW result AS %s;`, c.columns, c.options, c.view)
}

func TestPayloadsAtEveryCutAndInHistory(t *testing.T) {
	const ordered = "SELECT * FROM result ORDER BY 1 NULLS FIRST"
	for name, c := range payloadCases {
		for _, cut := range cuts {
			t.Run(name+" "+cut, func(t *testing.T) {
				simulate(t, c.job(), func(t *testing.T, f *fleet) {
					g := f.joinAt("north", cut)
					g.expectCuts("result " + cut)
					f.pass(dawn.Add(60500 * time.Millisecond).Sub(f.now()))
					g.link(0, 0) // so that the rows are read long after they came, and again in a replay
					g.publishLines(c.messages)
					g.awaitAcks()
					g.cutPower()
					f.pass(time.Minute)
					g.link(1, 1)
					g.start()
					f.await(ordered, c.want)
					f.await("SELECT COUNT(*) FROM _rejects WHERE kind <> 'clock'", fmt.Sprint(len(c.rejects)))
					for _, start := range c.rejects {
						f.expect("SELECT COUNT(*) FROM _rejects WHERE reason LIKE '"+strings.ReplaceAll(start, "'", "''")+"%'", "1")
					}
					decoded := strings.Replace(c.view, "FROM t", "FROM t WHERE _decoded", 1)
					if got := g.local("2020-01-01", "2030-01-01", decoded+" ORDER BY 1 NULLS FIRST"); got.rows != c.want {
						t.Errorf("history gives %+v, want %s", got, c.want)
					}
				})
			})
		}
	}
}

func TestTimesThatCountFromTheArrivalAreCorrectedWithIt(t *testing.T) {
	for name, c := range map[string]payloadCase{
		"senml":  {columns: "v INT, t TIMESTAMP(3), ts AS t", messages: under("in/d", `[{"t":-1,"v":1}]`)},
		"influx": {columns: "v INT, _time TIMESTAMP(3), ts AS _time", messages: under("in/d", "m v=1i")},
	} {
		c.columns, c.options = c.columns+", WATERMARK FOR ts AS ts", "'format' = '"+name+"'"
		c.view = "SELECT window_start, SUM(v) AS n FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end"
		for _, year := range []int{1970, 2150} {
			t.Run(fmt.Sprint(name, " ", year), func(t *testing.T) {
				simulate(t, c.job(), func(t *testing.T, f *fleet) {
					g := f.join("north")
					g.bootID = 7
					g.restartOffline(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).Sub(dawn))
					f.pass(dawn.Add(90 * time.Second).Sub(f.now()))
					g.publishLines(c.messages)
					g.awaitAcks()
					g.link(1, 1)
					f.await("SELECT window_start, n FROM result", "2026-03-01T10:01:00.000Z,1")
					g.publishLines(c.messages)
					f.await("SELECT EXTRACT(YEAR FROM MIN(window_start)), SUM(n) FROM result WHERE _complete", "2026,2")
				})
			})
		}
	}
}
