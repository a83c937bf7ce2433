// Package showcase runs a broker, a cloud and gateways in one process, on loopback sockets and a temporary folder.
// It is for the demo and the examples, which need nothing installed.
package showcase

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/wake"
)

// Fleet is ready for Start as its zero value. Stop must follow, even after an error.
type Fleet struct {
	Cloud *cloud.Cloud
	// BrokerURL is that of the one MQTT broker, which all gateways share.
	BrokerURL string
	Log       *slog.Logger

	dir     string
	offered connectors.Set
	stops   []func()
}

// Start starts the broker and the cloud, with the rest of config filled in. The cloud's ${ARCHIVE} is a folder.
func (f *Fleet) Start(ctx context.Context, config cloud.Config) (err error) {
	f.Log, f.offered = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})), config.Connectors
	if f.dir, err = os.MkdirTemp("", "blinklist-demo-"); err != nil {
		return err
	}
	f.AtStop(func() { _ = os.RemoveAll(f.dir) })
	if err := f.startBroker(); err != nil {
		return err
	}
	config.Dir, config.Listen, config.Log = filepath.Join(f.dir, "cloud"), "127.0.0.1:0", f.Log
	config.Host = machineWith(map[string]string{"ARCHIVE": filepath.Join(f.dir, "archive")})
	if f.Cloud, err = cloud.Open(ctx, config); err != nil {
		return err
	}
	f.AtStop(f.Cloud.Close)
	f.Background(ctx, f.Cloud.Serve)
	return nil
}

// AddGateway returns once one is ready. Its ${MQTT_URL} is the broker's, and ${SITE} its name. adjust may be nil.
func (f *Fleet) AddGateway(ctx context.Context, invitation cloud.Invitation, way *Link, adjust func(*edge.Config)) (*edge.Gateway, error) {
	token, err := f.Cloud.Invite(ctx, invitation)
	if err != nil {
		return nil, err
	}
	config := edge.Config{
		Dir: filepath.Join(f.dir, invitation.Name), Cloud: []string{f.Cloud.Addr().String()}, JoinToken: token, Connectors: f.offered, Log: f.Log,
		Host: machineWith(map[string]string{"MQTT_URL": f.BrokerURL, "SITE": invitation.Name}),
	}
	config.Host.ListenUDP, config.Settings.Keepalive = way.listen, time.Second                                  // so that a cut is soon noticed
	config.Host.DialTCP = func(context.Context, string) (net.Conn, error) { return nil, errors.ErrUnsupported } // no way round the cut
	if adjust != nil {
		adjust(&config)
	}
	gateway, err := edge.Open(config)
	if err != nil {
		return nil, err
	}
	for f.Background(ctx, gateway.Run); !gateway.Status().Ready; {
		if !wake.After(ctx, 20*time.Millisecond) {
			return nil, fmt.Errorf("the gateway at %s did not become ready: %w", invitation.Name, ctx.Err())
		}
	}
	return gateway, nil
}

func machineWith(environment map[string]string) *host.Host {
	machine := host.Real()
	machine.LookupEnv = func(name string) (string, bool) {
		value, set := environment[name]
		return value, set
	}
	return machine
}

// AtStop adds to what Stop does, which is in reverse order.
func (f *Fleet) AtStop(stop func()) { f.stops = append(f.stops, stop) }

// Stop ends all that runs, and deletes the folder.
func (f *Fleet) Stop() {
	for _, stop := range slices.Backward(f.stops) {
		stop()
	}
}

// Background runs something until Stop.
func (f *Fleet) Background(ctx context.Context, run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := run(ctx); err != nil {
			f.Log.Error(err.Error())
		}
	}()
	f.AtStop(func() {
		cancel()
		<-done
	})
}

// startBroker uses nats-server's MQTT listener.
func (f *Fleet) startBroker() error {
	options := &server.Options{
		ServerName: "demo", Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
		JetStream: true, StoreDir: filepath.Join(f.dir, "broker"), MQTT: server.MQTTOpts{Host: "127.0.0.1", Port: server.RANDOM_PORT},
	}
	broker, err := server.NewServer(options)
	if err != nil {
		return err
	}
	broker.Start()
	f.AtStop(broker.Shutdown)
	if !broker.ReadyForConnections(30 * time.Second) {
		return errors.New("the embedded MQTT broker did not start")
	}
	f.BrokerURL = fmt.Sprintf("tcp://127.0.0.1:%d", options.MQTT.Port)
	return nil
}
