package system

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/pgtest"
)

const bids = "CREATE TABLE bids (id BIGINT, price INT, p AS PROCTIME()) WITH ('connector' = 'filesystem', 'path' = '${BIDS}', 'format' = 'csv');\n"

func TestRunGivesTheSameRowsWithEachCacheAndCut(t *testing.T) {
	var down atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = w.Write([]byte("1,a,0\n1,b,15\n2,c,99\n,d,0\n")) // rows of other keys do no harm
	}))
	defer server.Close()
	env := []string{"BIDS=" + write(t, "bids.csv", "1,10\n1,20\n2,30\n3,40\n,50\n5000000000,60\n")}
	run := func(cache, cut, query string) *process {
		return start(t, env, "blinklist", "run", "--format", "csv", "--offload", cut, write(t, "job.sql", bids+fmt.Sprintf(`
CREATE TABLE items (id INT, name STRING, least INT) WITH ('connector' = 'http', 'url' = '%s', 'format' = 'csv',
  'lookup.cache' = '%s', 'lookup.max-retries' = '0', 'http.source.lookup.batch-size' = '10');
CREATE VIEW shown AS SELECT id, COALESCE(name, '?') AS name, least FROM items WHERE name <> 'b';`, server.URL, cache)+query))
	}
	const left = `SELECT price, name FROM bids b LEFT JOIN items FOR SYSTEM_TIME AS OF b.p i ON b.id = i.id AND price > least ORDER BY price, name`
	for cache, cut := range map[string]string{"FULL": "rows", "PARTIAL": "raw", "NONE": "partials"} {
		equal(t, strings.Join(strings.Fields(run(cache, cut, left).output()), " "), "price,name 10,a 20,a 20,b 30, 40, 50, 60,")
		grouped := run(cache, cut, "SELECT * FROM (SELECT id, SUM(price) AS total FROM bids WHERE id < 4 GROUP BY id) LEFT JOIN shown USING (id) ORDER BY id")
		equal(t, strings.Join(strings.Fields(grouped.output()), " "), "id,total,name,least 1,30,a,0 2,30,c,99 3,40,,")
	}
	down.Store(true)
	run("FULL", "auto", left).fails("table items can't be read", "502")
	run("NONE", "auto", left).fails("table items can't be read", "502")
	run("NONE", "auto", "SELECT * FROM items").fails("can't be a source")
}

func TestRunReloadsAWholeTable(t *testing.T) {
	broker, names := mqtttest.Mosquitto(t), write(t, "names.csv", "1,old\n")
	p := start(t, []string{"URL=" + broker.URL, "NAMES=" + names}, "blinklist", "run", "--format", "jsonl", write(t, "job.sql", `
CREATE TABLE t (id INT) WITH ('connector' = 'mqtt', 'url' = '${URL}', 'topic' = 'in', 'format' = 'json');
CREATE TABLE names (id INT, name STRING)
WITH ('connector' = 'filesystem', 'path' = '${NAMES}', 'format' = 'csv', 'lookup.full-cache.periodic-reload.interval' = '1 s');
SELECT name FROM t JOIN names USING (id)`))
	for _, name := range []string{"old", "new"} {
		must(t, os.WriteFile(names, []byte("1,"+name+"\n"), 0o600))
		await(t, name, func() string {
			broker.Publish(t, mqtttest.Message{Topic: "in", Payload: []byte(`{"id":1}`)})
			return p.stdout.String()
		})
	}
}

func TestCheckRefusesAnAlertThatFetchesByKey(t *testing.T) {
	const job = `
CREATE TABLE t (id INT) WITH ('connector' = 'mqtt', 'url' = '${URL}', 'topic' = 'in', 'format' = 'json');
CREATE TABLE out (name STRING) WITH ('connector' = 'mqtt', 'url' = '${URL}', 'topic' = 'out', 'format' = 'json');
CREATE TABLE names (id INT, name STRING) WITH ('connector' = 'jdbc', 'url' = '${DB}', 'table-name' = 'names', 'lookup.cache' = '%s');
INSERT INTO out SELECT name FROM t JOIN names USING (id)`
	start(t, nil, "blinklist", "check", write(t, "job.sql", fmt.Sprintf(job, "PARTIAL"))).fails("would need the cloud", "'lookup.cache' = 'FULL'")
	contains(t, start(t, nil, "blinklist", "check", write(t, "job.sql", fmt.Sprintf(job, "FULL"))).output(),
		"look up names by id, in a copy of the whole table", "the cloud, and no gateway, needs ${DB}")
}

func TestFleetLooksUpInPostgreSQL(t *testing.T) {
	db, broker := pgtest.Start(t), mqtttest.Mosquitto(t)
	db.Exec("CREATE TABLE parts AS SELECT n, md5(n::text) AS code, n % 2 = 0 AS even FROM generate_series(0, 39999) n; CREATE INDEX ON parts (n)")
	job := "CREATE TABLE t (n INT) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'sensors/#', 'format' = 'json');"
	for _, cache := range []string{"FULL", "PARTIAL"} {
		job += fmt.Sprintf(`CREATE TABLE parts_%[1]s (n INT, code STRING, even BOOLEAN) WITH (
  'connector' = 'jdbc', 'url' = '%[2]s', 'username' = '%[3]s', 'password' = '%[4]s', 'table-name' = 'parts', 'lookup.cache' = '%[1]s');
CREATE MATERIALIZED VIEW even_%[1]s AS SELECT COUNT(*) AS n FROM t JOIN parts_%[1]s USING (n) WHERE even;`, cache, db.URL, pgtest.User, pgtest.Password)
	}
	c := startCloud(t, "--job", write(t, "job.sql", job))
	c.join("north", broker, "blinklist-edge")
	db.Stop()
	broker.Publish(t, temperatures(39_900, 200)...)
	c.awaitRow("SELECT * FROM even_FULL", `{"n":50}`)
	c.terminate()
	c.start(t)
	c.awaitRow("SELECT waiting_keys, problem LIKE '%refused%' AS refused FROM _lookups WHERE cache = 'PARTIAL'", `{"waiting_keys":200,"refused":true}`)
	db.Restart()
	c.awaitRow("SELECT * FROM even_PARTIAL", `{"n":50}`)
}
