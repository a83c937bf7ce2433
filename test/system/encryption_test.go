package system

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/blinklist/blinklist/internal/leaktest"
	"github.com/blinklist/blinklist/internal/mqtttest"
)

// filesShowing returns the files below some folders that have a text.
func filesShowing(t *testing.T, text string, folders ...string) (names []string) {
	for _, folder := range folders {
		must(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(path); leaktest.Shows(data, text) {
				names = append(names, path)
			}
			return err
		}))
	}
	return names
}

func TestEncryptionAndLimitsWithTheBuiltPrograms(t *testing.T) {
	t.Parallel()
	const planted = "PLANTED-TEXT"
	broker, keys, logs, backups := mqtttest.Mosquitto(t), t.TempDir(), t.TempDir(), t.TempDir()
	cloudKey, edgeKey, file := filepath.Join(keys, "cloud.key"), filepath.Join(keys, "edge.key"), filepath.Join(backups, "backup")
	start(t, nil, "blinklist", "encryption-key", "create", cloudKey).output()
	start(t, nil, "blinklist", "encryption-key", "create", cloudKey).fails("exists", "rotate")
	start(t, nil, "blinklist-edge", "encryption-key", "create", "--existing", edgeKey).output()

	c := &cloud{dir: t.TempDir(), listen: mqtttest.FreeAddress(t), http: mqtttest.FreeAddress(t)}
	c.flags = []string{"--job", "examples/sensors.sql", "--encryption-key-file", cloudKey}
	c.start(t)
	token := start(t, nil, "blinklist", "token", "start-up", "--data", c.dir, "--encryption-key-file", cloudKey).output()
	c.env = []string{"BLINKLIST_URL=http://" + c.http, "BLINKLIST_TOKEN=" + token}
	g := c.join("north", broker, "blinklist-edge")
	count := 0
	publish := func() {
		broker.Publish(t, slices.Repeat([]mqtttest.Message{{Topic: "sensors/" + planted, Payload: []byte(`{"temperature":1}`)}}, 100)...)
		broker.Publish(t, mqtttest.Message{Topic: "sensors/x", Payload: []byte(planted)})
		count += 100
		await(t, fmt.Sprint(count+count/100, " messages"), func() string { return start(t, nil, "blinklist-edge", "status", "--http", g.http).output() })
	}
	publish()
	g.terminate()
	contains(t, strings.Join(filesShowing(t, planted, g.dir), " "), "checkpoint.db", "journal", "outbox")

	plain := g.env
	g.env = append(slices.Clip(plain), "BLINKLIST_ENCRYPTION_KEY_FILE="+edgeKey, "BLINKLIST_ALLOW_FILES="+logs, "BLINKLIST_ALLOW_LISTEN=none",
		"BLINKLIST_ALLOW_HOSTS=127.0.0.0/8", "BLINKLIST_ALLOW_VARIABLES=MQTT_URL")
	for range 2 {
		start(t, nil, "blinklist-edge", "encryption-key", "rotate", edgeKey).output()
		g.start(t)
		contains(t, g.stderr.String(), "wholly under the first key")
		publish()
		g.kill()
	}
	start(t, plain, "blinklist-edge", "run").fails("left as it is", "--encryption-key-file")
	// The launcher of upgrades refuses before it makes its folder.
	releaseKey := strings.TrimSpace(start(t, nil, "blinklist", "release", "key", filepath.Join(keys, "release.key")).output())
	start(t, plain, "blinklist-edge", "run", "--upgrade-key", releaseKey, "--encryption-key-file", cloudKey).fails("which the key file lacks")
	if _, err := os.Stat(filepath.Join(g.dir, "upgrade")); err == nil {
		t.Error("the launcher has changed the data folder")
	}
	g.start(t)
	contains(t, start(t, nil, "blinklist-edge", "status", "--http", g.http).output(), "encrypted with the key")

	// Of a folder that is allowed, a job gets the files, but not what its links lead to.
	must(t, os.WriteFile(filepath.Join(logs, "a.log"), []byte("line\n"), 0o600))
	must(t, os.Symlink(edgeKey, filepath.Join(logs, "b.log")))
	must(t, os.Symlink(write(t, "other", "other\n"), filepath.Join(logs, "c.log")))
	for _, step := range [][2]string{
		{"'connector' = 'filesystem', 'source.monitor-interval' = '50 ms', 'path' = '" + logs + "/*.log'", "b.log"},
		{"'connector' = 'filesystem', 'source.monitor-interval' = '50 ms', 'path' = 'file://" + logs + "/%2E%2E/*/*'", "--allow-files"},
		{"'connector' = 'http-server', 'token' = 'secret', 'listen' = '" + mqtttest.FreeAddress(t) + "'", "--allow-listen"},
	} {
		c.cli("job", "apply", write(t, "lines.sql", "SET 'sync.interval' = '100 ms'; CREATE TABLE t (line STRING) WITH ('format' = 'raw', "+step[0]+
			"); CREATE MATERIALIZED VIEW lines AS SELECT line, COUNT(*) AS n FROM t GROUP BY line;")).output()
		await(t, step[1], func() string { return c.cli("gateway", "list", "--format", "jsonl").output() })
		if step[1] == "b.log" {
			c.awaitRow("SELECT SUM(n) AS n, MAX(line) AS line FROM lines", `{"n":1,"line":"line"}`)
		}
	}
	g.terminate()
	c.awaitRow(counted, `{"n":300,"peak":1.0}`)

	c.cli("backup", file).output()
	c.terminate()
	for _, text := range []string{planted, strings.TrimSpace(token), "north"} {
		equal(t, strings.Join(filesShowing(t, text, g.dir, c.dir, backups), " "), "")
	}
	start(t, nil, "blinklist", "cloud", "--data", c.dir, "--listen", c.listen, "--http", c.http).fails("left as it is", "--encryption-key-file")
	contains(t, start(t, nil, "blinklist", "restore", "--check", file).output(), "encrypted with the key")
	start(t, nil, "blinklist", "restore", "--check", file, "--encryption-key-file", edgeKey).fails("which the key file lacks")
	c.dir = t.TempDir()
	start(t, nil, "blinklist", "restore", file, "--data", c.dir, "--encryption-key-file", cloudKey).output()
	c.start(t)
	c.env[1] = "BLINKLIST_TOKEN=" + start(t, nil, "blinklist", "token", "start-up", "--data", c.dir, "--encryption-key-file", cloudKey).output()
	c.awaitRow(counted, `{"n":300,"peak":1.0}`)
}

func TestReleaseIsNotBlamedForAWrongKey(t *testing.T) {
	t.Parallel()
	dir, broker, c := t.TempDir(), mqtttest.Mosquitto(t), startCloud(t, "--job", "examples/sensors.sql")
	signer, keyFile := filepath.Join(dir, "release.key"), filepath.Join(dir, "edge.key")
	trusted := strings.TrimSpace(c.cli("release", "key", signer).output())
	c.cli("encryption-key", "create", keyFile).output()
	g := c.join("north", broker, "/usr/bin/env", "BLINKLIST_UPGRADE_KEY="+trusted, "BLINKLIST_UPGRADE_TRIAL=10s",
		"BLINKLIST_ENCRYPTION_KEY_FILE="+keyFile, filepath.Join(binaries, "blinklist-edge"))
	signed := c.cli("release", "sign", "--key", signer, "--out", dir, write(t, "binary", string(variant(t, "v1.1.0")))).output()
	c.cli("release", "upload", strings.TrimSpace(signed)).output()
	c.cli("upgrade", "start", "v1.1.0").output()
	c.awaitRow("SELECT version, state FROM _agents", `{"version":"v1.1.0","state":"done"}`)

	must(t, os.Rename(keyFile, keyFile+".right"))
	c.cli("encryption-key", "create", keyFile).output()
	release := g.release()
	if release == 0 {
		t.Fatal("no release runs")
	}
	must(t, syscall.Kill(release, syscall.SIGKILL))
	g.fails("which the key file lacks")
	must(t, os.Rename(keyFile+".right", keyFile))
	g.start(t)
	contains(t, g.stderr.String(), "msg=started release=v1.1.0")
}
