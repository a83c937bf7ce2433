package fleet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// query gives up if any time has to pass, in which the fleet would move on.
func (c *cloudMachine) query(sql string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Nanosecond)
	defer cancel()
	node := c.node.Load()
	if node == nil {
		return nil, errDown
	}
	var out bytes.Buffer
	err := node.Query(ctx, sql, "jsonl", &out)
	return out.Bytes(), err
}

// rows runs a query of the cloud's own tables.
func rows[Row any](c *cloudMachine, sql string) (all []Row, err error) {
	text, err := c.query(sql)
	for line := range bytes.Lines(text) {
		all = append(all, *new(Row))
		err = cmp.Or(err, json.Unmarshal(line, &all[len(all)-1]))
	}
	return all, err
}

// unwritten names a sink whose destination has yet to take some rows, if there is one, and counts all such rows.
func (c *cloudMachine) unwritten() (waiting string, left int64, err error) {
	type row struct {
		Name, Problem string
		Rows          int64 `json:"waiting_rows"`
	}
	sinks, err := rows[row](c, "SELECT name, waiting_rows, problem FROM _sinks WHERE waiting_rows > 0")
	for _, sink := range sinks {
		waiting, left = fmt.Sprintf("the sink %s has %d rows to write. Its problem: %q", sink.Name, sink.Rows, sink.Problem), left+sink.Rows
	}
	return waiting, left, err
}

// account is what the cloud says of one gateway.
type account struct {
	Name      string
	Delivered time.Time `json:"delivered_through"`
	Rejects   uint64
	// listed counts its rows in _rejects, by kind.
	listed map[string]uint64
}

// accounts are by name, and nil after an error.
func (c *cloudMachine) accounts() (map[string]account, error) {
	gateways, err := rows[account](c, "SELECT name, delivered_through, rejects FROM _gateways")
	if err != nil {
		return nil, err
	}
	type row struct {
		Gateway, Kind string
		Rejects       uint64
	}
	listed, err := rows[row](c, "SELECT gateway, kind, COUNT(*) AS rejects FROM _rejects GROUP BY gateway, kind")
	if err != nil {
		return nil, err
	}
	accounts := map[string]account{}
	for _, gateway := range gateways {
		gateway.listed = map[string]uint64{}
		accounts[gateway.Name] = gateway
	}
	for _, r := range listed {
		if gateway, known := accounts[r.Gateway]; known {
			gateway.listed[r.Kind] = r.Rejects
		}
	}
	return accounts, nil
}
