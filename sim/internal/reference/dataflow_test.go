package reference_test

import (
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/dataflow"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/sim/internal/randomjob"
	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/statecodec"
)

// segment is what a gateway ships for some of its messages.
type segment struct {
	messages []message
	parts    []part
	// oldest is its first pane.
	oldest int64
}

type part struct {
	feed int
	pane int64
	rows *column.Batch
}

// ship runs a graph's feeds as gateways do, which seal a segment after a random number of messages.
func (t trial) ship(q *plan.Query, messages []message, r *rand.Rand) (segments []segment) {
	most := 1 + r.IntN(30)
	for len(messages) > 0 {
		s := segment{messages: messages[:min(len(messages), 1+r.IntN(most))], oldest: math.MaxInt64}
		for i, feed := range q.Graph.Feeds {
			partial := operator.NewPartial(feed)
			t.read(feed.Source, s.messages, func(rows *column.Batch) { partial.Push(rows, func(int, string) {}) })
			partial.Flush(1<<(8+r.IntN(10)), func(pane int64, b *column.Batch) {
				rows := column.NewBatch(feed.Shipped)
				rows.AppendAll(b)
				if s.parts = append(s.parts, part{i, pane, rows}); feed.Window != nil {
					s.oldest = min(s.oldest, pane)
				}
			})
		}
		r.Shuffle(len(s.parts), func(i, j int) { s.parts[i], s.parts[j] = s.parts[j], s.parts[i] })
		segments, messages = append(segments, s), messages[len(s.messages):]
	}
	return segments
}

func (t trial) read(table *plan.Table, messages []message, yield func(*column.Batch)) {
	for _, source := range t.engine.Sources {
		for i := 0; i < len(origins) && source.Table == table; i++ {
			o := origins[i]
			reader, err := ingest.NewReader(source, func(string) (string, bool) { return "", true }, ingest.Gateway{Name: o.Gateway, Labels: o.Labels}, func(int, rejects.Reject) {})
			if err != nil {
				t.Fatal(err)
			}
			var batch []connectors.Message
			for _, m := range messages {
				if m.origin == i {
					batch = append(batch, connectors.Message{Topic: []byte("in/a/1"), Payload: []byte(m.payload), Size: len(m.payload)})
				}
			}
			reader.Read(batch, start.UnixMicro(), yield)
		}
	}
}

// running is a graph, with what it has given and not taken back.
type running struct {
	trial
	*dataflow.Graph
	query *plan.Query
	saved statecodec.Snapshot
	held  map[heldRow]int
}

type heldRow struct {
	text string
	// until is the time before which the plan says that all its inputs are.
	until int64
}

func (g *running) take(b *column.Batch) {
	for row := range b.Len {
		_, until := plan.Span(g.query.Graph.Anchors, b.Columns, row)
		key := heldRow{string(column.AppendJSONObject(nil, g.query.Columns, b.Columns[:len(g.query.Columns)], row)), until}
		if !b.Retracted(row) {
			g.held[key]++
		} else if g.held[key]--; g.held[key] < 0 || g.query.Changes() == plan.Appends {
			g.Errorf("%s was taken back, and is not there or was said to stay", key.text)
		}
	}
}

// restart goes on from all that has been saved.
func (g *running) restart(everything bool) {
	changes := statecodec.Snapshot{}
	if g.Save(keyed.Into(changes), "", everything); everything {
		clear(g.saved)
	}
	g.saved.Apply(changes)
	g.Graph = dataflow.New(g.query.Graph, g.Config)
	for key, value := range g.saved {
		if err := g.Restore(key, value); err != nil {
			g.Fatal(err)
		}
	}
}

// results returns the rows that depend on nothing from some time on.
func (g *running) results(before int64) (results []reference.Result) {
	for row, count := range g.held {
		if row.until <= before && count > 0 {
			results = append(results, slices.Repeat(parse(g.TB, g.Views[0], row.text), count)...)
		}
	}
	return results
}

// claims returns each row with the first watermark that the plan takes to complete it.
func (g *running) claims() (claims []reference.Claim) {
	for row, count := range g.held {
		if count > 0 && row.until != math.MaxInt64 {
			claims = append(claims, reference.Claim{Result: parse(g.TB, g.Views[0], row.text)[0], Mark: time.UnixMicro(row.until)})
		}
	}
	return claims
}

func (t trial) facts(messages []message) reference.Facts {
	rows := map[*reference.Table][]reference.Row{}
	for _, table := range t.Tables {
		rows[table] = t.rows(table, messages)
	}
	facts := ended(rows, nil)
	facts.Paced = slices.ContainsFunc(t.queries[0].Parts(), func(feed *plan.Query) bool { return feed.Window != nil })
	return facts
}

// stream takes messages through a view's graph, and returns the answer that it was held to.
func (t trial) stream(messages []message, r *rand.Rand) *reference.Answer {
	q, final := t.queries[0], t.Views[0].Evaluate(t.facts(messages))
	if q.Graph == nil {
		t.object("with no graph", final.Judge(t.results(messages, true)[0]))
		return final
	}
	g := &running{trial: t, query: q, saved: statecodec.Snapshot{}, held: map[heldRow]int{}}
	g.Graph = dataflow.New(q.Graph, dataflow.Config{Waits: r.IntN(2) == 0, Output: g.take, Reject: func(kind rejects.Kind, reason string) {
		if kind != rejects.Value {
			t.Errorf("a reject: %s", reason)
		}
	}})
	segments := t.ship(q, messages, r)
	mark, closes, looksAt, had := start.Add(-time.Minute).UnixMicro(), r.IntN(2) == 0, r.IntN(len(segments)), 0
	for i, s := range segments {
		for _, p := range s.parts {
			g.Push(p.feed, p.pane, p.rows)
		}
		if had += len(s.messages); r.IntN(3) == 0 && i != looksAt {
			continue
		}
		// The watermark pays no heed to the rows to come, and what is closed does.
		mark += r.Int64N(10 * time.Minute.Microseconds() / int64(len(segments)))
		now := keyed.Time{Mark: mark, Closed: math.MinInt64}
		whole := mark
		for _, later := range segments[i+1:] {
			whole = min(whole, later.oldest)
		}
		if closes {
			now.Closed = whole
		}
		if g.Flush(now); i == looksAt {
			t.object("a complete row is wrong", final.JudgeSome(g.results(whole)))
		}
		if i == looksAt && !g.Waits {
			facts := t.facts(messages[:had])
			facts.Least = time.Time{}
			t.object("early on", t.Views[0].Evaluate(facts).Judge(g.results(math.MaxInt64)))
		}
		if r.IntN(8) == 0 {
			g.restart(r.IntN(4) == 0)
		}
	}
	g.End()
	t.object("at the end", final.Judge(g.results(math.MaxInt64)))
	t.object("by the plan's anchors", final.JudgeClaims(g.claims()))
	return final
}

func (t trial) object(when, wrong string) {
	if wrong != "" {
		t.Errorf("%s: %s", when, wrong)
	}
}

func TestGraphsAgreeWithTheReference(t *testing.T) {
	for _, family := range randomjob.Families() {
		t.Run(strings.ReplaceAll(family, " ", "_"), func(t *testing.T) {
			t.Parallel()
			exact := 0
			for seed := *firstSeed; seed < *firstSeed+max(*seeds/20, 1) && !t.Failed(); seed++ {
				if agreesExactly(t, family, seed) {
					exact++
				}
			}
			if exact < int(*seeds/100) && !t.Failed() {
				t.Errorf("only %d jobs had rows that were all beyond doubt", exact)
			}
		})
	}
}

func agreesExactly(t *testing.T, family string, seed uint64) bool {
	r := rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(family)))))
	made, finished := randomjob.Of(r, family), false
	defer func() {
		if t.Failed() || !finished {
			t.Logf("seed %d:\n%s%v", seed, made.Text, made.Lookups)
		}
	}()
	job, messages := newTrial(t, made.Text), readings(r, 1+r.IntN(200))
	job.fill(made.Lookups)
	if why := job.Views[0].Unjudged; why != "" {
		t.Fatal(why)
	}
	if r.IntN(2) == 0 { // nearly in order, so that time can be closed
		slices.SortFunc(messages, func(a, b message) int { return a.arrival.Compare(b.arrival) })
	}
	answer := job.stream(messages, r)
	finished = true
	return answer.Undecided == "" && answer.Doubtful == 0 && answer.Rows > 0
}
