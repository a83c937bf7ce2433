package view

import (
	"maps"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
)

// A view with no graph is spread over the partitions. Each merges the partials of its own gateways, so
// no key is too hot, and a query merges what they hold. Partials merge in any grouping, so none has to
// move when the partitions grow.

// Spreads reports whether a query is such a view.
func Spreads(q *plan.Query) bool {
	return q.Kind == plan.View && q.Graph == nil && q.Owner == nil && !q.Source.IsReadByCloud()
}

// byGateway reports whether each of a view's windows has the rows of one gateway. The other partitions then needn't know of it.
func byGateway(q *plan.Query) bool {
	return q.Window != nil && slices.ContainsFunc(q.Scope, func(key plan.ScopeKey) bool { return key.Key == "gateway" })
}

// HasRowsOf reports whether a gateway's rows are merged in this partition.
func (v *View) HasRowsOf(gateway uint64) bool { return v.Takes == nil || v.Takes(gateway) }

// Follows reports whether this partition follows a gateway's progress. If not, the gateway must not join.
func (v *View) Follows(gateway uint64) bool { return !byGateway(v.Query) || v.HasRowsOf(gateway) }

// Repeated reports whether every partition follows the same gateways.
func (v *View) Repeated() bool { return v.Takes != nil && !byGateway(v.Query) }

// Shed follows a change to Takes, and leaves keys behind that only a Save of everything deletes.
// A new partition starts as a copy of an old one, which keeps the rows that they share.
func (v *View) Shed(isNew bool) {
	for name, s := range v.scopes {
		switch {
		case byGateway(v.Query) && len(s.members) > 0 && !v.HasRowsOf(s.members[0].ID):
			for _, p := range s.panes {
				v.release(s, p)
			}
			delete(v.scopes, name)
		case !byGateway(v.Query) && isNew:
			for _, p := range s.panes {
				v.release(s, p)
				p.state = operator.NewState(v.Query)
			}
			if v.Query.Window == nil {
				s.panes = nil
			}
		}
	}
	maps.DeleteFunc(v.members, func(_ uint64, m *member) bool { return v.scopes[m.scope.name] == nil })
}

// Share is one partition's share of a window.
type Share struct {
	Place
	// Partials are encoded batches of the query's Shipped columns.
	Partials [][]byte `json:"partials"`
	Missing  []string `json:"missing,omitempty"`
}

// Shares yields those after a place, until yield returns false. It changes nothing.
func (v *View) Shares(after Place, yield func(Share) bool) {
	encoded := map[*operator.State][]byte{} // as overlapping windows have the same panes
	v.windows(after, func(place Place, _ int64, states []*operator.State, missing []string) bool {
		share, before := Share{Place: place, Missing: missing}, encoded
		encoded = map[*operator.State][]byte{}
		for _, state := range states {
			if encoded[state] = before[state]; encoded[state] == nil {
				encoded[state] = state.Export().Encode()
			}
			share.Partials = append(share.Partials, encoded[state])
		}
		return yield(share)
	})
}

// Gather is Scan for a view that is spread. Each of partitions returns its next share, or nil at its end.
//
// They are read at different times. A window that one lacks is yet to come there, or has expired, and
// is left out. One that all have lacks whatever any of them says.
func Gather(q *plan.Query, how Scanning, partitions []func() (*Share, error), yield func(*column.Batch) bool) error {
	if byGateway(q) || !q.Aggregates { // no window is in two
		for _, next := range partitions {
			if more, err := gather(q, how, []func() (*Share, error){next}, yield); !more {
				return err
			}
		}
		return nil
	}
	_, err := gather(q, how, partitions, yield)
	return err
}

// gather reports whether yield wants more.
func gather(q *plan.Query, how Scanning, partitions []func() (*Share, error), yield func(*column.Batch) bool) (more bool, err error) {
	for {
		shares, err := nextInAll(partitions)
		if shares == nil {
			return err == nil, err
		}
		state := operator.NewState(q)
		var missing []string
		for _, share := range shares {
			missing = append(missing, share.Missing...)
			for _, encoded := range share.Partials {
				rows, err := column.Decode(encoded, q.Shipped)
				if err == nil {
					err = state.Merge(rows)
				}
				if err != nil {
					return false, err
				}
			}
		}
		slices.Sort(missing)
		if !finish(q, how, shares[0].At, []*operator.State{state}, slices.Compact(missing), yield) {
			return false, nil
		}
	}
}

// nextInAll returns the shares of the next window that every partition has, or nil.
func nextInAll(partitions []func() (*Share, error)) (shares []*Share, err error) {
	shares = make([]*Share, len(partitions))
	var wanted Place
	for i, agreed := 0, 0; agreed < len(partitions); i = (i + 1) % len(partitions) {
		for shares[i] == nil || shares[i].Compare(wanted) < 0 {
			if shares[i], err = partitions[i](); shares[i] == nil {
				return nil, err
			}
		}
		if agreed++; shares[i].Place != wanted {
			wanted, agreed = shares[i].Place, 1
		}
	}
	return shares, nil
}
