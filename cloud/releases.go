package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/binaries"
	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/release"
)

// maxReleases counts each platform's.
const maxReleases = 24

// releases holds the agent's binaries. Backups don't, as their signer has them.
type releases struct {
	*binaries.Store
	// uploading bounds the memory of uploads to that of one.
	uploading chan struct{}
}

func (c *Cloud) openReleases(ctx context.Context) error {
	stream, err := c.config.Store.Stream(ctx, "releases")
	if err != nil {
		return err
	}
	c.releases = releases{&binaries.Store{Stream: stream, Framer: &c.framer}, make(chan struct{}, 1)}
	c.tidyReleases(ctx)
	return nil
}

// tidyReleases makes the catalog and the store agree.
func (c *Cloud) tidyReleases(ctx context.Context) {
	var listed []catalog.Release
	var missing []string
	err := c.catalog.CatchUp(ctx)
	if c.catalog.Read(func(s *catalog.State) { listed = slices.Clone(s.Upgrades.Releases) }); err == nil {
		missing, err = c.releases.Sweep(ctx, listed, c.host.Wall())
	}
	if missing != nil {
		c.log.Warn("backups don't hold the agent's releases; upload again those that gateways still need", "releases", len(missing))
		err = errors.Join(err, c.changeUpgrades(ctx, func(*catalog.State) (*catalog.UpgradeChange, error) {
			return &catalog.UpgradeChange{Removed: missing}, nil
		}))
	}
	if err != nil && ctx.Err() == nil {
		c.log.Warn("the store of releases could not be tidied", "error", err)
	}
}

// changeUpgrades appends what decide returns, unless that is nil or comes with an error.
func (c *Cloud) changeUpgrades(ctx context.Context, decide func(*catalog.State) (*catalog.UpgradeChange, error)) error {
	return c.catalog.Change(ctx, c.now(), func(s *catalog.State) (*catalog.Event, error) {
		change, err := decide(s)
		if change == nil {
			return nil, err
		}
		return &catalog.Event{Upgrade: change}, err
	})
}

// Uploaded describes a release that the cloud holds.
type Uploaded struct {
	Version  string `json:"version"`
	Platform string `json:"platform"`
	// Key is the public one that it is signed with.
	Key string `json:"key"`
}

// UploadRelease stores a file of `blinklist release sign`, in place of any for the same version and platform.
// Whether its key is to be trusted is for each gateway to say.
func (c *Cloud) UploadRelease(ctx context.Context, file []byte) (Uploaded, error) {
	r, packed, err := release.Read(file)
	if err != nil {
		return Uploaded{}, refuse(http.StatusBadRequest, "the file was refused: %w", err)
	}
	c.tidyReleases(ctx)
	var replaced catalog.Release
	admit := func(s *catalog.State) error {
		var known bool
		switch replaced, known = s.Upgrades.Release(r.Version, r.Platform); {
		case !known && len(s.Upgrades.Releases) >= maxReleases:
			return refuse(http.StatusConflict, "the cloud holds at most %d binaries; run `blinklist release remove VERSION` for an old one", maxReleases)
		case known && replaced.Opened.Binary != r.Binary:
			return refuse(http.StatusConflict, "the cloud has another binary as %s for %s; give this one a version of its own", r.Version, r.Platform)
		}
		return nil
	}
	if c.catalog.Read(func(s *catalog.State) { err = admit(s) }); err != nil {
		return Uploaded{}, err
	}
	stored, err := c.releases.Put(ctx, packed, c.host.Wall(), c.newID())
	if err != nil {
		return Uploaded{}, fmt.Errorf("storing the release: %w", err)
	}
	stored.Signed = r.Signed
	err = c.changeUpgrades(ctx, func(s *catalog.State) (*catalog.UpgradeChange, error) {
		return &catalog.UpgradeChange{Uploaded: &stored}, admit(s)
	})
	if err == nil && replaced.Subject != "" {
		_ = c.releases.Delete(ctx, replaced.Subject) // or else tidyReleases does
	}
	return Uploaded{Version: r.Version, Platform: r.Platform, Key: r.Key.String()}, err
}

// RemoveRelease deletes a version's binaries. Gateways that run it go on doing so.
func (c *Cloud) RemoveRelease(ctx context.Context, version string) error {
	var subjects []string
	err := c.changeUpgrades(ctx, func(s *catalog.State) (*catalog.UpgradeChange, error) {
		for _, u := range s.Upgrades.All {
			if u.Stands() && u.Version == version {
				return nil, refuse(http.StatusConflict, "upgrade %d gives out %s; run `blinklist upgrade abort %[1]d` first", u.Number, version)
			}
		}
		if subjects = subjectsOf(s, version); subjects == nil {
			return nil, noRelease(version)
		}
		return &catalog.UpgradeChange{Removed: subjects}, nil
	})
	if err != nil {
		return err
	}
	for _, subject := range subjects {
		_ = c.releases.Delete(ctx, subject) // or else tidyReleases does
	}
	return nil
}

func subjectsOf(s *catalog.State, version string) (subjects []string) {
	for _, r := range s.Upgrades.Releases {
		if r.Opened.Version == version {
			subjects = append(subjects, r.Subject)
		}
	}
	return subjects
}

func noRelease(version string) error {
	return refuse(http.StatusNotFound, "the cloud has no release %.80q; `blinklist release list` shows those that were uploaded", version)
}
