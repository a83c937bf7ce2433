// Package reconnect keeps a source connected to its broker.
package reconnect

import (
	"context"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/wake"
)

// FirstPause follows a connection that has worked. Each that hasn't doubles it.
const (
	FirstPause   = 250 * time.Millisecond
	longestPause = 15 * time.Second
)

// Run reads from one connection after another until ctx ends, and reports why each one failed.
func Run(ctx context.Context, handle func(connectors.Event), read func() (worked bool, err error)) {
	for pause := FirstPause; ; pause = min(2*pause, longestPause) {
		worked, err := read()
		if ctx.Err() == nil {
			handle(connectors.Event{Kind: connectors.Disconnected, Err: err})
		}
		if worked {
			pause = FirstPause
		}
		if !wake.After(ctx, pause) {
			return
		}
	}
}
