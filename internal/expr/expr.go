// Package expr holds typed expressions, and evaluates them over columns.
//
// An Expr never changes once made, so plans and goroutines share them. All memory that
// evaluation needs belongs to an Evaluator.
package expr

import (
	"crypto/sha256"
	"fmt"

	"github.com/blinklist/blinklist/internal/column"
)

// Limits on expressions and their values.
const (
	// MaxSize bounds Size. Views are expanded in place, so it also bounds their growth.
	MaxSize = 20_000
	// MaxValueBytes bounds a string, array or row that an expression builds.
	MaxValueBytes = 1 << 20
	// maxColumnBytes keeps a vector's 32-bit offsets from overflowing.
	maxColumnBytes = 512 << 20
)

// ID is a hash of an expression's meaning: its operations, types, constants and columns.
// It doesn't depend on where in a batch those columns are.
type ID [sha256.Size]byte

// Expr is a column, a constant, or an operation on other expressions.
type Expr struct {
	Type column.Type

	name     string // the operation's, or how to show a column or constant
	args     []*Expr
	index    int            // of a column; otherwise -1
	constant *column.Vector // with one row
	kernel   kernel
	// takesNull says that the kernel deals with NULL arguments, which otherwise give NULL.
	takesNull bool
	// settles, if set, reports whether a value makes the later arguments needless for its row.
	settles func(v *column.Vector, row int) bool
	// branches says that arguments are pairs of a condition and a result, and then a last result.
	branches bool
	// looksUp marks what At returns.
	looksUp bool
	// meaning tells a call from those of other functions with its name.
	meaning string
	// among are the constants of an IN, which are not among its arguments.
	among []*Expr

	id   ID
	size int
}

// Error says why an expression can't be built.
type Error struct{ Message, Hint string }

func (e *Error) Error() string { return e.Message }

// Column returns a column of the input. Its meaning tells it from the input's other columns.
func Column(index int, name string, t column.Type, meaning string) *Expr {
	e := &Expr{Type: t, name: name, index: index}
	return e.seal("column " + meaning)
}

// Computed returns the column of a later batch that holds the values of e.
func (e *Expr) Computed(index int) *Expr {
	return Column(index, e.brief(), e.Type, "of "+string(e.id[:]))
}

// Placeholder returns a call that something other than an Evaluator works out, such as an
// aggregate. It must be replaced before evaluation.
func Placeholder(name string, t column.Type, args ...*Expr) *Expr {
	return operation(name, t, nil, args...)
}

func operation(name string, t column.Type, k kernel, args ...*Expr) *Expr {
	e := &Expr{Type: t, name: name, index: -1, kernel: k, args: args}
	return e.seal("call " + name)
}

func (e *Expr) takingNull() *Expr {
	e.takesNull = true
	return e
}

func (e *Expr) seal(meaning string) *Expr {
	text := fmt.Appendf(nil, "%q %q%s", meaning, e.Type, e.meaning)
	e.size = TypeSize(e.Type)
	if e.index < 0 {
		e.size += len(e.name) / 32
	}
	for _, arg := range e.args {
		text = append(text, arg.id[:]...)
		e.size = min(e.size+arg.size, MaxSize+1)
	}
	e.id = sha256.Sum256(text)
	return e
}

// TypeSize counts a type and the types inside it.
func TypeSize(t column.Type) int {
	size := 1
	for _, f := range t.Fields {
		size += TypeSize(f.Type)
	}
	return size
}

// ID returns the hash of the expression's meaning.
func (e *Expr) ID() ID { return e.id }

// Size is about the number of vectors that evaluating the expression takes.
func (e *Expr) Size() int { return e.size }

// Index returns the input column that the expression is, or -1.
func (e *Expr) Index() int { return e.index }

// Constant returns a vector with the expression's one value, or nil if it isn't constant.
func (e *Expr) Constant() *column.Vector { return e.constant }

// Replace swaps the outermost parts that are in the map for their values, which have the same
// types. It reports whether that covered every column.
func (e *Expr) Replace(with map[ID]*Expr) (*Expr, bool) {
	if e.constant != nil {
		return e, true
	}
	if replacement := with[e.id]; replacement != nil {
		return replacement, true
	}
	if e.index >= 0 {
		return nil, false
	}
	clone := *e
	clone.args = make([]*Expr, len(e.args))
	for i, arg := range e.args {
		var ok bool
		if clone.args[i], ok = arg.Replace(with); !ok {
			return nil, false
		}
	}
	return clone.seal("call " + e.name), true
}
