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
	"github.com/blinklist/blinklist/internal/keyring"
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// startToken is the name of the admin token that a node starts with. No call can revoke it, so nobody is locked out for good.
	startToken    = "(start-up)"
	minTokenBytes = 16
)

var tokenFormat = statecodec.Format{Kind: 't', Version: 1, MaxBytes: 64 << 10, Plain: true}

// loadToken finds out which admin tokens this node takes: the one that it was given, or else its own and the one that its cluster has made.
func (c *Cloud) loadToken(ctx context.Context) (err error) {
	given := strings.TrimSpace(c.config.Token) // no header can end in a line break
	token, shared := given, ""
	if c.catalog.Read(func(s *catalog.State) { shared = s.TokenHash }); token != "" || !c.config.Store.Shared() {
		shared = ""
	}
	if token == "" {
		if token, err = c.ownToken(shared == ""); err != nil {
			return err
		}
	}
	if strings.HasPrefix(token, tokenPrefix) { // the client reads the same variable
		return errors.New("a token from `blinklist token create` can't be the start-up token, which is an admin's and can't be revoked; " +
			"unset BLINKLIST_TOKEN, or put another value there or in admin.token")
	}
	if token != "" || shared == "" {
		if len(token) < minTokenBytes {
			return fmt.Errorf("the admin token is too easy to guess; use %d characters or more, "+
				"or unset BLINKLIST_TOKEN and delete admin.token to have one made", minTokenBytes)
		}
		c.startTokens = []string{trust.SecretHash([]byte(token))}
	}
	if given != "" || !c.config.Store.Shared() {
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

// ownToken returns the one in the data folder, and leaves it under the current key. If there is none it returns "", unless
// it is to make one.
func (c *Cloud) ownToken(mayMake bool) (string, error) {
	token, key, err := c.readToken()
	isNew, current := errors.Is(err, fs.ErrNotExist), c.stored.Keys().Current()
	if isNew && !mayMake {
		return "", nil
	} else if isNew {
		token, err = rand.Text(), nil
	}
	if stored := []byte(token + "\n"); err == nil && (isNew || key != current) {
		if current != keyring.None {
			stored = c.stored.Append(nil, tokenFormat, stored)
		}
		err = disk.Replace(c.host.Disk, c.tokenPath(), stored)
	}
	if err == nil && current == keyring.None {
		c.log.Info("the admin token is in " + c.tokenPath())
	} else if err == nil {
		c.log.Info("the admin token is encrypted in " + c.tokenPath() + ", and `blinklist token start-up` prints it")
	}
	return token, err
}

func (c *Cloud) tokenPath() string { return filepath.Join(c.config.Dir, "admin.token") }

// readToken takes text, which is what an operator can read and write, or else a frame.
func (c *Cloud) readToken() (token string, key keyring.ID, err error) {
	stored, err := c.host.Disk.Read(c.tokenPath(), 0)
	if err != nil {
		return "", key, err
	}
	if tokenFormat.Starts(stored) {
		key, _, _ = statecodec.KeyOf(stored) // Read finds the same damage
		stored, _, err = c.stored.Read(stored, tokenFormat)
	} else {
		err = c.stored.Keys().Require(keyring.None)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w; or delete that file to have a new token made", c.tokenPath(), err)
	}
	return strings.TrimSpace(string(stored)), key, err
}

// StoredToken returns the start-up token that a cloud has made in config's Dir. That cloud may be running.
func StoredToken(ctx context.Context, config Config) (token string, err error) {
	c := unopened(config)
	if err := c.loadKeys(ctx); err != nil {
		return "", err
	}
	if token, _, err = c.readToken(); errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; give the --data folder of a cloud that was started without BLINKLIST_TOKEN", err)
	}
	return token, err
}
