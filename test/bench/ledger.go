//go:build linux

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/blinklist/blinklist/flow"
)

// ledgerRows are those of one choice of keys.
type ledgerRows struct{ rate, time, overPostgres, serial, overSerial, cpu, retries, batched *row }

func newLedgerRows(keys string) ledgerRows {
	return ledgerRows{
		rate:         newRow("Durable transfers a second, of four rows each, " + keys),
		time:         newRow("The same, as µs for a transfer", limit{1.0 / 50, postgres}),
		overPostgres: newRow("The same, as a multiple of PostgreSQL's rate"),
		serial:       newRow("Transfers a second of the serial runner, " + keys),
		overSerial:   newRow("The parallel schedule's rate, as a multiple of that"),
		cpu:          newRow("CPU for a transfer in the parallel schedule, µs"),
		retries:      newRow("Retries for 100 transfers"),
		batched:      newRow("Transfers a second in batches, " + keys),
	}
}

var ledgerCases = []struct {
	hot bool
	ledgerRows
}{{false, newLedgerRows("uniform")}, {true, newLedgerRows("with hot keys")}}

const (
	openingBalance = 1000
	// With hot keys, half of all choices in a table fall on so many.
	hotKeys = 10
)

// transfers is a seeded run of them.
type transfers struct {
	keys int64
	hot  bool
	// count is Blinklist's share. PostgreSQL takes as many as it can in a length of time, with each number of clients.
	count   int
	length  time.Duration
	clients []int
}

// A trade moves money between two accounts, and an asset between two books, unless either would go below zero.
type trade struct{ Payer, Payee, Seller, Buyer, Price, Units int64 }

func (w transfers) next(random *rand.Rand) trade {
	key := func() int64 {
		if w.hot && random.IntN(2) == 0 {
			return random.Int64N(hotKeys)
		}
		return random.Int64N(w.keys)
	}
	for {
		if t := (trade{key(), key(), key(), key(), 1 + random.Int64N(100), 1 + random.Int64N(100)}); t.Payer != t.Payee && t.Seller != t.Buyer {
			return t
		}
	}
}

var (
	accounts = flow.NewLedgerTable[int64, int64]("accounts")
	books    = flow.NewLedgerTable[int64, int64]("books")
	errShort = errors.New("short of money or units")

	trading = flow.NewTransaction("trade@1", func(a flow.Access, t trade) {
		accounts.Writes(a, t.Payer)
		accounts.Writes(a, t.Payee)
		books.Writes(a, t.Seller)
		books.Writes(a, t.Buyer)
	}, func(tx flow.Tx, t trade) (int64, error) {
		if t.Price == 0 { // it opens the rows of one key, before the clock starts
			accounts.Put(tx, t.Payer, openingBalance)
			books.Put(tx, t.Seller, openingBalance)
			return openingBalance, nil
		}
		payer, _ := accounts.Get(tx, t.Payer)
		seller, _ := books.Get(tx, t.Seller)
		if payer < t.Price || seller < t.Units {
			return 0, errShort
		}
		payee, _ := accounts.Get(tx, t.Payee)
		buyer, _ := books.Get(tx, t.Buyer)
		accounts.Put(tx, t.Payer, payer-t.Price)
		accounts.Put(tx, t.Payee, payee+t.Price)
		books.Put(tx, t.Seller, seller-t.Units)
		books.Put(tx, t.Buyer, buyer+t.Units)
		return payer - t.Price, nil
	}, accounts, books)
)

func measureLedger(b *bench) {
	w := transfers{keys: 100_000, count: 3_000_000, length: 2 * time.Second, clients: []int{1, 4, 16, 64}}
	if b.quick {
		w = transfers{keys: 1000, count: 10_000, length: 50 * time.Millisecond, clients: []int{4}}
	}
	b.note(fmt.Sprintf("A transfer changes two of %d rows in each of two tables, or aborts. With hot keys, half of its choices fall on %d rows. "+
		"Blinklist takes %d over QUIC, in segments of %d that are made beforehand, and keeps each one's result. The clock stops when all are synced "+
		"and can be queried, and it includes the commits of state until then. Its CPU includes the sender's. The serial runner is the same cloud with "+
		"'ledger.schedule' = 'serial'.", w.keys, hotKeys, w.count, segmentTrades))
	b.note(fmt.Sprintf("PostgreSQL runs a prepared call of a stored function at SERIALIZABLE, with one round trip and one synced commit for a transfer. "+
		"It has the best of %v clients, which try again after a conflict. In batches, one client commits %d transfers at a time.", w.clients, segmentTrades))
	for range b.runs {
		for _, c := range ledgerCases {
			w.hot = c.hot
			b.compareLedgers(w, c.ledgerRows)
		}
	}
}

func (b *bench) compareLedgers(w transfers, rows ledgerRows) {
	var ours, serial, theirs float64
	b.try(blinklist, []*row{rows.rate, rows.time, rows.cpu, rows.retries, rows.batched}, func(t *trial) error {
		took, cpu, err := t.runLedger(w, "parallel")
		if err == nil {
			ours = float64(w.count) / took.Seconds()
			t.recordRate(rows, ours)
			t.record(rows.cpu, cpu.Seconds()*1e6/float64(w.count))
			t.add(rows.retries, blinklist, 0) // it has no way to retry
			t.add(rows.batched, blinklist, ours)
		}
		return err
	})
	b.try(blinklist, []*row{rows.serial}, func(t *trial) error {
		took, _, err := t.runLedger(w, "serial")
		if err == nil {
			serial = float64(w.count) / took.Seconds()
			t.record(rows.serial, serial)
		}
		return err
	})
	b.try(postgres, []*row{rows.rate, rows.time, rows.retries, rows.batched}, func(t *trial) (err error) {
		theirs, err = t.runPostgres(w, rows)
		return err
	})
	for r, other := range map[*row]float64{rows.overSerial: serial, rows.overPostgres: theirs} {
		if ours > 0 && other > 0 {
			b.add(r, blinklist, ours/other)
		}
	}
}

func (t *trial) recordRate(rows ledgerRows, perSecond float64) {
	t.record(rows.rate, perSecond)
	t.add(rows.time, t.who, 1e6/perSecond)
}
