package standin

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/lookup/driver"
	"github.com/blinklist/blinklist/internal/wake"
)

const keysPerRequest = 100

type fetcher struct {
	*Table
	now     func() time.Duration
	formats []connectors.Format
	options connectors.Options
	request driver.Request
	// version is the number of the one that it last served.
	version int
	// byKey has the places of each key's records, from a version's first request on. Those with no row, such as a header, are under "".
	byKey map[string][]int
}

func (*fetcher) MaxKeys() int { return keysPerRequest }

func (*fetcher) Close() {}

func (f *fetcher) Fetch(ctx context.Context, keys *column.Batch, each func(driver.Record) error) (err error) {
	if f.delay > 0 && !wake.After(ctx, f.delay) {
		return context.Cause(ctx)
	}
	for f.hanging.Load() > 0 {
		if !wake.After(ctx, time.Second) {
			return context.Cause(ctx)
		}
	}
	if f.down.Load() > 0 {
		return errors.New("the scenario has this table down")
	}
	for f.version+1 < len(f.since) && f.since[f.version+1] <= f.now() {
		f.version, f.byKey = f.version+1, nil
	}
	records := f.Versions[f.version]
	if keys != nil {
		records, err = f.recordsOf(keys)
	}
	for i := 0; i < len(records) && err == nil; i++ {
		err = each(records[i])
	}
	return err
}

func (f *fetcher) recordsOf(keys *column.Batch) (records []driver.Record, err error) {
	if f.byKey == nil {
		if f.byKey, err = f.index(); err != nil {
			return nil, err
		}
	}
	places := slices.Clone(f.byKey[""])
	for row := range keys.Len {
		places = append(places, f.byKey[string(column.AppendRowKey(nil, keys.Columns, row))]...)
	}
	slices.Sort(places)
	for _, place := range slices.Compact(places) {
		records = append(records, f.Versions[f.version][place])
	}
	return records, nil
}

func (f *fetcher) index() (map[string][]int, error) {
	format, _ := codec.Find(f.formats, f.options["format"])
	decoder, err := format.NewDecoder(f.request.Columns, f.options)
	if err != nil {
		return nil, err
	}
	decoded, byKey := column.NewBatch(f.request.Columns), map[string][]int{}
	var keys []*column.Vector
	for _, key := range f.request.Keys {
		keys = append(keys, decoded.Columns[slices.IndexFunc(f.request.Columns, func(c column.Field) bool { return c.Name == key.Name })])
	}
	records := f.Versions[f.version]
	for place, record := range records {
		if forgetter, learns := decoder.(codec.Forgetter); learns && place > 0 && record.File != records[place-1].File {
			forgetter.Forget()
		}
		rows, err := decoder.Decode(record.Payload, decoded.Columns, func(string) {})
		if rows == 0 && err == nil {
			byKey[""] = append(byKey[""], place)
		}
		for end := decoded.Len + rows; decoded.Len < end; decoded.Len++ {
			key := string(column.AppendRowKey(nil, keys, decoded.Len))
			byKey[key] = append(byKey[key], place)
		}
	}
	return byKey, nil
}
