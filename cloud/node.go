package cloud

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/commits"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/release"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// cacheInterval is how often a node looks at the commits of the tasks that it may have to take up.
	cacheInterval = 30 * time.Second
	leaveTimeout  = 2 * time.Second
)

var nodeFormat = statecodec.Format{Kind: 'Y', Version: 1, MaxBytes: 8}

// joinCluster returns once the views hold all that was confirmed before.
func (c *Cloud) joinCluster(ctx context.Context) error {
	if err := checkPartitions(cmp.Or(c.config.Partitions, 1)); err != nil {
		return err
	}
	if c.config.Name == "" {
		machine, _ := os.Hostname()
		c.config.Name = cmp.Or(machine, "node")
	}
	if err := c.startDuties(ctx); err != nil {
		return err
	}
	if store, external := c.bareStore.(*streamlog.JetStream); external && store.Shared() {
		c.background.Go(func() { c.watchDurability(c.life, store) })
	}
	return c.change(ctx, func(s *catalog.State) (*catalog.Event, error) {
		if s.Partitions >= c.config.Partitions {
			return nil, nil
		}
		return &catalog.Event{Partitions: c.config.Partitions}, nil
	})
}

func (c *Cloud) startDuties(ctx context.Context) error {
	store, id := c.config.Store, c.newID()
	members, err := store.Stream(ctx, "cluster")
	if err != nil {
		return err
	}
	main, err := c.intake.Stream(ctx, intake.Main)
	if err != nil {
		return err
	}
	for partition := range c.catalog.Partitions() {
		_ = c.host.Disk.Remove(c.spillPath(partition)) // a crash leaves one, which only takes room
	}
	c.tasks.running = map[cluster.Task]*task{}
	c.cluster = cluster.New(cluster.Config{
		Node: id, Alone: !store.Shared(), Stream: members, Framer: &c.framer, Log: c.log, Describe: c.describe,
		Tasks: func() []cluster.Task { return cluster.Tasks(c.catalog.Partitions()) },
	})
	if store.Shared() {
		stop, err := store.Serve(callAddress(id), c.serveCall)
		if err != nil {
			return err
		}
		c.replaces, c.closers = c.succeed(id), append(c.closers, stop, c.leave)
		c.keepRunning("caching other tasks' state", c.keepCaches)
	}
	c.keepRunning("following the other nodes", c.cluster.Follow)
	c.keepRunning("telling the other nodes of this one", c.cluster.Beat)
	c.keepRunning("placing tasks", func(ctx context.Context) error { return c.cluster.Place(ctx, &c.catalog.News) })
	c.keepRunning("keeping time", c.keepTime)
	c.background.Go(func() { c.runTasks(c.life, main) })
	c.background.Go(func() { c.followTasks(c.life) })
	return nil
}

// succeed notes this node's id in its data folder, and returns the one that was there. The folder's
// lock shows that this one has ended, so its tasks needn't wait for its beats to be missed.
func (c *Cloud) succeed(id uint64) (before uint64) {
	path := filepath.Join(c.config.Dir, "node")
	stored, _ := c.host.Disk.Read(path, 0)
	if data, _, err := c.framer.Read(stored, nodeFormat); err == nil && len(data) == 8 {
		before = binary.LittleEndian.Uint64(data)
	}
	_ = disk.Replace(c.host.Disk, path, c.framer.Append(nil, nodeFormat, binary.LittleEndian.AppendUint64(nil, id))) // it only saves time
	return before
}

func (c *Cloud) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	c.cluster.Leave(ctx)
}

// unfit says why this node must take no gateway and answer no query, if it must not.
func (c *Cloud) unfit() error { return c.cluster.Unfit() }

// describe returns the node's next beat.
func (c *Cloud) describe() cluster.Beat {
	beat := cluster.Beat{
		Node: c.cluster.Node, Replaces: c.replaces, Name: c.config.Name, Address: c.config.Listen, Release: release.Own().Version,
		Cores: runtime.GOMAXPROCS(0), Gateways: c.presence.countConnected(), Tasks: map[cluster.Task]cluster.Report{},
	}
	if doubts := c.doubts.Load(); doubts != nil {
		beat.Problems = *doubts
	}
	for name, t := range c.tasks.all() {
		report := cluster.Report{Work: t.meter.Work()}
		if t.views != nil {
			var stopped error
			report.Starting, stopped = t.views.worker.Health()
			report.Problem = spellProblem(stopped)
		}
		beat.Tasks[name] = report
	}
	c.tasks.mutex.Lock()
	defer c.tasks.mutex.Unlock()
	beat.Cached = maps.Clone(c.tasks.cached)
	return beat
}

// keepCaches fetches the state of the tasks that this node understudies, and lets that of the others age away.
func (c *Cloud) keepCaches(ctx context.Context) error {
	for {
		cached := map[cluster.Task]float64{}
		for partition := range c.catalog.Partitions() {
			name, cache := viewsOf(partition), c.cacheOf(partition)
			fill := c.cluster.Understudies(name)
			if c.cluster.Owner(name) == c.cluster.Node || !fill && cache.Empty() {
				continue
			}
			last, err := commits.Open(ctx, c.config.Store, partition, &c.framer)
			if err != nil {
				return err
			}
			last.Cache = cache
			cached[name] = last.Cached(ctx, fill)
		}
		c.tasks.mutex.Lock()
		c.tasks.cached = cached
		c.tasks.mutex.Unlock()
		if !wake.After(ctx, cacheInterval) {
			return context.Cause(ctx)
		}
	}
}
