package cloud

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/trust"
)

const minTokenBytes = 16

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
		c.tokens = []string{trust.SecretHash([]byte(token))}
	}
	if c.config.Token != "" || !c.config.Store.Shared() {
		return nil
	}
	err = c.catalog.Change(ctx, c.now(), func(s *catalog.State) (*catalog.Event, error) {
		if shared = s.TokenHash; shared != "" {
			return nil, nil
		}
		return &catalog.Event{TokenHash: c.tokens[0]}, nil
	})
	if shared != "" && !slices.Contains(c.tokens, shared) {
		c.tokens = append(c.tokens, shared)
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

// admit lets through only requests that bear the admin token.
func (c *Cloud) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !slices.Contains(c.tokens, trust.SecretHash([]byte(token))) { // the time that hashes take to compare tells nothing
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeError(w, refuse(http.StatusUnauthorized, "the admin token is missing or wrong; "+
				"set BLINKLIST_TOKEN to the one that the cloud was started with, or to the contents of admin.token in its data folder"))
			return
		}
		next.ServeHTTP(w, r)
	})
}
