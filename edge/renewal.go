package edge

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/offload"
)

// renewal is held by one connection at a time, so that no two keys of one generation are ever used.
type renewal struct {
	held atomic.Bool
	// keepKey says that the last new key could not be saved.
	keepKey bool
	doneAt  time.Time
}

// renew gets a certificate for a new key. The cloud gives up the old key once it sees the new one, so that is used
// only when it is durable. A full disk needs the link to drain, so the next try is then for the key that it has.
func (g *Gateway) renew(link *offload.Link) error {
	r := &g.renewal
	if !r.held.CompareAndSwap(false, true) {
		return errors.New("the certificate is being renewed")
	}
	defer r.held.Store(false)
	self := g.self()
	if !r.keepKey {
		self.Key = trust.NewKey()
	}
	request, err := self.Key.Request()
	if err == nil {
		err = link.Send(offload.Message{Renewal: request})
	}
	if err != nil {
		return err
	}
	answer, err := link.Receive()
	if err != nil {
		return err
	}
	was, _, _ := trust.HolderOf(self.Certificate)
	is, expires, err := trust.HolderOf(answer.Certificate)
	if err != nil {
		return fmt.Errorf("the cloud's answer to the renewal is no certificate: %w", err)
	}
	if is.Generation != was.Generation+1 && !r.keepKey {
		return errRedial // this connection was made before the last renewal
	}
	self.Certificate, self.Expires = answer.Certificate, expires
	if err := g.saveDocument(identityFile, self); err != nil && !r.keepKey {
		r.keepKey = true
		return fmt.Errorf("a new key can't be saved, so the old one is renewed: %w", err)
	}
	g.update(func() { g.identity = self })
	g.log.Info("renewed the certificate", "expires", expires, "new_key", !r.keepKey)
	again := time.Since(r.doneAt) < time.Minute
	if r.keepKey, r.doneAt = false, time.Now(); again {
		return errors.New("the cloud asks for one renewal after another; check its nodes' clocks")
	}
	return errRedial
}
