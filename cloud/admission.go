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
		err = s.enrol(ctx, peer, *first.Join)
	case first.Hello != nil:
		var holder trust.Holder
		if holder, err = s.identify(greeting, peer); err != nil {
			break
		}
		left := peer.UntilRenewal(c.host.Wall())
		if left == 0 {
			err = s.renew(peer, holder)
			break
		}
		keepOpen()
		known()
		defer time.AfterFunc(left, func() { link.Close(nil) }).Stop() // it calls again at once
		s.runSeated(ctx, *first.Hello)
		return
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

// identify is the only source of a sender's identity: nothing in a segment names a gateway.
func (s *session) identify(ctx context.Context, peer trust.Peer) (holder trust.Holder, err error) {
	if holder, err = peer.Holder(); err != nil {
		return holder, offload.Refusal(fmt.Sprintf("the cloud does not accept this gateway's certificate: %v", err))
	}
	// This also reads the events that the gateway may have heard of from another node.
	err = s.catalog.Change(ctx, s.now(), func(fleet *catalog.State) (*catalog.Event, error) {
		switch s.gateway = fleet.Gateways[holder.ID]; {
		case s.gateway.Removed || s.gateway.KeyHash == "":
			return nil, errRemoved
		case holder.Generation > s.gateway.Generation: // by more than one, after a restore
			return &catalog.Event{Joined: &catalog.Joined{Gateway: holder.ID, KeyHash: peer.KeyHash(), Generation: holder.Generation}}, nil
		case s.gateway.KeyHash != peer.KeyHash():
			return nil, offload.Refusal(fmt.Sprintf("a newer key of %s has been used, so this data folder is a clone or an old copy, or its key was stolen. "+
				"Run `blinklist gateway replace %[1]s`, move the data folder aside, and start it with the new --join token", holder.Name))
		}
		return nil, nil
	})
	return holder, err
}

// renew is all that a certificate near or past its end is good for, however long ago that was.
func (s *session) renew(peer trust.Peer, holder trust.Holder) error {
	if err := s.send(offload.Message{Renew: true}); err != nil {
		return err
	}
	request, err := s.link.Receive()
	if err != nil {
		return err
	}
	certificate, err := peer.Renew(holder, request.Renewal, s.host.Wall())
	if err != nil {
		return offload.Refusal(fmt.Sprintf("the certificate can't be renewed: %v", err))
	}
	s.log.Info("renewed a gateway's certificate", "gateway", holder.Name)
	return s.sendLast(offload.Message{Certificate: certificate})
}

// sendLast returns once the gateway has hung up, which it does when it has the answer.
func (s *session) sendLast(answer offload.Message) error {
	err := s.send(answer)
	if err == nil {
		_, _ = s.link.Receive()
	}
	return err
}
