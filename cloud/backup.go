package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/backup"
	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/release"
	"github.com/blinklist/blinklist/internal/streamlog"
)

// backupStall is how long a client may take over one frame. One that has stalled must not keep the store from being trimmed.
const backupStall = 5 * time.Minute

// BackupSummary says what a backup holds.
type BackupSummary struct {
	// Made is the cloud's time. The backup has all that was confirmed before it.
	Made time.Time
	// Release is that of the node that wrote it.
	Release                    string
	Partitions, Gateways, Jobs int
	// EncryptionKey is the id of the key that it needs, if any.
	EncryptionKey string
	// Records and Bytes are its size.
	Records, Bytes int64
}

// Backup writes all that the cloud has confirmed, with the authority's key, while the cloud goes on. The store
// grows until it returns. What it has written when it fails can't be restored.
func (c *Cloud) Backup(ctx context.Context, to io.Writer) error {
	if err := c.unfit(); err != nil {
		return err
	}
	ctx, cancel := whileAlive(ctx, c.life)
	defer cancel()
	source := backup.Source{
		Guard: c.guard, Catalog: c.catalog, Output: c.output, Framer: &c.framer, Keys: c.stored.Keys(),
		Now: c.host.Wall, Release: release.Own().Version, ID: c.newID(),
	}
	return source.Write(ctx, to)
}

// CheckBackup reads a whole backup, and fails unless it can be restored. It needs no key for that.
func CheckBackup(from io.Reader) (BackupSummary, error) {
	summary, err := backup.Check(from, nil)
	return BackupSummary(summary), err
}

// CheckRestore is CheckBackup, but also fails unless config has the backup's key.
func CheckRestore(ctx context.Context, config Config, from io.Reader) (BackupSummary, error) {
	_, summary, err := prepareRestore(ctx, config, from)
	return summary, err
}

func prepareRestore(ctx context.Context, config Config, from io.Reader) (*Cloud, BackupSummary, error) {
	c := unopened(config)
	if err := c.loadKeys(ctx); err != nil {
		return nil, BackupSummary{}, err
	}
	summary, err := backup.Check(from, c.stored)
	return c, BackupSummary(summary), err
}

// unopened returns a node that does not run, for work on its files.
func unopened(config Config) *Cloud {
	return &Cloud{config: config, log: cmp.Or(config.Log, slog.Default()), host: cmp.Or(config.Host, host.Real()), end: func(error) {}}
}

// Restore checks a backup, and then copies it to the empty store that config names: in NATS, or else in Dir.
// If it fails on the way, Open refuses that store until another Restore has succeeded.
func Restore(ctx context.Context, config Config, from io.ReadSeeker) (summary BackupSummary, err error) {
	start, err := from.Seek(0, io.SeekCurrent)
	if err != nil {
		return summary, fmt.Errorf("a backup is read twice, so it must be a file and not a pipe: %w", err)
	}
	c, summary, err := prepareRestore(ctx, config, from)
	if err == nil {
		_, err = from.Seek(start, io.SeekStart)
	}
	if err != nil {
		return summary, err
	}
	defer c.Close()
	if err := c.openStoreToRestore(ctx); err != nil {
		return summary, err
	}
	store, ok := c.config.Store.(streamlog.Restorable)
	if !ok {
		return summary, errors.New("this kind of store can't be restored to")
	}
	return summary, backup.Restore(ctx, store, c.stored, from)
}

// openStoreToRestore needs a data folder only if the store is in it.
func (c *Cloud) openStoreToRestore(ctx context.Context) error {
	if c.config.NATS == (NATS{}) {
		return c.openStore(ctx)
	}
	store, err := streamlog.Connect(ctx, streamlog.Remote(c.config.NATS), c.log)
	if err == nil {
		c.config.Store, c.closers = store, append(c.closers, store.Close)
	}
	return err
}

// guardStore comes before anything is written.
func (c *Cloud) guardStore(ctx context.Context) (err error) {
	if c.guard, err = backup.NewGuard(ctx, c.config.Store); err != nil {
		return err
	}
	c.keepRunning("trimming the log after a backup", c.guard.Run)
	return c.checkRestored(ctx)
}

// checkRestored is also called after the first write, for a restore that began at the same time.
func (c *Cloud) checkRestored(ctx context.Context) error { return c.guard.CheckRestored(ctx) }

// serveBackup takes as long as it needs.
func (c *Cloud) serveBackup(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := c.Backup(r.Context(), w); err != nil {
		c.log.Warn("a backup has failed", "client", r.RemoteAddr, "error", err)
		return err
	}
	c.log.Info("a backup was made", "client", r.RemoteAddr)
	return nil
}
