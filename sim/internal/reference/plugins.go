package reference

import (
	"math/big"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// Plugins returns the call of a scalar function that is declared with LANGUAGE WASM. Only its module knows what it means,
// so the reference shares it with the engine, as it does the decoders.
type Plugins func(*sql.CreateFunction) func(args []*column.Vector, row int, out *column.Vector) error

type plugin struct {
	*sql.Signature
	call func(args []*column.Vector, row int, out *column.Vector) error
}

func (c catalog) declarePlugin(s *sql.CreateFunction, find Plugins) {
	if s.Signature != nil && s.Signature.State == nil && c.functions[s.Name.Text] == "" {
		c.plugins[s.Name.Text] = plugin{s.Signature, find(s)}
	}
}

// pluginCall is NULL where the call fails.
func (s *scope) pluginCall(p plugin, syntax *sql.Expr) *term {
	var args []*term
	for i, arg := range syntax.Args {
		args = append(args, cast(s.bind(arg), p.Parameters[i].Type))
	}
	e := lenient(p.Result, args, func(values []any) any {
		vectors, out := make([]*column.Vector, len(values)), column.NewVector(p.Result)
		for i, value := range values {
			vectors[i] = column.NewVector(p.Parameters[i].Type)
			appendValue(vectors[i], value)
		}
		if p.call(vectors, 0, out) != nil {
			return nil
		}
		return (&Reader{shared: map[string]any{}}).valueAt(out, 0)
	})
	if e.op == "" {
		e.op = syntax.Text
	}
	return e
}

// asArray makes one row of a plug-in's result that is no array, or none of NULL.
func asArray(e *term) *term {
	if e.typ.Kind == column.Array || e.typ.Kind == column.Null {
		return e
	}
	return strict(column.ArrayOf(e.typ), []*term{e}, func(values []any) any { return slices.Clone(values) })
}

func appendValue(v *column.Vector, value any) {
	switch x := value.(type) {
	case nil:
		v.AppendNull()
	case bool:
		v.AppendBool(x)
	case int64:
		v.AppendInt(x)
	case float64:
		v.AppendFloat(x)
	case string:
		v.AppendString(x)
	case *big.Rat:
		_ = v.AppendParsed([]byte(x.FloatString(v.Type.Scale))) // it has been cast to the type
	case []any:
		for i, part := range x {
			appendValue(v.Children[min(i, len(v.Children)-1)], part)
		}
		v.AppendNested()
	}
}
