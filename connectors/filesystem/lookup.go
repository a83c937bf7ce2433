package filesystem

import (
	"context"
	"errors"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/lookup/driver"
)

type fetcher struct {
	options connectors.Options
	columns []column.Field
}

func newFetcher(config connectors.Config, request driver.Request) (driver.Fetcher, error) {
	if len(request.Keys) > 0 {
		return nil, errors.New("files can only be read whole: set 'lookup.cache' = 'FULL', or leave the option out")
	}
	return fetcher{config.Options, request.Columns}, nil
}

func (fetcher) MaxKeys() int { return 0 }

func (f fetcher) Fetch(ctx context.Context, _ *column.Batch, each func(driver.Record) error) error {
	return Read(ctx, f.options, func(b *Batch) error {
		for i, m := range b.Records {
			if err := each(driver.Record{Payload: m.Payload, Cut: m.Size > connectors.MaxPayloadBytes, File: b.File, Line: b.Lines[i]}); err != nil {
				return err
			}
		}
		return nil
	}, f.columns...)
}

func (fetcher) Close() {}
