package streamlog

import "context"

// Feed is Follow, into a channel.
func Feed(ctx context.Context, stream Stream, after uint64, into chan<- Record) error {
	return stream.Follow(ctx, after, func(record Record) error {
		select {
		case into <- record:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}
