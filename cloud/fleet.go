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
	defaultInvitationLife = 24 * time.Hour
	maxLabels             = 32
	maxLabelBytes         = 256
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

const nameRule = "1 to 64 letters, digits, '_', '-' and '.', starting with a letter or digit"

// Invitation describes a gateway that may join.
type Invitation struct {
	Name   string
	Labels map[string]string
	// Life is how long the token can be used; zero means a day.
	Life time.Duration
}

// Invite returns a one-time join token, in place of any unused one for the same name.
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
		if fleet.Gateways[fleet.Named[invited.Name]].KeyHash != "" {
			return nil, refuse(http.StatusConflict, "%s has already joined, and needs no token to start again. For another gateway, choose another name; "+
				"for one that replaces it, run `blinklist gateway remove %[1]s` first, which gives up its backlog", invited.Name)
		}
		invited.ID = catalog.InSlot(c.newID(), fleet.SlotFor(invited.Name))
		return &catalog.Event{Invited: &invited}, nil
	})
	if err != nil {
		return "", err
	}
	return token.String(), nil
}

func (i Invitation) check() error {
	switch {
	case !validName.MatchString(i.Name):
		return refuse(http.StatusBadRequest, "%.80q can't name a gateway; use %s", i.Name, nameRule)
	case i.Life < 0:
		return refuse(http.StatusBadRequest, "an invitation can't expire in the past; give a duration such as 24h")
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
			return nil, refuse(http.StatusNotFound, "there is no gateway %.80q; `blinklist gateway list` shows them all", name)
		}
		return &catalog.Event{RemovedGateway: id}, nil
	})
	if err == nil {
		c.forgetPrefixes(ctx, id)
	}
	return err
}

// newID is random, not counted, so that a cloud restored from a backup never gives out an id that
// a gateway already knows with another meaning.
func (c *Cloud) newID() uint64 { return c.host.Random() | 1 }
