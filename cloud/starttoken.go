package cloud

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/trust"
)

const (
	// startToken is the name of the admin token that a node starts with. No call can revoke it, so nobody is locked out for good.
	startToken    = "(start-up)"
	minTokenBytes = 16
)

// loadToken finds out which admin tokens this node takes: the one that it was given, or else its own and the one that its cluster has made.
func (c *Cloud) loadToken(ctx context.Context) (err error) {
	token, shared := c.config.Token, ""
	if c.catalog.Read(func(s *catalog.State) { shared = s.TokenHash }); token != "" || !c.config.Store.Shared() {
		shared = ""
	}
	if token == "" {
		if token, err = c.ownToken(shared == ""); err != nil {
			return err
		}
	}
	if token != "" || shared == "" {
		if len(token) < minTokenBytes {
			return fmt.Errorf("the admin token is too easy to guess; use %d characters or more, "+
				"or unset BLINKLIST_TOKEN and delete admin.token to have one made", minTokenBytes)
		}
		c.startTokens = []string{trust.SecretHash([]byte(token))}
	}
	if c.config.Token != "" || !c.config.Store.Shared() {
		return nil
	}
	err = c.catalog.Change(ctx, c.now(), func(s *catalog.State) (*catalog.Event, error) {
		if shared = s.TokenHash; shared != "" {
			return nil, nil
		}
		return &catalog.Event{TokenHash: c.startTokens[0]}, nil
	})
	if shared != "" && !slices.Contains(c.startTokens, shared) {
		c.startTokens = append(c.startTokens, shared)
		c.log.Info("the cluster's admin token is in admin.token of the node that started first; to set another, give every node BLINKLIST_TOKEN")
	}
	return err
}

// ownToken returns the one in the data folder. If there is none it returns "", unless it is to make one.
func (c *Cloud) ownToken(mayMake bool) (string, error) {
	path := filepath.Join(c.config.Dir, "admin.token")
	stored, err := c.host.Disk.Read(path, 0)
	if errors.Is(err, fs.ErrNotExist) {
		if !mayMake {
			return "", nil
		}
		stored = []byte(rand.Text() + "\n")
		err = disk.Replace(c.host.Disk, path, stored)
	}
	if err == nil {
		c.log.Info("the admin token is in " + path)
	}
	return strings.TrimSpace(string(stored)), err
}
