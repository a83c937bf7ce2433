// Package reference is the simulator's oracle: a naive evaluator of a job's SQL, a row at a time.
package reference

import (
	"errors"
	"time"

	"github.com/blinklist/blinklist/connectors"
)

var errUnwritten = errors.New("the reference evaluator is not written yet")

type Job struct {
	Tables []*Table
	Views  []*View
}

type Table struct {
	Name    string
	Options map[string]string
	Delay   time.Duration
}

type Origin struct {
	Gateway     string
	Labels, Env map[string]string
}

type Reader struct{}

type Row struct {
	Time time.Time
	Key  string
}

type View struct {
	Name                 string
	Table                *Table
	Alert                bool
	SinkOptions          map[string]string
	Windowed, Aggregates bool
	ReadsArrival         bool
	Unjudged             string
	Columns              []string
}

type Place struct {
	Identity, Group string
	WindowEnd       time.Time
}

type Result struct {
	Identity string
	Complete bool
	Missing  []string
}

func Compile(file, text string, formats []connectors.Format) (*Job, error) { return nil, errUnwritten }

func (t *Table) NewReader(o Origin) (*Reader, error) { return nil, errUnwritten }

func (r *Reader) Read(topic string, payload []byte, arrival time.Time) (rows []Row, refused bool) {
	return nil, true
}

func (v *View) Places(row Row) []Place { return nil }

func (v *View) Parse(line []byte) (Result, error) { return Result{}, errUnwritten }

func (v *View) Judge(identity string, must, may []Row, got []Result) string {
	return errUnwritten.Error()
}

func (v *View) JudgeTotals(must, may []Row, got []Result) string { return errUnwritten.Error() }

func (v *View) CanTotal() bool { return false }
