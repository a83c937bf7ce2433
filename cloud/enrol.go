package cloud

import (
	"context"
	"fmt"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/offload"
)

const (
	inviteAgain = "; get a new one with `blinklist gateway invite NAME`"
	errExpired  = offload.Refusal("the join token has expired" + inviteAgain)
)

// enrol trades a join token for a certificate. The key that used a token may do so again, as the
// answer may have been lost.
func (s *session) enrol(ctx context.Context, peer trust.Peer, join offload.Join) error {
	var joined *catalog.Joined
	err := s.catalog.Change(ctx, s.now(), func(fleet *catalog.State) (event *catalog.Event, err error) {
		hash := trust.SecretHash(join.Secret)
		if batch, is := fleet.BatchOf(hash); is {
			joined, err = s.joinBatch(fleet, batch, peer.KeyHash(), join.Name)
		} else {
			joined, err = s.joinAlone(fleet.Gateways[fleet.Invited[hash]], peer.KeyHash())
		}
		if joined == nil {
			return nil, err
		}
		return &catalog.Event{Joined: joined}, nil
	})
	if err != nil {
		return err
	}
	certificate, err := peer.Certify(trust.Holder{Name: s.gateway.Name, ID: s.gateway.ID, Generation: s.gateway.Generation}, s.host.Wall())
	if err != nil {
		return err
	}
	if s.log.Info("a gateway joined", "gateway", s.gateway.Name); joined != nil {
		s.audit(ctx, "gateway joined", "%s, from %s", s.gateway.Name, s.link.RemoteAddr())
	}
	return s.sendLast(offload.Message{Joined: &offload.Joined{Name: s.gateway.Name, Labels: s.gateway.Labels, Certificate: certificate}})
}

func (s *session) joinAlone(invited catalog.Gateway, key string) (*catalog.Joined, error) {
	switch s.gateway = invited; {
	case invited.ID == 0:
		return nil, offload.Refusal("the join token is unknown, or was revoked, or replaced by a later invitation" + inviteAgain)
	case invited.KeyHash == key:
		return nil, nil
	case invited.KeyHash != "":
		return nil, offload.Refusal(fmt.Sprintf("the join token has been used. If %s lost its data folder, run `blinklist gateway replace %[1]s`", invited.Name))
	case s.now() > invited.Expires:
		return nil, errExpired
	}
	return &catalog.Joined{Gateway: invited.ID, KeyHash: key}, nil
}

func (s *session) joinBatch(fleet *catalog.State, batch catalog.Batch, key, name string) (*catalog.Joined, error) {
	if id, again := batch.Joined[key]; again {
		if s.gateway = fleet.Gateways[id]; s.gateway.Removed || s.gateway.KeyHash != key {
			return nil, errRemoved
		}
		return nil, nil
	}
	for number := len(batch.Joined) + 1; name == ""; number++ {
		if name = fmt.Sprintf("%s-%0*d", batch.Name, len(fmt.Sprint(batch.Count)), number); fleet.HasHad(name) {
			name = ""
		}
	}
	switch {
	case s.now() > batch.Expires:
		return nil, errExpired
	case len(batch.Joined) >= batch.Count:
		return nil, offload.Refusal(fmt.Sprintf("all %d gateways of the invitation %s have joined%s", batch.Count, batch.Name, inviteAgain))
	case !validName.MatchString(name):
		return nil, offload.Refusal(fmt.Sprintf("%.80q can't name a gateway; give --name %s", name, nameRule))
	case fleet.Named[name] != 0:
		return nil, offload.Refusal(fmt.Sprintf("there is already a gateway %s; give another --name, or run `blinklist gateway replace %[1]s` for a token of its own", name))
	}
	as := catalog.Invitation{ID: catalog.InSlot(s.newID(), fleet.SlotFor(name)), Name: name, Labels: batch.Labels}
	s.gateway = catalog.Gateway{Invitation: as}
	return &catalog.Joined{Gateway: as.ID, KeyHash: key, Batch: batch.Name, As: &as}, nil
}
