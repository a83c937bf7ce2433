// Package pattern runs MATCH_RECOGNIZE. Each row may begin an attempt at a match, and an attempt
// follows all the ways through the pattern at once, so no row is read twice.
package pattern

import (
	"slices"

	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sequence"
	"github.com/blinklist/blinklist/internal/sql"
)

// Limits on a pattern, and on one key's state.
const (
	maxVariables = 64
	// MaxPartial bounds the partial matches, with the matches that wait behind them.
	MaxPartial = 10_000
	// MaxRows bounds the rows from the start of the oldest partial match on.
	MaxRows = 100_000
)

// Set has a bit for each of some variables.
type Set uint64

// All is what a column with no variable before it reads.
const All = ^Set(0)

// Only returns the set of one variable.
func Only(variable int) Set { return 1 << variable }

func (s Set) has(variable int) bool { return s&Only(variable) != 0 }

// Spec describes an operator. Its numbers of columns are those of the rows going in.
type Spec struct {
	*Automaton
	// Conditions has one for each of the automaton's Variables.
	Conditions []Condition
	// Kept are the first columns, which are all that terms read.
	Kept []column.Field
	// Order sorts the rows of one time.
	Order []Order
	// Measures are the columns going out.
	Measures []Term
	// Within is in microseconds, or 0.
	Within            int64
	Skip              sql.SkipTo
	SkipTo            Set
	AllRows, Timeouts bool
}

// Order is a later key of ORDER BY.
type Order struct {
	Column                 int
	Descending, NullsFirst bool
}

// Condition defines a variable.
type Condition struct {
	// Column has the part of it that reads only the row in question, or is -1.
	Column int
	// Rest, unless it is nil, is over the values of Terms.
	Rest  *expr.Expr
	Terms []Term
}

// TermKind says what a Term gives.
type TermKind int

// The kinds of term.
const (
	Value      TermKind = iota // Columns[0] of one row
	Classifier                 // the variable of one row
	Aggregate                  // Function of Columns
	TimedOut
	Settled // the result's time, or NULL if it has none yet
)

// Term is a value that is read from the rows which a match gives to some variables.
type Term struct {
	Kind TermKind
	Type column.Type
	Of   Set
	// The one row is Offset from the first or the last of those, and then Back among all the key's rows.
	First        bool
	Offset, Back int
	Columns      []int
	Function     *aggregate.Function
	// Final says that with AllRows it reads the whole match, and not only up to the row being given.
	Final bool
}

// operator is what a Spec's machines share.
type operator struct {
	*Spec
	report func(reason string)
	// back is how many rows before a match's first can be read.
	back int
	// watched are the variables of which some condition can tell which rows they took.
	watched Set
	// memoryless says that no condition can even tell where its match began.
	memoryless bool
	tests      []test

	// Scratch space.
	unpacked *column.Batch
	packed   []byte
	order    []int
	threads  []thread
	zeros    []int32
}

// test evaluates a Condition's Rest.
type test struct {
	terms     *column.Batch
	evaluator *expr.Evaluator
}

// Start is the operator's sequence.Logic.
func (s *Spec) Start(report func(reason string)) func() sequence.Machine {
	o := &operator{Spec: s, report: report, memoryless: true, unpacked: column.NewBatch(s.Kept), tests: make([]test, len(s.Conditions))}
	terms := slices.Clone(s.Measures)
	for variable, c := range s.Conditions {
		if terms = append(terms, c.Terms...); c.Rest != nil {
			o.tests[variable] = test{column.NewBatch(Fields(c.Terms)), expr.NewEvaluator(c.Rest)}
		}
		for _, t := range c.Terms {
			o.watch(t, variable)
		}
	}
	for _, t := range terms {
		o.back = max(o.back, t.Back)
	}
	return func() sequence.Machine { return &machine{operator: o} }
}

// watch notes what a term in a variable's condition can tell.
func (o *operator) watch(t Term, variable int) {
	if t.Kind != Aggregate && !t.First && t.Offset == 0 && t.Of.has(variable) {
		return // it starts from the row in question
	}
	if o.memoryless = false; t.Of != All || t.Kind == Classifier {
		o.watched |= t.Of
	}
}

// Fields returns the columns that hold some terms' values.
func Fields(terms []Term) []column.Field {
	fields := make([]column.Field, len(terms))
	for i, t := range terms {
		fields[i] = column.Field{Name: "measure", Type: t.Type}
	}
	return fields
}
