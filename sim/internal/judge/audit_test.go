package judge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/sim/internal/reference"
)

const stockJob = `
CREATE TABLE readings (item STRING, source STRING, target STRING, amount BIGINT) WITH ('connector' = 'mqtt', 'format' = 'json');
CREATE FUNCTION f AS 'sim_move@1' LANGUAGE GO;
CREATE LEDGER TABLE sim_stock (site STRING, item STRING, value BIGINT, PRIMARY KEY (site, item));
CREATE LEDGER TABLE sim_supply (key STRING PRIMARY KEY, value BIGINT);
CREATE LEDGER STREAM moves USING f AS SELECT * FROM readings;
CREATE MATERIALIZED VIEW sites AS SELECT COUNT(*) AS n FROM sim_stock;`

var stockEvents = []string{
	`{"item":"nut","source":"outside","target":"a","amount":5}`, `{"item":"nut","source":"a","target":"b","amount":2}`, `{"item":"nut","source":"a","target":"b","amount":4}`,
}

// stockShown is what a right cloud shows, by the relation that is asked for.
var stockShown = map[string]string{
	"moves": `{"number":1,"gateway":"north","committed":true,"result":5,"event":` + stockEvents[0] + "}\n" +
		`{"number":2,"gateway":"north","committed":true,"result":2,"event":` + stockEvents[1] + "}\n" +
		`{"number":3,"gateway":"north","committed":false,"reason":"short of stock","event":` + stockEvents[2] + "}\n",
	"sim_stock":  `{"site":"a","item":"nut","value":3}` + "\n" + `{"site":"b","item":"nut","value":2}` + "\n",
	"sim_supply": `{"key":"nut","value":5}` + "\n",
	"sites":      `{"n":2}` + "\n",
}

// audited returns the breaches of a cloud that shows each of some edits of those in turn.
func audited(t *testing.T, edits ...*strings.Replacer) string {
	oracle, err := reference.Compile("job.sql", stockJob, []connectors.Format{json.Format()}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var edit *strings.Replacer
	clock, stream := time.Duration(0), StreamPlan{Event: []string{"event.item", "event.source", "event.target", "event.amount"}}
	j := New(Config{
		Texts: []*Text{{Job: oracle, Settings: plan.Settings{ViewTTL: never}, Ledger: LedgerPlan{Streams: []StreamPlan{stream}}}},
		Now:   func() time.Duration { return clock },
		Query: func(sql string) ([]byte, error) {
			return []byte(edit.Replace(stockShown[strings.Split(sql, "`")[1]])), nil
		},
	})
	north, err := j.AddGateway(reference.Origin{Gateway: "north"}, false)
	for i := 0; i < len(stockEvents) && err == nil; i++ {
		clock += time.Second
		north.Publish(acknowledged, []string{"readings"}, "in", []byte(stockEvents[i]))
	}
	j.holdLogbooks()()
	for i := 0; i < len(edits) && err == nil; i++ {
		edit = edits[i]
		err = j.audit.check(true)
	}
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(j.Breaches())
}

func TestAWrongLedgerIsCaught(t *testing.T) {
	right := strings.NewReplacer()
	if breaches := audited(t, right, right); breaches != "[]" {
		t.Fatalf("a right one has %s", breaches)
	}
	for want, edit := range map[string][]string{
		`a serial replay gives "2"`:              {`"result":2`, `"result":3`},
		`a serial replay gives "short of stock"`: {`false,"reason":"short of stock"`, `true,"result":6`},
		"transaction 4 where 3 belongs":          {`"number":3`, `"number":4`},
		"after one that it took later":           {`"number":3`, `"number":2`, `"number":2`, `"number":3`},
		"no message of its gateway":              {`"amount":4`, `"amount":9`},
		"nut is not conserved":                   {`"value":3`, `"value":4`},
		"below zero":                             {`"value":3`, `"value":-1`, `"value":2`, `"value":6`},
		"the tables have":                        {`"site":"b"`, `"site":"c"`},
		"sites doesn't follow the ledger":        {`"n":2`, `"n":3`},
	} {
		if breaches := audited(t, strings.NewReplacer(edit...)); !strings.Contains(breaches, want) {
			t.Errorf("with %q, the breaches lack %q: %s", edit, want, breaches)
		}
	}
	lastLine := strings.SplitAfter(stockShown["moves"], "\n")[2]
	for _, edit := range [][]string{{"short of stock", "short of stock!"}, {lastLine, ""}} {
		if breaches := audited(t, right, strings.NewReplacer(edit...)); !strings.Contains(breaches, "the history has changed") {
			t.Errorf("with %q after the right history, the breaches are %s", edit, breaches)
		}
	}
}
