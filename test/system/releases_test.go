package system

import (
	"archive/zip"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

var recordFolders = flag.String("record-folders", "", "write testdata/folders-`RELEASE`.zip, which later releases must open")

// Its results never expire, so the folders are good for as long as there are releases.
const storedJob = `SET 'sync.interval' = '100 ms'; SET 'retention' = '36500 d'; SET 'table.exec.source.idle-timeout' = '0';
CREATE TABLE readings (device STRING, ts TIMESTAMP(3), v BIGINT, gateway STRING METADATA, WATERMARK FOR ts AS ts)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', 'format' = 'json', 'gateway.key' = 'device');
CREATE MATERIALIZED VIEW minutes AS SELECT window_start, COUNT(*) AS n, SUM(v) AS total, COUNT(DISTINCT device) AS devices
FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end;
CREATE MATERIALIZED VIEW steps AS SELECT device, ts, v - LAG(v) OVER (PARTITION BY device ORDER BY ts) AS step FROM readings;
CREATE MATERIALIZED VIEW peak AS SELECT MAX(v) AS v FROM readings;`

const storedTotals = "SELECT SUM(n) AS n, SUM(total) AS total, MAX(devices) AS devices FROM minutes"

// storedReadings are a second apart, with the values first, first+1 and so on.
func storedReadings(device string, first, count int) (messages []mqtttest.Message) {
	for v := first; v < first+count; v++ {
		messages = append(messages, mqtttest.Message{Topic: "in/" + device, Payload: fmt.Appendf(nil, `{"device":%q,"ts":%d,"v":%d}`, device, 1_700_000_000+v, v)})
	}
	return messages
}

// keyed has the flags of a program whose folder is encrypted with the key beside it.
func keyed(dir string) []string { return []string{"--encryption-key-file", dir + ".key"} }

// The cloud has a commit and segments after it, a former view, a token and a setting. Each gateway has a checkpoint, a
// backlog, and messages that only its journal holds. One of them and the cloud are encrypted, and all were killed.
func TestRecordFolders(t *testing.T) {
	if *recordFolders == "" {
		t.Skip("needs -record-folders")
	}
	all := t.TempDir()
	for _, name := range []string{"cloud", "south"} {
		start(t, nil, "blinklist", "encryption-key", "create", filepath.Join(all, name+".key")).output()
	}
	c := storedCloud(t, all)
	c.cli("job", "apply", write(t, "stored.sql", storedJob)).output()
	must(t, os.WriteFile(filepath.Join(all, "reader.token"), []byte(c.cli("token", "create", "reader", "--role", "read-only").output()), 0o600))
	c.cli("settings", "set", "--gateway", "south", "--offload", "raw").output()
	brokers, gateways := map[string]*mqtttest.Server{}, map[string]*gateway{}
	for _, name := range []string{"north", "south"} {
		brokers[name] = mqtttest.Mosquitto(t)
		gateways[name] = storedGateway(t, c, all, name, brokers[name], "--join", c.cli("gateway", "invite", name).output())
	}
	round := func(first int) {
		for name, g := range gateways {
			brokers[name].Publish(t, storedReadings(name, first, 100)...)
			await(t, fmt.Sprintf(`blinklist_edge_messages_total{table="stored.readings"} %d`, first+100), func() string { return get(g.http, "/metrics") })
		}
	}
	round(0)
	c.awaitRow("SELECT SUM(n) AS n FROM minutes", `{"n":200}`)
	c.cli("job", "apply", write(t, "stored.sql", strings.Replace(storedJob, "MAX(v) AS v", "MIN(v) AS v", 1))).output()
	c.awaitRow("SELECT behind FROM _jobs", `{"behind":0}`)
	c.terminate()
	c.start(t)
	round(100)
	c.awaitRow("SELECT SUM(n) AS n FROM minutes", `{"n":400}`)
	c.kill()
	round(200)
	for _, g := range gateways {
		g.terminate()
		g.command = append(g.command, "--sync-interval", "1h")
		g.start(t)
	}
	round(300)
	for name, g := range gateways {
		brokers[name].Stop() // the gateway commits what it has as the connection ends
		await(t, "503", func() string { return get(g.http, "/readyz") })
		g.kill()
	}

	must(t, os.MkdirAll("testdata", 0o750))
	file, err := os.Create(filepath.Join("testdata", "folders-"+*recordFolders+".zip"))
	must(t, err)
	archive := zip.NewWriter(file)
	must(t, errors.Join(archive.AddFS(os.DirFS(all)), archive.Close(), file.Close()))
}

func storedCloud(t *testing.T, all string) *cloud {
	dir := filepath.Join(all, "cloud")
	c := &cloud{dir: dir, listen: mqtttest.FreeAddress(t), http: mqtttest.FreeAddress(t), flags: keyed(dir)}
	c.start(t)
	token := start(t, nil, "blinklist", append([]string{"token", "start-up", "--data", dir}, c.flags...)...).output()
	c.env = []string{"BLINKLIST_URL=http://" + c.http, "BLINKLIST_TOKEN=" + token}
	return c
}

func storedGateway(t *testing.T, c *cloud, all, name string, broker *mqtttest.Server, flags ...string) *gateway {
	g := &gateway{dir: filepath.Join(all, name), http: mqtttest.FreeAddress(t), env: []string{"MQTT_URL=" + broker.URL}}
	if g.command = append([]string{"blinklist-edge", "run", "--data", g.dir, "--cloud", c.listen, "--http", g.http}, flags...); name == "south" {
		g.command = append(g.command, keyed(g.dir)...)
	}
	g.start(t)
	return g
}

func TestFoldersOfEachReleaseOpenWhole(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("testdata/folders-*.zip")
	if len(paths) == 0 {
		t.Fatal("there are no recorded folders")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := zip.OpenReader(path)
			must(t, err)
			all := t.TempDir()
			must(t, errors.Join(os.CopyFS(all, archive), archive.Close()))
			c := storedCloud(t, all)
			c.awaitRow(storedTotals, `{"n":400,"total":39800,"devices":2}`)
			c.awaitRow("SELECT v, (SELECT v FROM `peak@1`) AS former FROM peak", `{"v":100,"former":99}`)
			reader, err := os.ReadFile(filepath.Join(all, "reader.token"))
			must(t, err)
			contains(t, start(t, append(slices.Clone(c.env), "BLINKLIST_TOKEN="+string(reader)), "blinklist", "settings", "list").output(), "south", "raw")
			contains(t, c.cli("audit").output(), "gateway joined")

			for _, name := range []string{"north", "south"} {
				broker := mqtttest.Mosquitto(t)
				g := storedGateway(t, c, all, name, broker)
				broker.Publish(t, storedReadings(name, 400, 100)...)
				await(t, `{"n":500}`, func() string {
					return start(t, nil, "blinklist-edge", "query", "--http", g.http, "--format", "jsonl", "SELECT COUNT(*) AS n FROM readings").output()
				})
			}
			c.awaitRow(storedTotals, `{"n":1000,"total":249500,"devices":2}`)
			c.awaitRow("SELECT COUNT(*) AS n, SUM(step) AS steps FROM steps", `{"n":1000,"steps":998}`)
			c.awaitRow("SELECT COUNT(*) AS n FROM _rejects WHERE kind <> 'gap'", `{"n":0}`) // the brokers are new
		})
	}
}

// BLINKLIST_TEST_EARLIER is a folder with the two programs of another release. `make compat` builds the last one's.
func TestGatewayAndCloudOfDifferentReleases(t *testing.T) {
	earlier := os.Getenv("BLINKLIST_TEST_EARLIER")
	if earlier == "" {
		t.Skip("needs BLINKLIST_TEST_EARLIER")
	}
	for _, older := range []string{"blinklist", "blinklist-edge"} {
		for _, cut := range []string{"partials", "rows", "raw"} {
			t.Run(older+" at "+cut, func(t *testing.T) {
				t.Parallel()
				programs := map[string]string{"blinklist": "blinklist", "blinklist-edge": "blinklist-edge", older: filepath.Join(earlier, older)}
				c, broker := startCloudAs(t, programs["blinklist"], "--job", write(t, "stored.sql", storedJob)), mqtttest.Mosquitto(t)
				c.cli("settings", "set", "--offload", cut).output()
				c.join("north", broker, programs["blinklist-edge"])
				broker.Publish(t, storedReadings("north", 0, 500)...)
				c.awaitRow(storedTotals, `{"n":500,"total":124750,"devices":1}`)
				c.awaitRow("SELECT COUNT(*) AS n, SUM(step) AS steps FROM steps", `{"n":500,"steps":499}`)
				c.awaitRow("SELECT problems, rejects FROM _gateways", `{"problems":[],"rejects":0}`)
			})
		}
	}
}
