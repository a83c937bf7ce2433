package system

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/connectortest"
	"github.com/blinklist/blinklist/connectors/opensearch"
	"github.com/blinklist/blinklist/internal/mqtttest"
)

// searchServer is the host and port of an OpenSearch.
type searchServer string

// startOpenSearch skips the launch script, which starts five JVMs, and all modules but that for HTTP.
func startOpenSearch(t *testing.T) searchServer {
	prefix := os.Getenv("BLINKLIST_TEST_OPENSEARCH")
	if prefix == "" {
		lacksServer(t, "OpenSearch is missing: run `micromamba create -p DIR -c conda-forge opensearch`, and set BLINKLIST_TEST_OPENSEARCH to DIR")
	}
	installed, address := filepath.Join(prefix, "libexec/opensearch"), mqtttest.FreeAddress(t)
	home, err := os.MkdirTemp("", "opensearch") // another user couldn't reach t.TempDir
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	must(t, os.CopyFS(home+"/modules/transport-netty4", os.DirFS(installed+"/modules/transport-netty4")))
	for _, folder := range []string{"config", "plugins", "lib", "bin"} {
		must(t, os.Mkdir(filepath.Join(home, folder), 0o755))
	}
	_, port, _ := net.SplitHostPort(address)
	must(t, os.WriteFile(home+"/config/log4j2.properties", []byte("appender.c.type=Console\nappender.c.name=c\nrootLogger.level=warn\nrootLogger.appenderRef.c.ref=c\n"), 0o644))
	must(t, os.WriteFile(home+"/config/opensearch.yml", []byte(`{discovery.type: single-node, network.host: 127.0.0.1, transport.port: 0, http.port: `+port+`,
  http.max_content_length: 200kb, cluster.routing.allocation.disk.threshold_enabled: false}`), 0o644))
	command := exec.Command(prefix+"/bin/java", "-Xms256m", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		"-javaagent:"+installed+"/agent/opensearch-agent.jar", "-Dlog4j2.disable.jmx=true", "-Djava.io.tmpdir="+home,
		"-Dopensearch.path.home="+home, "-Dopensearch.path.conf="+home+"/config", "-Dopensearch.distribution.type=tar",
		"-cp", installed+"/lib/*", "org.opensearch.bootstrap.OpenSearch")
	var log text
	command.Dir, command.Env, command.Stdout, command.Stderr = home, []string{}, &log, &log
	if os.Geteuid() == 0 { // OpenSearch doesn't run as root
		nobody, err := user.Lookup("nobody")
		must(t, err)
		id, _ := strconv.Atoi(nobody.Uid)
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}}
		must(t, os.Chown(home, id, id))
		must(t, os.Chown(home+"/config", id, id))
	}
	if err := command.Start(); err != nil {
		t.Fatalf("%v; every user must be able to read %s", err, prefix)
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait()
		close(exited)
	}()
	t.Cleanup(func() {
		_ = command.Process.Kill()
		<-exited
	})
	await(t, "200 OK", func() string {
		select {
		case <-exited:
			t.Fatalf("OpenSearch did not start:\n%s", log.String())
		default:
		}
		return get(address, "/_cluster/health?wait_for_status=green")
	})
	return searchServer(address)
}

func (s searchServer) call(t *testing.T, method, path, body string) []byte {
	t.Helper()
	return callJSON(t, method, "http://"+string(s)+"/"+path, body)
}

func (s searchServer) options(index string) connectors.Options {
	return connectors.Options{"hosts": "http://" + string(s), "index": index}
}

type document struct {
	Index  string          `json:"_index"`
	ID     string          `json:"_id"`
	Source json.RawMessage `json:"_source"`
}

func (s searchServer) documents(t *testing.T, indices string) []document {
	s.call(t, http.MethodPost, indices+"/_refresh", "")
	var answer struct{ Hits struct{ Hits []document } }
	must(t, json.Unmarshal(s.call(t, http.MethodGet, indices+"/_search?size=10000", ""), &answer))
	return answer.Hits.Hits
}

func (s searchServer) names(t *testing.T, indices string) string {
	var names []string
	for _, d := range s.documents(t, indices) {
		names = append(names, d.Index+"/"+d.ID)
	}
	return strings.Join(slices.Sorted(slices.Values(names)), "\n")
}

func TestSinkOpenSearch(t *testing.T) {
	t.Parallel()
	s := startOpenSearch(t)
	t.Run("names", s.testNames)
	t.Run("versions", s.testVersions)
	t.Run("refusals", s.testRefusals)
	t.Run("a data stream", s.testDataStream)

	via := startRelay(t, string(s))
	exercise(t, destination{interrupt: via.interrupt, steps: []int{1}, Destination: connectortest.Destination{
		Connector: opensearch.Connectors()[0], SetDown: via.setDown, Secret: "s3cret",
		Target: func(t *testing.T, name string, _ bool) connectortest.Target {
			s.call(t, http.MethodPut, name, `{"mappings":{"properties":{"device":{"type":"keyword"},"ts":{"type":"date"},"v":{"type":"long"}}}}`)
			options := connectors.Options{"hosts": "http://" + via.address, "index": name, "username": "writer", "password": "s3cret"}
			return connectortest.Target{Options: options, Unfit: strings.Repeat("x", 40_000), Read: func() []connectortest.Reading {
				var got inbox
				for _, d := range s.documents(t, name) {
					got.take(t, d.Source)
				}
				return got.read()
			}}
		},
	}})
}

func (s searchServer) testNames(t *testing.T) {
	with := fmt.Sprintf("'connector' = 'elasticsearch-7', 'hosts' = 'http://%s', 'index' = '{site}-named-{ts|yyyy.MM}'", s)
	p := runInto(t, "a STRING, site STRING, ts DATE, price DECIMAL(5, 2), place ROW<x DOUBLE>", "site, a, ts", with,
		`{"site":"A/b *","a":"x_y","ts":"2026-01-31","price":1.5,"place":{"x":1}}`, `{"site":"a/b *","a":"%5f","ts":"2026-01-01"}`,
		`{"site":".kibana","a":"x","ts":"2026-01-01"}`, `{"site":"a","ts":"2026-01-01"}`)
	p.output()
	contains(t, p.stderr.String(), `".kibana-named-2026.01" can't be an index`, "the key column a is NULL")
	const index = "a%2fb%20%2a-named-2026.01/"
	equal(t, s.names(t, "*-named-*"), index+"A/b *_x%5fy_2026-01-31\n"+index+"a/b *_%255f_2026-01-01")
	contains(t, string(s.call(t, http.MethodGet, "*-named-*/_search", "")), `"ts":"2026-01-31","price":1.50,"place":{"x":1.0}`)
}

func (s searchServer) testVersions(t *testing.T) {
	sink := openDirectly(t, opensearch.Connectors()[0], s.options("versions"), keyAndValue...)
	sink.refuses([]connectors.Row{keyedRow("gone", 3, connectors.Deleted), keyedRow("a", 4, connectors.Added)}, nil)
	sink.refuses([]connectors.Row{keyedRow("gone", 1, connectors.Added), keyedRow("a", 2, connectors.Deleted)}, nil)
	sink.refuses([]connectors.Row{keyedRow("a", 2, connectors.Added)}, nil)
	if equal(t, s.names(t, "versions"), "versions/a"); string(s.documents(t, "versions")[0].Source) != `{"k":"a","v":4}` {
		t.Error("a stale write has replaced the document")
	}
}

func (s searchServer) testRefusals(t *testing.T) {
	s.call(t, http.MethodPut, "picky", `{"mappings":{"dynamic":"strict","properties":{"k":{"type":"text"},"v":{"type":"byte"}}}}`)
	var rows []connectors.Row
	for i, key := range []string{"a", "", "large", "b", "unmapped", strings.Repeat("k", 513)} {
		rows = append(rows, keyedRow(key, int64(i+1), connectors.Added))
	}
	rows = append(rows, keyedRow("overflow", 128, connectors.Added))
	rows[2].Payload, rows[4].Payload = fmt.Appendf(nil, `{"k":"%250000s"}`, ""), []byte(`{"w":1}`)
	sink := openDirectly(t, opensearch.Connectors()[0], s.options("picky"), keyAndValue...)
	sink.refuses(rows, map[int]string{1: "0 bytes", 2: "too large", 4: "strict", 5: "513 bytes", 6: "out of range for a byte"})
	equal(t, s.names(t, "picky"), "picky/a\npicky/b")

	rows = []connectors.Row{keyedRow("c", 100, connectors.Added)}
	s.call(t, http.MethodPut, "picky/_settings", `{"blocks.write":true}`)
	sink.waits(rows, "lift the block")
	s.call(t, http.MethodPut, "picky/_settings", `{"blocks.write":false}`)
	s.call(t, http.MethodPost, "picky/_close", "")
	sink.waits(rows, "index_closed_exception")
}

func (s searchServer) testDataStream(t *testing.T) {
	s.call(t, http.MethodPut, "_index_template/stream", `{"index_patterns":["stream"],"data_stream":{}}`)
	with := fmt.Sprintf("'connector' = 'opensearch', 'hosts' = 'http://%s', 'index' = 'stream'", s)
	runInto(t, "`@timestamp` TIMESTAMP(3)", "", with, `{"@timestamp":"2026-01-01 00:00:00"}`).output()
	equal(t, string(s.documents(t, "stream")[0].Source), `{"@timestamp":"2026-01-01T00:00:00.000Z"}`)
	runInto(t, "`@timestamp` TIMESTAMP(3)", "`@timestamp`", with, `{"@timestamp":"2026-01-01 00:00:00"}`).fails("data streams", "correct 'index'")
}
