package system

import (
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

// onlyTCP returns an address that leads to another, as through a firewall that drops UDP.
func onlyTCP(t *testing.T, to string) string {
	address := mqtttest.FreeAddress(t)
	listener, err := net.Listen("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
			if out, err := net.Dial("tcp", to); err == nil {
				go func() { _, _ = io.Copy(out, in); _ = out.Close() }()
				go func() { _, _ = io.Copy(in, out); _ = in.Close() }()
			}
		}
	}()
	return address
}

func TestDoctorBesideARunningGateway(t *testing.T) {
	t.Parallel()
	broker, other := mqtttest.Mosquitto(t, "max_queued_messages 1000"), startCloud(t)
	c := startCloud(t, "--job", write(t, "job.sql", `SET 'sync.interval' = '100 ms';
		CREATE TABLE readings (temperature DOUBLE) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = '#', 'client-id' = 'mine', 'format' = 'json');
		CREATE MATERIALIZED VIEW total AS SELECT COUNT(*) AS n FROM readings;`))
	g := c.join("north", broker, "blinklist-edge")
	broker.Publish(t, temperatures(0, 3)...)
	quick := []string{"doctor", "--listen", "200ms", "--patience", "5s", "--mosquitto-config", "none"}

	blocked := onlyTCP(t, c.listen)
	doctor := start(t, g.env, "blinklist-edge", append(quick, "--cloud", c.listen+","+blocked+","+other.listen)...)
	contains(t, fmt.Sprint(doctor.wait(), doctor.stderr.String()), "exit status 1", "2 of these would lose data")
	contains(t, doctor.stdout.String(), "joined as north", "FAILURE  broker  job.readings: the broker queues only 1000 messages", "can be written",
		"ok       link    "+c.listen+" answers over UDP", "warning  link    "+blocked+" answers over TCP, but over UDP: no answer",
		"FAILURE  link    "+other.listen, "not the one in this gateway's join token", "ok       clock")
	broker.Publish(t, temperatures(0, 1)...)
	c.awaitRow("SELECT n, (SELECT COUNT(*) FROM _rejects) AS rejects FROM total", `{"n":4,"rejects":0}`)

	fresh := start(t, []string{}, "blinklist-edge", append(quick, "--data", t.TempDir(), "--cloud", c.listen, "--broker", mqtttest.Mosquitto(t).URL, "--format", "jsonl")...)
	_ = fresh.wait() // a temporary folder may be in memory, which is a failure
	contains(t, fresh.stdout.String(), `"level":"warning","text":"it has not joined`, `"level":"ok","text":"--broker: the broker queues at least 10000`, "answers over UDP")
}
