package local

import (
	"fmt"
	"os"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/lookup/fetch"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/wiring"
)

// Compile plans a job, and finds the connectors of all its tables.
func Compile(offered connectors.Set, file, text string) (*wiring.Job, []fetch.Table, error) {
	job, err := compileWithModules(offered, file, text)
	if err == nil {
		err = job.FindCloudSources(offered)
	}
	if err == nil {
		err = job.FindCloudSinks(offered)
	}
	if err != nil {
		return nil, nil, err
	}
	lookups, err := fetch.Find(offered, job.Lookups...)
	return job, lookups, err
}

// Check validates a job, and tells what runs where.
func Check(offered connectors.Set, file, text string) (string, error) {
	job, _, err := Compile(offered, file, text)
	if err == nil {
		err = job.CheckAlerts()
	}
	if err != nil {
		return "", err
	}
	return explain(job), nil
}

func explain(job *wiring.Job) string {
	var text strings.Builder
	steps := func(place string, steps ...string) {
		for _, step := range steps {
			fmt.Fprintf(&text, "  %-9s%s\n", place, step)
			place = ""
		}
	}
	fmt.Fprintf(&text, "job %s is valid\n", job.Name)
	variables := map[string]bool{}
	var needs []string
	for _, query := range job.Queries {
		if query.Owner != nil {
			continue
		}
		if query.IsLedgerView() {
			fmt.Fprintf(&text, "\n%s\n", query.Source.ExplainLedger())
			continue
		}
		switch query.Kind {
		case plan.Transact:
			fmt.Fprintf(&text, "\nthe ledger: each event runs once, as if alone, and a gateway's run in the order in which it took them\n")
			steps("options", query.ExplainOptions()[:min(2, 2*len(query.GatewayParts()))]...)
		case plan.Insert:
			fmt.Fprintf(&text, "\ninsert into %s, from each gateway and with no cloud: %s\n", query.Name, job.Sinks[query].Guarantee)
		case plan.Deliver:
			way := "from the cloud"
			if query.Reply != nil {
				way += " through the gateway that " + query.Columns[query.Reply.To].Name + " names"
			}
			fmt.Fprintf(&text, "\ninsert into %s, %s: %s\n", query.Name, way, job.Sinks[query].Guarantee)
			if steps("rows", query.ExplainSink()...); query.Reply != nil {
				steps("waiting", query.ExplainReply()...)
			}
			steps("options", query.ExplainOptions()...)
		case plan.View:
			fmt.Fprintf(&text, "\nview %s: each reading counts once\n", query.Name)
			steps("options", query.ExplainOptions()...)
		default:
			fmt.Fprintf(&text, "\nthe final SELECT\n")
		}
		if gateway, cloud := query.Explain(); query.Kind == plan.Insert {
			steps("gateway", append(gateway, cloud...)...)
		} else {
			steps("gateway", gateway...)
			steps("cloud", cloud...)
			steps("cuts", query.ExplainCuts()...)
		}
		for _, part := range query.Unbounded {
			steps("warning", "its state grows without bound: "+part)
		}
		if len(query.Unbounded) > 0 {
			steps("", "bound it with a window or an interval, or let unused keys expire: SET 'table.exec.state.ttl' = '30 d'")
		}
		var tables []*plan.Table
		if query.IsWrittenByGateways() {
			tables = append(tables, query.Sink)
		} else if query.Kind == plan.Deliver && wiring.Variables(query.Sink) != nil {
			steps("needs", "in the cloud, and on no gateway: ${"+strings.Join(wiring.Variables(query.Sink), "}, ${")+"}")
		}
		for _, part := range query.GatewayParts() {
			tables = append(tables, part.Source)
		}
		for _, table := range tables {
			for _, name := range wiring.Variables(table) {
				if _, set := os.LookupEnv(name); !variables[name] && set {
					needs = append(needs, "${"+name+"}")
				} else if !variables[name] {
					needs = append(needs, "${"+name+"} (not set here)")
				}
				variables[name] = true
			}
		}
	}
	if len(needs) > 0 {
		fmt.Fprintf(&text, "\nwhere it runs, it needs %s\n", strings.Join(needs, ", "))
	}
	for _, source := range job.Sources {
		if names := wiring.Variables(source.Table); names != nil && source.Table.IsReadByCloud() {
			fmt.Fprintf(&text, "\nto read %s the cloud, and no gateway, needs ${%s}\n", source.Table.Name, strings.Join(names, "}, ${"))
		}
	}
	for _, l := range job.Lookups {
		if names := wiring.Variables(l.Table); names != nil {
			fmt.Fprintf(&text, "\nto look up %s the cloud, and no gateway, needs ${%s}\n", l.Table.Name, strings.Join(names, "}, ${"))
		}
	}
	explainPlugins(&text, job.Plugins)
	if err := job.CheckFleet(); err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		fmt.Fprintf(&text, "\nit is for `blinklist run` only: %s\n", reason)
	}
	return text.String()
}
