package system

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

func TestSimulatorTellsItsStories(t *testing.T) {
	page := filepath.Join(t.TempDir(), "ship.html")
	for story, want := range map[string]string{
		"ship": "92,160", "plant": "line-3", "meters": "default-1, default-2: the link budget ran out", "replay": "cellar",
	} {
		contains(t, start(t, nil, "blinklist", "sim", "examples/sim/"+story+".yaml", "--report", page).output(), "PASSED", want)
	}
	html, err := os.ReadFile(page)
	must(t, err)
	contains(t, string(html), "forwarding every message")
	start(t, nil, "blinklist", "sim", write(t, "typo.yaml", "duration: 1h\ngatways: []\n")).fails("typo.yaml:2", "gateways")
}

func TestRelayPartitionsRealPrograms(t *testing.T) {
	broker, c := mqtttest.Mosquitto(t), startCloud(t, "--job", "examples/sensors.sql")
	address := mqtttest.FreeAddress(t)
	relay := func(flags ...string) *process {
		p := start(t, nil, "blinklist", append([]string{"sim", "link", "--listen", address, "--to", c.listen}, flags...)...)
		await(t, "relaying", p.stderr.String)
		return p
	}
	lossy := relay("--link", "{like: lte, loss: 5%, duplicate: 10%, reorder: 10%, mtu: 1280}", "--fault", "{every: 1s, until: 1m, do: rebind}")
	g := c.invite(broker, "BLINKLIST_CLOUD="+address, "BLINKLIST_KEEPALIVE=1s")
	g.start(t)
	broker.Publish(t, temperatures(0, 1000)...)
	c.awaitRow(counted, `{"n":1000,"peak":49.0}`)
	lossy.terminate()

	cut := relay("--fault", "{do: partition}")
	broker.Publish(t, temperatures(1000, 1000)...)
	await(t, `"connected":false`, g.linkStatus)
	c.awaitRow(counted, `{"n":1000,"peak":49.0}`)
	cut.terminate()

	relay("--link", "satellite")
	c.awaitRow(counted, `{"n":2000,"peak":49.0}`)
}
