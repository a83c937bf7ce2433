package ledger

import (
	"maps"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
)

// giveChanges gives what the whole batch has done to each row: its earlier value is retracted, and then its new one added.
func (l *Ledger) giveChanges() {
	for _, name := range slices.Sorted(maps.Keys(l.Watched)) {
		table := l.Tables[name]
		b := column.NewBatch(table.plan.Columns)
		for i := range l.groups {
			for j, t := range l.groups[i].touched {
				now := &l.groups[i].copies[j]
				if t.table != table || string(t.earlier) == string(now.value()) {
					continue
				}
				for which, value := range [2][]byte{t.earlier, now.value()} {
					if len(value) > 0 {
						table.appendRow(b, now.key(), value)
						b.Retracts = append(b.Retracts, which == 0)
					}
				}
			}
		}
		if !slices.Contains(b.Retracts, true) {
			b.Retracts = nil
		}
		if b.Len > 0 {
			l.Output(table.plan, b)
		}
	}
}

func (l *Ledger) giveResults(s *stream, before Last) {
	b := s.results
	b.Reset()
	value, parts := b.Columns[plan.ResultValue], b.Columns[plan.ResultValue:]
	spread := s.Function.Transaction.SpreadsResult
	if spread {
		parts = value.Children
	}
	for _, place := range s.places {
		e := &l.events[place]
		b.Columns[plan.ResultNumber].AppendInt(before.Number + 1 + int64(place))
		b.Columns[plan.ResultTime].AppendInt(before.DecidedAt + 1 + int64(place))
		b.Columns[plan.ResultCommitted].AppendBool(e.aborted == nil)
		if l.gateway == "" {
			b.Columns[plan.ResultGateway].AppendNull()
		} else {
			b.Columns[plan.ResultGateway].AppendString(l.gateway)
		}
		if e.aborted != nil {
			b.Columns[plan.ResultReason].AppendString(e.aborted.Error())
			value.AppendNull()
			continue
		}
		b.Columns[plan.ResultReason].AppendNull()
		if unpack(e.result, parts); spread {
			value.AppendNested()
		}
	}
	results := &column.Batch{Columns: slices.Clone(b.Columns), Len: s.args.Len}
	if results.Columns[plan.ResultEvent] = s.args.Columns[0]; s.Function.Spread {
		results.Columns[plan.ResultEvent] = &column.Vector{Type: b.Columns[plan.ResultEvent].Type, Nulls: make([]bool, s.args.Len), Children: s.args.Columns}
	}
	l.Output(s.Results, results)
}

// Conform returns rows of one version of a table or stream as those of another. A column or field that has gone, or has another type, is NULL.
func Conform(rows *column.Batch, from, to *plan.Table) *column.Batch {
	return &column.Batch{Columns: conform(rows.Columns, from.Columns, to.Columns, rows.Len), Len: rows.Len, Retracts: rows.Retracts}
}

func conform(vectors []*column.Vector, from, to []column.Field, rows int) (conformed []*column.Vector) {
	for _, f := range to {
		var v *column.Vector
		switch i := slices.IndexFunc(from, func(had column.Field) bool { return had.Name == f.Name }); {
		case i >= 0 && from[i].Type.Equal(f.Type):
			v = vectors[i]
		case i >= 0 && from[i].Type.Kind == column.Row && f.Type.Kind == column.Row:
			v = &column.Vector{Type: f.Type, Nulls: vectors[i].Nulls, Children: conform(vectors[i].Children, from[i].Type.Fields, f.Type.Fields, rows)}
		default:
			v = column.NewVector(f.Type)
			for range rows {
				v.AppendNull()
			}
		}
		conformed = append(conformed, v)
	}
	return conformed
}
