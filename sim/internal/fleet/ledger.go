package fleet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/sim/internal/judge"
)

// noteLedger is notePlans for a query that is a part of the ledger, or reads it.
func (t *text) noteLedger(query *plan.Query, destination string) {
	l := &t.judged.Ledger
	if query.Kind != plan.Transact {
		if l.Readers == nil {
			l.Readers = map[string]judge.Plan{}
		}
		l.Readers[query.Name] = judge.Plan{Query: query.Name, Meaning: query.Fingerprint, Dated: query.Dated(), Destination: destination}
		return
	}
	for _, stream := range query.Graph.Root.Operation.(*plan.Transactions).Streams {
		p := judge.StreamPlan{Meaning: fmt.Sprint(stream.Meaning, stream.Results.Columns), Event: []string{"event"}}
		if stream.Function.Spread {
			p.Event = slices.Repeat(p.Event, len(stream.Function.Parameters))
			for i, parameter := range stream.Function.Parameters {
				p.Event[i] += ".`" + strings.ReplaceAll(parameter.Name, "`", "``") + "`"
			}
		}
		l.Streams = append(l.Streams, p)
	}
}
