package system

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/plugintest"
)

func TestTheLoRaWANExample(t *testing.T) {
	t.Parallel()
	const example = "../../examples/lorawan/"
	wasm, err := plugintest.Build(example + "lpp")
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "lpp.wasm"), wasm, 0o600))
	for _, name := range []string{"frames.sql", "uplinks.sql"} {
		text, err := os.ReadFile(example + name)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	contains(t, start(t, nil, "blinklist", "run", "--format", "csv", filepath.Join(dir, "uplinks.sql")).output(),
		"cold-store,2026-03-01T10:01:00.000Z,1,temperature,-4.1", "tractor,2026-03-01T10:03:00.000Z,1,longitude,-87.9094")

	c, broker := startCloud(t), mqtttest.Mosquitto(t)
	c.cli("job", "apply", filepath.Join(dir, "frames.sql")).output()
	c.join("north", broker, "blinklist-edge")
	broker.Publish(t, mqtttest.Message{Topic: "lora/shed/up", Payload: []byte("\x03\x67\x01")}, mqtttest.Message{Topic: "lora/shed/up", Payload: []byte("\x03\x67\x01\x10")})
	c.awaitRow("SELECT device, quantity, mean FROM hourly", `{"device":"shed","quantity":"temperature","mean":27.2}`)
	c.awaitRow("SELECT reason FROM _rejects", `{"reason":"frame@1: the frame ends within its temperature"}`)
}
