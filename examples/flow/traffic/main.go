// Command traffic counts vehicles at intersections, and alerts early where there are many. One
// program runs the job over a file, and is its cloud and its gateways:
//
//	go run ./examples/flow/traffic run examples/flow/traffic/passages.jsonl
//	go run ./examples/flow/traffic sql
//	go run ./examples/flow/traffic cloud DIR
//	MQTT_URL=tcp://localhost:1883 go run ./examples/flow/traffic gateway DIR localhost:7400 TOKEN
//
// `blinklist gateway invite` and `blinklist query` work with this cloud as with any other.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/flow"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:]...)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args ...string) error {
	switch {
	case len(args) == 2 && args[0] == "run":
		return fileJob(args[1]).Run(ctx, standard.Connectors(), "table", os.Stdout)
	case len(args) == 1 && args[0] == "sql":
		text, err := fleetJob().SQL()
		fmt.Print(text)
		return err
	case len(args) == 2 && args[0] == "cloud":
		return runCloud(ctx, args[1], fleetJob())
	case len(args) == 4 && args[0] == "gateway":
		return runGateway(ctx, args[1], args[2], args[3])
	default:
		return errors.New("usage: traffic run FILE | sql | cloud DIR | gateway DIR CLOUD TOKEN")
	}
}

func runCloud(ctx context.Context, dir string, job *flow.Job) error {
	text, err := job.SQL()
	if err != nil {
		return err
	}
	node, err := cloud.Open(ctx, cloud.Config{Dir: dir, Listen: ":7400", Token: os.Getenv("BLINKLIST_TOKEN"), Connectors: standard.Connectors()})
	if err != nil {
		return err
	}
	defer node.Close()
	if _, err := node.StartJob(ctx, job.Name(), text); err != nil {
		return err
	}
	return serving("127.0.0.1:7401", node.Handler(), func() error { return node.Serve(ctx) })
}

// runGateway needs no job: the cloud sends its text, and the functions that it calls are in this program.
func runGateway(ctx context.Context, dir, address, token string) error {
	gateway, err := edge.Open(edge.Config{Dir: dir, Cloud: []string{address}, JoinToken: token, Connectors: standard.Connectors()})
	if err != nil {
		return err
	}
	return serving("127.0.0.1:7402", gateway.Handler(), func() error { return gateway.Run(ctx) })
}

// serving answers HTTP requests, such as those for /metrics, for as long as work runs.
func serving(address string, handler http.Handler, work func() error) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it returns only once closed
	return errors.Join(work(), server.Close())
}
