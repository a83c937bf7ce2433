package plan

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/column"
)

// Versioned returns the name of a query, or of a feed, in a version of its job that is not the one in force.
func Versioned(q *Query, version int) string {
	owner := q.Name
	if q.Owner != nil {
		owner = q.Owner.Name
	}
	return owner + "@" + strconv.Itoa(version) + strings.TrimPrefix(q.Name, owner)
}

// CompileTrial plans a version of a job beside the one in force, so that a gateway can try it and go back with no gap.
//
// The new text gives the tables, the local alerts and its views. One for which replaces is true gets its Versioned
// name. The text in force gives its other views and the queries that change last, which read the new tables, and the
// settings that can delete results.
func CompileTrial(file, text, inForce string, version int, replaces func(versioned string) bool) (*Job, error) {
	job, err := Compile(file, text)
	if err != nil {
		return nil, err
	}
	old, err := compile(file, inForce, job)
	if err != nil {
		return nil, err
	}
	job.Queries = slices.DeleteFunc(job.Queries, func(q *Query) bool { return q.ChangesLast() })
	renamed := map[*Query]string{}
	for _, q := range job.Queries {
		if name := Versioned(q, version); replaces(name) {
			renamed[q] = name
		}
	}
	taken := map[string]bool{}
	for _, q := range job.Queries {
		if name, is := renamed[q]; is {
			q.Name = name
		}
		taken[q.Name] = true
	}
	for _, q := range old.Queries {
		if !taken[q.whole().Name] {
			job.Queries = append(job.Queries, q)
		}
	}
	job.Tables, job.Lookups, job.Plugins = old.Tables, old.Lookups, append(job.Plugins, old.Plugins...)
	was, is := old.Settings, &job.Settings
	is.Retention, is.ViewTTL, is.MaxWait, is.StateTTL = was.Retention, was.ViewTTL, was.MaxWait, was.StateTTL
	return job, nil
}

// ChangesLast reports whether a query is never on trial, as what it does can't be done twice or taken back.
func (q *Query) ChangesLast() bool { return q.whole().Kind == Deliver || q.IsOfLedger() }

// whole returns a feed's owner, and any other query itself.
func (q *Query) whole() *Query {
	if q.Owner != nil {
		return q.Owner
	}
	return q
}

// CatchesUp reports whether a new query can be given the rows of its first window from the gateways' history, and
// those of all windows until a gateway has it. An INSERT of single rows can't: its predecessor has delivered them.
func (q *Query) CatchesUp() bool {
	whole := q.whole()
	parts := whole.GatewayParts()
	return (whole.Kind == View && len(parts) > 0 || whole.Kind == Deliver && q.SumsUpWindows()) && !slices.ContainsFunc(parts, func(part *Query) bool {
		return part.NoHistory || part.Window == nil || part.Local != nil || part.Source.PrimaryKey != nil
	})
}

// Afterlife is what a query does, once it has been replaced or removed, with the rows that gateways made for it.
type Afterlife int

// An INSERT goes on only as far as it can't overwrite what its successor writes.
const (
	TakesNone Afterlife = iota
	// TakesEarlier gives only the results that end before the change.
	TakesEarlier
	TakesAll
)

// Afterlife is for a view or an INSERT, and not for a feed.
func (q *Query) Afterlife() Afterlife {
	timedKey := slices.ContainsFunc(q.Key, func(i int) bool { return q.Columns[i].Type.Kind == column.Timestamp })
	switch {
	case q.Kind == View || q.Kind == Transact:
		return TakesAll
	case q.Kind != Deliver || len(q.GatewayParts()) == 0 || q.Key != nil && !timedKey:
		return TakesNone
	case !q.combinesGateways() && !q.CatchesUp():
		return TakesAll
	case q.Dated():
		return TakesEarlier
	default:
		return TakesNone
	}
}

// SumsUpWindows reports whether all that a query takes from gateways is aggregated by window.
func (q *Query) SumsUpWindows() bool {
	parts := q.whole().GatewayParts()
	return len(parts) > 0 && !slices.ContainsFunc(parts, func(part *Query) bool { return part.Window == nil || !part.Aggregates || part.Input.Windows.paces })
}

// LongestSpan returns the most that a row's Span can be, if one of the anchors bounds that by itself.
func LongestSpan(anchors []Anchor) (length int64, bounded bool) {
	const year = int64(366 * day / time.Microsecond)
	length = math.MaxInt64
	for _, a := range anchors {
		if a.Before <= year && a.After <= year {
			length = min(length, a.Before+a.After)
		}
	}
	return length, length != math.MaxInt64
}
