package cloud

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/encrypted"
	"github.com/blinklist/blinklist/internal/keyring"
	"github.com/blinklist/blinklist/internal/streamlog"
)

// loadKeys comes before the store is opened.
func (c *Cloud) loadKeys(context.Context) error {
	keys, err := keyring.Load(c.host.Disk, c.config.EncryptionKeyFile, c.config.Dir)
	c.stored = c.framer.AtRest(keys)
	return err
}

// encryptStore puts the encryption between the store and all that uses it.
func (c *Cloud) encryptStore(context.Context) error {
	c.bareStore = c.config.Store
	c.config.Store = &encrypted.Log{Log: c.bareStore, Framer: c.stored, Stop: c.end}
	return nil
}

// admitKeys comes before anything is written.
func (c *Cloud) admitKeys(ctx context.Context) error {
	err := encrypted.Admit(ctx, c.bareStore, c.stored.Keys(), c.introduceKey)
	if current := c.stored.Keys().Current(); err == nil && current != keyring.None {
		c.log.Info("encrypting what is stored", "key", current)
	}
	return err
}

// introduceKey makes sure that the nodes which run can read what this one is about to write. Otherwise they would have to stop.
func (c *Cloud) introduceKey(ctx context.Context) error {
	if !c.bareStore.Shared() {
		return nil
	}
	beats, err := c.config.Store.Stream(ctx, "cluster")
	if err != nil {
		return err
	}
	others, err := cluster.Recent(ctx, beats, &c.framer)
	if err != nil {
		return err
	}
	var asking errgroup.Group
	for id, name := range others {
		asking.Go(func() error {
			// The question is empty, as any answer will do.
			switch _, err := c.config.Store.Call(ctx, callAddress(id), c.framer.Append(nil, questionFormat, []byte("{}"))); {
			case errors.Is(err, keyring.ErrKey):
				return fmt.Errorf("the node %s is running, and %w; first restart every node with that line at the end of its key file", name, err)
			case errors.Is(err, streamlog.ErrNoAnswer):
				return nil
			default:
				return err
			}
		})
	}
	return asking.Wait()
}
