package fleet

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/blinklist/blinklist/sim/internal/hardware"
)

// newLog dates each line by the time since the data began.
func (f *fleet) newLog(out io.Writer) slog.Handler {
	if out == nil {
		return slog.DiscardHandler
	}
	return slog.NewTextHandler(out, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			a.Value = slog.DurationValue(f.now().Round(time.Millisecond))
		}
		return a
	}})
}

// logger is silent once its process is dead.
func (f *fleet) logger(name string, life *hardware.Life) *slog.Logger {
	return slog.New(mortalHandler{f.log, life}).With("process", name)
}

type mortalHandler struct {
	slog.Handler
	life *hardware.Life
}

func (h mortalHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return !h.life.Dead() && h.Handler.Enabled(ctx, level)
}

func (h mortalHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return mortalHandler{h.Handler.WithAttrs(attrs), h.life}
}
