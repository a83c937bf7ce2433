package cloud

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

// A bulletin takes work for each gateway, so the next is fetched only after so long for each, up to a limit.
const bulletinPauseEach, longestBulletinPause = 200 * time.Microsecond, time.Second

// board is a node's copy of each partition's bulletin. Sessions read it, and so never wait for a task.
type board struct {
	// changed has a signal for each slot of gateways, so news for one doesn't wake the fleet.
	changed [4 * catalog.MaxPartitions]wake.Signal

	mutex     sync.Mutex
	bulletins [catalog.MaxPartitions]worker.Bulletin
}

type bulletinRequest struct {
	// Has is an edition, and Tables the versions whose data needn't be sent again.
	Has    uint64
	Tables []uint64
}

func (b *board) newsFor(gateway uint64) *wake.Signal {
	return &b.changed[gateway>>1%uint64(len(b.changed))]
}

// followBulletins keeps the board's copy of a partition's up to date.
func (c *Cloud) followBulletins(ctx context.Context, partition int) error {
	for {
		c.board.mutex.Lock()
		last := c.board.bulletins[partition]
		c.board.mutex.Unlock()
		request, held := bulletinRequest{Has: last.Edition}, map[uint64][]byte{}
		for _, t := range last.Tables {
			request.Tables, held[t.Version] = append(request.Tables, t.Version), t.Data
		}
		a, err := c.askAlways(ctx, question{Task: viewsOf(partition), Bulletin: &request})
		if err != nil {
			return err
		}
		for i, t := range a.Bulletin.Tables {
			if t.Data == nil {
				a.Bulletin.Tables[i].Data = held[t.Version]
			}
		}
		c.board.post(partition, *a.Bulletin)
		var gateways int
		c.catalog.Read(func(fleet *catalog.State) { gateways = len(fleet.Named) })
		wake.After(ctx, min(time.Duration(gateways)*bulletinPauseEach, longestBulletinPause))
	}
}

func (t *viewTask) bulletin(ctx context.Context, request bulletinRequest) (*worker.Bulletin, error) {
	b, err := t.worker.Bulletin(ctx, request.Has)
	for i := 0; err == nil && i < len(b.Tables); i++ {
		if slices.Contains(request.Tables, b.Tables[i].Version) {
			b.Tables[i].Data = nil
		}
	}
	return b, err
}

func (b *board) post(partition int, next worker.Bulletin) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	last := b.bulletins[partition]
	b.bulletins[partition] = next
	sameTable := func(a, b offload.Table) bool { return a.ID == b.ID && a.Version == b.Version }
	moved := last.Partitions != next.Partitions || last.Ordered != next.Ordered || last.Released < next.Released
	if moved || !slices.EqualFunc(last.Tables, next.Tables, sameTable) {
		for i := range b.changed {
			b.changed[i].Raise()
		}
	}
	for id, waiting := range next.Waiting {
		if !maps.Equal(waiting, last.Waiting[id]) {
			b.newsFor(id).Raise()
		}
	}
	for id, notices := range next.Replies {
		if !slices.Equal(notices, last.Replies[id]) {
			b.newsFor(id).Raise()
		}
	}
	for _, fetches := range []map[uint64][]offload.Fetch{last.Fetches, next.Fetches} {
		for id := range fetches {
			if !slices.Equal(last.Fetches[id], next.Fetches[id]) {
				b.newsFor(id).Raise()
			}
		}
	}
}

// read returns what the bulletins have for a gateway, and whether those of all partitions are here and know of an event.
func (b *board) read(gateway, ordered uint64) (waiting map[offload.QueryID]int64, fetches []offload.Fetch, whole bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	partitions := b.bulletins[0].Partitions
	waiting, fetches, whole = map[offload.QueryID]int64{}, []offload.Fetch{}, partitions > 0
	for _, bulletin := range b.bulletins[:partitions] {
		maps.Copy(waiting, bulletin.Waiting[gateway])
		fetches, whole = append(fetches, bulletin.Fetches[gateway]...), whole && bulletin.Partitions == partitions && bulletin.Ordered >= ordered
	}
	return waiting, fetches, whole
}

// tables returns the present versions of some. It reports false until the board has them all.
func (b *board) tables(ids []uint64) (tables []offload.Table, whole bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, id := range ids {
		i := slices.IndexFunc(b.bulletins[0].Tables, func(t offload.Table) bool { return t.ID == id })
		if i < 0 {
			return nil, false
		}
		tables = append(tables, b.bulletins[0].Tables[i])
	}
	return tables, true
}

// withTables adds its tables to an offer.
func (b *board) withTables(offer offload.Jobs) (_ offload.Jobs, whole bool) {
	var ids []uint64
	for _, job := range offer.Jobs {
		ids = append(ids, job.Tables...)
	}
	offer.Tables, whole = b.tables(ids)
	for _, table := range offer.Tables {
		offer.Revision = fmt.Sprintf("%016x", xxhash.Sum64(fmt.Append(nil, offer.Revision, table.Version)))
	}
	return offer, whole
}

// jobsAndTables returns the present jobs, once the board has their tables.
func (c *Cloud) jobsAndTables(ctx context.Context) (jobs catalog.Running, _ []offload.Table, _ error) {
	for {
		posted, changed := c.board.newsFor(0).Wait(), c.catalog.News.Wait()
		c.catalog.Read(func(fleet *catalog.State) { jobs = fleet.Running })
		var ids []uint64
		for _, job := range jobs.Jobs {
			ids = append(ids, job.Needs...)
		}
		if tables, whole := c.board.tables(ids); whole {
			return jobs, tables, nil
		}
		select {
		case <-posted:
		case <-changed:
		case <-ctx.Done():
			return jobs, nil, context.Cause(ctx)
		}
	}
}
