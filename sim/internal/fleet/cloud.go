package fleet

import (
	"context"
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
