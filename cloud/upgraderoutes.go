package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/release"
)

const (
	uploadTimeout = 15 * time.Minute
	// maxUploadBytes has room for base64.
	maxUploadBytes = (release.MaxPackedBytes + 2*release.MaxSignedBytes) / 3 * 4
)

func (c *Cloud) upgradeRoutes() []route {
	return []route{
		{pattern: "POST /api/v1/releases", role: admin, unhurried: true, serve: c.serveUpload},
		{pattern: "DELETE /api/v1/releases/{version}", role: admin, serve: func(w http.ResponseWriter, r *http.Request) error {
			return reply(w, struct{}{}, c.shown(r.Context(), c.RemoveRelease(r.Context(), r.PathValue("version"))))
		}},
		{pattern: "POST /api/v1/upgrades", role: admin, serve: c.serveStartUpgrade},
		{pattern: "POST /api/v1/upgrades/{number}/promote", role: admin, serve: c.serveNumbered(c.PromoteUpgrade)},
		{pattern: "POST /api/v1/upgrades/{number}/abort", role: admin, serve: c.serveNumbered(c.AbortUpgrade)},
	}
}

// shown waits, after a change that has not failed, until a query on any node shows it.
func (c *Cloud) shown(ctx context.Context, err error) error {
	if err != nil {
		return err
	}
	return c.change(ctx, func(*catalog.State) (*catalog.Event, error) { return nil, nil })
}

func (c *Cloud) serveUpload(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), uploadTimeout)
	defer cancel()
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(uploadTimeout)) // or else the server's own holds
	select {
	case c.releases.uploading <- struct{}{}:
		defer func() { <-c.releases.uploading }()
	case <-ctx.Done():
		return errors.New("another upload is still under way; try again")
	}
	var request struct{ File []byte }
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxUploadBytes)).Decode(&request)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, "a release may have up to %d MiB", release.MaxPackedBytes>>20)
	} else if err != nil {
		return refuse(http.StatusBadRequest, "the request's body must be a JSON object whose file is a release in base64: %w", err)
	}
	uploaded, err := c.UploadRelease(ctx, request.File)
	auditDetail(r, "%s for %s", uploaded.Version, uploaded.Platform)
	return reply(w, uploaded, c.shown(ctx, err))
}

func (c *Cloud) serveStartUpgrade(w http.ResponseWriter, r *http.Request) error {
	var request Upgrade
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	started, err := c.StartUpgrade(r.Context(), request)
	auditDetail(r, "upgrade %d to %s for %s", started.Number, request.Version, request.spell())
	return reply(w, started, c.shown(r.Context(), err))
}

func (c *Cloud) serveNumbered(change func(context.Context, uint64) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		number, err := strconv.ParseUint(r.PathValue("number"), 10, 64)
		if err != nil {
			return refuse(http.StatusNotFound, "%.40q is no upgrade's number; `blinklist upgrade list` shows them", r.PathValue("number"))
		}
		return reply(w, struct{}{}, c.shown(r.Context(), change(r.Context(), number)))
	}
}
