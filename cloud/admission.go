package cloud

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// greetingTimeout bounds how long a client may hold a connection without saying who it is.
const greetingTimeout = 30 * time.Second

const errRemoved = offload.Refusal("this gateway is not in the cloud's fleet: it was removed, or the cloud was restored from an older backup. " +
	"Run `blinklist gateway invite NAME`, move the gateway's data folder aside, and start it with the new --join token")

// serveGateway finds out who has connected, and calls known once it is a member of the fleet.
func (c *Cloud) serveGateway(ctx context.Context, caller offload.Caller, known func()) {
	defer known()
	greeting, greeted := context.WithTimeout(ctx, greetingTimeout)
	defer greeted()
	link, err := caller(greeting)
	if err != nil {
		return
	}
	defer func() { link.Close(err) }()
	defer context.AfterFunc(ctx, func() { link.Close(nil) })()
	keepOpen := context.AfterFunc(greeting, func() { link.Close(nil) })
	peer, err := c.authority.Peer(link.TLS())
	if err != nil || c.unfit() != nil {
		return
	}
	s := &session{Cloud: c, link: link, sending: make(chan struct{}, 1)}
	first, err := s.opening()
	switch {
	case errors.Is(err, statecodec.ErrNewer):
		err = offload.Refusal("the gateway is newer than the cloud; upgrade the cloud")
	case err != nil:
	case first.Join != nil:
		err = s.enrol(ctx, peer, first.Join.Secret)
	case first.Hello != nil:
		if s.gateway, err = c.identify(greeting, peer); err == nil {
			keepOpen()
			known()
			s.runSeated(ctx, *first.Hello)
			return
		}
	}
	if refusal, refused := offload.Refused(err); refused {
		c.limits.Warn("refused a gateway", "address", link.RemoteAddr(), "reason", rejects.Text(string(refusal)))
	}
}

// opening returns the message that opens a connection, having answered a trial before it.
func (s *session) opening() (offload.Message, error) {
	first, err := s.link.Receive()
	if err != nil || first.Trial == nil {
		return first, err
	}
	if err := s.send(offload.Message{}); err != nil {
		return first, err
	}
	return s.link.Receive()
}

// enrol trades a join token for a certificate. The key that used a token may do so again, as the
// answer may have been lost.
func (s *session) enrol(ctx context.Context, peer trust.Peer, secret []byte) error {
	err := s.catalog.Change(ctx, s.now(), func(fleet *catalog.State) (*catalog.Event, error) {
		const again = "; get a new one with `blinklist gateway invite NAME`"
		id, known := fleet.Invited[trust.SecretHash(secret)]
		switch s.gateway = fleet.Gateways[id]; {
		case !known:
			return nil, offload.Refusal("the join token is unknown, or was replaced by a later invitation" + again)
		case s.gateway.KeyHash == peer.KeyHash():
			return nil, nil
		case s.gateway.KeyHash != "":
			return nil, offload.Refusal(fmt.Sprintf("the join token has been used. If %s lost its data folder, "+
				"run `blinklist gateway remove %[1]s` and `blinklist gateway invite %[1]s`", s.gateway.Name))
		case s.now() > s.gateway.Expires:
			return nil, offload.Refusal("the join token has expired" + again)
		}
		return &catalog.Event{Joined: &catalog.Joined{Gateway: id, KeyHash: peer.KeyHash()}}, nil
	})
	if err != nil {
		return err
	}
	certificate, err := peer.Certify(s.gateway.Name, s.host.Wall())
	if err != nil {
		return err
	}
	s.log.Info("a gateway joined", "gateway", s.gateway.Name)
	if err := s.send(offload.Message{Joined: &offload.Joined{Name: s.gateway.Name, Labels: s.gateway.Labels, Certificate: certificate}}); err != nil {
		return err
	}
	_, _ = s.link.Receive() // the gateway hangs up once it has the answer
	return nil
}

// identify is the only source of a sender's identity: nothing in a segment names a gateway.
func (c *Cloud) identify(ctx context.Context, peer trust.Peer) (gateway catalog.Gateway, err error) {
	name, err := peer.Name(c.host.Wall())
	if err != nil {
		return gateway, offload.Refusal(fmt.Sprintf("the cloud does not accept this gateway's certificate (%v); check the cloud's clock", err))
	}
	// The gateway may have heard of events from another node that this one has yet to read.
	if err := c.catalog.CatchUp(ctx); err != nil {
		return gateway, err
	}
	c.catalog.Read(func(fleet *catalog.State) { gateway = fleet.Gateways[fleet.Named[name]] })
	if gateway.KeyHash != peer.KeyHash() {
		return gateway, errRemoved
	}
	return gateway, nil
}
