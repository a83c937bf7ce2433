package dataflow_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
)

// A script in testdata is a run of commands, each followed by indented lines. # starts a comment.
//
//	define      SQL for the later queries to use.
//	load TABLE  The table's stored rows, with | between values. A time may be just mm:ss.
//	query       The rest of the job, which ends in a SELECT that has a graph.
//	expect      The result's rows, in any order.
//	complete T  Those of them that are complete when the watermark is at mm:ss.
//
// Each query runs straight through, and then with its rows in random order and batches, with flushes,
// watermarks and restarts between them. It runs in the same ways over random rows, against its own first answer.
const (
	seeds      = 6
	randomRows = 250
	epoch      = "2024-03-10 10:"
)

func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.test")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	var samples []sample
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var definitions, query string
		loaded, lines := map[string][]string{}, strings.Split(string(data), "\n")
		for i, line := range lines {
			if line == "" || line[0] == ' ' || line[0] == '#' {
				continue
			}
			var body []string
			for _, next := range lines[i+1:] {
				if !strings.HasPrefix(next, " ") {
					break
				}
				body = append(body, strings.TrimSpace(next))
			}
			switch command, argument, _ := strings.Cut(line, " "); command {
			case "define":
				definitions = strings.Join(body, "\n") + "\n"
			case "load":
				loaded[argument] = body
			case "query":
				query = strings.Join(body, "\n")
			case "expect":
				t.Run(fmt.Sprintf("%s:%d", filepath.Base(file), i+1), func(t *testing.T) {
					samples = append(samples, expect(t, definitions+query, loaded, body))
				})
			case "complete":
				t.Run(fmt.Sprintf("%s:%d", filepath.Base(file), i+1), func(t *testing.T) {
					expectComplete(t, definitions+query, loaded, argument, body)
				})
			default:
				t.Fatalf("%s:%d: unknown command", file, i+1)
			}
		}
	}
	if *record != "" && !t.Failed() {
		if err := writeSamples(*record, samples); err != nil {
			t.Fatal(err)
		}
	}
}

func compile(t *testing.T, text string) (*plan.Job, *plan.Query) {
	t.Helper()
	job, err := plan.Compile("script.sql", text)
	if err != nil {
		t.Fatal(err)
	}
	last := job.Queries[len(job.Queries)-1]
	if last.Owner == nil {
		t.Fatal("the query has no graph, so it belongs in the scripts of internal/operator")
	}
	return job, last.Owner
}

func parseRows(t *testing.T, job *plan.Job, loaded map[string][]string) (rows []row) {
	for _, table := range job.Tables {
		for _, line := range loaded[table.Name] {
			rows = append(rows, parseRow(t, table, cells(line)))
		}
	}
	return rows
}

func requireRows(t *testing.T, query *plan.Query, result []shown, want []string) {
	for i, line := range want {
		want[i] = strings.Join(cells(line), " | ")
	}
	slices.Sort(want)
	if got := visible(query, result); !slices.Equal(got, want) {
		t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func expectComplete(t *testing.T, text string, loaded map[string][]string, at string, want []string) {
	job, query := compile(t, text)
	r, mark := newRun(t, query, nil), column.NewVector(column.Type{Kind: column.Timestamp, Precision: 3})
	appendValue(t, mark, at)
	r.straight(parseRows(t, job, loaded))
	requireRows(t, query, r.rows(mark.Ints[0]), want)
}

func expect(t *testing.T, text string, loaded map[string][]string, want []string) sample {
	job, query := compile(t, text)
	rows, made, random := parseRows(t, job, loaded), []row(nil), rand.New(rand.NewPCG(1, 2))
	for _, table := range job.Tables {
		for range randomRows {
			made = append(made, parseRow(t, table, mutated(random, table, loaded[table.Name])))
		}
	}
	requireRows(t, query, newRun(t, query, nil).straight(rows), want)
	for i, input := range [][]row{rows, made} {
		answer := newRun(t, query, nil).straight(input)
		for seed := range uint64(seeds / (1 + i)) {
			newRun(t, query, rand.New(rand.NewPCG(seed, 0))).shaken(input, answer, []mode{anyOrder, punctual, waiting}[seed%3])
		}
	}
	return sampleOf(t, text, query, rows)
}

// mutated takes each value from a random loaded row, but for the event time, which is in some hours.
func mutated(random *rand.Rand, table *plan.Table, lines []string) (values []string) {
	for i, f := range storedFields(table) {
		values = append(values, "NULL")
		if table.EventTime >= 0 && f.Name == table.Columns[table.EventTime].Name {
			values[i] = fmt.Sprintf("2024-03-10 %d:%02d:%02d", 10+random.IntN(2), random.IntN(60), 10*random.IntN(6))
		} else if len(lines) > 0 {
			values[i] = cells(lines[random.IntN(len(lines))])[i]
		}
	}
	return values
}

func storedFields(table *plan.Table) []column.Field {
	fields := slices.Clone(table.Payload)
	for _, metadata := range table.Metadata {
		fields = append(fields, column.Field{Type: metadata.Type})
	}
	return fields
}

func cells(line string) []string {
	list := strings.Split(line, "|")
	for i := range list {
		list[i] = strings.TrimSpace(list[i])
	}
	return list
}

// row is one stored row of a table.
type row struct {
	table *plan.Table
	batch *column.Batch
	time  int64
}

func parseRow(t testing.TB, table *plan.Table, values []string) row {
	r := row{table: table, batch: column.NewBatch(storedFields(table))}
	for i, v := range r.batch.Columns {
		appendValue(t, v, values[i])
		if table.EventTime >= 0 && table.Values[table.EventTime].Index() == i {
			r.time = v.Ints[0]
		}
	}
	r.batch.Len = 1
	return r
}

// appendValue reads an array as its elements with spaces between them.
func appendValue(t testing.TB, v *column.Vector, text string) {
	if v.Type.Kind == column.Timestamp && len(text) == len("mm:ss") {
		text = epoch + text
	}
	switch {
	case text == "NULL":
		v.AppendNull()
	case v.Type.Kind == column.Array:
		for element := range strings.FieldsSeq(text) {
			appendValue(t, v.Children[0], element)
		}
		v.AppendNested()
	default:
		if err := v.AppendParsed([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
}

// visible returns the query's own columns of a result's rows, sorted.
func visible(query *plan.Query, result []shown) (lines []string) {
	for _, r := range result {
		lines = append(lines, strings.Join(cells(r.text)[:len(query.Columns)], " | "))
	}
	slices.Sort(lines)
	return lines
}
