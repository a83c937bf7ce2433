// Package cloud is the service that gateways deliver to. It enrols them, hands out jobs, merges
// their segments into views, and answers queries. Nodes on one JetStream are one cloud, and a node
// that embeds its own is a cluster of one. docs/design.md tells how.
package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/blinklist/blinklist/cloud/internal/backup"
	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/limits"
	"github.com/blinklist/blinklist/cloud/internal/live"
	"github.com/blinklist/blinklist/cloud/internal/modules"
	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/cloud/internal/prefix"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// tickInterval is how promptly retention and the maximum wait act while no segment comes.
	tickInterval  = time.Minute
	retryInterval = time.Second
)

// Config describes a cloud.
type Config struct {
	// Dir is the data folder.
	Dir string
	// Listen is the address for gateways, on both UDP and TCP.
	Listen string
	// NATS names external JetStream servers. If zero, one is embedded and stores in Dir.
	NATS NATS
	// Name is what `blinklist cluster status` calls this node, by default the machine's name.
	Name string
	// Partitions is the least number that the cloud is to have: 1, 2, 4 and so on, up to 64.
	Partitions int
	// StateMemoryBytes is how much of the views' state is held in memory, by default 1 GiB. The rest is in Dir.
	StateMemoryBytes int64
	// MaxGateways is how many may be connected to this node, by default DefaultMaxGateways.
	MaxGateways int
	// Token is the start-up admin token. If empty, it is read from Dir/admin.token, or made there.
	Token string
	// EncryptionKeyFile, if set, has the keys that encrypt the store, Dir and backups. docs/encryption.md describes it.
	EncryptionKeyFile string
	// Connectors are those that jobs may use.
	Connectors connectors.Set
	// Log defaults to slog.Default().
	Log *slog.Logger
	// Host and Store are for Blinklist's own simulations and not for users' programs, which leave them nil.
	// They may change in any release.
	Host  *host.Host
	Store streamlog.Log
}

// Cloud is one cloud node.
type Cloud struct {
	config Config
	log    *slog.Logger
	host   *host.Host
	framer statecodec.Framer
	// stored is for this node's own files and for backups. config.Store encrypts by itself, and bareStore is what lies beneath it.
	stored    *statecodec.Framer
	bareStore streamlog.Log
	authority trust.Authority
	guard     *backup.Guard // is the store, for whatever trims what a backup has
	intake    *intake.Log
	catalog   *catalog.Catalog
	modules   *modules.Store
	prefixes  *prefix.Store
	output    *outflow.Stream
	cluster   *cluster.Cluster
	// replaces is the id that this node had before it was last started.
	replaces  uint64
	doubts    atomic.Pointer[[]string]
	tasks     tasks
	board     board
	attaching *sharing[struct{}]
	moving    *sharing[uint64] // by version
	receipts  receipts
	presence  presence
	releases  releases
	address   net.Addr
	limits    *limits.Node
	listeners []offload.Listener

	startTokens   []string // hashes
	unknownTokens *rate.Limiter
	auditing      auditing
	queries       queryLimits
	live          *live.Hub

	// life ends, with a cause, when the node is closed or can't go on.
	life       context.Context
	end        context.CancelCauseFunc
	background sync.WaitGroup
	closers    []func() // run in reverse

	segments, segmentBytes, refusedSegments atomic.Uint64
}

// Open returns once the views hold all that was ever confirmed, or have stopped for want of room on
// the disk, which queries then say. The caller must call Close.
func Open(ctx context.Context, config Config) (*Cloud, error) {
	c := &Cloud{config: config, log: cmp.Or(config.Log, slog.Default()), host: cmp.Or(config.Host, host.Real())}
	c.attaching, c.moving = newSharing[struct{}](), newSharing[uint64]()
	c.unknownTokens, c.queries, c.live = rate.NewLimiter(unknownTokenRate, unknownTokenRate), newQueryLimits(), live.NewHub()
	c.life, c.end = context.WithCancelCause(context.WithoutCancel(ctx))
	ctx, cancel := whileAlive(ctx, c.life)
	defer cancel()
	for _, step := range []func(context.Context) error{
		c.setLimits, c.loadKeys, c.openStore, c.encryptStore, c.guardStore, c.admitKeys,
		c.openCatalog, c.checkRestored, c.openReleases, c.openAudit, c.loadToken, c.joinCluster, c.listen,
	} {
		if err := step(ctx); err != nil {
			err = cmp.Or(context.Cause(c.life), err)
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

func whileAlive(ctx, life context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(life, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (c *Cloud) closeLater(closer io.Closer) {
	c.closers = append(c.closers, func() { _ = closer.Close() })
}

func (c *Cloud) openStore(ctx context.Context) error {
	if c.config.Dir == "" {
		return errors.New("the cloud needs a data folder: give --data DIR")
	}
	if err := c.host.Disk.MkdirAll(c.config.Dir); err != nil {
		return err
	}
	lock, err := c.host.Disk.Lock(c.config.Dir)
	if err != nil {
		return err
	}
	c.closeLater(lock)
	if c.config.Store != nil {
		return nil
	}
	var store *streamlog.JetStream
	if c.config.NATS != (NATS{}) {
		store, err = streamlog.Connect(ctx, streamlog.Remote(c.config.NATS), c.log)
	} else {
		store, err = streamlog.Embed(c.config.Dir, c.log)
	}
	if err == nil {
		c.config.Store, c.closers = store, append(c.closers, store.Close)
	}
	return err
}

func (c *Cloud) openCatalog(ctx context.Context) error {
	streams := map[string]streamlog.Stream{}
	for name, store := range map[string]streamlog.Log{"catalog": c.config.Store, "prefixes": c.config.Store, "output": c.guard, modules.StreamName: c.guard} {
		var err error
		if streams[name], err = store.Stream(ctx, name); err != nil {
			return err
		}
	}
	c.catalog, c.output = catalog.New(streams["catalog"], &c.framer), outflow.NewStream(streams["output"], &c.framer)
	c.modules = &modules.Store{Stream: streams[modules.StreamName], Framer: &c.framer}
	c.catalog.Prepare = c.modules.Prepare
	c.prefixes = prefix.NewStore(streams["prefixes"], &c.framer, c.log)
	c.intake = &intake.Log{Store: c.guard, Catalog: c.catalog, Framer: &c.framer, Now: c.now, AwaitBundled: func(ctx context.Context, partition int, sequence uint64) error {
		return c.await(ctx, cluster.Task{Kind: cluster.Intake, Partition: partition}, sequence)
	}}
	c.keepRunning("following the catalog", c.catalog.Follow)
	return c.catalog.Change(ctx, c.now(), c.ensureAuthority)
}

func (c *Cloud) ensureAuthority(s *catalog.State) (*catalog.Event, error) {
	if s.Authority != nil {
		c.authority = *s.Authority
		return nil, nil
	}
	var err error
	c.authority, err = trust.NewAuthority(c.host.Wall())
	return &catalog.Event{Authority: &c.authority}, err
}

// keepRunning runs work in the background for as long as the node lives.
func (c *Cloud) keepRunning(what string, work func(context.Context) error) {
	c.background.Go(func() { c.persist(c.life, what, work) })
}

// persist starts work again after a failure of the store, until ctx ends. If the stored data is at fault, it stops the node.
func (c *Cloud) persist(ctx context.Context, what string, work func(context.Context) error) {
	for {
		err := work(ctx)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, statecodec.ErrCorrupt) {
			err = fmt.Errorf("%w; restore the cloud's data from a backup", err)
		}
		if errors.Is(err, statecodec.ErrCorrupt) || errors.Is(err, statecodec.ErrNewer) || errors.Is(err, custom.ErrMissing) {
			c.end(fmt.Errorf("%s: %w", what, err))
			return
		}
		c.log.Error(what+" failed; trying again", "error", err)
		wake.After(ctx, retryInterval)
	}
}

// Close commits the views' state, hands this node's tasks to any others, and lets go of everything. Serve must have returned.
func (c *Cloud) Close() {
	c.end(errors.New("the cloud was closed"))
	c.background.Wait()
	for ; len(c.closers) > 0; c.closers = c.closers[:len(c.closers)-1] {
		c.closers[len(c.closers)-1]()
	}
}

func (c *Cloud) now() int64 { return c.host.Wall().UnixMicro() }

func (c *Cloud) tick(ctx context.Context) (uint64, error) { return c.intake.Add(ctx, intake.Input{}) }

func (c *Cloud) keepTime(ctx context.Context) (err error) {
	for err == nil && wake.After(ctx, tickInterval) {
		_, err = c.tick(ctx)
	}
	return err
}

// change alters the catalog, and returns once no query can see the views without that.
func (c *Cloud) change(ctx context.Context, decide func(*catalog.State) (*catalog.Event, error)) error {
	if err := c.catalog.Change(ctx, c.now(), decide); err != nil {
		return err
	}
	tick, err := c.tick(ctx)
	if err != nil {
		return err
	}
	return c.awaitViews(ctx, tick)
}
