package edge

import "context"

// Pulse returns once the loop that reads, stores and processes has come round again, for a watchdog. A link that is
// down or a disk that is full doesn't hold it up, as no restart would mend those. A loop or a disk that hangs does.
func (g *Gateway) Pulse(ctx context.Context) error {
	turned := g.turned.Wait()
	g.news.Raise()
	select {
	case <-turned:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
