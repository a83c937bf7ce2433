package plan

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
	"github.com/blinklist/blinklist/internal/twin"
)

// Twins links twins and computes their results. Its input has a twin's name and the fields of its twin.Report, which
// it wants early. Its output has the logic's Columns, of which those that are not Used are NULL.
type Twins struct {
	Logic *twin.Logic
	Used  []bool
}

// linking is the origin of Twins.
type linking struct {
	input
	function *custom.Function
}

// twins plans a call of a kind of twin: a Sequence for each twin's own state, which gateways can run, and Twins above it.
func (c *compiler) twins(call *sql.TableCall, f *custom.Function) (*relation, error) {
	at := call.Function.At
	in, err := c.scopeOf(call.Data)
	if err != nil {
		return nil, err
	}
	if len(call.PartitionBy) == 0 {
		return nil, c.source.Error(at, call.Function.Text+" needs a name for each twin", "add PARTITION BY with the column that tells its sources apart")
	}
	s := sequencing{
		at: at, what: "keep each twin's own state by " + f.Name + ", in order of time", meaning: f.Name + " " + f.Types,
		results: f.Table.Results, logic: f.Table.Logic(0, 0), atOnce: true,
	}
	if s.keys, err = in.bindAll(call.PartitionBy); err != nil {
		return nil, err
	}
	if s.time, err = in.eventTime(&sql.Expr{Kind: sql.Identifier, At: call.Time.At, Text: call.Time.Text}); err != nil {
		return nil, err
	}
	if s.args, err = in.customArguments(call.Function.Text, f, call.Args); err != nil {
		return nil, c.place(at, err)
	}
	s.args = append(s.args, gatewayOf(in.relation))
	own, err := c.sequenced(in.relation, s)
	if err != nil {
		return nil, err
	}
	name, err := twinName(own.keys)
	if err != nil {
		return nil, c.place(call.PartitionBy[0].Start(), err)
	}
	o := &linking{input{relation: own.relation, values: append([]*expr.Expr{name, own.time}, own.results...)}, f}
	columns := f.Table.Twins.Columns()
	r := over(o, len(columns), own.relation)
	for i, field := range columns {
		r.columns = append(r.columns, value{name: field.Name, Expr: expr.Column(i, field.Name, field.Type, fmt.Sprint("twins ", i, meaningOf(o.values...)))})
	}
	r.changes = Updates
	return r, c.spend(at, r.size())
}

// gatewayOf returns a relation's STRING column named gateway, or NULL.
func gatewayOf(r *relation) *expr.Expr {
	if e, _ := find(r.columns, "gateway"); e != nil && e.Type.Kind == column.String {
		return e
	}
	return expr.Null(column.Type{Kind: column.String})
}

// twinName joins keys with slashes. All but the last have theirs escaped, so that other keys give another name.
func twinName(keys []*expr.Expr) (name *expr.Expr, err error) {
	var f formula
	text := func(s string) *expr.Expr {
		e, _ := expr.Literal(column.String, s) // any text is one
		return e
	}
	for _, key := range slices.Backward(keys) {
		part, err := expr.Cast(key, column.Type{Kind: column.String}, false)
		if err != nil {
			return nil, err
		}
		if name != nil {
			part = f.call("REPLACE", f.call("REPLACE", part, text("%"), text("%25")), text("/"), text("%2F"))
			part = f.call("CONCAT", part, text("/"), name)
		}
		name = part
	}
	return name, f.err
}

func (o *linking) lower(l *lowering, d *demand) (*Node, error) {
	in, err := l.input(o.input, nil, slices.Repeat([]bool{true}, len(o.values)), true)
	if err != nil {
		return nil, err
	}
	plan := &Twins{Logic: o.function.Table.Twins, Used: d.uses()}
	l.partition(nil)
	return &Node{
		Operation: plan, Inputs: []*Node{in}, Columns: plan.Logic.Columns(), Changes: Updates, scopes: make([]string, len(plan.Used)),
		steps: []string{"link the twins, and compute their results"}, meaning: fmt.Sprint(plan.Used),
	}, nil
}

// ListsTwins reports whether each of the query's rows is made of one twin's.
func (q *Query) ListsTwins() bool {
	if q.Graph == nil {
		return false
	}
	for n := q.Graph.Root; ; n = n.Inputs[0] {
		if _, transforms := n.Operation.(*Transform); !transforms {
			_, is := n.Operation.(*Twins)
			return is
		}
	}
}

// ReportsTwins reports whether the results of a feed's Local graph are the input of Twins, and so start with a twin's name.
func (q *Query) ReportsTwins() (reports bool) {
	q.Owner.Graph.Root.walk(func(n *Node) bool {
		_, links := n.Operation.(*Twins)
		reports = reports || links && n.Inputs[0] == q.Local.Root
		return !reports
	})
	return reports
}

// TwinColumns returns, if the result is just some columns of all twins, their places in a twin's row.
func (n *Node) TwinColumns() (places []int) {
	switch op := n.Operation.(type) {
	case *Twins:
		for i := range n.Columns {
			places = append(places, i)
		}
	case *Transform:
		beneath := n.Inputs[0].TwinColumns()
		if len(op.Filters)+len(op.LaterFilters)+len(op.Expansions) > 0 || op.Windows != nil {
			return nil
		}
		for _, e := range op.Outputs {
			if e.Index() < 0 || beneath == nil {
				return nil
			}
			places = append(places, beneath[e.Index()])
		}
	}
	return places
}
