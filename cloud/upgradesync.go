package cloud

import (
	"context"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

// releasePieceBytes is the most that a confirmation waits behind at this end, and that a broken link loses in part.
const releasePieceBytes = 16 << 10

// agent is what a gateway has said of upgrades on its last connection.
type agent struct {
	// Platform is empty unless its owner allows them.
	offload.UpgradeConsent
	Progress offload.UpgradeProgress `json:"progress,omitzero"`
}

func agentOf(hello offload.Hello) (a agent) {
	if consent := hello.Upgrades; consent != nil {
		a.Platform, a.Obstacle = rejects.Text(consent.Platform), rejects.Text(consent.Obstacle)
	}
	return a
}

func (a *agent) hear(progress offload.UpgradeProgress) {
	progress.State, progress.Reason = offload.UpgradeState(rejects.Text(string(progress.State))), rejects.Text(progress.Reason)
	a.Progress = progress
}

// orderFor returns what a gateway is to be told, and the release that it may fetch, if any.
func orderFor(s *catalog.State, gateway catalog.Gateway, hello offload.Hello) (offload.UpgradeOrder, catalog.Release) {
	u, ordered := s.Upgrades.For(gateway)
	if !ordered || hello.Upgrades == nil {
		return offload.UpgradeOrder{}, catalog.Release{}
	}
	if hello.Release == u.Version {
		return offload.UpgradeOrder{ID: u.ID}, catalog.Release{}
	}
	r, held := s.Upgrades.Release(u.Version, hello.Upgrades.Platform)
	if !held {
		return offload.UpgradeOrder{}, r
	}
	return offload.UpgradeOrder{ID: u.ID, Release: string(r.Signed)}, r
}

// orderSync is the order that a session has sent.
type orderSync struct {
	hello offload.Hello
	told  *offload.UpgradeOrder
}

// next returns the order, if it is news.
func (o *orderSync) next(c *catalog.Catalog, gateway catalog.Gateway) *offload.UpgradeOrder {
	if o.hello.Upgrades == nil {
		return nil
	}
	var order offload.UpgradeOrder
	if c.Read(func(s *catalog.State) { order, _ = orderFor(s, gateway, o.hello) }); o.told != nil && *o.told == order {
		return nil
	}
	o.told = &order
	return o.told
}

// sendRelease answers a want. The gateway keeps the position, so any node can go on where another has stopped.
func (s *session) sendRelease(ctx context.Context, hello offload.Hello, want offload.ReleaseWant) {
	var order offload.UpgradeOrder
	var r catalog.Release
	s.catalog.Read(func(fleet *catalog.State) { order, r = orderFor(fleet, s.gateway, hello) })
	size := r.Opened.Packed.Bytes
	piece := offload.ReleasePiece{Order: want.Order, Offset: want.Offset}
	if order.ID != want.Order || want.Offset < 0 || want.Offset >= size || want.Bytes <= 0 {
		piece.Error = "no upgrade has those bytes for this gateway"
		_ = s.send(offload.Message{ReleasePiece: &piece}) // if this fails, so does the session
		return
	}
	for end := min(size, want.Offset+min(want.Bytes, offload.MaxReleaseWant)); piece.Offset < end && piece.Error == ""; {
		data, err := s.releases.Read(ctx, r, piece.Offset)
		if piece.Data = data[:min(int64(len(data)), end-piece.Offset, releasePieceBytes)]; err != nil {
			piece.Error = spellProblem(err) + "; if this lasts, upload it again"
		}
		if ctx.Err() != nil || s.send(offload.Message{ReleasePiece: &piece}) != nil {
			return
		}
		piece.Offset += int64(len(piece.Data))
	}
}
