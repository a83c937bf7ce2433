package cloud

import (
	"cmp"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
)

var columnColumns = []column.Field{
	{Name: "table_name", Type: textType}, {Name: "ordinal", Type: countType}, {Name: "name", Type: textType}, {Name: "type", Type: textType},
	{Name: "hidden", Type: column.Type{Kind: column.Boolean}},
}

// withColumnsTable adds _columns, which describes all that a query can read.
func withColumnsTable(relations []relation) []relation {
	self := plan.Relation{Name: "_columns", Columns: columnColumns}
	return append(slices.Clip(relations), tableOf(self, func(*reading) *column.Batch {
		all := []plan.Relation{self}
		for _, r := range relations {
			all = append(all, r.Relation)
		}
		slices.SortFunc(all, func(a, b plan.Relation) int { return cmp.Compare(a.Name, b.Name) })
		b := column.NewBatch(columnColumns)
		for _, r := range all {
			for i, f := range r.Columns {
				b.Columns[0].AppendString(r.Name)
				b.Columns[1].AppendInt(int64(i + 1))
				b.Columns[2].AppendString(f.Name)
				b.Columns[3].AppendString(f.Type.String())
				b.Columns[4].AppendBool(i >= len(r.Columns)-r.Hidden)
				b.Len++
			}
		}
		return b
	}))
}
