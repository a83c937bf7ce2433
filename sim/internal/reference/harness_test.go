package reference_test

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/csv"
	"github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/connectors/mqtt"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/emit"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/sim/internal/randomjob"
	"github.com/blinklist/blinklist/sim/internal/reference"
)

const connection = " WITH ('connector' = 'mqtt', 'url' = 'tcp://broker', 'topic' = 'in/#', 'format' = 'json');\n"

var (
	offered = connectors.Set{Connectors: []connectors.Connector{mqtt.Connector()}, Formats: []connectors.Format{json.Format(), csv.Format()}}
	start   = time.Date(2026, 1, 31, 23, 58, 0, 0, time.UTC)
	origins = []reference.Origin{
		{Gateway: "north", Labels: map[string]string{"site": "harbour"}, Env: map[string]string{"UNIT": "s"}},
		{Gateway: "south", Labels: map[string]string{"site": "harbour"}, Env: map[string]string{"UNIT": "ms"}},
		{Gateway: "east", Env: map[string]string{"UNIT": "ms"}},
	}
)

// message goes to every table of a job.
type message struct {
	origin  int
	payload string
	arrival time.Time
}

func messagesOf(payloads ...string) (messages []message) {
	for _, payload := range payloads {
		messages = append(messages, message{payload: payload, arrival: start})
	}
	return messages
}

// eager hands its partial results on after each message, so that the engine's merging is compared too.
type eager struct{ *operator.Partial }

func (eager) Size() int { return math.MaxInt32 }

// runEngine runs a job as `blinklist run` does over files, and returns the lines of each of its queries.
func runEngine(job *wiring.Job, plans []*plan.Query, messages []message, merging bool) ([][][]byte, error) {
	lines := make([][][]byte, len(plans))
	queries := make([]*emit.Finite, len(plans))
	for i, q := range plans {
		var input emit.Input = operator.NewPartial(q)
		if merging {
			input = eager{operator.NewPartial(q)}
		}
		queries[i] = emit.NewFinite(input, q, emit.Output{
			Reject: func(rejects.Kind, int, string) {},
			Rows: func(b *column.Batch, _ connectors.Change) {
				for row := range b.Len {
					lines[i] = append(lines[i], column.AppendJSONObject(nil, q.Columns, b.Columns, row))
				}
			},
		})
	}
	for _, source := range job.Sources {
		var readers []*ingest.Reader
		for _, o := range origins {
			env := func(name string) (string, bool) { return o.Env[name], true }
			reader, err := ingest.NewReader(source, env, ingest.Gateway{Name: o.Gateway, Labels: o.Labels}, func(int, rejects.Reject) {})
			if err != nil {
				return nil, err
			}
			reader.DropRepeats(len(messages))
			readers = append(readers, reader)
		}
		for _, m := range messages {
			batch := []connectors.Message{{Topic: []byte("in/a/1"), Payload: []byte(m.payload), Size: len(m.payload)}}
			readers[m.origin].Read(batch, m.arrival.UnixMicro(), func(rows *column.Batch) {
				for i, q := range plans {
					if q.Source == source.Table {
						queries[i].Push(rows)
					}
				}
			})
		}
	}
	for _, q := range queries {
		q.End()
	}
	return lines, nil
}

// trial is a job that both the engine and the reference have compiled.
type trial struct {
	testing.TB
	engine *wiring.Job
	*reference.Job
	// queries has the plan of each view.
	queries []*plan.Query
}

func newTrial(t testing.TB, text string) trial {
	t.Helper()
	randomjob.Register()
	engine, err := wiring.Compile(offered, "job.sql", text)
	if err != nil {
		t.Fatal(err)
	}
	job, err := reference.Compile("job.sql", text, offered.Formats, nil)
	if err != nil {
		t.Fatal(err)
	}
	queries := slices.DeleteFunc(slices.Clone(engine.Queries), func(q *plan.Query) bool { return q.Owner != nil })
	if len(job.Views) != len(queries) || len(job.Tables) != len(engine.Sources) {
		t.Fatalf("%d views of %d tables, wanted %d of %d:\n%s", len(job.Views), len(job.Tables), len(queries), len(engine.Sources), text)
	}
	return trial{t, engine, job, queries}
}

// simple leaves out the views that have a graph, or no places.
func (t trial) simple() trial {
	kept := trial{t.TB, t.engine, &reference.Job{Tables: t.Tables}, nil}
	for i, q := range t.queries {
		if q.Graph == nil && !t.Views[i].Composite {
			kept.Views, kept.queries = append(kept.Views, t.Views[i]), append(kept.queries, q)
		}
	}
	return kept
}

// results returns the engine's rows of each view.
func (t trial) results(messages []message, merging bool) [][]reference.Result {
	t.Helper()
	lines, err := runEngine(t.engine, t.queries, messages, merging)
	if err != nil {
		t.Fatal(err)
	}
	results := make([][]reference.Result, len(lines))
	for i, v := range t.Views {
		results[i] = parse(t, v, lines[i]...)
	}
	return results
}

func parse[Line string | []byte](t testing.TB, v *reference.View, lines ...Line) (results []reference.Result) {
	t.Helper()
	for _, line := range lines {
		result, err := v.Parse(bytes.TrimSpace([]byte(line)))
		if err != nil {
			t.Fatal(err)
		}
		results = append(results, result)
	}
	return results
}

// rows returns the reference's rows of a table, without each gateway's repeats.
func (t trial) rows(table *reference.Table, messages []message) (all []reference.Row) {
	t.Helper()
	for i, o := range origins {
		reader, err := table.NewReader(o)
		if err != nil {
			t.Fatal(err)
		}
		seen := map[string]bool{}
		for _, m := range messages {
			if m.origin != i {
				continue
			}
			rows, _ := reader.Read("in/a/1", []byte(m.payload), m.arrival)
			for _, row := range rows {
				if row.Key == "" || !seen[row.Key] {
					all, seen[row.Key] = append(all, row), true
				}
			}
		}
	}
	return all
}

// judge returns the objections to a whole view, an identity at a time.
func judge(v *reference.View, must, may []reference.Row, got []reference.Result) (objections []string) {
	type identity struct {
		rows [2][]reference.Row
		got  []reference.Result
	}
	identities := map[string]*identity{}
	find := func(name string) *identity {
		if identities[name] == nil {
			identities[name] = &identity{}
		}
		return identities[name]
	}
	for i, rows := range [][]reference.Row{must, may} {
		for _, row := range rows {
			placed := map[string]bool{}
			for _, place := range v.Places(row) {
				if id := find(place.Identity); !placed[place.Identity] || !v.Aggregates {
					id.rows[i], placed[place.Identity] = append(id.rows[i], row), true
				}
			}
		}
	}
	for _, result := range got {
		id := find(result.Identity)
		id.got = append(id.got, result)
	}
	for _, name := range slices.Sorted(maps.Keys(identities)) {
		id := identities[name]
		if wrong := v.Judge(name, id.rows[0], id.rows[1], id.got); wrong != "" {
			objections = append(objections, wrong)
		}
	}
	return objections
}

// agree checks that the reference describes each view as the engine does, and accepts just its rows.
func (t trial) agree(about string, messages []message, merging bool) {
	t.Helper()
	tables := map[*reference.Table][]reference.Row{}
	for _, table := range t.Tables {
		tables[table] = t.rows(table, messages)
	}
	for i, got := range t.results(messages, merging) {
		v, q := t.Views[i], t.queries[i]
		if v.Unjudged != "" || v.Windowed != (q.Window != nil) || v.Aggregates != q.Aggregates || v.Table.Delay != q.Source.WatermarkDelay {
			t.Fatalf("%s\n%s is described as %+v", about, v.Name, v)
		}
		rows := tables[v.Table]
		if objections := judge(v, rows, rows, got); len(objections) > 0 {
			t.Errorf("%s\n%s has %d objections, such as: %s", about, v.Name, len(objections), objections[0])
		}
	}
}
