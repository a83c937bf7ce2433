package cloud

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/finish"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wake"
)

// tasks are those that this node runs, and how far all are known to have come.
type tasks struct {
	// changed is raised when one starts.
	changed wake.Signal
	// viewCount is how many view tasks share the node's memory.
	viewCount atomic.Int64
	// The last record of its stream that each has taken, by partition.
	viewsTaken, intakeTaken [catalog.MaxPartitions]wake.Level

	mutex   sync.Mutex
	running map[cluster.Task]*task
	// cached has the share of other tasks' state that is on this node's disk.
	cached map[cluster.Task]float64
}

// task has one of views and intake.
type task struct {
	life   context.Context
	end    context.CancelFunc
	ended  sync.WaitGroup
	meter  cluster.Meter
	views  *viewTask
	intake *finish.Task
}

func (l *tasks) get(name cluster.Task) *task {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.running[name]
}

func (l *tasks) all() map[cluster.Task]*task {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return maps.Clone(l.running)
}

func (l *tasks) views() (all []*viewTask) {
	for _, t := range l.all() {
		if t.views != nil {
			all = append(all, t.views)
		}
	}
	return all
}

func (l *tasks) set(name cluster.Task, t *task) {
	defer l.changed.Raise()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.running[name] = t; t == nil {
		delete(l.running, name)
	}
	l.viewCount.Store(int64(len(slices.DeleteFunc(slices.Collect(maps.Values(l.running)), func(t *task) bool { return t.views == nil }))))
}

func (l *tasks) taken(name cluster.Task) *wake.Level {
	if name.Kind == cluster.Views {
		return &l.viewsTaken[name.Partition]
	}
	return &l.intakeTaken[name.Partition]
}

// runTasks runs those that are placed on this node, until ctx ends.
func (c *Cloud) runTasks(ctx context.Context, main streamlog.Stream) {
	for ctx.Err() == nil {
		placed, grown := c.cluster.Changed.Wait(), c.catalog.News.Wait()
		c.stopTasks(func(name cluster.Task) bool { return c.cluster.Owner(name) != c.cluster.Node })
		for _, name := range cluster.Tasks(c.catalog.Partitions()) {
			if c.cluster.Owner(name) == c.cluster.Node && c.tasks.get(name) == nil {
				c.startTask(ctx, name, main)
			}
		}
		if c.unfit() != nil && c.presence.countConnected() > 0 {
			c.log.Error("hanging up on the gateways, so that they turn to another node", "error", c.unfit())
			c.presence.hangUp()
		}
		select {
		case <-placed:
		case <-grown:
		case <-ctx.Done():
		}
	}
	c.stopTasks(func(cluster.Task) bool { return true })
}

func (c *Cloud) stopTasks(gone func(cluster.Task) bool) {
	stopping := c.tasks.all()
	maps.DeleteFunc(stopping, func(name cluster.Task, _ *task) bool { return !gone(name) })
	for _, t := range stopping {
		t.end()
	}
	for name, t := range stopping {
		if t.ended.Wait(); t.views != nil {
			t.views.worker.Close()
		}
		if c.tasks.set(name, nil); c.life.Err() == nil {
			c.log.Info("a task has moved to another node", "task", name)
		}
	}
}

func (c *Cloud) startTask(ctx context.Context, name cluster.Task, main streamlog.Stream) {
	t := &task{}
	t.life, t.end = context.WithCancel(ctx)
	t.meter.StartAt(c.cluster.Load(name))
	var duties map[string]func(context.Context) error
	if name.Kind == cluster.Views {
		t.views = c.newViewTask(t, name.Partition, main)
		duties = t.views.duties()
	} else {
		t.intake = &finish.Task{
			Partition: name.Partition, Intake: c.intake, Formats: c.config.Connectors, Log: c.log.With("task", name), Meter: &t.meter,
			Jobs: c.jobsAndTables, AwaitViews: c.awaitViews, Bind: c.modules.Bind,
		}
		duties = map[string]func(context.Context) error{"passing segments on": t.intake.Run}
	}
	if c.tasks.set(name, t); !c.cluster.Alone {
		c.log.Info("taking up a task", "task", name)
	}
	for what, duty := range duties {
		t.ended.Go(func() { c.persist(t.life, fmt.Sprintf("%s (%s)", what, name), duty) })
	}
}

// followTasks keeps in touch with every task, wherever it runs, as the partitions grow.
func (c *Cloud) followTasks(ctx context.Context) {
	for followed := map[cluster.Task]bool{}; ctx.Err() == nil; {
		grown := c.catalog.News.Wait()
		for _, name := range cluster.Tasks(c.catalog.Partitions()) {
			if followed[name] {
				continue
			}
			followed[name] = true
			c.keepRunning("following "+name.String(), func(ctx context.Context) error { return c.followProgress(ctx, name) })
			if name.Kind == cluster.Views {
				c.keepRunning("reading the news of "+name.String(), func(ctx context.Context) error { return c.followBulletins(ctx, name.Partition) })
			}
		}
		select {
		case <-grown:
		case <-ctx.Done():
		}
	}
}

// followProgress asks a task how far it has come whenever anything here waits for it, one call for all.
func (c *Cloud) followProgress(ctx context.Context, name cluster.Task) error {
	for taken := c.tasks.taken(name); ; {
		wanted, err := taken.Wanted(ctx)
		if err != nil {
			return err
		}
		a, err := c.askAlways(ctx, question{Task: name, After: wanted})
		if err != nil {
			return err
		}
		taken.Raise(a.Taken)
	}
}

// await returns once a task has taken a record of its stream, or is a view task that is stopped.
func (c *Cloud) await(ctx context.Context, name cluster.Task, sequence uint64) error {
	return c.tasks.taken(name).Await(ctx, sequence)
}

// awaitViews returns once no query can see the views without a record of the main stream.
func (c *Cloud) awaitViews(ctx context.Context, sequence uint64) error {
	for partition := range c.catalog.Partitions() {
		if err := c.await(ctx, viewsOf(partition), sequence); err != nil {
			return err
		}
	}
	return nil
}
