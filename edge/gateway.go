// Package edge is the gateway. It journals what its sources deliver, runs its part of each job,
// and delivers the results to the cloud, each exactly once. docs/design.md tells how.
package edge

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

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/confine"
	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/upgrade"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// Config describes a gateway.
type Config struct {
	// Dir is the data folder.
	Dir string
	// Cloud lists the cloud's addresses, as host:port. Their order doesn't matter.
	Cloud []string
	// JoinToken is needed until the gateway has joined, and is ignored after that.
	JoinToken string
	// Name is what it is to be called, if the token is for a batch. By default the cloud numbers it.
	Name string
	// EncryptionKeyFile, if set, has the keys that encrypt the data folder. docs/encryption.md describes it.
	EncryptionKeyFile string
	// Allowed limits what jobs may use. The cloud can't change it.
	Allowed Allowed
	// Settings hold wherever the cloud sets nothing. Their defaults are those of the command's flags.
	Settings offload.Settings
	// LimitMemory, if set, is told the memory budget at the start and whenever it changes.
	LimitMemory func(bytes int64)
	Connectors  connectors.Set
	// Log defaults to slog.Default().
	Log *slog.Logger
	// Upgrades is not for users' programs, which leave it nil. blinklist-edge sets it, as it starts and supervises releases.
	Upgrades *upgrade.Agent
	// Host is not for users' programs, which leave it nil. Blinklist's simulator, demos and tests set it.
	Host *host.Host
}

// Gateway is one gateway. The loop owns the journal and all query state, the uplink talks to the
// cloud, and the folder shrinks the backlog. The loop never waits for the others.
type Gateway struct {
	config Config
	log    *slog.Logger
	host   *host.Host
	// framer is for the link, and stored for the data folder.
	framer statecodec.Framer
	stored *statecodec.Framer
	// guard has the variables, files and network as jobs may use them. No job gets the host's own.
	guard    *confine.Guard
	clock    *clock
	lock     io.Closer
	rejects  rejects.List
	outboxes [offload.Lanes]*outbox
	loop     *loop
	folder   *folder
	upgrader *upgrader
	archive  archive
	renewal  renewal
	replies  replyDesk
	// mended tells of the damaged copies that Open found.
	mended []string
	// diskRoom is what the file system allows of the disk budget, or zero if that is unknown.
	diskRoom atomic.Int64
	// received counts the bytes of the messages since the start.
	received atomic.Int64
	// stopped is closed when Run only waits for the uplink to end.
	stopped chan struct{}

	// news is raised when the uplink has something for the loop, and reports the other way round.
	news, reports   wake.Signal
	settingsChanged wake.Signal
	// turned is raised whenever the loop has come round, or has tried the disk again.
	turned wake.Signal

	mutex    sync.Mutex
	identity identity
	// offered is the cloud's latest set of jobs, until the loop takes it.
	offered *offload.Jobs
	inbox   tableInbox
	// revision is that of the jobs in force.
	revision      string
	waiting       map[offload.QueryID]int64
	wants         []offload.StateWant
	pieces        []offload.StatePiece
	fetches       []offload.Fetch
	cloudSettings offload.Settings
	link          linkState
	plans         jobPlans
	oldestSeals   [offload.Lanes]oldestSeal
	work          workState
}

// Open takes hold of the data folder, and recovers from whatever ended the last run. Only Run lets go of it.
func Open(config Config) (*Gateway, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	g := &Gateway{config: config, log: cmp.Or(config.Log, slog.Default()), host: cmp.Or(config.Host, host.Real())}
	g.link.description, g.work.problems = "connecting", map[string]string{}
	g.stopped, g.folder = make(chan struct{}), &folder{Gateway: g}
	g.upgrader = &upgrader{Gateway: g, Agent: config.Upgrades}
	var err error
	if g.guard, err = newGuard(config, g.host); err != nil {
		return nil, err
	}
	if err := g.host.Disk.MkdirAll(config.Dir); err != nil {
		return nil, err
	}
	if g.lock, err = g.host.Disk.Lock(config.Dir); err != nil {
		return nil, err
	}
	if err := g.unlock(); err != nil {
		_ = g.lock.Close()
		return nil, err
	}
	g.logAllowed()
	var boots []offload.Boot
	_ = g.loadDocument(clockFile, &boots) // without them, the time is unknown until the cloud is reached
	g.clock = newClock(g.host, boots)
	g.loadSettings()
	g.openAllowance()
	if err = g.loadIdentity(); err == nil {
		g.loop, err = recoverLoop(g)
	}
	if err != nil {
		_ = g.lock.Close()
		return nil, err
	}
	return g, nil
}

func (c Config) check() error {
	switch {
	case c.Dir == "":
		return errors.New("the gateway needs a data folder: give --data DIR")
	case len(c.Cloud) == 0:
		return errors.New("the gateway needs the cloud's address: give --cloud HOST:PORT")
	}
	for _, address := range c.Cloud {
		if name, port, err := net.SplitHostPort(address); err != nil || name == "" || port == "" {
			return fmt.Errorf("the cloud address %q is not HOST:PORT; give the address that the cloud listens on, such as cloud.example.com:7400", address)
		}
	}
	return c.Settings.Check()
}

// Run works until ctx ends, saves its state and lets go of the data folder. It ends early only if
// the cloud refuses the join token, or the stored state can't be used.
func (g *Gateway) Run(ctx context.Context) error {
	defer func() { _ = g.lock.Close() }()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	// The uplink outlives the loop for a moment, to deliver the last segments.
	linkCtx, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	linkErr := make(chan error, 1)
	go func() {
		defer stop()
		linkErr <- g.runUplink(linkCtx)
	}()
	var upgrading sync.WaitGroup
	upgrading.Go(func() { g.upgrader.run(ctx) })
	err := g.loop.run(ctx)
	stop()
	g.awaitDelivery(linkCtx)
	hangUp()
	upgrading.Wait()
	close(g.stopped)
	err = errors.Join(err, <-linkErr)
	for _, o := range g.outboxes {
		o.Close()
		o.marks.Close()
	}
	return err
}

// outboxBytes leaves out the files of confirmed segments.
func (g *Gateway) outboxBytes() (size int64) {
	for _, o := range g.outboxes {
		size += o.neededBytes()
	}
	return size
}

// update changes the fields that the mutex guards.
func (g *Gateway) update(change func()) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	change()
}

func (g *Gateway) self() identity {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.identity
}

func (g *Gateway) origin() ingest.Gateway {
	self := g.self()
	return ingest.Gateway{Name: self.Name, Labels: self.Labels}
}
