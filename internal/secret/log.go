package secret

import (
	"context"
	"log/slog"
)

// Logger returns one that writes no secret to log, which may be nil.
func (s Scrubber) Logger(log *slog.Logger) *slog.Logger {
	if log == nil {
		return nil
	}
	return slog.New(handler{log.Handler(), s})
}

type handler struct {
	slog.Handler
	scrubber Scrubber
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, h.scrubber.Replace(record.Message), record.PC)
	for attr := range record.Attrs {
		clean.AddAttrs(h.scrub(attr))
	}
	return h.Handler.Handle(ctx, clean)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	clean := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		clean[i] = h.scrub(attr)
	}
	return handler{h.Handler.WithAttrs(clean), h.scrubber}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.scrubber}
}

func (h handler) scrub(attr slog.Attr) slog.Attr {
	text := attr.Value.Resolve().String()
	if clean := h.scrubber.Replace(text); clean != text {
		return slog.String(attr.Key, clean)
	}
	return attr
}
