package main

import (
	"fmt"

	"github.com/blinklist/blinklist/flow"
)

type place struct{ Site, Item string }

type level struct{ Count int64 }

// move takes items from one site to another. With no From, they are delivered from outside.
type move struct {
	Item, From, To string
	Count          int64
}

var stock = flow.NewLedgerTable[place, level]("stock")

// moveStock gives the count that the receiving site then has.
var moveStock = flow.NewTransaction("move_stock@1",
	func(a flow.Access, m move) {
		stock.Writes(a, place{m.From, m.Item})
		stock.Writes(a, place{m.To, m.Item})
	},
	func(tx flow.Tx, m move) (int64, error) {
		if m.Count <= 0 || m.To == "" {
			return 0, fmt.Errorf("%d can't be moved to %q", m.Count, m.To)
		}
		if m.From != "" {
			from, _ := stock.Get(tx, place{m.From, m.Item})
			if from.Count < m.Count {
				return 0, fmt.Errorf("%s has only %d", m.From, from.Count)
			}
			stock.Put(tx, place{m.From, m.Item}, level{from.Count - m.Count})
		}
		to, _ := stock.Get(tx, place{m.To, m.Item})
		stock.Put(tx, place{m.To, m.Item}, level{to.Count + m.Count})
		return to.Count + m.Count, nil
	}, stock)

func stockJob() *flow.Job {
	topic := func(name string) map[string]string {
		return map[string]string{"connector": "mqtt", "url": "${MQTT_URL}", "topic": "${SITE}/" + name, "format": "json"}
	}
	job := flow.NewJob("stock")
	job.Statement("SET 'sync.interval' = '200 ms'")
	requests := flow.From[move](job, flow.Table{Name: "requests", Options: topic("requests")})
	flow.Transact(requests, moveStock, "moves").Reply(flow.Table{Name: "answers", Options: topic("answers")})
	return job
}
