package local

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/blinklist/blinklist/connectors/filesystem"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/emit"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wiring"
)

// fileTable feeds a table's records, a batch at a time, to its queries.
type fileTable struct {
	carry   carrier
	reader  *ingest.Reader
	queries []*emit.Finite
	inlets  []emit.FeedInlet
	events  emit.Inlet // nil unless it feeds the ledger

	// file and lines are those of the batch in progress.
	file  string
	lines []int

	rows, unusable int
}

func (r *run) readFiles(ctx context.Context, source wiring.Endpoint) error {
	options, err := source.ConnectorOptions(os.LookupEnv)
	if err != nil {
		return err
	}
	t := &fileTable{carry: r.carrierOf(source)}
	t.reader, err = ingest.NewReader(source, os.LookupEnv, thisProcess, func(origin int, reject rejects.Reject) {
		where := source.Table.Name
		if origin >= 0 {
			where = fmt.Sprintf("%s:%d", t.file, t.lines[origin])
		}
		if reject.Kind != rejects.Value {
			t.unusable++
		}
		r.reject(where, reject)
	})
	if err != nil {
		return err
	}
	t.reader.DropRepeats(r.job.Settings.RememberedKeys)
	var destinations []destination
	for _, query := range r.queriesOf(source) {
		if query.FeedsLedger() {
			t.events = r.eventInlet(query, t.reader.Report)
			continue
		}
		if query.Owner != nil {
			inlet, err := r.inlet(ctx, query, t.reader.Report)
			if err != nil {
				return err
			}
			t.inlets = append(t.inlets, inlet)
			continue
		}
		to, err := r.open(ctx, query, false)
		if err != nil {
			return err
		}
		to = r.buffered(to, query.Columns)
		destinations, t.queries = append(destinations, to), append(t.queries, emit.NewFinite(r.newLink(query), query, r.output(to, t.reader.Reject)))
	}

	if err := filesystem.Read(ctx, options, t.push, source.Table.Payload...); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return source.Table.OptionError("path", fmt.Sprintf("table %s can't be read", source.Table.Name), err.Error())
	}
	if t.rows == 0 && t.unusable > 0 {
		return fmt.Errorf("none of the %d records of table %s could be read; the warnings above say why", t.unusable, source.Table.Name)
	}
	r.warnOfEmptyColumns(source.Table.Name, t.reader)
	for _, inlet := range t.inlets {
		inlet.Finish()
	}
	for i, query := range t.queries {
		if query.End(); ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := destinations[i].close(); err != nil {
			return err
		}
	}
	return nil
}

func (t *fileTable) push(b *filesystem.Batch) error {
	if b.File != t.file {
		if err := t.reader.Restart(); err != nil {
			return err
		}
	}
	t.file, t.lines = b.File, b.Lines
	arrival := t.carry(arrivedAt(time.Now().UnixMicro(), b.Records))
	t.reader.Read(arrival.Messages, arrival.At, func(rows *column.Batch) {
		t.rows += rows.Len
		for _, query := range t.queries {
			query.Push(rows)
		}
		for _, inlet := range t.inlets {
			inlet.Push(rows)
		}
		if t.events != nil {
			t.events.Push(rows)
		}
	})
	return nil
}
