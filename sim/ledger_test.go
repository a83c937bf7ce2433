package sim

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
)

func init() {
	bugs["swaps two messages"] = func(e *connectors.Event) {
		if len(e.Messages) > 1 {
			e.Messages[0].Payload, e.Messages[1].Payload = e.Messages[1].Payload, e.Messages[0].Payload
		}
	}
}

func TestTheLedgerOfTheExampleEqualsASerialReplay(t *testing.T) {
	var got []string
	for _, view := range pass(t, Config{Scenario: "../examples/sim/stock.yaml"})[0].Views {
		got = append(got, fmt.Sprint(view.Name, " ", view.Judged, " ", view.Rows > 3))
	}
	const want = "moves exactly true, stocktakes exactly true, the ledger exactly true, holdings exactly true, mirror exactly true"
	if strings.Join(got, ", ") != want {
		t.Errorf("the views are %q, want %s", got, want)
	}
}

func TestEventsOutOfOrderOrRunTwiceAreCaught(t *testing.T) {
	job, err := os.ReadFile("../examples/sim/stock.sql")
	if err != nil {
		t.Fatal(err)
	}
	config := Config{Scenario: write(t, "stock.yaml", "duration: 2m\nsql: |\n  "+strings.ReplaceAll(string(job), "\n", "\n  ")+`
gateways: [{name: depot, data: [{topic: orders/one, every: 1s, payload: '{"item":"nut","source":"outside","target":"a","amount":1,"serial":<count>}'}]}]
faults: [{at: 20s, for: 20s, do: broker-down}, {at: 1m, for: 20s, do: redeliver}]`)}
	pass(t, config)
	for bug, want := range map[string]string{"swaps two messages": "after one that it took later", "hides repeats": "in moves"} {
		if results, err := simulate(t, bug, config); !errors.Is(err, ErrBreach) || !strings.Contains(fmt.Sprint(results[0].Breaches), want) {
			t.Errorf("if a source %s, the error is %v, with %+v", bug, err, results)
		}
	}
}
