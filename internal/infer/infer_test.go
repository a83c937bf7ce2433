package infer

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/local"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/sparkplugtest"
)

func mustHave(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("%s is missing from\n%s", part, text)
		}
	}
}

func fileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "it's.txt")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// runs infers a job and runs it, and then selects every column, as only those that are read can give rejects.
func runs(t *testing.T, r Request) (job, rows string) {
	t.Helper()
	r.Offered = standard.Connectors()
	job, err := Job(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{job, job + "SELECT * FROM it_s;"} {
		compiled, lookups, err := local.Compile(r.Offered, "job.sql", text)
		if err != nil {
			t.Fatal(err)
		}
		var out, warnings strings.Builder
		if err := local.Run(t.Context(), compiled, lookups, "jsonl", "auto", &out, &warnings); err != nil || strings.Contains(warnings.String(), "rejects") {
			t.Fatalf("%s\n%v\n%s", text, err, &warnings)
		}
		rows = out.String()
	}
	return job, rows
}

func TestFiles(t *testing.T) {
	var manyKeys, keyed strings.Builder
	for i := range 2 * maxKeys {
		fmt.Fprintf(&manyKeys, `"k%d":1,`, i)
		fmt.Fprintf(&keyed, `{"by":{"id%d":1}}`+"\n", i%20*(i/380))
	}
	type parts = []string
	for name, c := range map[string]struct {
		content string
		want    parts
	}{
		"as in Beijing": {
			"\"No\",\"year\",\"month\",\"day\",\"hour\",\"PM2.5\",\"wd\",\"station\"\r\n1,2013,3,1,0,4,\"N\",\"a\"\r\n2,2013,3,1,1,NA,NA,\"a\"\r\n3,2013,3,1,2,0.5,\"E\",\"a\"\r\n",
			parts{"`PM2.5` DOUBLE", "No BIGINT", `"event_time":"2013-03-01T02:00:00`, "GROUP BY station,"},
		},
		"from a German spreadsheet": {
			"Messwerte, Januar;;;\r\n;;;\r\nOrt;Zeit;Wert;\r\n;;[m];\r\nK\xf6ln;31.01.2024 13:04;1.234,5;\r\nUlm;01.02.2024 08:00;2;\r\nSumme;;1.236,5;\r\n",
			parts{`{"Ort":"Köln","Zeit":"2024-01-31T13:04:00.000Z","Wert":1234.5}`, "WATERMARK FOR Zeit", "names no zone"},
		},
		"no header":       {"sep=|\nReport||\n\n007|true|2024-01-02|\n8|FALSE|2024-01-03|\n", parts{`"field_1":"007","field_2":true,"field_3":"2024-01-02"`, "field_3 DATE"}},
		"two meanings":    {"d;n\n01/02/2024;1.234\n02/02/2024;5\n", parts{"d STRING", "n STRING", "csv.date-order=dmy or", "csv.decimal-separator=. or"}},
		"only text":       {"a,b\nx,y\n", parts{`{"a":"x","b":"y"}`, "taken for a header"}},
		"one column":      {"temp\n1\n2.5\n", parts{"temp DOUBLE"}},
		"odd header":      {",a,a,from,x`y\n0,1,2,3,4\n1,1,2,3,4\n", parts{"{\"from\":3,\"x`y\":4}", "Field 2 is left out"}},
		"trailing commas": {"a,b\n1,2,\n3,4,\n", parts{`{"a":3,"b":4}`}},
		"big ids": {
			`{"id":9007199254740992,"n":18446744073709551615}` + "\n" + `{"id":9007199254740993,"n":1}`,
			parts{"id BIGINT", "n DECIMAL(38, 0)", `{"id":9007199254740993,`},
		},
		"mixed values": {
			`{"v":1}` + "\n" + `{"v":2.5}` + "\n" + `{"v":"3.5"}` + "\n" + `{"v":"N"}` + "\n" + `{"v":null}` + "\n{}",
			parts{`{"v":"3.5","v_number":3.5}`, `{"v":"N","v_number":null}`},
		},
		"nearly numbers": {"a,b,c\n1,13:30,2024-01-02\n(2),45:10,0000-00-00\n", parts{`a is text, as "(2)"`, "a STRING, b STRING, c STRING )"}},
		"times": {
			`[{"ts":"2021-01-02T09:09:44"},{"ts":"2021-01-02 09:09:44.123456789+08:00"},{"ts":1631186545.04},{"ts":1631186545040},` +
				`{"ts":1631186545040000},{"ts":1631186545040000000,"serial":1631186545}]`,
			parts{"ts TIMESTAMP(6)", "WATERMARK FOR ts", "serial BIGINT"},
		},
		"pretty and nested": {
			"[\n {\n  \"m\": {\"at\": \"2024-01-02T03:04:05Z\", \"id\": \"a\"},\n  \"rx\": [{\"snr\": 1}, {\"snr\": 1.5}], \"x\": 1\n },\n" +
				` {"m": {"at": "2024-01-02T03:04:06Z", "id": "b"}, "rx": [], "x": {"y": []}}]`,
			parts{"rx ARRAY<ROW<snr DOUBLE>>", "x JSON", "event_time AS m.at", "GROUP BY m.id"},
		},
		"any key": {
			"{\"a`;--\":1,\"\":2,\"x\\n--\":3,\"interval\":4,\"current_date\":5,\"primary\":6,\"watermark\":7,\"window_start\":8,\"ts\":1700000000,\"other_keys\":9,\"row\":{\"\":1}}",
			parts{`"other_keys_":"{\"\":2,\"x\\n--\":3}"`, "\"a`;--\":1", `"interval":4,"current_date":5`},
		},
		"too deep":      {strings.Repeat(`{"a":`, 60) + "1" + strings.Repeat("}", 60), parts{"ROW<a JSON>"}},
		"too many keys": {"{" + manyKeys.String() + `"z":1}`, parts{"k199 BIGINT, other_keys JSON"}},
		"keys are data": {keyed.String(), parts{"`by` JSON"}},
		"line protocol": {"cpu,host=a load=0.5,n=3i 1700000000000000000\n", parts{"'influx'", "load DOUBLE", "WATERMARK FOR _time"}},
	} {
		t.Run(name, func(t *testing.T) {
			job, rows := runs(t, Request{Source: fileWith(t, c.content)})
			mustHave(t, job+rows, c.want...)
		})
	}
}

func TestWholeNumbersWidenUnlessAllWereSeen(t *testing.T) {
	job, rows := runs(t, Request{Source: fileWith(t, "id,temp\n1,20\n2,21\n3,21.5\n"), Samples: 3})
	mustHave(t, job+rows, "id BIGINT, temp DOUBLE", "From the first 3", `"temp":21.5`)
}

func TestOptionsSettleADoubt(t *testing.T) {
	_, rows := runs(t, Request{Source: fileWith(t, "d,n\n01/02/2024,1\n"), Options: connectors.Options{"csv.date-order": "mdy"}})
	mustHave(t, rows, `"d":"2024-01-02"`)
}

func TestMistakes(t *testing.T) {
	for want, r := range map[string]Request{
		"has no records":        {Source: fileWith(t, "\n")},
		"save it as CSV":        {Source: fileWith(t, "PK\x03\x04")},
		"put a pattern in":      {Source: "a.csv", Filters: []string{"b.csv"}},
		"there is no format":    {Source: fileWith(t, "1"), Options: connectors.Options{"format": "xml"}},
		"start the URL with":    {Source: "mqt://me:secret@127.0.0.1"},
		"take messages away":    {Source: "mqtt://127.0.0.1", Filters: []string{"a; $share/g/b"}},
		"no record is json":     {Source: fileWith(t, `{"a":}`)},
		"'csv.date-order': exp": {Source: fileWith(t, "a,b\n1,2"), Options: connectors.Options{"csv.date-order": "x"}},
	} {
		r.Offered = standard.Connectors()
		if _, err := Job(t.Context(), r); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

var devices = [][2]string{
	{"tele/dev1/SENSOR", `{"Time":"2024-01-31T13:04:05","SHT3X-0x44":{"Temperature":17.1}}`},
	{"tele/dev2/SENSOR", `{"Time":"2024-01-31T13:04:06","SHT3X-0x44":{"Temperature":17}}`},
	{"tele/dev1/LWT", "Online"},
	{"shelly/status", `{"switch:0":{"apower":3,"output":true}}`},
	{"zigbee2mqtt/hall", `{"battery":100,"linkquality":80}`},
	{"zigbee2mqtt/attic", `{"battery":90,"linkquality":60,"contact":true}`},
	{"zigbee2mqtt/bridge", `{"state":"online"}`},
	{"esp/sensor/temp/state", "21.5"},
	{"esp/sensor/rh/state", "40"},
	{"v3/app/devices/d1/up", `{"received_at":"2024-01-31T13:04:05.123456789Z","f_cnt":1,"rx":[{"snr":7},{"snr":7.5}]}`},
	{"v3/app/devices/d1/up", `{"received_at":"2024-01-31T13:04:06Z","rx":[{}]}`},
	{"batch", `[{"ts":1700000000,"v":1},{"ts":1700000001,"v":2}]`},
	{"senml/a", `[{"bn":"urn:dev:1:","bt":1700000000,"n":"temp","v":1},{"n":"temp","t":1,"v":2}]`},
	{"telegraf/a/cpu", "cpu,host=a load=0.5 1700000000000000000"},
	{"senml/b", "\x81\xa2\x00\x61x\x02\x01"},
	{"spBv1.0/plant/NBIRTH/n1", string(sparkplugtest.Payload(1700000000000, 0, sparkplugtest.BdSeq(0),
		sparkplugtest.Metric(sparkplugtest.Name("temp"), sparkplugtest.Type(10), sparkplugtest.Double(1.5))))},
	{"cbor/a", "\xa1\x61x\x01"},
	{"meter/a", "m1;2024-01-31 13:04:05;1,5"},
}

// fromMosquitto publishes messages once infer listens.
func fromMosquitto(t *testing.T, broker *mqtttest.Server, r Request, messages [][2]string) (job, notes string, err error) {
	t.Helper()
	r.Offered, r.Dial, r.Samples, r.Listen = standard.Connectors(), new(net.Dialer).DialContext, len(messages), time.Minute
	listening, done := make(chan struct{}), make(chan struct{})
	r.Note = func(text string) {
		if notes += text + "\n"; strings.HasPrefix(text, "listening") {
			close(listening)
		}
	}
	go func() {
		defer close(done)
		job, err = Job(t.Context(), r)
	}()
	select {
	case <-listening:
		var all []mqtttest.Message
		for _, m := range messages {
			all = append(all, mqtttest.Message{Topic: m[0], Payload: []byte(m[1])})
		}
		broker.Publish(t, all...)
		<-done
	case <-done:
	}
	return job, notes, err
}

// mustReadOnce holds that each message gives rows in exactly one table, and no rejects.
func mustReadOnce(t *testing.T, job string, messages [][2]string) {
	t.Helper()
	compiled, _, err := local.Compile(standard.Connectors(), "job.sql", job)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range messages {
		tables := 0
		for _, source := range compiled.Sources {
			for i := range source.Table.Read {
				source.Table.Read[i] = true
			}
			reader, err := ingest.NewReader(source, os.LookupEnv, ingest.Gateway{}, func(_ int, r rejects.Reject) { t.Errorf("%s: %s", m[0], r.Reason) })
			if err != nil {
				t.Fatal(err)
			}
			for filter := range strings.SplitSeq(source.Table.Options["topic"], ";") {
				if mqtttest.Matches(filter, m[0]) {
					message := connectors.Message{Topic: []byte(m[0]), Payload: []byte(m[1]), Size: len(m[1])}
					reader.Read([]connectors.Message{message}, 1700000000e6, func(b *column.Batch) { tables += min(b.Len, 1) })
				}
			}
		}
		if tables != 1 {
			t.Errorf("%s is in %d tables of\n%s", m[0], tables, job)
		}
	}
}

func TestBroker(t *testing.T) {
	broker := mqtttest.Mosquitto(t)
	strays := [][2]string{{"a/${HOME}", "1"}, {"a;b", "1"}, {"blob", "\xff\xfe\xfd"}}
	job, notes, err := fromMosquitto(t, broker, Request{Source: strings.Replace(broker.URL, "://", "://me:secret@", 1)}, append(strays, devices...))
	if err != nil {
		t.Fatal(err)
	}
	mustReadOnce(t, job, devices)
	mustHave(t, job, "'${MQTT_URL}'", "'tele/+/SENSOR'", "`SHT3X-0x44` ROW<Temperature DOUBLE>", "topic_1 STRING METADATA FROM 'topic.1'", "`switch:0` ROW<",
		"'zigbee2mqtt/attic;zigbee2mqtt/hall'", "WATERMARK FOR arrived", "'esp/sensor/+/state', 'format' = 'raw'", "reading DOUBLE", "add a DEFAULT",
		"'senml'", "'senml-cbor'", "'influx'", "'cbor'", "'spBv1.0/plant/#', 'format' = 'sparkplug-b'", "'csv.decimal-separator' = ','")
	mustHave(t, notes, "passed over 2", `left out "blob"`)
	if strings.Contains(job+notes, "secret") {
		t.Errorf("the password is in\n%s%s", job, notes)
	}

	r := Request{Source: broker.URL, Filters: []string{"tele/+/SENSOR"}, Options: connectors.Options{"username": "me", "password": "secret"}}
	if job, _, err = fromMosquitto(t, broker, r, devices[:1]); err != nil || strings.Contains(job, "secret") {
		t.Fatal(job, err)
	}
	mustHave(t, job, "'tele/+/SENSOR'", "'password' = '${MQTT_PASSWORD}'")
}

func TestSilentBroker(t *testing.T) {
	broker := mqtttest.NewBroker()
	defer broker.Close()
	_, err := Job(t.Context(), Request{Source: "mqtt://broker", Dial: broker.Dial, Note: func(string) {}})
	if err == nil || !strings.Contains(err.Error(), `no message came on "#"`) {
		t.Errorf("got %v", err)
	}
}
