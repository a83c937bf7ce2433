package plan

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

type compiler struct {
	source    *sql.Source
	job       *Job
	successor *Job
	tables    map[string]*Table
	relations map[string]*relation // tables and views
	locals    []local              // of the WITH clauses around the query in hand
	functions map[string]*custom.Function
	fixed     []string // see fixedPlugins
	streams   []*LedgerStream
	enclosing []value // the columns of the queries around the subquery in hand
	spent     int
	now       *time.Time // nil in a job, which reads no clock
}

type local struct {
	name     string
	relation *relation
}

var jobName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// Compile plans a job, which takes its name from the file's. It reads no file and no environment.
// Its error is an *sql.Error.
func Compile(file, text string) (*Job, error) { return compile(file, text, nil) }

// compile has the queries read the tables of a successor, if that is not nil.
func compile(file, text string, successor *Job) (*Job, error) {
	c, err := planJob(file, text, successor, nil)
	if err == nil && c.fixedPlugins() != nil {
		c, err = planJob(file, text, successor, c.fixed)
	}
	if err != nil {
		return nil, err
	}
	return c.job, nil
}

// planJob goes through a job once, with the plug-ins that are known to be fixed.
func planJob(file, text string, successor *Job, fixed []string) (*compiler, error) {
	job := &Job{Name: strings.TrimSuffix(filepath.Base(file), ".sql"), Text: text}
	c := &compiler{source: sql.NewSource(file, text), job: job, successor: successor, fixed: fixed, tables: map[string]*Table{}, relations: map[string]*relation{}}
	if successor != nil {
		job.Tables, job.Lookups = slices.Clone(successor.Tables), slices.Clone(successor.Lookups)
	}
	if !jobName.MatchString(job.Name) || strings.Trim(job.Name, ".") == "" {
		return nil, c.source.Error(0, fmt.Sprintf("%.80q can't be a job's name", job.Name),
			"a job takes its file's name: use 1 to 64 letters, digits, _, - and .")
	}
	statements, err := sql.Parse(c.source)
	if err != nil {
		return nil, err
	}
	var sets []*sql.Set
	for _, statement := range statements {
		if set, is := statement.(*sql.Set); is {
			sets = append(sets, set)
		}
	}
	if job.Where, sets, err = whereOf(c.source, sets); err != nil {
		return nil, err
	}
	if job.Settings, err = settingsOf(c.source, sets); err != nil {
		return nil, err
	}
	for i, statement := range statements {
		switch s := statement.(type) {
		case *sql.CreateTable:
			err = c.createTable(s)
		case *sql.CreateFunction:
			err = c.createFunction(s)
		case *sql.CreateLedgerTable:
			err = c.createLedgerTable(s)
		case *sql.CreateLedgerStream:
			err = c.createLedgerStream(s)
		case *sql.CreateView:
			err = c.createView(s)
		case *sql.Insert:
			err = c.insert(s)
		case *sql.Select:
			err = c.print(s, i == len(statements)-1)
		}
		if err != nil {
			return nil, err
		}
	}
	return c, c.planTransactions()
}

// CompileSelect plans one SELECT over finite relations, in which NOW() is now. Its error is an *sql.Error.
func CompileSelect(text string, relations []Relation, now time.Time) (*Select, error) {
	c := &compiler{source: sql.NewSource("query", text), relations: map[string]*relation{}, now: &now}
	for _, known := range relations {
		r := &relation{from: known.Name, table: known.Table, width: len(known.Columns)}
		for i, f := range known.Columns {
			r.columns = append(r.columns, value{
				name: f.Name, Expr: expr.Column(i, f.Name, f.Type, strconv.Itoa(i)), hidden: i >= len(known.Columns)-known.Hidden,
			})
		}
		if t := known.Table; t != nil && t.EventTime >= 0 {
			r.anchors = []anchor{instant(r.columns[t.EventTime].Expr)}
		}
		c.relations[known.Name] = r
	}
	names := strings.Join(slices.Sorted(maps.Keys(c.relations)), ", ")
	query, err := sql.ParseSelect(c.source, "only one SELECT works here; it can read "+names)
	if err != nil {
		return nil, err
	}
	r, err := c.query(query)
	if err != nil {
		return nil, err
	}
	numberRepeats(r.columns)
	stages, err := c.finish(r)
	if err != nil {
		return nil, err
	}
	selected := &Select{From: r.from, Columns: fields(r.columns), Stages: stages}
	if r.origin != nil {
		l := &lowering{compiler: c, graph: &Graph{}}
		selected.Graph = l.graph
		l.graph.Root, err = l.bottom(r, &stages[0].Transform, false)
	}
	return selected, err
}

// numberRepeats makes a result's names unique as Flink does: a, a0, a1.
func numberRepeats(columns []value) {
	taken := map[string]bool{}
	for i, v := range columns {
		for n := 0; taken[columns[i].name]; n++ {
			columns[i].name = v.name + strconv.Itoa(n)
		}
		taken[columns[i].name] = true
	}
}

// exists reports whether a name is taken, which is an error unless the statement allows for it.
func (c *compiler) exists(name sql.Name, allowed bool) (bool, error) {
	if c.relations[name.Text] == nil || allowed {
		return c.relations[name.Text] != nil, nil
	}
	return true, c.source.Error(name.At, "there is already a table or view named "+name.Text, "rename one of them")
}

func (c *compiler) createTable(s *sql.CreateTable) error {
	if exists, err := c.exists(s.Name, s.IfNotExists); exists {
		return err
	}
	t, err := c.table(s)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(c.job.Tables, func(other *Table) bool { return other.Name == t.Name })
	if i < 0 { // else the successor has it, but is written to only by its own INSERTs
		i, c.job.Tables = len(c.job.Tables), append(c.job.Tables, t)
	}
	c.tables[t.Name], c.relations[t.Name] = t, c.job.Tables[i].relation()
	return nil
}

func (c *compiler) createView(s *sql.CreateView) error {
	if exists, err := c.exists(s.Name, s.IfNotExists); exists {
		return err
	}
	if strings.HasPrefix(s.Name.Text, "_") {
		return c.source.Error(s.Name.At, "a view's name can't start with _", "such names are kept for Blinklist's own views")
	}
	r, err := c.view(s)
	if err != nil {
		return err
	}
	if c.relations[s.Name.Text] = r; !s.Materialized {
		return nil
	}
	q := &Query{Name: s.Name.Text, Kind: View, at: s.At}
	if err := c.addQuery(q, r); err != nil {
		return err
	}
	if r.fleetWide == "" && q.combinesGateways() {
		r.fleetWide = q.Name
	}
	return c.viewOptions(q, s.Options)
}

func (c *compiler) view(s *sql.CreateView) (*relation, error) {
	r, err := c.query(s.Query)
	if err != nil {
		return nil, err
	}
	if r, err = c.rename(r, s.Columns); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, v := range r.columns {
		if seen[v.name] {
			return nil, c.source.Error(v.syntax.Start(), "there are two columns named "+v.name, "give them different names with AS")
		}
		seen[v.name] = true
	}
	return r, nil
}

func (c *compiler) print(s *sql.Select, last bool) error {
	if !last {
		return c.source.Error(s.At, "a bare SELECT must be the job's last statement", "move it to the end, or write CREATE MATERIALIZED VIEW name AS before it")
	}
	r, err := c.query(s)
	if err != nil {
		return err
	}
	numberRepeats(r.columns)
	return c.addQuery(&Query{Name: "result", Kind: Print, at: s.At}, r)
}
