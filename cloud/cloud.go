// Package cloud is the service that gateways deliver to. It enrols them, hands out jobs, merges
// their segments into views, and answers queries. docs/design.md tells how.
package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/cloud/internal/prefix"
	"github.com/blinklist/blinklist/cloud/internal/worker"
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
	// StateMemoryBytes is how much of the views' state is held in memory, by default 1 GiB. The rest is in Dir.
	StateMemoryBytes int64
	// Token is the admin token. If empty, it is read from Dir/admin.token, or made there.
	Token string
	// Connectors are those that jobs may use.
	Connectors connectors.Set
	// Log defaults to slog.Default().
	Log *slog.Logger
	// Host and Store are for Blinklist's own simulations. Leave them nil.
	Host  *host.Host
	Store streamlog.Log
}

// Cloud is one cloud node.
type Cloud struct {
	config    Config
	log       *slog.Logger
	host      *host.Host
	framer    statecodec.Framer
	authority trust.Authority
	intake    streamlog.Stream
	catalog   *catalog.Catalog
	worker    *worker.Worker
	presence  presence
	prefixes  *prefix.Store
	lookups   statuses[lookupFacts]
	output    *outflow.Stream
	sinks     statuses[outflow.Progress]
	sources   statuses[sourceFacts]
	address   net.Addr
	listeners []offload.Listener
	// storingTables is held while the pieces of a lookup table are appended.
	storingTables chan struct{}

	// life ends, with a cause, when the node is closed or can't go on.
	life       context.Context
	end        context.CancelCauseFunc
	background sync.WaitGroup
	closers    []func() // run in reverse

	// storeErr is the outcome of the last write to the store.
	storeErr                                atomic.Pointer[error]
	segments, segmentBytes, refusedSegments atomic.Uint64
}

// Open returns once the views hold all that was ever confirmed, or have stopped for want of room on
// the disk, which queries then say. The caller must call Close.
func Open(ctx context.Context, config Config) (*Cloud, error) {
	c := &Cloud{config: config, log: cmp.Or(config.Log, slog.Default()), host: cmp.Or(config.Host, host.Real()), storingTables: make(chan struct{}, 1)}
	c.life, c.end = context.WithCancelCause(context.WithoutCancel(ctx))
	ctx, cancel := c.whileAlive(ctx)
	defer cancel()
	for _, step := range []func(context.Context) error{c.openStore, c.startWork, c.listen} {
		if err := step(ctx); err != nil {
			err = cmp.Or(context.Cause(c.life), err)
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

func (c *Cloud) whileAlive(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(c.life, cancel)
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
	if err := c.loadToken(); err != nil || c.config.Store != nil {
		return err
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

func (c *Cloud) startWork(ctx context.Context) error {
	streams := map[string]streamlog.Stream{}
	for _, name := range []string{"catalog", "intake", "state", "prefixes", "output"} {
		var err error
		if streams[name], err = c.config.Store.Stream(ctx, name); err != nil {
			return err
		}
	}
	c.intake, c.catalog = streams["intake"], catalog.New(streams["catalog"], &c.framer)
	c.prefixes = prefix.NewStore(streams["prefixes"], &c.framer, c.log)
	memory := worker.Memory{Bytes: cmp.Or(c.config.StateMemoryBytes, 1<<30), Path: filepath.Join(c.config.Dir, "spill.db")}
	_ = c.host.Disk.Remove(memory.Path) // a crash leaves one, which only takes room
	c.output = outflow.NewStream(streams["output"], &c.framer)
	c.worker = worker.New(c.intake, streams["state"], c.output, c.catalog, c.config.Connectors, memory, &c.framer, c.log)
	c.closers = append(c.closers, c.worker.Close)
	c.keepRunning("following the catalog", c.catalog.Follow)
	if err := c.catalog.CatchUp(ctx); err != nil {
		return err
	}
	if err := c.catalog.Change(ctx, c.now(), c.ensureAuthority); err != nil {
		return err
	}
	// This tick comes before the worker runs, to tell it how far it must catch up.
	tick, err := c.tick(ctx)
	if err != nil {
		return err
	}
	c.keepRunning("updating the views", c.worker.Run)
	c.keepRunning("keeping time", func(ctx context.Context) (err error) {
		for err == nil && wake.After(ctx, tickInterval) {
			_, err = c.tick(ctx)
		}
		return err
	})
	if err := c.worker.Await(ctx, tick); err != nil {
		return err
	}
	// Only after the catching up, so that a table which hasn't changed is not stored again.
	c.keepRunning("reading lookup tables", c.serveLookups)
	c.keepRunning("writing to sinks", c.serveSinks)
	c.keepRunning("reading sources", c.serveSources)
	return nil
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

// keepRunning starts work again after a failure of the store, unless the stored data is at fault.
func (c *Cloud) keepRunning(what string, work func(context.Context) error) {
	c.background.Go(func() {
		for {
			err := work(c.life)
			if c.life.Err() != nil {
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
			wake.After(c.life, retryInterval)
		}
	})
}

// Close commits the views' state and lets go of everything. Serve must have returned.
func (c *Cloud) Close() {
	c.end(errors.New("the cloud was closed"))
	c.background.Wait()
	for ; len(c.closers) > 0; c.closers = c.closers[:len(c.closers)-1] {
		c.closers[len(c.closers)-1]()
	}
}

func (c *Cloud) now() int64 { return c.host.Wall().UnixMicro() }

// append stamps an input with the time and the catalog's position, and stores it durably.
func (c *Cloud) append(ctx context.Context, subject string, in worker.Input, after uint64) (uint64, error) {
	in.At, in.Catalog = c.now(), c.catalog.Sequence()
	sequence, err := c.intake.Append(ctx, subject, in.Encode(&c.framer), after)
	if err == nil {
		c.worker.Stored(sequence)
	}
	if ctx.Err() == nil && !errors.Is(err, streamlog.ErrConflict) {
		c.storeErr.Store(&err)
	}
	return sequence, err
}

func (c *Cloud) tick(ctx context.Context) (uint64, error) {
	return c.append(ctx, worker.TickSubject, worker.Input{}, streamlog.Anywhere)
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
	return c.worker.Await(ctx, tick)
}

// awaitViews returns once the views are not stopped.
func (c *Cloud) awaitViews(ctx context.Context) error {
	return c.worker.Until(ctx, func(*worker.State) bool { return true })
}
