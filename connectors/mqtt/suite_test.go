package mqtt

import (
	"testing"

	"github.com/blinklist/blinklist/connectors/connectortest"
	"github.com/blinklist/blinklist/internal/mqtttest"
)

func TestSourceSuite(t *testing.T) {
	sender := func(b broker, down, up func()) connectortest.Sender {
		return connectortest.Sender{Config: b.config("air"), Send: func(payloads ...string) { b.publish(on("air", payloads...)...) }, Down: down, Up: up}
	}
	t.Run("twin", func(t *testing.T) {
		connectortest.TestSource(t, Connector().Source, func(t *testing.T) connectortest.Sender {
			twin := newTwin(t)
			return sender(twinBroker(twin), func() { twin.SetDown(true) }, func() { twin.SetDown(false) })
		})
	})
	t.Run("mosquitto", func(t *testing.T) {
		connectortest.TestSource(t, Connector().Source, func(t *testing.T) connectortest.Sender {
			server := mqtttest.Mosquitto(t)
			return sender(realBroker(t, server, "5"), server.Stop, server.Start)
		})
	})
}
