package fetch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/lookup"
	"github.com/blinklist/blinklist/internal/lookup/driver"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/wake"
)

const firstPause, longestPause = 100 * time.Millisecond, 2 * time.Second

var errTooLarge = errors.New("too large")

// reader makes requests, one at a time, and decodes their answers.
type reader struct {
	lookup  Table
	machine Machine
	fetcher driver.Fetcher
	decoder codec.Decoder
	// maxBytes bounds the Size of one request's rows.
	maxBytes int
}

func (t Table) newReader(m Machine, maxBytes int) (*reader, error) {
	r := &reader{lookup: t, machine: m, maxBytes: maxBytes}
	options, err := t.endpoint.FormatOptions(m.Env)
	if err != nil {
		return nil, err
	}
	if r.decoder, err = t.endpoint.Format.NewDecoder(t.Table.Payload, options); err != nil {
		return nil, t.Unreadable(err)
	}
	r.fetcher, err = t.newFetcher(m)
	return r, err
}

// Load reads the whole table, whose Size must be within maxBytes.
func (t Table) Load(ctx context.Context, m Machine, maxBytes int) (*lookup.Snapshot, error) {
	r, err := t.newReader(m, maxBytes)
	if err != nil {
		return nil, err
	}
	defer r.fetcher.Close()
	stored, err := r.read(ctx, nil)
	if err != nil {
		return nil, t.Unreadable(err)
	}
	return &lookup.Snapshot{Columns: t.Table.Columns, Rows: r.compute(stored)}, nil
}

// read returns the Payload columns of some keys' rows, or with nil of all.
func (r *reader) read(ctx context.Context, keys *column.Batch) (*column.Batch, error) {
	for attempt, pause := 0, firstPause; ; attempt, pause = attempt+1, min(2*pause, longestPause) {
		stored, err := r.attempt(ctx, keys)
		if errors.Is(err, errTooLarge) {
			return nil, fmt.Errorf("its rows take more than %d MiB; declare fewer columns, or look up fewer rows at a time", r.maxBytes>>20)
		}
		if err == nil || attempt == r.lookup.Retries || !wake.After(ctx, pause) {
			return stored, err
		}
	}
}

func (r *reader) attempt(ctx context.Context, keys *column.Batch) (*column.Batch, error) {
	timed, cancel := context.WithTimeout(ctx, r.lookup.Timeout)
	defer cancel()
	stored, unusable := column.NewBatch(r.lookup.Table.Payload), 0
	var at driver.Record
	skip := func(reason string) {
		if at.File == "" {
			r.machine.Skipped(r.lookup.Table.Name, reason)
		} else {
			r.machine.Skipped(fmt.Sprintf("%s:%d", at.File, at.Line), reason)
		}
	}
	err := r.fetcher.Fetch(timed, keys, func(record driver.Record) error {
		if f, learns := r.decoder.(codec.Forgetter); learns && (record.File == "" || record.File != at.File) {
			f.Forget()
		}
		at = record
		rows, err := r.decode(record, stored, skip)
		switch stored.Len += rows; {
		case err != nil && record.File == "": // it may have had any number of rows
			return fmt.Errorf("the answer is not %s with the table's rows: %w", r.lookup.endpoint.Format.Name, err)
		case err != nil:
			unusable++
			skip(err.Error())
		case (&lookup.Snapshot{Rows: stored}).Size() > r.maxBytes:
			return errTooLarge
		}
		return nil
	})
	switch {
	case err != nil && timed.Err() != nil && ctx.Err() == nil:
		return nil, fmt.Errorf("no answer came within %s; if it needs longer, raise 'lookup.timeout'", r.lookup.Timeout)
	case err == nil && stored.Len == 0 && unusable > 0:
		return nil, fmt.Errorf("none of its %d records is %s with the table's columns", unusable, r.lookup.endpoint.Format.Name)
	}
	return stored, err
}

func (r *reader) decode(record driver.Record, into *column.Batch, badValue func(string)) (rows int, err error) {
	if record.Cut {
		return 0, fmt.Errorf("the record is over the limit of %d KiB", connectors.MaxPayloadBytes>>10)
	}
	return r.decoder.Decode(record.Payload, into.Columns, badValue)
}

// compute turns Payload columns into the table's Columns.
func (r *reader) compute(stored *column.Batch) *column.Batch {
	table := r.lookup.endpoint.Table
	return operator.NewScan(table).Rows(stored, func(_ int, reason string) { r.machine.Skipped(table.Name, reason) })
}
