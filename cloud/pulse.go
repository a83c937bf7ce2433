package cloud

import (
	"context"

	"github.com/blinklist/blinklist/cloud/internal/intake"
)

// Pulse returns once this node's store has answered, and each of its view tasks that has input waiting has taken some,
// for a watchdog. A store that fails, or views that have stopped or are loading, don't hold it up: no restart would help.
func (c *Cloud) Pulse(ctx context.Context) error {
	c.presence.countConnected()
	if c.unfit() != nil {
		return nil
	}
	main, err := c.intake.Stream(ctx, intake.Main)
	if err != nil {
		return context.Cause(ctx)
	}
	extent, err := main.Extent(ctx)
	if err != nil {
		return context.Cause(ctx)
	}
	for _, t := range c.tasks.all() {
		if t.views == nil {
			continue
		}
		if starting, stopped := t.views.worker.Health(); starting || stopped != nil {
			continue
		}
		running, cancel := whileAlive(ctx, t.life)
		if taken, err := t.views.worker.Await(running, 0); err == nil && taken < extent.Last {
			_, _ = t.views.worker.Await(running, taken+1) // a task that moves away has not hung
		}
		cancel()
	}
	return context.Cause(ctx)
}
