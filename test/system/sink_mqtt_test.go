package system

import (
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/connectortest"
	"github.com/blinklist/blinklist/connectors/mqtt"
	"github.com/blinklist/blinklist/internal/mqtttest"
)

func TestSinkMQTT(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Mosquitto(t, "max_packet_size 4000")
	via := startRelay(t, strings.TrimPrefix(broker.URL, "tcp://"))
	exercise(t, destination{interrupt: via.interrupt, steps: []int{1}, Destination: connectortest.Destination{
		Connector: mqtt.Connector(), SetDown: via.setDown, Secret: "s3cret",
		Target: func(t *testing.T, name string, _ bool) connectortest.Target {
			var got inbox
			messages := broker.Subscribe(t, name)
			return connectortest.Target{
				Options: connectors.Options{"url": "tcp://" + via.address, "topic": name, "username": "u", "password": "s3cret"},
				Unfit:   strings.Repeat("x", 5000),
				Read: func() []connectortest.Reading {
					for {
						select {
						case m := <-messages:
							got.take(t, m.Payload)
						default:
							return got.read()
						}
					}
				},
			}
		},
	}})
}
