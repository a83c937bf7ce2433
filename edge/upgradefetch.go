package edge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/blinklist/blinklist/offload"
)

const (
	// A range is about what the link carries in rangeTime, which is then the most that a confirmation waits behind it.
	leastRangeBytes, rangeTime = 4 << 10, 1500 * time.Millisecond
	// rangeInterval keeps a gateway within the cloud's limit on messages.
	rangeInterval = time.Second
	pieceTimeout  = 10 * time.Minute
)

// rangeRequest takes pieces until it has ended.
type rangeRequest struct {
	pieces chan offload.ReleasePiece
	ended  chan struct{}
}

// fetch asks for the next range once the results that were sealed before it are delivered, and stores it.
func (u *upgrader) fetch(ctx context.Context, o *order) (pause time.Duration, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(o.life, cancel)()
	// The second look at the bulk lane finds the rest of a burst whose start the first one saw. More could starve the download.
	for _, lane := range []offload.Lane{offload.Bulk, offload.Bulk, offload.Priority} {
		if err := u.awaitDelivery(ctx, u.outboxes[lane]); err != nil || ctx.Err() != nil {
			return untilNews, err
		}
	}
	d := u.download
	want := offload.ReleaseWant{Order: o.ID, Offset: d.have, Bytes: min(d.rangeBytes, d.Packed.Bytes-d.have)}
	if link := u.link.allowance.Figures(); link.Budget > 0 {
		// The other half is for results, which a download must never hold up.
		room := link.Budget/2 - link.Used
		if room < leastRangeBytes {
			return untilNews, fmt.Errorf("the download goes on while less than half of the link budget of %s a day is used", humanize.Bytes(uint64(link.Budget)))
		}
		want.Bytes = min(want.Bytes, room*7/8)
	}
	began := time.Now()
	err = u.receiveRange(ctx, o, want)
	if err = errors.Join(err, d.sync()); ctx.Err() != nil {
		d.rangeBytes = leastRangeBytes
		return untilNews, nil
	} else if err != nil {
		return upgradeRetryInterval, err
	}
	took, roundTrip := time.Since(began), o.via.RoundTrip()
	factor := min(4, max(rangeTime, roundTrip).Seconds()/max(took-roundTrip, time.Millisecond).Seconds())
	before := d.rangeBytes
	d.rangeBytes = min(max(int64(float64(want.Bytes)*factor), leastRangeBytes), offload.MaxReleaseWant)
	if d.rangeBytes >= 2*before || d.have == d.Packed.Bytes {
		return 0, nil
	}
	return max(0, rangeInterval-took), nil
}

// awaitDelivery waits for what an outbox holds now, or until ctx ends. That may take hours, so the download gives way on the disk meanwhile.
func (u *upgrader) awaitDelivery(ctx context.Context, outbox *outbox) error {
	for last := outbox.state().Last.Number; ctx.Err() == nil; {
		changed, crowded := outbox.changed.Wait(), u.ordered.Wait()
		if err := u.reserve(); err != nil || outbox.state().Confirmed >= last {
			return err
		}
		select {
		case <-changed:
		case <-crowded:
		case <-ctx.Done():
		}
	}
	return nil
}

func (u *upgrader) receiveRange(ctx context.Context, o *order, want offload.ReleaseWant) error {
	request := &rangeRequest{make(chan offload.ReleasePiece), make(chan struct{})}
	u.request.Store(request)
	defer close(request.ended)
	if err := o.via.send(offload.Message{ReleaseWant: &want}); err != nil {
		return err
	}
	for d, end := u.download, want.Offset+want.Bytes; d.have < end; {
		select {
		case piece := <-request.pieces:
			switch {
			case piece.Order != o.ID || piece.Offset != d.have: // of an earlier range
			case piece.Error != "":
				return errors.New("the cloud can't send the release: " + piece.Error)
			default:
				if err := u.store(piece.Data[:min(int64(len(piece.Data)), d.Packed.Bytes-d.have)]); err != nil {
					return fmt.Errorf("the release can't be stored: %w", err)
				}
			}
		case <-time.After(pieceTimeout):
			return errors.New("the cloud has stopped sending the release")
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
