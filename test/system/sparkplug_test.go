package system

import (
	"strings"
	"testing"

	"github.com/blinklist/blinklist/internal/mqtttest"
	sp "github.com/blinklist/blinklist/internal/sparkplugtest"
)

// awaitText waits until a process has written something.
func awaitText(t *testing.T, written *text, want string) {
	await(t, want, func() string {
		if all := written.String(); !strings.Contains(all, want) {
			return all
		}
		return want
	})
}

func TestRunAsksASparkplugNodeForItsBirth(t *testing.T) {
	broker := mqtttest.Mosquitto(t)
	commands := broker.Subscribe(t, "spBv1.0/hall/NCMD/press")
	p := start(t, []string{"MQTT_URL=" + broker.URL}, "blinklist", "run", "--offload", "raw", "--format", "csv", write(t, "job.sql", `
CREATE TABLE t (message_type STRING, metric STRING, long_value BIGINT)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'spBv1.0/#', 'format' = 'sparkplug-b', 'sparkplug-b.request-rebirth' = 'true');
SELECT * FROM t WHERE message_type <> 'NCMD';`))
	awaitText(t, &p.stderr, "is subscribed")
	send := func(kind string, seq int, fields ...[]byte) {
		broker.Publish(t, mqtttest.Message{Topic: "spBv1.0/hall/" + kind + "/press", Payload: sp.Payload(1, seq, sp.Metric(append(fields, sp.Alias(1))...))})
	}
	send("NDATA", 40, sp.Int(-1))
	contains(t, string((<-commands).Payload), "Node Control/Rebirth")
	send("NBIRTH", 0, sp.Name("force"), sp.Type(3), sp.Int(-2))
	send("NDATA", 2, sp.Int(-3))
	awaitText(t, &p.stdout, "-3")
	p.terminate()
	equal(t, strings.ReplaceAll(p.stdout.String(), "\r", ""), "message_type,metric,long_value\nNDATA,,\nNBIRTH,force,-2\nNDATA,force,-3\n")
	contains(t, p.stderr.String(), "alias 1 is unknown", "gap 1, value 1")
}
