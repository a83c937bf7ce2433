// Package custom lets jobs call Go code. A job travels as text, so the code is registered in each
// program under a name and a version, and is given the form of the engine's own functions.
package custom

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// Function is one of a scalar function, an aggregate, a table function and a transaction.
type Function struct {
	// Name includes the version, as in split@1.
	Name string
	// Types is a hash of the types that it takes, keeps and gives. With it a job can tell that a
	// function has changed under the same version.
	Types string
	// Parameters are the fields of the struct that it takes, or else one value.
	Parameters []column.Field
	// Spread says which of the two it is.
	Spread bool
	Result column.Type

	Scalar      func(args []*column.Vector, row int, out *column.Vector) error
	Aggregate   *aggregate.Function // without Args
	Table       *Table
	Transaction *Transaction
}

var (
	registry struct {
		sync.RWMutex
		functions map[string]*Function
	}
	validName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,63}@[0-9]{1,9}$`)
)

// ErrMissing is in the error of a job whose Go code is not in this program.
var ErrMissing = errors.New("the program lacks one of the job's Go functions")

// Find returns nil if the program has no such function.
func Find(name string) *Function {
	registry.RLock()
	defer registry.RUnlock()
	return registry.functions[name]
}

// Names returns the names of the program's functions, in order.
func Names() []string {
	registry.RLock()
	defer registry.RUnlock()
	return slices.Sorted(maps.Keys(registry.functions))
}

// register panics at a mistake, as only a change to the program can mend it.
func register(f *Function, in, out *codec, kept string) *Function {
	if !validName.MatchString(f.Name) {
		panic(fmt.Sprintf("flow: %q can't name a function; write a name of small letters, digits and _, and a version, as in split@1", f.Name))
	}
	f.Parameters, f.Spread, f.Result = in.columns(), in.fields != nil, out.sql
	f.Types = fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%s; %s; %s", in.sql, kept, out.sql)))
	registry.Lock()
	defer registry.Unlock()
	if registry.functions[f.Name] != nil {
		panic("flow: " + f.Name + " is registered twice; register each function once, as in a package's variable")
	}
	if registry.functions == nil {
		registry.functions = map[string]*Function{}
	}
	registry.functions[f.Name] = f
	return f
}

// Columns returns the columns that a struct's fields are.
func Columns(t reflect.Type) ([]column.Field, error) {
	c, err := compile(t, 0)
	if err == nil && c.fields == nil {
		err = errors.New("it is not a struct with fields")
	}
	if err != nil {
		return nil, fmt.Errorf("%s can't be a row: %w", t, err)
	}
	return c.sql.Fields, nil
}

func codecFor[T any](function string) *codec {
	c, err := compile(reflect.TypeFor[T](), 0)
	if err != nil {
		panic(fmt.Sprintf("flow: %s can't use the type %s: %v", function, reflect.TypeFor[T](), err))
	}
	return c
}

// columns spreads a struct into its fields. Any other type is one column.
func (c *codec) columns() []column.Field {
	if c.fields != nil {
		return c.sql.Fields
	}
	return []column.Field{{Name: "value", Type: c.sql}}
}

// readColumns fills a zero value from vectors of c.columns.
func (c *codec) readColumns(vectors []*column.Vector, row int, to unsafe.Pointer) error {
	if c.fields != nil {
		return c.readFields(vectors, row, to)
	}
	return c.read(vectors[0], row, to)
}

// Conform casts a call's arguments to the parameters' types. Its error is an *expr.Error.
func (f *Function) Conform(name string, args []*expr.Expr) ([]*expr.Expr, error) {
	conformed, fits := make([]*expr.Expr, len(args)), len(args) == len(f.Parameters)
	for i := 0; fits && i < len(args); i++ {
		var err error
		conformed[i], err = expr.Assign(args[i], f.Parameters[i].Type)
		fits = err == nil && !losesFraction(args[i].Type, f.Parameters[i].Type)
	}
	if fits {
		return conformed, nil
	}
	usage := column.Type{Kind: column.Row, Fields: f.Parameters}.String()
	return nil, expr.Misfit(name, name+"("+usage[len("ROW<"):len(usage)-1]+")", args)
}

func losesFraction(from, to column.Type) bool {
	for i := range min(len(from.Fields), len(to.Fields)) {
		if losesFraction(from.Fields[i].Type, to.Fields[i].Type) {
			return true
		}
	}
	fractional := func(t column.Type) bool { return t.Kind == column.Float || t.Kind == column.Double || t.Scale > 0 }
	return fractional(from) && !fractional(to)
}

// recovering, when deferred, turns a panic in a user's code into an error that says where it was.
func recovering(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	frame, more := frames.Next()
	for more && (strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/")) {
		frame, more = frames.Next()
	}
	*err = plain(fmt.Errorf("panic at %s:%d: %v", path.Base(frame.File), frame.Line, cause))
}

// plain makes a user's error fit to be stored and sent.
func plain(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(strings.ToValidUTF8(fmt.Sprintf("%.300v", err), "?"))
}
