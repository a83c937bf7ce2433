package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/lookup"
	"github.com/blinklist/blinklist/internal/lookup/fetch"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

// maxSyncedTables keeps their list within a gateway's greeting.
const maxSyncedTables = 256

// wholeTable is a lookup table that has just been read.
type wholeTable struct {
	fetch.Table
	data              []byte
	rows, memoryBytes int
}

func (t wholeTable) version() uint64 { return xxhash.Sum64(t.data) }

func syncedIDs(job *plan.Job) (ids []uint64) {
	for _, l := range job.Lookups {
		if l.Whole != nil {
			ids = append(ids, l.ID)
		}
	}
	return ids
}

// prepareLookups tries a job's lookup tables and stores those that are cached whole, so that a job is never applied before them.
func (t *viewTask) prepareLookups(ctx context.Context, tables []fetch.Table, replaced []uint64) (err error) {
	if len(tables) == 0 {
		return nil
	}
	var read []wholeTable
	for _, table := range tables {
		machine := t.lookupMachine(func(string, string) {}) // the next reading, which follows at once, counts what it skips
		if table.Whole == nil {
			_, err = table.NewClient(machine) // it has no connection to close
		} else {
			var whole wholeTable
			whole, err = t.readWhole(ctx, table, machine)
			read = append(read, whole)
		}
		if err != nil {
			return requestError{http.StatusBadRequest, err}
		}
	}
	return t.storeTables(ctx, read, replaced)
}

func (c *Cloud) readWhole(ctx context.Context, t fetch.Table, machine fetch.Machine) (wholeTable, error) {
	snapshot, err := t.Load(ctx, machine, lookup.MaxSyncedBytes)
	if err != nil {
		return wholeTable{}, err
	}
	if snapshot.Size() > lookup.MaxSyncedBytes { // its computed columns count too
		return wholeTable{}, tooLargeToSync(t)
	}
	return wholeTable{t, snapshot.Encode(&c.framer), snapshot.Rows.Len, snapshot.Size()}, nil
}

func tooLargeToSync(t fetch.Table) error {
	return t.Table.OptionError("", fmt.Sprintf("with %s, the tables that gateways hold would be over their limit: %d tables, %d MiB in memory and %d MiB compressed",
		t.Table.Name, maxSyncedTables, lookup.MaxSyncedBytes>>20, lookup.MaxEncodedBytes>>20),
		"declare fewer columns, or fetch its rows from a database by key, with 'lookup.cache' = 'PARTIAL'")
}

// storeTables returns once the worker has some tables, which take the place of others.
func (t *viewTask) storeTables(ctx context.Context, tables []wholeTable, replaced []uint64) error {
	select {
	case t.storingTables <- struct{}{}:
		defer func() { <-t.storingTables }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := t.worker.Stopped(); err != nil && len(tables) > 0 { // the other tables' sizes are unknown
		return err
	}
	if err := t.checkSyncedSize(tables, replaced); err != nil {
		return requestError{http.StatusRequestEntityTooLarge, err}
	}
	for _, table := range tables {
		looked := intake.Looked{ID: table.ID, Piece: offload.TablePiece{Version: table.version()}, Size: len(table.data), Rows: table.rows, MemoryBytes: table.memoryBytes}
		for looked.Piece.Data = range slices.Chunk(table.data, intake.MaxLookupBytes) {
			if err := t.tellWorker(ctx, looked); err != nil {
				return err
			}
			looked.Piece.Offset += len(looked.Piece.Data)
		}
		var stored uint64
		if err := t.worker.ReadRunning(func(state *worker.State) { stored = state.Table(table.ID).Version }); err != nil {
			return err
		} else if stored != table.version() {
			return errors.New("another cloud node stored the table " + table.Table.Table.Name + " at the same time; try again")
		}
	}
	return nil
}

func (t *viewTask) checkSyncedSize(tables []wholeTable, replaced []uint64) error {
	var ids []uint64
	t.catalog.Read(func(s *catalog.State) {
		for _, job := range s.Running.Jobs {
			ids = append(ids, job.Tables...)
		}
	})
	ids = slices.DeleteFunc(ids, func(id uint64) bool { return slices.Contains(replaced, id) })
	count, encoded, inMemory := len(ids), 0, 0
	for _, id := range ids {
		table := t.storedTable(id)
		encoded, inMemory = encoded+table.Size, inMemory+table.MemoryBytes
	}
	for _, table := range tables {
		count, encoded, inMemory = count+1, encoded+len(table.data), inMemory+table.memoryBytes
		if count > maxSyncedTables || encoded > lookup.MaxEncodedBytes || inMemory > lookup.MaxSyncedBytes {
			return tooLargeToSync(table.Table)
		}
	}
	return nil
}

func (t *viewTask) storedTable(id uint64) (table worker.Table) {
	t.worker.Read(func(state *worker.State) { table = state.Table(id) })
	return table
}

// tellWorker returns once the input is durable, and has taken effect unless the views are stopped.
func (t *viewTask) tellWorker(ctx context.Context, looked intake.Looked) error {
	sequence, err := t.intake.Add(ctx, intake.Input{Looked: &looked})
	if err == nil {
		_, err = t.worker.Await(ctx, sequence)
	}
	return err
}
