package cloud

import (
	"context"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wake"
)

const (
	durabilityInterval = time.Minute
	// A doubt that lasts is logged again after so many looks.
	doubtRepeat = 10
)

// watchDurability says, for as long as it holds, that an external JetStream may lose what it has
// acknowledged. A gateway may delete a segment on the strength of that.
func (c *Cloud) watchDurability(ctx context.Context, store *streamlog.JetStream) {
	var last []string
	for look := 0; ; look++ {
		doubts := store.Doubts(ctx)
		if ctx.Err() != nil {
			return
		}
		c.doubts.Store(&doubts)
		if changed := !slices.Equal(doubts, last); changed && len(doubts) == 0 {
			c.log.Info("JetStream is verified to sync what it acknowledges")
		} else if changed || look%doubtRepeat == 0 {
			for _, doubt := range doubts {
				c.log.Error("DURABILITY IS IN DOUBT: " + doubt)
			}
		}
		last = doubts
		wake.After(ctx, durabilityInterval)
	}
}
