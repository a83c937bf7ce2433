package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/cloud/internal/audit"
	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/dataflow"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/output"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

// maxResultBytes bounds the memory of one query.
const maxResultBytes = 256 << 20

// everywhere is the partition of a relation that each has some rows of.
const everywhere = -1

// relation is something that a query can read.
type relation struct {
	plan.Relation
	// view and id are set if it is one.
	view      *plan.Query
	id        offload.QueryID
	partition int
	adminOnly bool
	// scan yields this partition's rows, under the worker's lock.
	scan func(*reading, func(*column.Batch) bool)
	// fetch, if set, first asks other nodes for what scan needs, with no lock.
	fetch func(context.Context, *reading) error
}

// selection is a SELECT, and the role of whoever asks.
type selection struct {
	SQL  string `json:"sql"`
	Role role   `json:"role"`
}

// reading is one query's use of its relations.
type reading struct {
	// selected is nil where the query runs in another task.
	selected *plan.Select
	// See view.Scanning.
	names, summary bool
	failures       operator.Failures
	warnings       []string
	err            error

	sightings map[uint64]sighting
	figures   map[offload.QueryID]figures
	audit     []audit.Entry
}

func (r *reading) scanning() view.Scanning {
	return view.Scanning{Report: r.failures.Add, Names: r.names, Summary: r.summary, Query: r.selected}
}

// result is a query's answer.
type result struct {
	Columns []column.Field
	Rows    *column.Batch
	// Warning says what the rows lack, and why.
	Warning string
	// Input is the last that the first task had taken, if only views were read. Nothing else changes those.
	Input uint64
}

type encodedResult struct {
	Columns []column.Field `json:"columns"`
	Rows    []byte         `json:"rows"`
	Warning string         `json:"warning,omitempty"`
	Input   uint64         `json:"input,omitempty"`
}

func (r *result) MarshalJSON() ([]byte, error) {
	return json.Marshal(encodedResult{r.Columns, r.Rows.Encode(), r.Warning, r.Input})
}

func (r *result) UnmarshalJSON(data []byte) error {
	var encoded encodedResult
	err := json.Unmarshal(data, &encoded)
	if r.Columns, r.Warning, r.Input = encoded.Columns, encoded.Warning, encoded.Input; err == nil {
		r.Rows, err = column.Decode(encoded.Rows, r.Columns)
	}
	return err
}

// Query runs a SELECT over the views, and writes its rows as "table", "csv" or "jsonl".
func (c *Cloud) Query(ctx context.Context, sql, format string, out io.Writer) error {
	answer, err := c.query(ctx, selection{sql, admin})
	if err != nil {
		return err
	}
	return output.Print(out, format, answer.Columns, answer.Rows)
}

// query goes to the first task, which knows every relation. One about the cluster itself needs no task to be running.
func (c *Cloud) query(ctx context.Context, asked selection) (*result, error) {
	selected, read, notOfNodes := c.compile(asked, c.nodeTables())
	turns := c.queries.ofViews
	if notOfNodes == nil {
		turns = c.queries.ofNodes
	}
	if err := turns.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("this node has been busy with other queries: %w", err)
	}
	defer turns.Release(1)
	if notOfNodes == nil {
		return run(ctx, selected, read, scanHere)
	}
	a, err := c.ask(ctx, question{Task: cluster.First, Query: &asked})
	return a.Result, err
}

// query runs a SELECT where its relations are, as they stand between two inputs. If they are in several places, it gathers them.
func (t *viewTask) query(ctx context.Context, asked selection) (answer *result, err error) {
	var selected *plan.Select
	var read []relation
	var from gathering
	defer func() {
		if answer != nil && !slices.ContainsFunc(read, func(r relation) bool { return r.view == nil }) {
			answer.Input = from.after
		}
	}()
	stopped := t.worker.ReadRunning(func(state *worker.State) {
		from = gathering{t.Cloud, state.Input, state.Partitions}
		if selected, read, err = t.compile(asked, t.relations(state)); err == nil && from.placeOf(read) == state.Partition {
			answer, err = run(ctx, selected, read, scanHere)
		}
	})
	if stopped != nil || err != nil || answer != nil {
		return answer, cmp.Or(stopped, err)
	}
	if partition := from.placeOf(read); partition != everywhere {
		a, err := t.ask(ctx, question{Task: viewsOf(partition), After: from.after, Query: &asked})
		return a.Result, err
	}
	return run(ctx, selected, read, from.scan)
}

// compile also returns the relations that the query reads.
func (c *Cloud) compile(asked selection, relations []relation) (*plan.Select, []relation, error) {
	slices.SortFunc(relations, func(a, b relation) int { return strings.Compare(a.Name, b.Name) })
	known := make([]plan.Relation, len(relations))
	for i, r := range relations {
		known[i] = r.Relation
	}
	selected, err := plan.CompileSelect(asked.SQL, known, c.host.Wall())
	if err != nil {
		return nil, nil, requestError{http.StatusBadRequest, err}
	}
	names := selected.Relations()
	relations = slices.DeleteFunc(relations, func(r relation) bool { return !slices.Contains(names, r.Name) })
	for _, r := range relations {
		if r.adminOnly && asked.Role != admin {
			return nil, nil, refuse(http.StatusForbidden, "this token is read-only; %s takes an admin token", r.Name)
		}
	}
	return selected, relations, nil
}

type scanner func(context.Context, relation, *reading, func(*column.Batch) bool) error

func scanHere(_ context.Context, from relation, r *reading, yield func(*column.Batch) bool) error {
	from.scan(r, yield)
	return nil
}

func run(ctx context.Context, selected *plan.Select, relations []relation, scan scanner) (*result, error) {
	r := &reading{selected: selected}
	var unreached error
	rows, err := dataflow.Select(ctx, selected, func(name string, yield func(*column.Batch) bool) {
		for _, from := range relations {
			if from.Name == name && unreached == nil {
				r.names, r.summary = view.Reads(selected, from.Relation)
				unreached = scan(ctx, from, r, func(b *column.Batch) bool { return ctx.Err() == nil && yield(b) })
			}
		}
	}, maxResultBytes, r.failures.Add)
	if err = cmp.Or(r.err, err); err != nil && unreached == nil {
		return nil, requestError{http.StatusBadRequest, err}
	}
	return &result{Columns: selected.Columns, Rows: rows, Warning: strings.Join(append(r.warnings, r.failures.Warnings()...), "; ")}, cmp.Or(unreached, ctx.Err())
}

// relations returns all that there are, but for other partitions' answers from history.
func (t *viewTask) relations(state *worker.State) []relation {
	all := t.systemTables(state)
	for id, query := range state.Plans.Queries {
		if query.Kind != plan.View || query.Owner != nil {
			continue
		}
		r := relation{Relation: view.Relation(query.Query), view: query.Query, id: id, partition: catalog.PartitionOf(uint64(id), state.Partitions)}
		if r.Name = query.Shown; view.Spreads(query.Query) {
			r.partition = everywhere
		}
		if v := state.Views[id]; v != nil {
			r.scan = func(r *reading, yield func(*column.Batch) bool) { v.Scan(r.scanning(), yield) }
		} else if v := state.Derived[id]; v != nil {
			r.scan = func(r *reading, yield func(*column.Batch) bool) { v.Scan(r.scanning(), yield) }
		}
		all = append(all, r)
	}
	for _, request := range state.Requests {
		all = append(all, relation{Relation: request.Relation(), scan: func(r *reading, yield func(*column.Batch) bool) {
			r.warnings, r.err = append(r.warnings, request.Warnings()...), cmp.Or(r.err, request.Scan(&t.framer, r.selected, yield))
		}})
	}
	return withColumnsTable(all)
}
