package system

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

type cloud struct {
	*process
	// program is "blinklist" if empty.
	program, dir, listen, http string
	flags, env                 []string
}

func startCloud(t testing.TB, flags ...string) *cloud { return startCloudAs(t, "", flags...) }

func startCloudAs(t testing.TB, program string, flags ...string) *cloud {
	t.Helper()
	c := &cloud{program: program, dir: t.TempDir(), listen: mqtttest.FreeAddress(t), http: mqtttest.FreeAddress(t), flags: flags}
	c.start(t)
	token, err := os.ReadFile(filepath.Join(c.dir, "admin.token"))
	must(t, err)
	c.env = []string{"BLINKLIST_URL=http://" + c.http, "BLINKLIST_TOKEN=" + string(token)}
	return c
}

func (c *cloud) start(t testing.TB) {
	t.Helper()
	c.process = start(t, []string{}, cmp.Or(c.program, "blinklist"), slices.Concat([]string{"cloud", "--data", c.dir, "--listen", c.listen, "--http", c.http}, c.flags)...)
	await(t, "200 OK", func() string { return get(c.http, "/readyz") })
}

func (c *cloud) cli(args ...string) *process { return start(c.t, c.env, "blinklist", args...) }

func (c *cloud) awaitRow(sql, want string) {
	c.t.Helper()
	await(c.t, want+"\n", func() string { return c.cli("query", "--format", "jsonl", sql).output() })
}

type gateway struct {
	*process
	dir, http    string
	command, env []string
}

// join starts a gateway by a command such as "blinklist-edge". Its settings come from the environment.
func (c *cloud) join(name string, broker *mqtttest.Server, command ...string) *gateway {
	c.t.Helper()
	g := &gateway{dir: c.t.TempDir(), http: mqtttest.FreeAddress(c.t), command: append(command, "run")}
	token := c.cli("gateway", "invite", name, "--label", "site=mill").output()
	g.env = []string{"MQTT_URL=" + broker.URL, "BLINKLIST_DATA=" + g.dir, "BLINKLIST_CLOUD=" + c.listen, "BLINKLIST_HTTP=" + g.http, "BLINKLIST_JOIN=" + token}
	g.start(c.t)
	return g
}

func (g *gateway) start(t testing.TB) {
	t.Helper()
	g.process = start(t, g.env, g.command[0], g.command[1:]...)
	await(t, "200 OK", func() string { return get(g.http, "/readyz") })
}

func temperatures(first, count int) []mqtttest.Message {
	messages := make([]mqtttest.Message, count)
	for i := range messages {
		messages[i] = mqtttest.Message{Topic: fmt.Sprint("sensors/", i%10), Payload: fmt.Appendf(nil, `{"temperature":%d,"n":%d}`, i%50, first+i)}
	}
	return messages
}

const counted = "SELECT SUM(n) AS n, MAX(peak) AS peak FROM minutes"

func TestMainJobThroughKillsAndRestarts(t *testing.T) {
	broker := mqtttest.Mosquitto(t)
	c := startCloud(t, "--job", "examples/sensors.sql")
	g := c.join("north", broker, "blinklist-edge")
	for round := range 3 {
		broker.Publish(t, temperatures(round*3000, 3000)...)
		if g.kill(); round == 1 {
			c.kill()
		}
		if g.start(t); round == 1 {
			c.start(t)
			contains(t, c.stderr.String(), "job sensors is unchanged")
		}
	}
	c.awaitRow(counted, `{"n":9000,"peak":49.0}`)

	// With no cloud, alerts still leave, and all else waits.
	c.terminate()
	alerts := broker.Subscribe(t, "alerts/#")
	broker.Publish(t, mqtttest.Message{Topic: "sensors/boiler", Payload: []byte(`{"temperature":99.5}`)}, mqtttest.Message{Topic: "sensors/x", Payload: []byte("???")})
	contains(t, string((<-alerts).Payload), `"topic":"sensors/boiler"`, `"temperature":99.5`, `"_id":"`)
	await(t, "payload 1;", func() string { return start(t, nil, "blinklist-edge", "status", "--data", g.dir).output() })
	g.terminate()
	g.start(t)
	contains(t, start(t, nil, "blinklist-edge", "status", "--http", g.http).output(), "north, ready", "DOWN", "9002 messages")
	contains(t, start(t, nil, "blinklist-edge", "rejects", "--data", g.dir).output(), "sensors/x", "???")
	contains(t, get(g.http, "/metrics"), `blinklist_edge_messages_total{table="sensors.readings"} 9002`, `blinklist_edge_rejects_total{kind="payload"} 1`)
	start(t, g.env, "blinklist-edge", "run").fails("in use by another process")

	c.start(t)
	c.awaitRow(counted, `{"n":9001,"peak":99.5}`)
	c.awaitRow("SELECT gateway, payload FROM _rejects WHERE kind = 'payload'", `{"gateway":"north","payload":"???"}`)
	contains(t, c.cli("gateway", "list").output(), "north", "connected", "site=mill")
	contains(t, get(c.http, "/metrics"), `blinklist_cloud_gateways{state="connected"} 1`, `blinklist_cloud_view_state_bytes{view="minutes"}`)

	c.cli("gateway", "remove", "north").output()
	await(t, "503 Service Unavailable\nlink: this gateway is not in the cloud's fleet", func() string { return get(g.http, "/readyz") })
}

func TestAlertThatIsTooLargeBlocksNoOther(t *testing.T) {
	broker := mqtttest.Mosquitto(t, "max_packet_size 150")
	g := startCloud(t, "--job", "examples/sensors.sql").join("north", broker, "blinklist-edge")
	alerts, hot := broker.Subscribe(t, "alerts/#"), []byte(`{"temperature":99}`)
	broker.Publish(t, mqtttest.Message{Topic: "sensors/" + strings.Repeat("x", 100), Payload: hot}, mqtttest.Message{Topic: "sensors/a", Payload: hot})
	contains(t, string((<-alerts).Payload), `"topic":"sensors/a"`)
	contains(t, get(g.http, "/rejects"), `"kind":"alert"`, "over the broker's limit of 150")
}

func TestStatusNamesAColumnThatNoPayloadHas(t *testing.T) {
	broker := mqtttest.Mosquitto(t)
	g := startCloud(t, "--job", "examples/sensors.sql").join("north", broker, "blinklist-edge")
	broker.Publish(t, mqtttest.Message{Topic: "sensors/a", Payload: []byte(`{"Temperature":21.5}`)})
	await(t, "no row has had a value for temperature;", func() string { return start(t, nil, "blinklist-edge", "status", "--data", g.dir).output() })
}

func TestGatewayRunsOnARM(t *testing.T) {
	for platform, emulator := range map[string]string{"arm64": "qemu-aarch64-static", "armv7": "qemu-arm-static"} {
		t.Run(platform, func(t *testing.T) {
			qemu, err := exec.LookPath(emulator)
			dist := os.Getenv("BLINKLIST_TEST_DIST")
			if missing := "needs " + emulator + ", and BLINKLIST_TEST_DIST set to the folder that `make dist` fills"; err != nil || dist == "" {
				if os.Getenv("CI") != "" {
					t.Fatal(missing)
				}
				t.Skip(missing)
			}
			program := filepath.Join(dist, "linux-"+platform, "blinklist-edge")
			info, err := os.Stat(program)
			must(t, err)
			if info.Size() >= 25e6 {
				t.Errorf("the binary has %d bytes, and must stay under 25 MB", info.Size())
			}
			broker := mqtttest.Mosquitto(t)
			c := startCloud(t, "--job", "examples/sensors.sql")
			g := c.join("north", broker, qemu, program)
			broker.Publish(t, temperatures(0, 1000)...)
			c.awaitRow(counted, `{"n":1000,"peak":49.0}`)
			broker.Publish(t, temperatures(1000, 1000)...)
			g.kill()
			g.start(t)
			c.awaitRow(counted, `{"n":2000,"peak":49.0}`)
			g.terminate()
		})
	}
}

func TestGatewayLinksNoCloudCode(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "./cmd/blinklist-edge")
	list.Dir = root
	packages, err := list.Output()
	must(t, err)
	contains(t, string(packages), "blinklist/edge\n")
	for name := range strings.Lines(string(packages)) {
		if strings.Contains(name, "blinklist/cloud") || strings.Contains(name, "nats-io") || strings.Contains(name, "blinklist/sim") ||
			strings.Contains(name, "jackc") {
			t.Error("the gateway links", name)
		}
	}
}

func TestCloudOnAnExternalJetStream(t *testing.T) {
	nats, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	must(t, err)
	nats.Start()
	t.Cleanup(nats.Shutdown)
	if !nats.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	broker := mqtttest.Mosquitto(t)
	c := startCloud(t, "--job", "examples/sensors.sql", "--nats", nats.ClientURL())
	c.join("north", broker, "blinklist-edge")
	broker.Publish(t, temperatures(0, 100)...)
	c.awaitRow(counted, `{"n":100,"peak":49.0}`)
	c.kill()
	c.start(t)
	equal(t, c.cli("query", "--format", "jsonl", counted).output(), `{"n":100,"peak":49.0}`+"\n")
}

func TestOperatorCommands(t *testing.T) {
	c := startCloud(t)
	example, err := os.ReadFile(filepath.Join(root, "examples/sensors.sql"))
	must(t, err)
	equal(t, c.cli("job", "apply", "examples/sensors.sql").output(), "applied job sensors: added minutes, too_hot\n")
	equal(t, c.cli("job", "apply", "examples/sensors.sql").output(), "job sensors is unchanged\n")
	changed := write(t, "sensors.sql", strings.Replace(string(example), "> 80", "> 90", 1))
	equal(t, c.cli("job", "apply", changed).output(), "applied job sensors: kept minutes; started anew too_hot\n")
	contains(t, c.cli("job", "list").output(), "sensors", "[minutes, too_hot]")
	c.cli("job", "apply", write(t, "copy.sql", string(example))).fails("the job sensors already has a view minutes")
	c.cli("job", "apply", "examples/file.sql").fails("examples/file.sql:5:", "blinklist run")

	equal(t, strings.TrimSpace(c.cli("query", "--format", "csv", "SELECT * FROM minutes").output()), "topic,window_start,n,mean,peak")
	c.cli("query", "SELECT peek FROM minutes").fails(":1:8:", "peak")
	c.cli("query", "--format", "xml", "SELECT * FROM minutes").fails("jsonl")
	warned := c.cli("query", "--format", "jsonl", "SELECT 1 / gateways AS share FROM _jobs")
	equal(t, warned.output(), `{"share":null}`+"\n")
	contains(t, warned.stderr.String(), "warning: 1 values could not be computed")

	c.cli("gateway", "invite", "../north").fails("can't name a gateway")
	c.cli("gateway", "remove", "nobody").fails(`no gateway "nobody"`)
	c.cli("gateway", "lsit").fails("lsit")
	c.cli("job", "remove", "sensors").output()
	c.cli("query", "SELECT * FROM minutes").fails("minutes")

	for _, token := range []string{"", "not-the-admin-token"} {
		for _, args := range [][]string{{"query", "SELECT * FROM _jobs"}, {"gateway", "invite", "x"}, {"gateway", "remove", "x"}, {"job", "apply", changed}, {"job", "remove", "x"}} {
			start(t, []string{c.env[0], "BLINKLIST_TOKEN=" + token}, "blinklist", args...).fails("the token is missing or wrong")
		}
	}
	start(t, nil, "blinklist", "cloud", "--data", c.dir).fails("in use by another process")
	c.terminate()
	c.cli("job", "list").fails("no cloud answers", "BLINKLIST_URL")
}

func TestGatewayExplainsBadFlags(t *testing.T) {
	for words, args := range map[string][]string{
		"give --data":            {"--cloud", "127.0.0.1:1"},
		"give --cloud":           {"--data", t.TempDir()},
		"not HOST:PORT":          {"--data", t.TempDir(), "--cloud", "http://127.0.0.1:1"},
		"has not joined":         {"--data", t.TempDir(), "--cloud", "127.0.0.1:1"},
		"incomplete or mistyped": {"--data", t.TempDir(), "--cloud", "127.0.0.1:1", "--join", "blj1_abc"},
		"such as 64MiB":          {"--memory", "lots"},
		"16MiB or more":          {"--data", t.TempDir(), "--cloud", "127.0.0.1:1", "--memory", "64"},
		"no cut":                 {"--data", t.TempDir(), "--cloud", "127.0.0.1:1", "--offload", "everything"},
	} {
		start(t, []string{}, "blinklist-edge", append([]string{"run"}, args...)...).fails(words)
	}
}
