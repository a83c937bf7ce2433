package plugins

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"sync"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/sql"
)

// buffers are for one call.
type buffers struct{ input, output []byte }

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

// NewFunction returns a declared function or aggregate. No other module or limits can take the place of a fixed one's.
func NewFunction(s Settings, types *sql.Signature, fixed bool, blame func(message, hint string) error) *Plugin {
	p := &Plugin{Settings: s, Meaning: FunctionMeaning(s.Name, types), exports: []string{s.export()}, blame: blame}
	if fixed {
		p.Meaning += fmt.Sprintf(" in %s %d %d", s.Hash, s.MemoryBytes, s.Steps)
	}
	f := &custom.Function{Name: s.Name, Types: p.Meaning, Result: types.Result}
	for _, parameter := range types.Parameters {
		f.Parameters = append(f.Parameters, parameter.Field)
	}
	f.Scalar = func(args []*column.Vector, row int, into *column.Vector) error {
		return p.evaluate(types.Parameters, args, row, into)
	}
	if types.State != nil {
		p.exports = append(p.exports, s.export()+mergeSuffix, s.export()+resultSuffix)
		f.Aggregate = p.aggregate(*types.State, types.Result)
	}
	p.Function = f
	return p
}

// FunctionMeaning returns the Meaning of a function that is declared so, or its start if that is fixed.
func FunctionMeaning(name string, types *sql.Signature) string {
	return "function " + name + types.String()
}

// evaluate makes no call for arguments that are all NULL.
func (p *Plugin) evaluate(parameters []sql.Parameter, args []*column.Vector, row int, into *column.Vector) (err error) {
	if len(args) > 0 && !slices.ContainsFunc(args, func(arg *column.Vector) bool { return !arg.Nulls[row] }) {
		into.AppendNull()
		return nil
	}
	b := spareBuffers.Get().(*buffers)
	defer spareBuffers.Put(b)
	b.input = b.input[:0]
	for i, arg := range args {
		if b.input, err = appendArgument(b.input, parameters[i], arg, row); err != nil {
			return err
		}
	}
	if b.output, err = p.Call(b.input, b.output); err != nil {
		return err
	}
	return readResult(b.output, into)
}

// appendArgument takes base64 with either alphabet, padded or not.
func appendArgument(dst []byte, parameter sql.Parameter, v *column.Vector, row int) ([]byte, error) {
	if !parameter.Bytes || v.Nulls[row] {
		return appendValue(dst, v, row), nil
	}
	text, alphabet := bytes.TrimRight(v.Bytes(row), "="), base64.RawStdEncoding
	if bytes.ContainsAny(text, "-_") {
		alphabet = base64.RawURLEncoding
	}
	decoded, err := alphabet.AppendDecode(make([]byte, 0, 256), text)
	if err != nil {
		return dst, fmt.Errorf("%s is BYTES, and %s is not base64", parameter.Name, column.Quote(v.Bytes(row)))
	}
	return AppendSized(dst, Bytes, decoded), nil
}
