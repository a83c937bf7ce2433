package cloud

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/trust"
)

const (
	defaultInvitationLife     = 24 * time.Hour
	maxLabels                 = 32
	maxLabelBytes             = 256
	maxBatches, maxBatchCount = 100, 100_000
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

const nameRule = "1 to 64 letters, digits, '_', '-' and '.', starting with a letter or digit"

var errPastExpiry = refuse(http.StatusBadRequest, "an invitation can't expire in the past; give a duration such as 24h")

// Invitation describes a gateway that may join.
type Invitation struct {
	Name   string
	Labels map[string]string
	// Life is how long the token can be used; zero means a day.
	Life time.Duration
	// Count, if not zero, makes it one for a batch of so many gateways. Name is then the batch's.
	Count int
}

// Invite returns a join token, in place of any unused one for the same name.
func (c *Cloud) Invite(ctx context.Context, invitation Invitation) (string, error) {
	if err := invitation.check(); err != nil {
		return "", err
	}
	token := c.authority.NewToken()
	invited := catalog.Invitation{
		Name: invitation.Name, Labels: invitation.Labels, SecretHash: trust.SecretHash(token.Secret),
		Expires: c.now() + cmp.Or(invitation.Life, defaultInvitationLife).Microseconds(),
	}
	err := c.catalog.Change(ctx, c.now(), func(fleet *catalog.State) (*catalog.Event, error) {
		if invitation.Count != 0 {
			return batchOf(fleet, invited, invitation.Count)
		}
		earlier := fleet.Gateways[fleet.Named[invited.Name]]
		if invited.Replaces = earlier.Replaces; earlier.KeyHash != "" {
			return nil, refuse(http.StatusConflict, "%s has already joined, and needs no token to start again. For another gateway, choose another name; "+
				"for one that replaces it, run `blinklist gateway replace %[1]s`, which gives up its backlog", invited.Name)
		}
		invited.ID = catalog.InSlot(c.newID(), fleet.SlotFor(invited.Name))
		return &catalog.Event{Invited: &invited}, nil
	})
	if err != nil {
		return "", err
	}
	return token.String(), nil
}

func batchOf(fleet *catalog.State, i catalog.Invitation, count int) (*catalog.Event, error) {
	if _, known := fleet.Batches[i.Name]; !known && len(fleet.Batches) >= maxBatches {
		return nil, refuse(http.StatusConflict, "there are %d invitations for batches already; end some with `blinklist gateway uninvite`", maxBatches)
	}
	return &catalog.Event{Batch: &catalog.Batch{Name: i.Name, Labels: i.Labels, SecretHash: i.SecretHash, Expires: i.Expires, Count: count}}, nil
}

// RevokeBatch ends a batch's invitation. The gateways that have joined by it stay.
func (c *Cloud) RevokeBatch(ctx context.Context, name string) error {
	return c.catalog.Change(ctx, c.now(), func(fleet *catalog.State) (*catalog.Event, error) {
		if _, known := fleet.Batches[name]; !known {
			return nil, refuse(http.StatusNotFound, "there is no batch %.80q; `blinklist gateway list` shows them all. "+
				"`blinklist gateway remove` ends a single gateway's invitation", name)
		}
		return &catalog.Event{RevokedBatch: name}, nil
	})
}

func (i Invitation) check() error {
	const longestBatchName = 56 // it leaves room for a number
	switch {
	case i.Count < 0 || i.Count > maxBatchCount:
		return refuse(http.StatusBadRequest, "a batch has 1 to %d gateways", maxBatchCount)
	case i.Count > 0 && len(i.Name) > longestBatchName:
		return refuse(http.StatusBadRequest, "a batch's name has at most %d letters, as its gateways' names start with it", longestBatchName)
	case !validName.MatchString(i.Name):
		return refuse(http.StatusBadRequest, "%.80q can't name a gateway; use %s", i.Name, nameRule)
	case i.Life < 0:
		return errPastExpiry
	}
	return checkLabels(i.Labels)
}

func checkLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return refuse(http.StatusBadRequest, "a gateway can have at most %d labels", maxLabels)
	}
	for name, value := range labels {
		if !validName.MatchString(name) {
			return refuse(http.StatusBadRequest, "%.80q can't name a label; use %s", name, nameRule)
		}
		if len(value) > maxLabelBytes || !utf8.ValidString(value) {
			return refuse(http.StatusBadRequest, "the label %s must be UTF-8 text of at most %d bytes", name, maxLabelBytes)
		}
	}
	return nil
}

// RemoveGateway shuts a gateway out at once, and stops windows from waiting for it.
func (c *Cloud) RemoveGateway(ctx context.Context, name string) error {
	var id uint64
	err := c.change(ctx, func(fleet *catalog.State) (*catalog.Event, error) {
		var known bool
		if id, known = fleet.Named[name]; !known {
			return nil, noGateway(name)
		}
		return &catalog.Event{RemovedGateway: id}, nil
	})
	if err == nil {
		c.forgetPrefixes(ctx, id)
	}
	return err
}

func noGateway(name string) error {
	return refuse(http.StatusNotFound, "there is no gateway %.80q; `blinklist gateway list` shows them all", name)
}

// Replacement gives a gateway's place to new hardware, or to a new data folder.
type Replacement struct {
	Name string
	// Life is how long the token can be used; zero means a day.
	Life time.Duration
	// Force replaces even a gateway that is connected.
	Force bool
}

// ReplaceGateway shuts a gateway out at once, and returns a join token for one with its name, labels, jobs and settings.
// The windows from its last report until its successor starts are marked.
func (c *Cloud) ReplaceGateway(ctx context.Context, r Replacement) (string, error) {
	if r.Life < 0 {
		return "", errPastExpiry
	}
	if err := c.catalog.CatchUp(ctx); err != nil {
		return "", err
	}
	var old catalog.Gateway
	if c.catalog.Read(func(fleet *catalog.State) { old = fleet.Gateways[fleet.Named[r.Name]] }); old.ID == 0 {
		return "", noGateway(r.Name)
	}
	if c.sightings(ctx, old.ID)[old.ID].Node != "" && !r.Force {
		return "", refuse(http.StatusConflict, "%s is connected, and all that it has yet to send would be lost; stop it first, or add --force", r.Name)
	}
	token := c.authority.NewToken()
	err := c.change(ctx, func(fleet *catalog.State) (*catalog.Event, error) {
		if old = fleet.Gateways[old.ID]; old.Removed {
			return nil, refuse(http.StatusConflict, "%s was removed or replaced in the meantime", r.Name)
		}
		next := catalog.Invitation{
			ID: catalog.InSlot(c.newID(), fleet.SlotFor(old.Name)), Name: old.Name, Labels: old.Labels, Replaces: old.ID,
			SecretHash: trust.SecretHash(token.Secret), Expires: c.now() + cmp.Or(r.Life, defaultInvitationLife).Microseconds(),
		}
		if old.KeyHash == "" {
			next.Replaces = old.Replaces
		}
		return &catalog.Event{Invited: &next}, nil
	})
	if err != nil {
		return "", err
	}
	c.forgetPrefixes(ctx, old.ID)
	return token.String(), nil
}

// newID is random, not counted, so that a cloud restored from a backup never gives out an id that
// a gateway already knows with another meaning.
func (c *Cloud) newID() uint64 { return c.host.Random() | 1 }
