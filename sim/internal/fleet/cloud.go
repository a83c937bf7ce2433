package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/sim/internal/hardware"
	"github.com/blinklist/blinklist/sim/internal/standin"
)

// cloudMachine runs the cloud.
type cloudMachine struct {
	machine
	store *hardware.Store
	// node is nil while it is down.
	node atomic.Pointer[cloud.Cloud]
}

func (c *cloudMachine) process(ctx context.Context, life *hardware.Life) error {
	log, machine := c.logger(c.name, life), c.newHost()
	machine.Disk, machine.LookupEnv = disk.NewMemory(), standin.Env
	life.AtDeath(c.network.PlugCloud(machine))
	store, closeStore, err := c.store.Open(life, log)
	if err != nil {
		return err
	}
	defer closeStore()
	node, err := cloud.Open(ctx, cloud.Config{Dir: "/cloud", Connectors: c.destinations.Serve(c.connectors, life), Log: log, Host: machine, Store: store})
	if err != nil {
		return err
	}
	defer node.Close()
	c.node.Store(node)
	life.AtDeath(func() { c.node.CompareAndSwap(node, nil) })
	defer context.AfterFunc(ctx, func() { c.node.CompareAndSwap(node, nil) })()
	return node.Serve(ctx)
}

// operate tries something each second until the cloud takes it, as an operator would.
func (c *cloudMachine) operate(ctx context.Context, do func(*cloud.Cloud) error) {
	for {
		if node := c.node.Load(); node != nil && do(node) == nil || !wake.After(ctx, time.Second) {
			return
		}
	}
}

// query needs the cloud to be up.
func (c *cloudMachine) query(sql string) ([]byte, error) {
	var out bytes.Buffer
	err := c.node.Load().Query(context.Background(), sql, "jsonl", &out)
	return out.Bytes(), err
}

// unwritten names a sink whose destination has yet to take some rows, if there is one, and counts all such rows.
func (c *cloudMachine) unwritten() (waiting string, rows int64, err error) {
	text, err := c.query("SELECT name, waiting_rows, problem FROM _sinks WHERE waiting_rows > 0")
	for line := range bytes.Lines(text) {
		var sink struct {
			Rows int64 `json:"waiting_rows"`
		}
		err = errors.Join(err, json.Unmarshal(line, &sink))
		waiting, rows = "a sink has rows to write: "+string(bytes.TrimSpace(line)), rows+sink.Rows
	}
	return waiting, rows, err
}

// account is what the cloud says of one gateway.
type account struct {
	Name      string    `json:"name"`
	Delivered time.Time `json:"delivered_through"`
	Rejects   uint64    `json:"rejects"`
	// Kind is set in rows of _rejects, whose counts listed gathers.
	Kind   string `json:"kind"`
	listed map[string]uint64
}

func (c *cloudMachine) accounts() (map[string]account, error) {
	accounts := map[string]account{}
	for _, sql := range []string{"SELECT name, delivered_through, rejects FROM _gateways", "SELECT gateway AS name, kind, COUNT(*) AS rejects FROM _rejects GROUP BY gateway, kind"} {
		text, err := c.query(sql)
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(text) {
			var row account
			if err := json.Unmarshal(line, &row); err != nil {
				return nil, err
			}
			if row.Kind == "" {
				row.listed = map[string]uint64{}
				accounts[row.Name] = row
			} else if gateway, known := accounts[row.Name]; known {
				gateway.listed[row.Kind] = row.Rejects
			}
		}
	}
	return accounts, nil
}
