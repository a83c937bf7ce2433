package system

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

func TestAccessOverHTTPS(t *testing.T) {
	t.Parallel()
	dir, address := t.TempDir(), mqtttest.FreeAddress(t)
	node := start(t, []string{"BLINKLIST_TOKEN=" + clusterToken}, "blinklist", "cloud", "--data", dir, "--listen", mqtttest.FreeAddress(t), "--http", address,
		"--tls", "on", "--job", "examples/sensors.sql")
	await(t, "api=https://"+address, node.stderr.String)
	authority, err := os.ReadFile(filepath.Join(dir, "ca.pem"))
	must(t, err)
	contains(t, node.stderr.String(), fmt.Sprintf("%x", sha256.Sum256(authority)))
	as := func(token string, args ...string) *process {
		return start(t, []string{"BLINKLIST_URL=" + address, "BLINKLIST_CA_FILE=" + filepath.Join(dir, "ca.pem"), "BLINKLIST_TOKEN=" + token}, "blinklist", args...)
	}
	start(t, []string{"BLINKLIST_URL=https://" + address}, "blinklist", "job", "list").fails("BLINKLIST_CA_FILE")
	start(t, []string{"BLINKLIST_URL=http://" + address}, "blinklist", "job", "list").fails("https://")

	reader := as(clusterToken, "token", "create", "wall", "--expires", "1h").output()
	as(reader, "gateway", "invite", "north").fails("read-only")
	following := as(reader, "query", "--follow", "--interval", "100ms", "--format", "csv", "SELECT name FROM _gateways")
	await(t, "_op,name\n", following.stdout.String)
	as(clusterToken, "gateway", "invite", "north", "--label", "site=mill").output()
	await(t, "+,north\n", following.stdout.String)
	for typed, want := range map[string]string{
		"gateway|remove|n": "north", "job|remove|": "sensors", "token|revoke|": "wall", "query|SELECT n FROM mi": "SELECT n FROM minutes",
		"settings|set|--label|": "site=mill", "history|no": "north", "audit|--format|": "table\ncsv\njsonl", "check|": "sql", "run|--log-level|": "debug\ninfo\nwarn\nerror",
	} {
		offered, _, _ := strings.Cut(as(clusterToken, append([]string{"__complete"}, strings.Split(typed, "|")...)...).output(), "\n:")
		equal(t, offered, want)
	}
	as(clusterToken, "gateway", "remove", "north").output()
	await(t, "-,north\n", following.stdout.String)
	as(clusterToken, "token", "revoke", "wall").output()
	if following.wait() == nil {
		t.Error("--follow ended as if nothing had happened")
	}
	contains(t, following.stderr.String(), "the token wall is revoked")
	contains(t, as(clusterToken, "token", "list").output(), "wall", "revoked")
	contains(t, as(clusterToken, "audit", "--since", "1h", "--who", "(start-up)").output(), "invite north", "DELETE /api/v1/tokens/wall")
	node.terminate()
}

// Every planted secret has "planted" in it. The servers are a closed port, and one that repeats all that it is sent.
func TestNoOutputHasASecret(t *testing.T) {
	t.Parallel()
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, password, _ := r.BasicAuth()
		http.Error(w, fmt.Sprint("echo ", r.Header.Get("Authorization"), " ", password, " ", r.Header.Get("X-Key"), " ", r.URL.RequestURI()), http.StatusUnauthorized)
	}))
	defer echo.Close()
	places := strings.NewReplacer("ECHO", echo.Listener.Addr().String(), "CLOSED", mqtttest.FreeAddress(t))
	const kafka = `'kafka', 'topic' = 't', 'properties.bootstrap.servers' = 'CLOSED', 'format' = 'json', 'properties.security.protocol' = 'SASL_PLAINTEXT',
		'properties.sasl.mechanism' = 'PLAIN', 'properties.sasl.jaas.config' = 'org.apache.kafka.common.security.plain.PlainLoginModule required username="u" password="planted1";'`
	sinks := []string{
		`'webhook', 'runs-on' = 'cloud', 'url' = 'http://ECHO/services/planted2?key=planted3', 'header.Authorization' = 'Bearer planted4', 'header.X-Key' = '${KEY}', 'signing-secret' = 'planted5'`,
		`'webhook', 'runs-on' = 'cloud', 'url' = '${HOOK}'`,
		`'opensearch', 'hosts' = 'http://ECHO', 'index' = 'i', 'username' = 'u', 'password' = 'planted6'`,
		`'prometheus', 'metric.endpoint-url' = 'http://u:planted7@ECHO/api/v1/write', 'header.X-Key' = 'planted8'`,
		`'jdbc', 'url' = 'jdbc:postgresql://u:planted9@CLOSED/db?password=planted10&sslmode=disable', 'table-name' = 't'`,
		`'mqtt', 'runs-on' = 'cloud', 'url' = 'mqtt://u:planted11@CLOSED', 'topic' = 'out', 'password' = 'planted12', 'format' = 'json'`,
		`'filesystem', 'path' = 's3://bucket/out', 'format' = 'json', 's3.endpoint' = 'http://ECHO', 's3.region' = 'eu-west-1', 's3.access-key' = 'planted13', 's3.secret-key' = 'planted14'`,
		strings.Replace(kafka, "= 't'", "= 'out'", 1),
	}
	text := `CREATE TABLE t (ts TIMESTAMP(3), v INT) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in', 'format' = 'json', 'username' = 'u', 'password' = 'planted15');
		-- 'password' = 'planted16'
		CREATE TABLE k (v INT) WITH ('connector' = ` + kafka + `); CREATE MATERIALIZED VIEW kv AS SELECT SUM(v) AS v FROM k;
		CREATE TABLE n (v INT) WITH ('connector' = 'nats', 'url' = 'nats://planted17@CLOSED', 'subject' = 's', 'stream' = 'S', 'format' = 'json');
		CREATE MATERIALIZED VIEW nv AS SELECT SUM(v) AS v FROM n;
		CREATE TABLE l (v INT, name STRING) WITH ('connector' = 'http', 'url' = 'http://ECHO/l?token=planted18', 'format' = 'json', 'lookup.cache' = 'PARTIAL', 'http.source.lookup.header.X-Key' = 'planted19');
		CREATE MATERIALIZED VIEW lv AS SELECT name, COUNT(*) AS n FROM t JOIN l ON t.v = l.v GROUP BY name;`
	for i, options := range sinks {
		text += fmt.Sprintf("\nCREATE TABLE s%d (ts TIMESTAMP(3), v INT) WITH ('connector' = %s); INSERT INTO s%[1]d SELECT ts, v FROM t;", i, options)
	}
	job, broker := write(t, "job.sql", "SET 'sync.interval' = '100 ms';"+places.Replace(text)), mqtttest.Mosquitto(t)
	c := &cloud{listen: mqtttest.FreeAddress(t), http: mqtttest.FreeAddress(t)}
	c.env = []string{"BLINKLIST_URL=" + c.http, "BLINKLIST_TOKEN=" + clusterToken, "KEY=planted20", places.Replace("HOOK=http://u:planted21@ECHO/services/planted22"), "AWS_EC2_METADATA_DISABLED=true"}
	c.process = start(t, c.env, "blinklist", "cloud", "--data", t.TempDir(), "--listen", c.listen, "--http", c.http)
	await(t, "200 OK", func() string { return get(c.http, "/readyz") })

	shown := c.cli("check", job).output() + c.cli("job", "apply", job).output()
	g := c.join("north", broker, "blinklist-edge")
	broker.Publish(t, mqtttest.Message{Topic: "in", Payload: []byte(`{"ts": "2026-03-01 10:00:00", "v": 1}`)})
	c.awaitRow("SELECT COUNT(problem) AS n FROM _sinks WHERE name IN ('s0', 's1', 's2', 's3', 's4', 's5')", `{"n":6}`)
	c.awaitRow("SELECT COUNT(problem) AS n FROM _lookups", `{"n":1}`)
	for _, broken := range [][2]string{{"'topic' = 'in'", "'topic' = 'in"}, {"'signing-secret'", "'signing-secrets'"}, {"u:planted11@", "u:planted11 @"}, {`password="planted1";`, "planted1"}} {
		failing := c.cli("job", "apply", write(t, "job.sql", strings.Replace(places.Replace(text), broken[0], broken[1], 1)))
		if failing.wait() == nil {
			t.Errorf("a job with %s was applied", broken[1])
		}
		shown += failing.stdout.String() + failing.stderr.String()
	}
	for _, sql := range selectAll(c.cli("query", "--format", "csv", "SELECT table_name, name FROM _columns").output()) {
		shown += c.cli("query", "--format", "jsonl", sql).output()
	}
	shown += get(c.http, "/metrics") + get(g.http, "/metrics") + c.stderr.String() + g.stderr.String()
	contains(t, shown, "echo ", "'signing-secret' = '***'", "${KEY}")
	for line := range strings.Lines(shown) {
		if strings.Contains(line, "planted") || strings.Contains(line, base64.StdEncoding.EncodeToString([]byte("u:planted"))) {
			t.Errorf("a secret is in: %.1000s", line)
		}
	}
}

// selectAll turns lines of a table's and a column's name into a query of each table, with its hidden columns.
func selectAll(csv string) (queries map[string]string) {
	queries = map[string]string{}
	for _, line := range strings.Fields(csv)[1:] {
		table, column, _ := strings.Cut(line, ",")
		queries[table] = "SELECT `" + column + "`" + strings.Replace(cmp.Or(queries[table], " FROM "+table), "SELECT", ",", 1)
	}
	return queries
}
