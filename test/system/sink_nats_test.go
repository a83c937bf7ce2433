package system

import (
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/connectortest"
	"github.com/blinklist/blinklist/connectors/nats"
)

func TestSinkNATS(t *testing.T) {
	t.Parallel()
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, Authorization: "s3cret",
	})
	must(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	conn, err := natsgo.Connect(s.ClientURL(), natsgo.Token("s3cret"))
	must(t, err)
	t.Cleanup(conn.Close)
	streams, err := jetstream.New(conn)
	must(t, err)
	via := startRelay(t, s.Addr().String())
	d := connectortest.Destination{Connector: nats.Connector(), SetDown: via.setDown, Secret: "s3cret"}
	target := func(name string, read func() []connectortest.Reading) connectortest.Target {
		options := connectors.Options{"url": "nats://s3cret@" + via.address, "subject": name + ".{device}"}
		return connectortest.Target{Options: options, Read: read, Unfit: strings.Repeat("x", 5000)}
	}

	t.Run("jetstream", func(t *testing.T) {
		d.Target = func(t *testing.T, name string, _ bool) connectortest.Target {
			stream, err := streams.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{name + ".*"}})
			must(t, err)
			var readings []connectortest.Reading
			return target(name, func() []connectortest.Reading {
				info, err := stream.Info(t.Context())
				for must(t, err); uint64(len(readings)) < info.State.LastSeq; {
					message, err := stream.GetMsg(t.Context(), uint64(len(readings)+1))
					must(t, err)
					var one inbox // drops no repeat: the stream must have
					one.take(t, message.Data)
					readings = append(readings, one.read()...)
				}
				return readings
			})
		}
		exercise(t, destination{Destination: d, interrupt: via.interrupt, steps: []int{1}})
	})

	t.Run("core", func(t *testing.T) {
		d.Target = func(t *testing.T, name string, _ bool) connectortest.Target {
			var got inbox
			_, err := conn.Subscribe("core."+name+".*", func(m *natsgo.Msg) { got.take(t, m.Data) })
			must(t, err)
			must(t, conn.Flush())
			core := target("core."+name, got.read)
			core.Options["jetstream"] = "false"
			return core
		}
		exercise(t, destination{Destination: d, interrupt: via.interrupt, steps: []int{1}})
	})
}
