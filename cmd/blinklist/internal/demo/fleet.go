package demo

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/host"
)

//go:embed plant.sql
var job string

// onTrial is what the job's second version adds. Its rollout stays at the first stage, to be looked at.
const onTrial = `
CREATE MATERIALIZED VIEW warm_sensors AS
SELECT window_start, COUNT(DISTINCT sensor) AS sensors
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
WHERE celsius > 20 GROUP BY window_start, window_end;
`

type fleet struct {
	dir, brokerURL string
	cloud          *cloud.Cloud
	gateways       []*edge.Gateway
	links          [len(sites)]link
	sensors        sensors
	stops          []func()
	log            *slog.Logger

	// url is the dashboard's, and token its read-only one.
	url, token, adminToken string
}

// start returns a fleet that must be stopped, even with an error.
func start(ctx context.Context, config Config) (f *fleet, err error) {
	f = &fleet{adminToken: rand.Text(), log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))}
	if f.dir, err = os.MkdirTemp("", "blinklist-demo-"); err != nil {
		return f, err
	}
	f.stops = append(f.stops, func() { _ = os.RemoveAll(f.dir) })
	if err := f.startBroker(); err != nil {
		return f, err
	}
	if err := f.startCloud(ctx, config); err != nil {
		return f, err
	}
	if _, err := f.cloud.ApplyJob(ctx, "plant.sql", job); err != nil {
		return f, err
	}
	if err := f.startGateways(ctx, config.Connectors); err != nil {
		return f, err
	}
	trial := cloud.JobChange{File: "plant.sql", SQL: job + onTrial, Stages: []string{"ring=canary", "50%"}, Soak: "manual"}
	_, err = f.cloud.ChangeJob(ctx, trial)
	return f, err
}

func (f *fleet) startCloud(ctx context.Context, config Config) (err error) {
	f.cloud, err = cloud.Open(ctx, cloud.Config{
		Dir: filepath.Join(f.dir, "cloud"), Listen: "127.0.0.1:0", Name: "demo", Token: f.adminToken, Connectors: config.Connectors, Log: f.log,
		Host: machineWith(map[string]string{"ARCHIVE": filepath.Join(f.dir, "archive")}),
	})
	if err != nil {
		return err
	}
	f.stops = append(f.stops, f.cloud.Close)
	f.background(ctx, f.cloud.Serve)
	return f.serve(ctx, config.HTTP)
}

func machineWith(environment map[string]string) *host.Host {
	machine := host.Real()
	machine.LookupEnv = func(name string) (string, bool) {
		value, set := environment[name]
		return value, set
	}
	return machine
}

func (f *fleet) stop() {
	for _, stop := range slices.Backward(f.stops) {
		stop()
	}
}

func (f *fleet) background(ctx context.Context, run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := run(ctx); err != nil {
			f.log.Error(err.Error())
		}
	}()
	f.stops = append(f.stops, func() {
		cancel()
		<-done
	})
}

// startBroker uses nats-server's MQTT listener, so that the demo needs nothing installed.
func (f *fleet) startBroker() error {
	options := &server.Options{
		ServerName: "demo", Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
		JetStream: true, StoreDir: filepath.Join(f.dir, "broker"), MQTT: server.MQTTOpts{Host: "127.0.0.1", Port: server.RANDOM_PORT},
	}
	broker, err := server.NewServer(options)
	if err != nil {
		return err
	}
	broker.Start()
	f.stops = append(f.stops, broker.Shutdown)
	if !broker.ReadyForConnections(30 * time.Second) {
		return errors.New("the embedded MQTT broker did not start")
	}
	f.brokerURL = fmt.Sprintf("tcp://127.0.0.1:%d", options.MQTT.Port)
	return nil
}
