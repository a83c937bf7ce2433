package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// TransactName is that of a job's query of the kind Transact.
const TransactName = "_transactions"

// Transactions is the operation at the root of that query's Graph.
type Transactions struct{ Streams []*LedgerStream }

// LedgerStream is one stream of events, and the function that they are for.
type LedgerStream struct {
	Function *custom.Function
	// Results has the stream's name.
	Results *Table
	// Events gives the function's arguments from the source's columns, which the feed ships as its RowSources.
	// It is nil if the feed ships the arguments themselves.
	Events *Transform
	// Meaning changes with its name and its events, but not with its function.
	Meaning string

	source *Table
	at     sql.Position
}

// FeedsLedger reports whether a query brings events, whose order must be kept. A source has one such feed for all of its streams.
func (q *Query) FeedsLedger() bool { return q.Owner != nil && q.Owner.Kind == Transact }

// TakesTurns reports whether that order runs through other feeds of a gateway too. Only at the partials cut can it be kept.
func (q *Query) TakesTurns() bool { return q.FeedsLedger() && q.Pin != "" }

// LedgerStreams returns those of a query that FeedsLedger, in the job's order.
func (q *Query) LedgerStreams() []*LedgerStream {
	all := q.Owner.Graph.Root.Operation.(*Transactions).Streams
	return slices.DeleteFunc(slices.Clone(all), func(s *LedgerStream) bool { return s.source != q.Source })
}

// planTransactions follows the last statement. Its queries come first, so that a run reads files in the order of their streams.
func (c *compiler) planTransactions() error {
	if c.streams == nil {
		return nil
	}
	root := &Node{Operation: &Transactions{c.streams}}
	q := &Query{Name: TransactName, Kind: Transact, Graph: &Graph{Root: root}, source: c.source, at: c.streams[0].at}
	if i := slices.IndexFunc(c.job.Queries, func(other *Query) bool { return other.Name == q.Name }); i >= 0 {
		return c.job.Queries[i].Error("the name "+q.Name+" is kept for the ledger", "rename the table")
	}
	for _, s := range c.streams {
		s.Meaning = fmt.Sprintf("%q %q%s", s.Results.Name, s.source.Name, s.Events.meaning())
		root.meaning += fmt.Sprintln(s.Meaning, s.Function.Name, s.Function.Types)
		if !slices.ContainsFunc(q.Graph.Feeds, func(feed *Query) bool { return feed.Source == s.source }) {
			name := fmt.Sprintf("%s/%d", q.Name, len(q.Graph.Feeds)+1)
			q.Graph.Feeds = append(q.Graph.Feeds, &Query{Name: name, Kind: View, Source: s.source, Owner: q, source: c.source, at: s.at})
		}
	}
	for i, feed := range q.Graph.Feeds {
		input, err := ledgerInput(feed.Source, feed.LedgerStreams())
		if err != nil {
			return c.place(feed.at, err)
		}
		feed.read(feed.Source, Stage{Transform: input})
		feed.Columns, root.meaning = feed.Shipped, root.meaning+feed.fingerprint()
		for _, s := range feed.LedgerStreams() {
			root.steps = append(root.steps, s.explain(i)...)
		}
	}
	q.Fingerprint = root.fingerprint()
	for _, feed := range q.Graph.Feeds {
		if feed.Fingerprint = q.Fingerprint; len(q.GatewayParts()) > 1 && !feed.Source.IsReadByCloud() {
			feed.Pin, q.Pin = "partials", "partials"
		}
		if c.job.Settings.PriorityLedger && !feed.Source.IsReadByCloud() {
			feed.Priority, q.Priority = true, true
		}
		if err := c.checkPin(feed, feed.at); err != nil {
			return err
		}
	}
	if c.job.Queries = slices.Concat([]*Query{q}, q.Graph.Feeds, c.job.Queries); len(c.job.Queries) > MaxQueries {
		return q.Error(fmt.Sprintf("there are more than %d queries, counting each table that one reads", MaxQueries), "split them into several jobs")
	}
	return q.checkPlaces()
}

// ledgerInput returns the gateway's work for the streams of one source. With several, or where an outer expansion
// would move rows, that is only to pick the rows and columns that any of them needs.
func ledgerInput(source *Table, streams []*LedgerStream) (input Transform, err error) {
	if first := streams[0]; len(streams) == 1 && !slices.ContainsFunc(first.Events.Expansions, func(x Expansion) bool { return x.Outer }) {
		input, first.Events = *first.Events, nil
		return input, nil
	}
	var f formula
	used, wanted := make([]bool, len(source.Columns)), []*expr.Expr(nil)
	for _, s := range streams {
		for _, e := range slices.Concat(s.Events.Filters, s.Events.Expressions()) {
			e.MarkColumns(used)
		}
		condition := always()
		for _, filter := range s.Events.Filters {
			condition = f.call("CASE", condition, filter, expr.Null(filter.Type)) // a later filter must not fail for a row that an earlier one left out
		}
		wanted = append(wanted, condition)
	}
	if len(streams) == 1 {
		input.Filters = streams[0].Events.Filters
	} else if !slices.ContainsFunc(streams, func(s *LedgerStream) bool { return len(s.Events.Filters) == 0 }) {
		input.Filters = []*expr.Expr{f.call("OR", wanted...)}
	}
	shipped := slices.DeleteFunc(source.relation().columns, func(v value) bool { return !used[v.Index()] })
	slices.SortFunc(shipped, func(a, b value) int { return strings.Compare(a.name, b.name) })
	input.Outputs, input.Columns = expressions(shipped), fields(shipped)
	return input, f.err
}

func (s *LedgerStream) explain(feed int) (steps []string) {
	steps = []string{fmt.Sprint("take input ", feed+1)}
	if s.Events != nil {
		steps = append(append(steps, s.Events.explainFilters()...), s.Events.explainOutputs())
	}
	var tables []string
	for _, t := range s.Function.Transaction.Tables {
		tables = append(tables, t.Name)
	}
	return append(steps, fmt.Sprintf("run %s over %s, and add its outcome to %s", s.Function.Name, strings.Join(tables, ", "), s.Results.Name))
}
