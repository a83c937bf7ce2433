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
// has come of those across connections. The gateway's mutex guards it.
type tableInbox struct {
	awaited *offload.Jobs
	// held has the start, or all, of each version that the latest jobs name.
	held map[uint64][]byte
}

// keep forgets every version but these. Of those that have no Data, it keeps what it has.
func (in *tableInbox) keep(tables []offload.Table) {
	was := in.held
	in.held = map[uint64][]byte{}
	for _, t := range tables {
		if in.held[t.Version] = t.Data; t.Data == nil {
			in.held[t.Version] = was[t.Version]
		}
	}
}

// take returns the jobs that a message completes, with the Data of their tables, or nil.
func (in *tableInbox) take(message offload.Message) *offload.Jobs {
	if message.Jobs != nil {
		in.awaited = message.Jobs
		in.keep(message.Jobs.Tables)
	}
	if p := message.TablePiece; p != nil {
		if data, named := in.held[p.Version]; named && len(data) == p.Offset && p.Offset+len(p.Data) <= max(lookup.MaxEncodedBytes, plugins.MaxPackedBytes) {
			in.held[p.Version] = append(data, p.Data...)
		}
	}
	jobs := in.awaited
	if jobs == nil || slices.ContainsFunc(jobs.Tables, func(t offload.Table) bool { return len(in.held[t.Version]) < t.Size }) {
		return nil
	}
	for i, t := range jobs.Tables {
		jobs.Tables[i].Data = in.held[t.Version]
	}
	in.awaited = nil
	return jobs
}

func (in *tableInbox) sizes() map[uint64]int {
	sizes := map[uint64]int{}
	for version, data := range in.held {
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
		for _, data := range g.inbox.held {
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
