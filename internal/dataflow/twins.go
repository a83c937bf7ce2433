package dataflow

import (
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/twin"
)

// twins runs a twin.Graph.
type twins struct {
	node
	graph *twin.Graph
	// changes is nil if the rows are scanned instead.
	changes *twin.Changes
	packed  []byte
}

func newTwins(n node, p *plan.Twins) *twins {
	t := &twins{node: n, graph: twin.New(p.Logic, func(reason string) { n.report(-1, reason) })}
	t.changes = p.Logic.NewChanges(p.Used, func(old, current []string) { n.out.replace("", 0, old, current) })
	n.stores = append(n.stores, t.graph.Stores()...)
	return t
}

func (t *twins) push(_ int, b *column.Batch) {
	for row := range b.Len {
		pack := func(i int) string {
			if b.Columns[i].Nulls[row] || b.Retracted(row) {
				return ""
			}
			t.packed = b.Columns[i].AppendExactKey(t.packed[:0], row)
			return string(t.packed)
		}
		report := twin.Report{
			Time: b.Columns[1].Ints[row], Gateway: string(b.Columns[2].Bytes(row)), Shared: pack(3), Claims: pack(4), Life: b.Columns[5].Ints[row],
		}
		t.graph.Take(string(b.Columns[0].Bytes(row)), report, b.Retracted(row))
	}
}

func (t *twins) flush() {
	t.graph.Flush(t.time, t.changes)
	t.out.flush()
}

func (t *twins) unsettled() int { return t.graph.Pending() }

// TwinTable is a result that is read from the twins themselves.
type TwinTable struct {
	twins *twins
	// places has each column's in a twin's row.
	places []int
}

// KeepTwins returns nil unless the result of a new graph is just some columns of all its twins. Then the graph gives no
// Output, so that they are kept only once.
func (g *Graph) KeepTwins(p *plan.Graph) *TwinTable {
	places := p.Root.TwinColumns()
	if places == nil {
		return nil
	}
	t := g.stateful[len(g.stateful)-1].(*twins)
	t.changes = nil
	return &TwinTable{t, places}
}

// Scan is that of a Result, for a query that may be nil. It leaves out columns and twins that the query can't want.
func (t *TwinTable) Scan(query *plan.Select, yield func(*column.Batch) bool) {
	used := make([]bool, len(t.twins.plan.Columns))
	for i, read := range query.Uses(len(t.places)) {
		used[t.places[i]] = used[t.places[i]] || read
	}
	t.twins.graph.Scan(query.Only(slices.Index(t.places, twin.NameColumn)), used, func(b *column.Batch) bool {
		picked := &column.Batch{Len: b.Len}
		for _, place := range t.places {
			picked.Columns = append(picked.Columns, b.Columns[place])
		}
		return yield(picked)
	})
}
