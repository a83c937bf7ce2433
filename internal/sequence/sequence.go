// Package sequence defines the operators that need a key's rows in order of time: OVER, patterns,
// sessions, alarms and users' own state. Each is a Machine that knows nothing of disorder. When a
// row comes late or is taken back, the machine is set back to a saved state and run again, and the
// difference in its output is passed on.
package sequence

import (
	"math"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/statecodec"
)

// Never is the time of a timer that is not set.
const Never = math.MaxInt64

// Rows go into a machine or come out of one.
type Rows struct {
	// The batch holds the machine's arguments, or its results.
	*column.Batch
	Times []int64
	// Carried stands for each row's other columns, which a machine may keep and pass on but not read.
	// An empty one gives NULLs.
	Carried []string
}

// NewRows returns no rows.
func NewRows(fields []column.Field) *Rows { return &Rows{Batch: column.NewBatch(fields)} }

// Add completes the row whose values have just been appended to the columns.
func (r *Rows) Add(time int64, carried string) {
	r.Times, r.Carried = append(r.Times, time), append(r.Carried, carried)
	r.Len++
}

// Reset empties the rows and keeps their memory.
func (r *Rows) Reset() {
	r.Batch.Reset()
	r.Times, r.Carried = r.Times[:0], r.Carried[:0]
}

// Machine is the state of one key. Its output must depend on nothing but the calls of Step and Fire.
type Machine interface {
	// Step takes in the rows from <= row < to, and keeps none of the batch's memory. They are all the
	// key's rows of one time, which is later than the last call's, and every timer up to it has fired.
	// Their order depends only on their values.
	Step(in *Rows, from, to int, out *Rows)
	// Due returns the time of the next timer, or Never. It is after the time of the last Step or Fire.
	Due() int64
	// Fire says that no row before Due is left to come. At the end of a finite input every timer fires.
	Fire(out *Rows)
	// Peek gives what is held back, as it would be if no row followed, and changes nothing.
	// Views show it early, and so does a finite input's end.
	Peek(out *Rows)
	// Save writes the state. Equal states give equal bytes, and one as good as new gives none.
	Save(w *statecodec.Writer)
	// Load restores a new machine from what Save wrote, unless that was nothing.
	Load(r *statecodec.Reader)
	// Size returns about the bytes held, in constant time.
	Size() int
}

// Holder is a Machine that may hold back ever more rows, of which few change.
type Holder interface {
	// PeekAnew is Peek, but leaves out the first rows that are as its last call had them, and returns how many.
	PeekAnew(out *Rows) (same int)
}

// Logic starts an operator, and returns what makes its machines. Those run on one goroutine, so
// they may share evaluators and scratch space. They pass each row's problem to report.
type Logic func(report func(reason string)) (newMachine func() Machine)
