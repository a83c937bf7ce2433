package system

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/natstest"
)

func TestClusterIsRestoredFromAnEmbeddedCloudAndBack(t *testing.T) {
	t.Parallel()
	servers, broker := natstest.Start(t, natstest.Config{}), mqtttest.Mosquitto(t)
	c := startCloud(t, "--job", "examples/sensors.sql")
	c.join("north", broker, "blinklist-edge")
	broker.Publish(t, temperatures(0, 100)...)
	c.awaitRow(counted, `{"n":100,"peak":49.0}`)

	folder := t.TempDir()
	file := filepath.Join(folder, "cloud.backup")
	start(t, []string{c.env[0], "BLINKLIST_TOKEN=wrong"}, "blinklist", "backup", file).fails("token is missing or wrong")
	c.cli("backup", folder).fails("is not a file")
	equal(t, c.cli("backup", file).output(), "")
	left, err := os.ReadDir(folder)
	must(t, err)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 || len(left) != 1 {
		t.Fatalf("the file is %v (%v), in a folder with %v", info, err, left)
	}
	contains(t, c.cli("restore", "--check", file).output(), "verified a backup of 20", "gateways 1, jobs 1, partitions 1")
	c.cli("restore", file).fails("--data DIR or --nats URLS")
	c.cli("restore", file, "--data", c.dir).fails("in use by another process")
	c.cli("restore", "examples/sensors.sql", "--nats", servers.URLs()).fails("no Blinklist backup")
	broker.Publish(t, temperatures(100, 100)...) // which the gateway must send again
	c.awaitRow(counted, `{"n":200,"peak":49.0}`)
	c.terminate()
	c.cli("restore", file, "--data", c.dir).fails("not empty")

	contains(t, c.cli("restore", file, "--nats", servers.URLs()).output(), "restored a backup")
	c.flags = []string{"--nats", servers.URLs(), "--partitions", "2"}
	c.start(t)
	broker.Publish(t, temperatures(200, 100)...)
	c.awaitRow(counted, `{"n":300,"peak":49.0}`)
	c.cli("restore", file, "--nats", servers.URLs()).fails("not empty")

	piped := write(t, "piped.backup", c.cli("backup", "-").output())
	c.terminate()
	c.dir, c.flags = t.TempDir(), nil
	contains(t, c.cli("restore", piped, "--data", c.dir).output(), "partitions 2")
	c.start(t)
	token, err := os.ReadFile(filepath.Join(c.dir, "admin.token"))
	must(t, err)
	c.env[1] = "BLINKLIST_TOKEN=" + string(token)
	equal(t, c.cli("query", "--format", "jsonl", counted).output(), `{"n":300,"peak":49.0}`+"\n")
	equal(t, c.cli("query", "--format", "jsonl", "SELECT COUNT(*) AS n FROM _rejects").output(), `{"n":0}`+"\n")
}
