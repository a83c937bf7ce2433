package randomjob

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/blinklist/blinklist/flow"
)

// The simulator's ledger moves stock between sites. Each function has its counterpart in the reference.

type (
	shelf     struct{ Site, Item string }
	stockMove struct {
		Item, Source, Target string
		Amount, Serial       int64
	}
	stocktake struct {
		Item   string
		Serial int64
	}
)

func registerLedger() {
	stock, supply := flow.NewLedgerTable[shelf, int64]("sim_stock"), flow.NewLedgerTable[string, int64]("sim_supply")
	sites := []string{"a", "b", "c", "d", "fees"}

	// add changes a site's stock or, for what comes from outside or goes there, the supply. A row at zero is deleted.
	add := func(tx flow.Tx, site, item string, amount int64) (int64, error) {
		if site == "outside" {
			total, _ := supply.Get(tx, item)
			supply.Put(tx, item, total-amount)
			return total - amount, nil
		}
		count, _ := stock.Get(tx, shelf{site, item})
		if stock.Put(tx, shelf{site, item}, count+amount); count+amount == 0 {
			stock.Delete(tx, shelf{site, item})
		} else if count+amount < 0 {
			return 0, errors.New("short of stock")
		}
		return count + amount, nil
	}
	for fee := range int64(2) {
		flow.NewTransaction(fmt.Sprint("sim_move@", fee+1), func(a flow.Access, m stockMove) {
			for _, site := range []string{m.Source, m.Target, "fees"}[:2+fee] {
				if site == "outside" {
					supply.Writes(a, m.Item)
				} else {
					stock.Writes(a, shelf{site, m.Item})
				}
			}
		}, func(tx flow.Tx, m stockMove) (int64, error) {
			_, short := add(tx, m.Source, m.Item, -m.Amount-fee)
			result, negative := add(tx, m.Target, m.Item, m.Amount)
			if fee > 0 {
				_, _ = add(tx, "fees", m.Item, fee) // it only grows
			}
			switch m.Amount {
			case 13:
				panic("unlucky")
			case 17:
				stock.Get(tx, shelf{"nowhere", m.Item})
			}
			return result, errors.Join(short, negative)
		}, stock, supply)
	}
	flow.NewTransaction("sim_stocktake@1", func(a flow.Access, s stocktake) {
		for _, site := range sites {
			stock.Reads(a, shelf{site, s.Item})
		}
	}, func(tx flow.Tx, s stocktake) (sum int64, _ error) {
		for i, site := range sites {
			count, _ := stock.Get(tx, shelf{site, s.Item})
			sum += count * int64(i+1)
		}
		return sum, nil
	}, stock)
}

// LedgerPayload is the template of a message for either of a Ledger's topics, orders/# and counts/#.
const LedgerPayload = `{"item":"<pick nut bolt gear>","source":"<pick outside outside a b c d>","target":"<pick outside a b c d>",` +
	`"amount":<int 0 20>,"serial":<int 1 999999999999>}`

// Ledger is the statements of one, whose streams stay the same through the versions of its job.
type Ledger struct {
	random *rand.Rand
	// Counts says that it has a second source.
	Counts  bool
	streams string
}

// NewLedger returns a random one.
func NewLedger(random *rand.Rand) *Ledger {
	const (
		table = "CREATE TABLE %[1]s (item STRING, source STRING, target STRING, amount BIGINT, serial BIGINT%[2]s)\n" +
			"WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = '%[1]s/#', 'format' = 'json');\n"
		moves      = "CREATE LEDGER STREAM %s USING sim_move AS SELECT item, source, target, amount, serial FROM orders%s;\n"
		stocktakes = "CREATE LEDGER STREAM stocktakes USING sim_stocktake AS SELECT item, serial FROM %s;\n"
	)
	l := &Ledger{random: random, Counts: random.IntN(3) == 0}
	l.streams = fmt.Sprintf(table, "orders", []string{"", "", ", PRIMARY KEY (serial) NOT ENFORCED"}[random.IntN(3)])
	switch random.IntN(3) {
	case 0:
		l.streams += fmt.Sprintf(moves, "moves", "")
	case 1:
		l.streams += fmt.Sprintf(moves, "moves", " WHERE amount > 2") + fmt.Sprintf(moves, "samples", " WHERE amount < 2")
	default:
		if l.streams += fmt.Sprintf(moves, "moves", " WHERE MOD(serial, 5) > 0"); !l.Counts {
			l.streams += fmt.Sprintf(stocktakes, "orders WHERE MOD(serial, 5) < 2")
		}
	}
	if l.Counts {
		l.streams += fmt.Sprintf(table, "counts", "") + fmt.Sprintf(stocktakes, "counts")
	}
	for _, reader := range []string{
		"CREATE TABLE stock_out (site STRING, item STRING, n BIGINT, PRIMARY KEY (site, item) NOT ENFORCED)\n" +
			"WITH ('connector' = 'simulated', 'table' = 'stock');\nINSERT INTO stock_out SELECT * FROM sim_stock;\n",
		"CREATE TABLE moves_out (number BIGINT, gateway STRING, committed BOOLEAN) WITH ('connector' = 'simulated', 'table' = 'moves');\n" +
			"INSERT INTO moves_out SELECT number, gateway, committed FROM moves;\n",
		"CREATE MATERIALIZED VIEW aborted AS SELECT gateway, COUNT(*) AS n, MAX(number) AS latest FROM moves WHERE NOT committed GROUP BY gateway;\n",
	} {
		if random.IntN(2) == 0 {
			l.streams += reader
		}
	}
	return l
}

// Next returns its statements for another version of the job, with perhaps another function and another view of its tables.
func (l *Ledger) Next() string {
	return strings.Join([]string{
		"\nCREATE LEDGER TABLE sim_stock (site STRING, item STRING, value BIGINT, PRIMARY KEY (site, item));",
		"CREATE LEDGER TABLE sim_supply (key STRING PRIMARY KEY, value BIGINT);",
		fmt.Sprintf("CREATE FUNCTION sim_move AS 'sim_move@%d' LANGUAGE GO;", 1+l.random.IntN(2)),
		"CREATE FUNCTION sim_stocktake AS 'sim_stocktake@1' LANGUAGE GO;",
		l.streams + []string{
			"",
			"CREATE MATERIALIZED VIEW holdings AS SELECT site, SUM(value) AS total, MIN(value) AS least FROM sim_stock GROUP BY site;\n",
			"CREATE MATERIALIZED VIEW holdings AS SELECT site, item, s.value AS own, t.value AS total FROM sim_stock s JOIN sim_supply t ON item = key WHERE s.value > 5;\n",
		}[l.random.IntN(3)],
	}, "\n")
}
