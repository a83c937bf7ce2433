package system

import (
	"fmt"
	"testing"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

func TestConfigFileYieldsToFlagsAndEnvironment(t *testing.T) {
	broker, c := mqtttest.Mosquitto(t), startCloud(t, "--job", "examples/sensors.sql")
	address := mqtttest.FreeAddress(t)
	config := write(t, "edge.conf", fmt.Sprintf("# a gateway\r\nBLINKLIST_DATA = %s\r\nBLINKLIST_CLOUD='%s'\nBLINKLIST_HTTP=%s\nBLINKLIST_JOIN=%s\nMQTT_URL=%s\n"+
		"BLINKLIST_MEMORY=17MiB\nBLINKLIST_DISK=17MiB\nBLINKLIST_LINK=1MB\nBLINKLIST_LINK=17MB\nBLINKLIST_CPU=\nBLINKLIST_MEMROY=1",
		t.TempDir(), c.listen, address, c.cli("gateway", "invite", "north").output(), broker.URL))
	g := start(t, []string{"BLINKLIST_CONFIG=" + config, "BLINKLIST_DISK=32MiB"}, "blinklist-edge", "run", "--memory", "16MiB")
	await(t, "200 OK", func() string { return get(address, "/readyz") })
	contains(t, start(t, []string{}, "blinklist-edge", "status", "--config", config, "--format", "jsonl").output(),
		`"memory_bytes":16777216,"disk_bytes":33554432,"link_bytes":17000000`)
	contains(t, g.stderr.String(), "no flag of this release", "BLINKLIST_MEMROY")

	for text, words := range map[string]string{
		"\nhunter2":                        "edge.conf:2: a line must be NAME=VALUE",
		"BLINKLIST_MEMORY=lots":            "such as 64MiB",
		"BLINKLIST_UPGRADE_KEY=blk1_AAAA":  "incomplete or mistyped",
		"BLINKLIST_UPGRADE_KEY=bls1_AAAA":  "the private key",
		"BLINKLIST_UPGRADE_TRIAL=1000000h": "from 1s to 24h",
	} {
		start(t, []string{}, "blinklist-edge", "run", "--config", write(t, "edge.conf", text)).fails(words)
	}
}
