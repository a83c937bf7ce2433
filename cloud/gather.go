package cloud

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/offload"
)

// pageBytes end a page of a view that is spread. A task holds its lock only while it makes one.
const pageBytes = 2 << 20

var errReshaped = errors.New("a view was replaced, or the partitions grew, while the query ran; try again")

// gathering reads relations from their tasks, once those have taken an input.
type gathering struct {
	*Cloud
	after      uint64
	partitions int
}

type pageRequest struct {
	Relation   string
	ID         offload.QueryID
	Partitions int
	Names      bool
	Summary    bool
	From       view.Place
}

// page is some Shares of a view that is spread, or else all the Rows that a partition has of a relation.
type page struct {
	Shares   []view.Share `json:"shares,omitempty"`
	More     bool         `json:"more,omitempty"`
	Rows     [][]byte     `json:"rows,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
}

// placeOf returns the one partition that can scan some relations by itself, or everywhere.
func (g gathering) placeOf(relations []relation) (partition int) {
	for i, r := range relations {
		if g.partitions == 1 {
			r.partition = 0
		}
		if r.fetch != nil || i > 0 && r.partition != partition {
			return everywhere
		}
		partition = r.partition
	}
	return partition
}

func (g gathering) page(ctx context.Context, partition int, from relation, r *reading, after view.Place) (page, error) {
	a, err := g.ask(ctx, question{Task: viewsOf(partition), After: g.after, Page: &pageRequest{from.Name, from.id, g.partitions, r.names, r.summary, after}})
	r.warnings = append(r.warnings, a.Page.Warnings...)
	return a.Page, err
}

// scan is a scanner.
func (g gathering) scan(ctx context.Context, from relation, r *reading, yield func(*column.Batch) bool) error {
	if from.isSpread() {
		readers := make([]func() (*view.Share, error), g.partitions)
		for partition := range readers {
			readers[partition] = g.shares(ctx, partition, from, r)
		}
		return view.Gather(from.view, r.scanning(), readers, yield)
	}
	for partition := range g.partitions {
		if from.partition != everywhere && from.partition != partition {
			continue
		}
		whole, err := g.page(ctx, partition, from, r, view.Place{})
		if err != nil {
			return err
		}
		for _, encoded := range whole.Rows {
			if rows, err := column.Decode(encoded, from.Columns); err != nil || !yield(rows) {
				return err
			}
		}
	}
	return nil
}

func (r relation) isSpread() bool { return r.view != nil && r.partition == everywhere }

// shares returns what gives a partition's next share of a view, or nil at their end.
func (g gathering) shares(ctx context.Context, partition int, from relation, r *reading) func() (*view.Share, error) {
	var last view.Place
	held := page{More: true}
	return func() (share *view.Share, err error) {
		if len(held.Shares) == 0 && held.More {
			held, err = g.page(ctx, partition, from, r, last)
		}
		if err != nil || len(held.Shares) == 0 {
			return nil, err
		}
		share, held.Shares = &held.Shares[0], held.Shares[1:]
		last = share.Place
		return share, nil
	}
}

// page answers a task that gathers.
func (t *viewTask) page(ctx context.Context, request pageRequest) (p page, err error) {
	r := &reading{names: request.Names, summary: request.Summary}
	// visit shows the relation under the worker's lock.
	visit := func(look func(relation, *worker.State)) error {
		found := false
		stopped := t.worker.ReadRunning(func(state *worker.State) {
			all := t.relations(state)
			i := slices.IndexFunc(all, func(r relation) bool { return r.Name == request.Relation && r.id == request.ID })
			if found = i >= 0 && state.Partitions == request.Partitions; found {
				look(all[i], state)
			}
		})
		if stopped == nil && !found {
			return errReshaped
		}
		return stopped
	}
	var fetch func(context.Context, *reading) error
	if err = visit(func(from relation, _ *worker.State) { fetch = from.fetch }); err == nil && fetch != nil {
		err = fetch(ctx, r)
	}
	if err != nil {
		return p, err
	}
	err = visit(func(from relation, state *worker.State) {
		if from.isSpread() {
			p.addShares(state.Views[from.id], request)
		} else {
			p.addRows(ctx, from, r)
		}
	})
	p.Warnings = append(r.warnings, r.failures.Warnings()...)
	return p, cmp.Or(err, r.err, ctx.Err())
}

func (p *page) addShares(v *view.View, request pageRequest) {
	const shareBytes, nameBytes = 64, 16
	size := 0
	v.Shares(request.From, func(share view.Share) bool {
		if !request.Names && !request.Summary { // one shows that it is incomplete
			share.Missing = share.Missing[:min(1, len(share.Missing))]
		}
		p.Shares, size = append(p.Shares, share), size+shareBytes+nameBytes*len(share.Missing)
		for _, partial := range share.Partials {
			size += len(partial)
		}
		p.More = size >= pageBytes
		return !p.More
	})
}

func (p *page) addRows(ctx context.Context, from relation, r *reading) {
	size := 0
	from.scan(r, func(b *column.Batch) bool {
		p.Rows = append(p.Rows, b.Encode())
		if size += len(p.Rows[len(p.Rows)-1]); size > maxResultBytes {
			r.err = refuse(http.StatusBadRequest, "%s has over %d MiB, too much to join with what another partition has; query it alone", from.Name, maxResultBytes>>20)
		}
		return r.err == nil && ctx.Err() == nil
	})
}
