package field

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wake"
)

// cluster is a fleet whose cloud has several nodes. Its cloud is whichever node was last used.
type cluster struct {
	*fleet
	nodes []*node
	// serving has the *node at each address for calls.
	serving sync.Map
}

// node is one life of a node, and its way to the log.
type node struct {
	streamlog.Log
	*cloud.Cloud
	cluster  *cluster
	name, ip string
	disk     *disk.Memory
	unplug   func()
	cancel   func()
	served   chan error

	changed wake.Signal
	mutex   sync.Mutex
	// While it is held, all its use of the log waits. Once it is dead, that fails.
	held, dead bool
	// While it lags, it hears of no event of the catalog.
	lags atomic.Bool
}

func simulateCluster(t *testing.T, seed uint64, partitions int, job string, test func(*testing.T, *cluster)) {
	simulateSeed(t, seed, job, func(t *testing.T, f *fleet) {
		f.stopCloud(false)
		f.store.Cluster = true
		c := &cluster{fleet: f}
		t.Cleanup(func() {
			for _, n := range slices.Clone(c.nodes) {
				n.kill()
			}
		})
		for i, ip := range nodeIPs {
			c.add(string(rune('a'+i)), ip, disk.NewMemory())
		}
		f.must(f.cloud.SetPartitions(t.Context(), partitions))
		f.pass(20 * time.Second)
		test(t, c)
	})
}

func (c *cluster) add(name, ip string, folder *disk.Memory) *node {
	c.t.Helper()
	n, machine := &node{Log: c.store, cluster: c, name: name, ip: ip, disk: folder, served: make(chan error, 1)}, c.machine()
	machine.Disk, n.unplug = folder, c.network.PlugNode(ip, machine)
	config := cloud.Config{Dir: "/cloud", Name: name, Connectors: c.directory.plug(machine), Log: c.logger(name), Host: machine, Store: n}
	config.Connectors.Connectors = append(config.Connectors.Connectors, c.destination.connector(), c.topic.connector())
	config.EncryptionKeyFile = c.keyFile(folder, c.cloudKeys)
	opened, err := cloud.Open(c.t.Context(), config)
	c.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	go func() { n.served <- opened.Serve(ctx) }()
	n.Cloud, n.cancel, c.nodes = opened, cancel, append(c.nodes, n)
	return c.use(n)
}

func (c *cluster) use(n *node) *node {
	c.cloud = n.Cloud
	return n
}

// useOther turns to a node that is not the given one.
func (c *cluster) useOther(than *node) {
	c.use(c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n != than })])
}

func (c *cluster) named(name string) *node {
	c.t.Helper()
	i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == name })
	if i < 0 {
		c.t.Fatalf("there is no node %q", name)
	}
	return c.nodes[i]
}

func (c *cluster) owner(task string) *node {
	c.t.Helper()
	return c.named(c.query(fmt.Sprintf("SELECT node FROM _tasks WHERE task = '%s'", task)))
}

// joinAll returns a gateway that knows every node.
func (c *cluster) joinAll(name, cut string, labels ...string) *gateway {
	g := c.prepare(name, labels...)
	g.addresses, g.settings.Offload = nodeIPs, cut
	g.start()
	return g
}

// onEach wants one answer from every node.
func (c *cluster) onEach(sql, want string) {
	c.t.Helper()
	for _, n := range c.nodes {
		c.use(n)
		c.await(sql, want)
	}
}

func (n *node) stop() {
	n.cancel()
	if err := <-n.served; err != nil {
		n.cluster.t.Error(err)
	}
	n.Close()
	c := n.cluster
	if c.nodes = slices.DeleteFunc(c.nodes, func(other *node) bool { return other == n }); len(c.nodes) > 0 {
		c.useOther(n)
	}
}

func (n *node) kill() {
	n.unplug()
	n.set(false, true)
	n.stop()
}

// cutOff keeps the node from the log. With its gateways' packets dropped too, that is how a pause looks to all others.
func (n *node) cutOff(paused bool) (heal func()) {
	reach := func() {}
	if n.set(true, false); paused {
		reach = n.cluster.network.CutOff(n.ip)
	}
	n.cluster.useOther(n)
	return func() {
		n.set(false, false)
		reach()
		synctest.Wait()
	}
}

func (n *node) lagBehindCatalog() (catchUp func()) {
	n.lags.Store(true)
	return func() {
		n.lags.Store(false)
		n.changed.Raise()
	}
}

func (n *node) set(held, dead bool) {
	n.mutex.Lock()
	n.held, n.dead = held, dead
	n.mutex.Unlock()
	n.changed.Raise()
}

func (n *node) state() (held, dead bool) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.held, n.dead
}

// reach waits however the caller's context fares, as a write that is on its way lands however late.
func (n *node) reach() (err error) {
	_ = n.changed.Until(context.Background(), func() bool {
		held, dead := n.state()
		if dead {
			err = errors.New("crashed")
		}
		return !held
	})
	return err
}

func (n *node) Serve(address string, answer streamlog.Answerer) (func(), error) {
	n.cluster.serving.Store(address, n)
	return n.Log.Serve(address, answer)
}

// Call gives up some seconds after either side is unwell, and loses any answer meanwhile.
func (n *node) Call(ctx context.Context, address string, request []byte) (answer []byte, err error) {
	calling, cancel := context.WithCancel(ctx)
	defer cancel()
	callee, _ := n.cluster.serving.Load(address)
	for _, side := range []any{n, callee} {
		if side, known := side.(*node); known {
			unwell := func() bool { held, dead := side.state(); return held || dead }
			if unwell() {
				cancel()
			}
			go func() {
				_ = side.changed.Until(calling, unwell)
				cancel()
			}()
		}
	}
	if calling.Err() == nil {
		answer, err = n.Log.Call(calling, address, request)
	}
	if calling.Err() != nil {
		wake.After(ctx, 3*time.Second)
		return nil, errors.Join(streamlog.ErrNoAnswer, ctx.Err())
	}
	return answer, err
}

func (n *node) Stream(ctx context.Context, name string) (streamlog.Stream, error) {
	stream, err := n.Log.Stream(ctx, name)
	return nodeStream{stream, n, name}, err
}

type nodeStream struct {
	streamlog.Stream
	node *node
	name string
}

func (s nodeStream) Append(ctx context.Context, subject string, data []byte, after uint64) (uint64, error) {
	time.Sleep(time.Millisecond)
	if err := errors.Join(ctx.Err(), s.node.reach()); err != nil {
		return 0, err
	}
	sequence, err := s.Stream.Append(context.WithoutCancel(ctx), subject, data, after)
	return sequence, errors.Join(err, s.node.reach())
}

func (s nodeStream) Last(ctx context.Context, subject string) (streamlog.Record, error) {
	if err := s.node.reach(); err != nil {
		return streamlog.Record{}, err
	}
	return s.Stream.Last(ctx, subject)
}

func (s nodeStream) Trim(ctx context.Context, subject string, below uint64) error {
	if err := s.node.reach(); err != nil {
		return err
	}
	return s.Stream.Trim(ctx, subject, below)
}

func (s nodeStream) Follow(ctx context.Context, after uint64, each func(streamlog.Record) error) error {
	return s.Stream.Follow(ctx, after, func(record streamlog.Record) error {
		err := s.node.changed.Until(ctx, func() bool { return s.name != "catalog" || !s.node.lags.Load() })
		if err = errors.Join(err, s.node.reach()); err != nil {
			return err
		}
		return each(record)
	})
}

// tasksByNode returns how many each has, the most first.
func (c *cluster) tasksByNode() string {
	return strings.ReplaceAll(c.query("SELECT COUNT(*) AS n FROM _tasks WHERE state = 'running' GROUP BY node ORDER BY n DESC"), ";", "")
}
