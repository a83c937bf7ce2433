package reference

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
)

// Books are the tables of the simulator's own ledger, as its transactions leave them when they run one at a time.
// A key is a site and an item, and an item's supply has the site "outside".
type Books map[[2]string]int64

// Outcome is what a transaction must give. It has a part of its Reason if it aborts, and then changes nothing.
type Outcome struct {
	Reason string
	Result int64
	After  Books
}

// KnowsTransaction reports whether Books can run a function.
func KnowsTransaction(function string) bool {
	return function == "sim_move@1" || function == "sim_move@2" || function == "sim_stocktake@1"
}

// Run works out an event, given as JSON.
func (b Books) Run(function string, event []byte) (Outcome, error) {
	var e struct {
		Item, Source, Target string
		Amount               int64
	}
	if err := json.Unmarshal(event, &e); err != nil {
		return Outcome{}, err
	}
	at := func(site string) int64 { return b[[2]string{site, e.Item}] }
	fee := map[string]int64{"sim_move@2": 1}[function]
	switch {
	case function == "sim_stocktake@1":
		return Outcome{Result: at("a") + 2*at("b") + 3*at("c") + 4*at("d") + 5*at("fees"), After: b}, nil
	case e.Amount == 13:
		return Outcome{Reason: "unlucky", After: b}, nil
	case e.Amount == 17:
		return Outcome{Reason: "was not declared", After: b}, nil
	}
	after := maps.Clone(b)
	add := func(site string, amount int64) (left int64, short bool) {
		key := [2]string{site, e.Item}
		if site == "outside" {
			amount = -amount
		}
		after[key] += amount
		if left = after[key]; left == 0 && site != "outside" {
			delete(after, key)
		}
		return left, left < 0 && site != "outside"
	}
	_, short := add(e.Source, -e.Amount-fee)
	result, negative := add(e.Target, e.Amount)
	if add("fees", fee); short || negative {
		return Outcome{Reason: "short of stock", After: b}, nil
	}
	return Outcome{Result: result, After: after}, nil
}

// Object says what is wrong with the rows of both tables, as JSON Lines, or returns "".
func (b Books) Object(rows []byte) string {
	shown, unaccounted := Books{}, map[string]int64{}
	for line := range bytes.Lines(rows) {
		var row struct {
			Site, Item, Key string
			Value           int64
		}
		if err := json.Unmarshal(line, &row); err != nil || row.Value < 0 {
			return fmt.Sprintf("a row is unreadable or below zero: %s", bytes.TrimSpace(line))
		}
		if row.Site == "" {
			shown[[2]string{"outside", row.Key}], unaccounted[row.Key] = row.Value, unaccounted[row.Key]-row.Value
		} else {
			shown[[2]string{row.Site, row.Item}], unaccounted[row.Item] = row.Value, unaccounted[row.Item]+row.Value
		}
	}
	for item, surplus := range unaccounted {
		if surplus != 0 {
			return fmt.Sprintf("the total of %s is not conserved: the sites have %+d beside its supply", item, surplus)
		}
	}
	if !maps.Equal(shown, b) {
		return fmt.Sprintf("the tables have %v, and a serial replay gives %v", shown, b)
	}
	return ""
}
