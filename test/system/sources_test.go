package system

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/wake"
)

const (
	postedTable = `CREATE TABLE posted (n BIGINT, topic STRING METADATA)
WITH ('connector' = 'http-server', 'listen' = '${LISTEN}', 'path' = '/in', 'token' = '${TOKEN}', 'format' = 'json');
`
	loggedTable = `CREATE TABLE logged (n BIGINT, note STRING)
WITH ('connector' = 'filesystem', 'path' = '${LOG}', 'source.monitor-interval' = '20 ms', 'format' = 'csv');
`
	hostTable = `CREATE TABLE host (cpu_count INT, memory_percent DOUBLE, ts TIMESTAMP(3) METADATA FROM 'timestamp')
WITH ('connector' = 'host-metrics', 'interval' = '200 ms');
`
)

// postUntilStored sends a message again and again, under one key.
func postUntilStored(t *testing.T, client *http.Client, url string, n int64) {
	for ok := true; ok; ok = wake.After(t.Context(), 20*time.Millisecond) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(fmt.Sprintf(`{"n":%d}`, n)))
		request.Header.Set("Authorization", "Bearer hush")
		request.Header.Set("Idempotency-Key", fmt.Sprint(n))
		if response, err := client.Do(request); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusNoContent {
			return
		}
	}
}

func appendTo(t *testing.T, path, text string) {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	must(t, err)
	_, err = file.WriteString(text)
	must(t, err)
	must(t, file.Close())
}

func TestSourcesCountOnceThroughKills(t *testing.T) {
	t.Parallel()
	c := startCloud(t, "--job", write(t, "job.sql", "SET 'sync.interval' = '1 s';"+postedTable+loggedTable+hostTable+`
CREATE MATERIALIZED VIEW posts AS SELECT topic, COUNT(*) AS n, SUM(n) AS total FROM posted GROUP BY topic;
CREATE MATERIALIZED VIEW lines AS SELECT COUNT(*) AS n, SUM(n) AS total FROM logged;
CREATE MATERIALIZED VIEW health AS SELECT MIN(cpu_count) AS cpus, MAX(memory_percent) AS memory FROM host;`))
	address, log := mqtttest.FreeAddress(t), filepath.Join(t.TempDir(), "log.csv")
	g := c.invite(&mqtttest.Server{}, "BLINKLIST_CLOUD="+c.listen, "LISTEN="+address, "TOKEN=hush", "LOG="+log)
	g.start(t)

	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}}
	var posted atomic.Int64
	var enough atomic.Bool
	var sending sync.WaitGroup
	for range 8 {
		sending.Go(func() {
			for !enough.Load() && t.Context().Err() == nil {
				postUntilStored(t, client, "http://"+address+"/in/a", posted.Add(1))
			}
		})
	}
	lines := 0
	writeLines := func() {
		for range 200 {
			lines++
			appendTo(t, log, fmt.Sprintf("\"two\nlines\",%d\n", lines))
		}
	}
	for round := range 4 {
		appendTo(t, log, "note,n\n")
		writeLines()
		await(t, fmt.Sprintf(`{table="job.logged"} %d`, lines), func() string { return get(g.http, "/metrics") })
		writeLines()
		goal := posted.Load() + 100
		await(t, "true", func() string { return fmt.Sprint(posted.Load() > goal) })
		g.kill()
		writeLines()
		if rotated := fmt.Sprint(log, ".", round); round%2 == 0 {
			must(t, os.Rename(log, rotated))
		} else {
			text, err := os.ReadFile(log)
			must(t, err)
			appendTo(t, rotated, string(text))
			must(t, os.Truncate(log, 0))
		}
		if round == 2 {
			must(t, os.WriteFile(filepath.Join(g.dir, "checkpoint.db"), make([]byte, 32<<10), 0o600))
		}
		g.start(t)
	}
	enough.Store(true)
	sending.Wait()
	n := posted.Load()
	postUntilStored(t, client, "http://"+address+"/in/a", n-100)
	postUntilStored(t, client, "http://"+address+"/in/last", 0)

	c.awaitRow("SELECT n FROM posts WHERE topic = '/in/last'", `{"n":1}`)
	c.awaitRow("SELECT n, total FROM posts WHERE topic = '/in/a'", fmt.Sprintf(`{"n":%d,"total":%d}`, n, n*(n+1)/2))
	c.awaitRow("SELECT * FROM lines", fmt.Sprintf(`{"n":%d,"total":%d}`, lines, lines*(lines+1)/2))
	c.awaitRow("SELECT cpus > 0 AND memory BETWEEN 0 AND 100 AS sane FROM health", `{"sane":true}`)
	c.awaitRow("SELECT COUNT(*) AS n FROM _rejects WHERE kind <> 'damage'", `{"n":0}`)
	g.terminate()
}

func TestRunTakesRequestsAndFollowsFiles(t *testing.T) {
	t.Parallel()
	address, log := mqtttest.FreeAddress(t), write(t, "log.csv", "note,n\nold,1\n")
	env, job := []string{"LISTEN=" + address, "TOKEN=hush", "LOG=" + log},
		write(t, "job.sql", postedTable+loggedTable+"SELECT n, topic AS text FROM posted UNION ALL SELECT n, note FROM logged")
	p := start(t, env, "blinklist", "run", "--format", "jsonl", job)
	postUntilStored(t, http.DefaultClient, "http://"+address+"/in/b", 2)
	appendTo(t, log, "new,3\n")
	for _, row := range []string{`{"n":1,"text":"old"}`, `{"n":2,"text":"/in/b"}`, `{"n":3,"text":"new"}`} {
		await(t, row, p.stdout.String)
	}
	start(t, env, "blinklist", "run", "--format", "jsonl", write(t, "job.sql", postedTable+"SELECT n FROM posted")).fails("table posted", "a free port")
	p.terminate()
}

func TestMistakesInSourcesAreNamed(t *testing.T) {
	t.Parallel()
	const job = postedTable + loggedTable + hostTable + "SELECT n FROM posted UNION ALL SELECT n FROM logged UNION ALL SELECT cpu_count FROM host"
	for _, c := range []struct{ from, to, want string }{
		{"'token' = '${TOKEN}', ", "", "senders must sign in"},
		{"'/in'", "'in/#'", "such as /sensors"},
		{"20 ms", "often", "such as '10 s'"},
		{"memory_percent", "memory_percnt", "did you mean memory_percent?"},
		{"'interval'", "'format' = 'json', 'interval'", "no format to choose"},
	} {
		start(t, nil, "blinklist", "check", write(t, "job.sql", strings.Replace(job, c.from, c.to, 1))).fails(c.want)
	}
	for name, table := range map[string]string{"posted": postedTable, "logged": loggedTable, "host": hostTable} {
		job := write(t, "job.sql", table+"CREATE MATERIALIZED VIEW v AS SELECT COUNT(*) AS n FROM "+name)
		scenario := write(t, "story.yaml", "job: "+job+"\nduration: 1m\ngateways: [{name: north}]\n")
		start(t, nil, "blinklist", "sim", scenario).fails("the simulator can't feed", "table "+name)
	}
}
