package cloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

const (
	// maxStoredModuleBytes bounds what every node holds in memory.
	maxStoredModuleBytes = 256 << 20
	moduleSweepInterval  = time.Hour
)

// Module is a WebAssembly file that a job names. docs/plugins.md tells more.
type Module struct {
	// Path is as the job's text spells it.
	Path string `json:"path"`
	Wasm []byte `json:"wasm"`
}

// takeModules returns a change whose text names its modules by their hashes, and which has none with it, as they are too
// large to pass between nodes. Unless it is a dry run, the cloud then holds them all.
func (c *Cloud) takeModules(ctx context.Context, change JobChange) (_ JobChange, err error) {
	files := plugins.Files{}
	for _, m := range change.Modules {
		files[m.Path] = m.Wasm
	}
	if change.SQL, files, err = files.Pin(change.File, change.SQL); err != nil {
		return change, requestError{http.StatusBadRequest, err}
	}
	change.Modules = nil
	job, err := plan.Compile(change.File, change.SQL)
	if err != nil || job.Plugins == nil {
		return change, nil // the task reports it
	}
	if err := c.catalog.CatchUp(ctx); err != nil {
		return change, err
	}
	fresh := map[string][]byte{}
	for _, p := range job.Plugins {
		var m *plugins.Module
		if packed := c.modules.Packed(p.Hash); packed != nil {
			m, err = plugins.Unpack(p.Hash, packed)
		} else if wasm, sent := files[p.Path]; sent && plugins.HashOf(wasm) == p.Hash {
			fresh[p.Hash] = wasm
			m, err = plugins.Load(wasm)
		} else {
			err = errNoModule
		}
		if err != nil {
			err = p.Refuse(err)
		} else {
			err = p.Try(m)
		}
		if err != nil {
			return change, requestError{http.StatusBadRequest, err}
		}
	}
	for _, hash := range slices.Sorted(maps.Keys(fresh)) {
		if !change.DryRun && err == nil {
			err = c.storeModule(ctx, hash, plugins.Pack(fresh[hash]))
		}
	}
	return change, err
}

var errNoModule = errors.New("the cloud has no module with that hash, or has deleted it; apply the job with that file beside it")

func (c *Cloud) storeModule(ctx context.Context, hash string, packed []byte) (err error) {
	admit := func(s *catalog.State) error {
		size := len(packed)
		for _, m := range s.Modules {
			size += m.Size
		}
		if size > maxStoredModuleBytes {
			return refuse(http.StatusRequestEntityTooLarge, "the cloud holds at most %d MiB of modules, compressed; each is deleted a week after "+
				"its last use, so remove the gateways that will never return, and the jobs that you don't need", maxStoredModuleBytes>>20)
		}
		return nil
	}
	if c.catalog.Read(func(s *catalog.State) { err = admit(s) }); err != nil {
		return err
	}
	stored, err := c.modules.Put(ctx, hash, packed, c.host.Wall(), c.newID())
	if err != nil {
		return fmt.Errorf("storing a module: %w", err)
	}
	return c.catalog.Change(ctx, c.now(), func(s *catalog.State) (*catalog.Event, error) { return &catalog.Event{StoredModule: &stored}, admit(s) })
}

// checkModules makes sure that none has just been deleted, and that a gateway could hold those of all jobs.
func (u *update) checkModules() error {
	for _, p := range u.job.Plugins {
		if _, stored := u.fleet.Modules[p.Hash]; !stored && !u.DryRun {
			return requestError{http.StatusConflict, p.Refuse(errNoModule)}
		}
	}
	if u.next.Modules = plugins.Hashes(u.job.Plugins); u.next.Beside != "" {
		u.next.Modules = plugins.Hashes(slices.Concat(u.job.Plugins, u.inForce.Plugins))
	}
	hashes, size := slices.Clone(u.next.Modules), 0
	for _, other := range u.fleet.Running.Jobs {
		if other.Name != u.job.Name {
			hashes = append(hashes, other.Modules...)
		}
	}
	hashes = slices.Compact(slices.Sorted(slices.Values(hashes)))
	for _, hash := range hashes {
		size += u.fleet.Modules[hash].Size
	}
	if len(hashes) > plugins.MaxModules || size > plugins.MaxPackedBytes {
		return refuse(http.StatusRequestEntityTooLarge, "the modules of all jobs would be over their limit of %d files and %d MiB compressed; "+
			"put several plug-ins into one module", plugins.MaxModules, plugins.MaxPackedBytes>>20)
	}
	u.noteModules()
	return nil
}

func (u *update) noteModules() {
	noted := map[string]bool{}
	for _, p := range u.job.Plugins {
		replaces := func(was *plugins.Plugin) bool { return was.Meaning == p.Meaning && was.Hash != p.Hash }
		if !noted[p.Name] && slices.ContainsFunc(u.inForce.Plugins, replaces) {
			noted[p.Name] = true
			u.note("%s gets a new module under the same version, so the results so far stay, and later rows go through the new one", p.Name)
		}
	}
}

// withModules adds its jobs' modules to an offer's tables. Its Revision covers them, as the jobs' texts do.
func (c *Cloud) withModules(offer offload.Jobs) offload.Jobs {
	for _, job := range offer.Jobs {
		for _, hash := range job.Modules {
			id, packed := offload.ModuleID(hash), c.modules.Packed(hash)
			if packed != nil && !slices.ContainsFunc(offer.Tables, func(t offload.Table) bool { return t.ID == id }) {
				offer.Tables = append(offer.Tables, offload.Table{ID: id, Version: xxhash.Sum64(packed), Size: len(packed), Data: packed})
			}
		}
	}
	return offer
}

// sweepModules deletes those that are no longer needed, and what an upload that failed has left.
func (t *viewTask) sweepModules(ctx context.Context) error {
	for wake.After(ctx, moduleSweepInterval) {
		var listed []catalog.Module
		err := t.catalog.Change(ctx, t.now(), func(s *catalog.State) (*catalog.Event, error) {
			if spare := s.SpareModules(t.now()); spare != nil {
				return &catalog.Event{DeletedModules: spare}, nil
			}
			return nil, nil
		})
		if t.catalog.Read(func(s *catalog.State) { listed = s.ListModules() }); err == nil {
			err = t.modules.Sweep(ctx, listed, t.host.Wall())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
