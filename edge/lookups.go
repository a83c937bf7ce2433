package edge

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/edge/internal/allowance"
	"github.com/blinklist/blinklist/internal/lookup"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/offload"
)

// tableInbox holds the cloud's latest jobs back until their lookup tables and modules have come. It keeps what
// has come of those across connections. The cloud's tableSync mirrors it. The gateway's mutex guards it.
type tableInbox struct {
	awaited *offload.Jobs
	// whole has, by version, the tables of the last jobs that came with all of theirs, which a rollback will name again.
	// coming has the start, or all, of each other one that the awaited jobs name.
	whole, coming map[uint64][]byte
}

// keep forgets every version but these.
func (in *tableInbox) keep(tables []offload.Table) {
	*in = tableInbox{whole: map[uint64][]byte{}}
	for _, t := range tables {
		in.whole[t.Version] = t.Data
	}
}

// take returns the jobs that a message completes, with the Data of their tables, or nil.
func (in *tableInbox) take(message offload.Message) *offload.Jobs {
	if message.Jobs != nil {
		was := in.coming
		in.awaited, in.coming = message.Jobs, map[uint64][]byte{}
		for _, t := range message.Jobs.Tables {
			if len(in.whole[t.Version]) < t.Size {
				in.coming[t.Version] = was[t.Version]
			}
		}
	}
	if p := message.TablePiece; p != nil {
		if data, named := in.coming[p.Version]; named && len(data) == p.Offset && p.Offset+len(p.Data) <= max(lookup.MaxEncodedBytes, plugins.MaxPackedBytes) {
			in.coming[p.Version] = append(data, p.Data...)
		}
	}
	jobs := in.awaited
	if jobs == nil || slices.ContainsFunc(jobs.Tables, func(t offload.Table) bool { return len(in.data(t.Version)) < t.Size }) {
		return nil
	}
	for i, t := range jobs.Tables {
		jobs.Tables[i].Data = in.data(t.Version)
	}
	in.keep(jobs.Tables)
	return jobs
}

func (in *tableInbox) data(version uint64) []byte {
	if data, coming := in.coming[version]; coming {
		return data
	}
	return in.whole[version]
}

func sizesOf(tables map[uint64][]byte) map[uint64]int {
	sizes := map[uint64]int{}
	for version, data := range tables {
		sizes[version] = len(data)
	}
	return sizes
}

// tableRoom is zero unless jobs wait for their tables, over a link with a budget that has room.
func (g *Gateway) tableRoom() (room offload.TableRoom) {
	const leastBytes = 4 << 10
	link := g.link.allowance.Figures()
	g.update(func() {
		if g.inbox.awaited == nil || link.Budget <= 0 || link.Level != allowance.Open {
			return
		}
		// The rest is for headers, and for what else is on its way.
		room = offload.TableRoom{Revision: g.inbox.awaited.Revision, Bytes: max(leastBytes, link.Room/4*3)}
		for _, data := range g.inbox.coming {
			room.Bytes += int64(len(data))
		}
	})
	return room
}

// tablesOf returns the tables that some jobs need, each from the first list that has it.
func tablesOf(jobs []offload.Job, lists ...[]offload.Table) (tables []offload.Table) {
	all := slices.Concat(lists...)
	for _, job := range jobs {
		ids := slices.Clone(job.Tables)
		for _, hash := range job.Modules {
			ids = append(ids, offload.ModuleID(hash))
		}
		for _, id := range ids {
			if i := indexOfTable(all, id); i >= 0 && indexOfTable(tables, id) < 0 {
				tables = append(tables, all[i])
			}
		}
	}
	return tables
}

func indexOfTable(tables []offload.Table, id uint64) int {
	return slices.IndexFunc(tables, func(t offload.Table) bool { return t.ID == id })
}

func sameTable(a, b offload.Table) bool { return a.ID == b.ID && a.Version == b.Version }

// fillLookups gives a new plan its tables. They never change under it: a new version is a switch of jobs.
func (g *Gateway) fillLookups(job *plan.Job, tables []offload.Table) error {
	for _, l := range job.Lookups {
		if l.Whole == nil {
			continue
		}
		i := indexOfTable(tables, l.ID)
		if i < 0 {
			return fmt.Errorf("the cloud has not sent the lookup table %s; give the gateway the cloud's release", l.Table.Name)
		}
		snapshot, err := lookup.Decode(&g.framer, tables[i].Data, l.Table.Columns)
		if err != nil {
			return err
		}
		l.Whole.Set(snapshot)
	}
	return nil
}
