package edge

import (
	"errors"
	"fmt"
	"time"

	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/offload"
)

// identity is who the gateway is, and which cloud it belongs to.
type identity struct {
	Key trust.Key `json:"key"`
	// Authority pins the cloud's certificate authority.
	Authority []byte `json:"authority"`
	offload.Joined
	// Expires is when the Certificate does.
	Expires time.Time `json:"expires,omitzero"`
	// JoinedAt is the cloud's time at the join: a time that is known to have passed.
	JoinedAt int64 `json:"joined_at"`

	secret []byte // the join token's, until it is used
}

func (i identity) joined() bool { return i.Certificate != nil }

const rejoinAdvice = "run `blinklist gateway replace NAME`, " +
	"move the gateway's data folder aside, and start it with the new --join token"

func (g *Gateway) loadIdentity() error {
	if err := g.loadDocument(identityFile, &g.identity); err != nil {
		return fmt.Errorf("the gateway's identity can't be read: %w; if it is lost, %s", err, rejoinAdvice)
	}
	if g.identity.joined() {
		return nil
	}
	if g.config.JoinToken == "" {
		return errors.New("this gateway has not joined a cloud: give --join with the token from `blinklist gateway invite NAME`")
	}
	token, err := trust.ParseToken(g.config.JoinToken)
	if err != nil {
		return err
	}
	// Sent under a new identity, another's segments would count twice.
	for lane := range offload.Lane(offload.Lanes) {
		if old, _ := g.host.Disk.List(g.path(laneDir(outboxDir, lane))); len(old) > 0 {
			return fmt.Errorf("%s holds a gateway's data but not its identity; %s", g.config.Dir, rejoinAdvice)
		}
	}
	g.identity.Authority, g.identity.secret = token.Authority, token.Secret
	// The key is durable before it is used, so that a join whose answer was lost can be repeated.
	if g.identity.Key == nil {
		g.identity.Key = trust.NewKey()
	}
	return g.saveDocument(identityFile, g.identity)
}

// join trades the token for a certificate.
func (g *Gateway) join(link *offload.Link) error {
	self := g.self()
	if err := link.Send(offload.Message{Join: &offload.Join{Secret: self.secret, Name: g.config.Name}}); err != nil {
		return err
	}
	answer, err := link.Receive()
	if err != nil {
		return err
	}
	if answer.Joined == nil {
		return errors.New("the cloud's answer to the join holds no certificate")
	}
	self.Joined, self.JoinedAt, self.secret = *answer.Joined, answer.Now, nil
	if _, self.Expires, err = trust.HolderOf(self.Certificate); err != nil {
		return fmt.Errorf("the cloud's answer to the join is no certificate: %w", err)
	}
	if err := g.saveDocument(identityFile, self); err != nil {
		return err
	}
	g.update(func() { g.identity = self })
	g.log.Info("joined the cloud", "name", self.Name)
	return nil
}
