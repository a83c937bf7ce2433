package wiring

import (
	"context"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/lookup/driver"
	"github.com/blinklist/blinklist/internal/secret"
)

// discreet returns a connector whose errors, refusals and logs have none of a table's secrets. Connectors
// take care with their own words, but they pass on those of libraries and servers, which may repeat anything.
func discreet(c connectors.Connector, written map[string]string) connectors.Connector {
	prepare := func(config *connectors.Config) secret.Scrubber {
		scrubber := secret.NewScrubber(written, config.Options)
		config.Log = scrubber.Logger(config.Log)
		return scrubber
	}
	if plain := c.Source; plain != nil {
		c.Source = new(*plain)
		c.Source.New = func(config connectors.Config) (connectors.Source, error) {
			scrubber := prepare(&config)
			source, err := plain.New(config)
			if err != nil {
				return nil, scrubber.Error(err)
			}
			return discreetSource{source, scrubber}, nil
		}
	}
	if plain := c.Sink; plain != nil {
		c.Sink = new(*plain)
		c.Sink.New = func(config connectors.Config) (connectors.Sink, error) {
			scrubber := prepare(&config)
			sink, err := plain.New(config)
			if err != nil {
				return nil, scrubber.Error(err)
			}
			if gatherer, is := sink.(connectors.Gatherer); is {
				return discreetGatherer{discreetSink{sink, scrubber}, gatherer}, nil
			}
			return discreetSink{sink, scrubber}, nil
		}
	}
	if c.Lookup != nil {
		plain, wrapped := driver.Of(c), driver.Of(c)
		wrapped.NewFetcher = func(config connectors.Config, request driver.Request) (driver.Fetcher, error) {
			scrubber := prepare(&config)
			fetcher, err := plain.NewFetcher(config, request)
			if err != nil {
				return nil, scrubber.Error(err)
			}
			return discreetFetcher{fetcher, scrubber}, nil
		}
		c.Lookup = wrapped
	}
	return c
}

type discreetSource struct {
	plain    connectors.Source
	scrubber secret.Scrubber
}

func (s discreetSource) Run(ctx context.Context, handle func(connectors.Event)) {
	s.plain.Run(ctx, func(event connectors.Event) {
		if event.Err = s.scrubber.Error(event.Err); event.Gap != "" {
			event.Gap = s.scrubber.Replace(event.Gap)
		}
		handle(event)
	})
}

func (s discreetSource) Forget(ctx context.Context) error {
	return s.scrubber.Error(s.plain.Forget(ctx))
}

type discreetSink struct {
	plain    connectors.Sink
	scrubber secret.Scrubber
}

func (s discreetSink) Write(ctx context.Context, rows []connectors.Row) ([]connectors.Refusal, error) {
	refusals, err := s.plain.Write(ctx, rows)
	for i := range refusals {
		refusals[i].Reason = s.scrubber.Replace(refusals[i].Reason)
	}
	return refusals, s.scrubber.Error(err)
}

func (s discreetSink) Close() error { return s.scrubber.Error(s.plain.Close()) }

type discreetGatherer struct {
	discreetSink
	connectors.Gatherer
}

type discreetFetcher struct {
	driver.Fetcher
	scrubber secret.Scrubber
}

func (f discreetFetcher) Fetch(ctx context.Context, keys *column.Batch, each func(driver.Record) error) error {
	return f.scrubber.Error(f.Fetcher.Fetch(ctx, keys, each))
}
