// Package flow builds Blinklist jobs in Go, and lets SQL call Go functions. docs/flow.md is its guide.
//
// A job travels to gateways as SQL text, so the Go code that it calls is registered under a name
// and a version, and must be linked into every program that runs the job. A [Job] writes that text:
// give it to a cloud's StartJob, or run it in one process with [Job.Run].
//
// Each kind of code has a function that registers it, and steps that run it over a [Stream]:
//
//   - [NewFunc] for [Map], [FlatMap] and [Stream.Filter]
//   - [NewAggregator] and [NewReducer] for [Aggregate] and [Keyed.Reduce]
//   - [NewProcessor] for [Process]
//   - [NewTwinKind] for [Twins]
//   - [NewTransaction], over tables from [NewLedgerTable], for [Transact]
//
// Rows come [From] a source, and end in [Stream.View], [Stream.Into] or [Stream.Reply].
// [Stats], [Regression] and [Series] are statistics to keep as state.
//
// The functions that register code panic at a bad name, a name that is taken, or a type that SQL
// can't hold. Call them once, as in a package's variables. A mistake in building a job is kept, and
// returned by [Job.SQL] and [Job.Run].
package flow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/plan"
)

// Job is a job that is being built. It is not safe for concurrent use.
type Job struct {
	name       string
	statements []string
	declared   []*custom.Function
	steps      int
	err        error
}

// NewJob returns an empty job. Its name is 1 to 64 letters, digits, _, - and dots.
func NewJob(name string) *Job { return &Job{name: name} }

// Name returns the job's name, which a cloud takes in place of a file's.
func (j *Job) Name() string { return j.name }

// Statement adds SQL: a SET, a table, a view of a [Stream.Name], or a final SELECT for [Job.Run] to print.
func (j *Job) Statement(sql string) {
	if sql = strings.TrimRight(sql, "; \t\r\n"); strings.Contains(sql[strings.LastIndex(sql, "\n")+1:], "--") {
		sql += "\n" // or a comment would take the semicolon
	}
	j.statements = append(j.statements, sql+";\n")
}

// SQL returns the job's text, once it has checked that it can be planned.
func (j *Job) SQL() (string, error) {
	if j.err != nil {
		return "", j.err
	}
	text := strings.Join(j.statements, "\n")
	if _, err := plan.Compile(j.file(), text); err != nil {
		return "", err
	}
	return text, nil
}

func (j *Job) file() string { return j.name + ".sql" }

func (j *Job) fail(format string, args ...any) {
	j.err = cmp.Or(j.err, fmt.Errorf("job %s: %s", j.name, fmt.Sprintf(format, args...)))
}

// view adds a view for one step, and returns its name.
func (j *Job) view(step, query string) string {
	j.steps++
	name := fmt.Sprintf("%s_%d", step, j.steps)
	j.Statement("CREATE VIEW " + name + " AS\n" + query)
	return name
}

// declare returns the name by which the job's SQL calls a function.
func (j *Job) declare(f *custom.Function) string {
	if f == nil {
		j.fail("a step has a function that was not registered; make it with NewFunc, NewAggregator, NewReducer, NewProcessor, NewTwinKind or NewTransaction")
		return ""
	}
	name := strings.Replace(f.Name, "@", "_v", 1)
	if !slices.Contains(j.declared, f) {
		j.declared = append(j.declared, f)
		j.Statement(fmt.Sprintf("CREATE FUNCTION %s AS %s LANGUAGE GO WITH ('types' = %s)", name, literal(f.Name), literal(f.Types)))
	}
	return name
}
