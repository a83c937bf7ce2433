package connectors_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"strconv"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/flow"
)

// counter sends the numbers up to 5. Its position is its State, so each counts once through crashes.
type counter struct{ sent int }

func (c *counter) Run(ctx context.Context, handle func(connectors.Event)) {
	handle(connectors.Event{Kind: connectors.Subscribed})
	for ; c.sent < 5 && ctx.Err() == nil; c.sent++ {
		payload := fmt.Appendf(nil, `{"n":%d}`, c.sent+1)
		handle(connectors.Event{
			Kind: connectors.Received, Messages: []connectors.Message{{Payload: payload, Size: len(payload)}},
			State: []byte(strconv.Itoa(c.sent + 1)),
		})
	}
	<-ctx.Done()
}

func (*counter) Forget(context.Context) error { return nil }

// printer refuses the number 3, and ends the example at 5.
type printer struct{ stop func() }

func (p printer) Write(_ context.Context, rows []connectors.Row) (refused []connectors.Refusal, err error) {
	for i, row := range rows {
		switch row.Values[0].(int64) {
		case 3:
			refused = append(refused, connectors.Refusal{Row: i, Reason: "it is unlucky"})
			continue
		case 5:
			p.stop()
		}
		fmt.Println(string(row.Payload))
	}
	return refused, nil
}

func (printer) Close() error { return nil }

// A connector of one's own, with both sides. The same Set goes into the Config of a gateway or a cloud.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	offered := standard.Connectors()
	offered.Connectors = append(offered.Connectors, connectors.Connector{
		Name: "toy",
		Source: &connectors.SourceSpec{Format: "json", OnGateway: true, New: func(config connectors.Config) (connectors.Source, error) {
			sent, _ := strconv.Atoi(string(config.State)) // there is none at first
			return &counter{sent}, nil
		}},
		Sink: &connectors.SinkSpec{
			Formats: []string{"json"}, Appends: true,
			Guarantee: func(connectors.Config) (string, error) { return "at least once", nil },
			New:       func(connectors.Config) (connectors.Sink, error) { return printer{stop}, nil },
		},
	})
	job := flow.NewJob("squares")
	job.Statement(`
		CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'toy');
		CREATE TABLE squares (n BIGINT, square BIGINT) WITH ('connector' = 'toy');
		INSERT INTO squares SELECT n, n * n FROM numbers`)
	if err := job.Run(ctx, offered, "table", io.Discard); err != nil {
		log.Print(err)
	}
	// Output:
	// {"n":1,"square":1}
	// {"n":2,"square":4}
	// {"n":4,"square":16}
	// {"n":5,"square":25}
}
