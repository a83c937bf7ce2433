package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/sim/internal/hardware"
	"github.com/blinklist/blinklist/sim/internal/judge"
	"github.com/blinklist/blinklist/sim/internal/report"
	"github.com/blinklist/blinklist/sim/internal/standin"
)

var errDown = errors.New("the cloud is down")

// cloudMachine runs the cloud.
type cloudMachine struct {
	machine
	store *hardware.Store
	// node is nil while it is down.
	node atomic.Pointer[cloudNode]
	// growths are the operator's wishes for more partitions, and partitions is the last of them.
	growths      trouble
	partitions   atomic.Int64
	lookupFaults trouble
	// makers has, by its number, the change that makes each version. The operator has seen those through lastMade made.
	makers   sync.Map
	lastMade int
	// versions are as they were last read.
	versions []judge.Version
}

// cloudNode is one run of the cloud's process.
type cloudNode struct {
	*cloud.Cloud
	running context.Context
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
	opened, err := cloud.Open(ctx, cloud.Config{
		Dir: "/cloud", Partitions: c.plan.Partitions, Connectors: c.destinations.Serve(c.connectors, life), Log: log, Host: machine, Store: store,
	})
	if err != nil {
		return err
	}
	defer opened.Close()
	node := &cloudNode{opened, ctx}
	c.node.Store(node)
	life.AtDeath(func() { c.node.CompareAndSwap(node, nil) })
	defer context.AfterFunc(ctx, func() { c.node.CompareAndSwap(node, nil) })()
	return node.Serve(ctx)
}

// operate tries something each second until the cloud takes it, as an operator would, or ctx ends. It returns the last error.
func (c *cloudMachine) operate(ctx context.Context, do func(context.Context, *cloud.Cloud) error) error {
	for {
		err := errDown
		if node := c.node.Load(); node != nil {
			// A request ends with the process that it was made of.
			request, cancel := context.WithCancel(ctx)
			forget := context.AfterFunc(node.running, cancel)
			err = do(request, node.Cloud)
			forget()
			cancel()
		}
		if err == nil || !wake.After(ctx, time.Second) {
			return err
		}
	}
}

// grow goes on after the data, if faults hold it up until then. It doesn't block.
func (c *cloudMachine) grow(ctx context.Context, partitions int) {
	c.partitions.Store(max(c.partitions.Load(), int64(partitions)))
	over := c.growths.begin(c.now)
	c.faults.Go(func() {
		defer over()
		ctx, cancel := context.WithTimeout(ctx, c.duration-c.now()+patience)
		defer cancel()
		err := c.operate(ctx, func(ctx context.Context, node *cloud.Cloud) error {
			return node.SetPartitions(ctx, int(c.partitions.Load()))
		})
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			c.judge.Breach(report.Progress, "the cloud has not grown to %d partitions, %s after the last fault: %v", partitions, patience, err)
		}
	})
}

// serves reports whether the cloud must answer queries. After a failure of its store, it takes a
// moment to have all of it in the views again.
func (c *cloudMachine) serves() bool {
	return c.node.Load() != nil && c.storageFaults.until() < c.now()-restartDelay
}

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
