// Package confine keeps the jobs on a gateway to the files, hosts, ports, variables and plug-ins that its owner allows.
// docs/gateway.md has the rules.
package confine

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/host"
)

const (
	filesFlag, hostsFlag, listenFlag, variablesFlag = "allow-files", "allow-hosts", "allow-listen", "allow-variables"

	// nothing is an entry that takes back those before it. A variable can't hold an empty list.
	nothing = "none"
	// ownPrefix starts the variables that configure the gateway itself.
	ownPrefix = "BLINKLIST_"
)

// Limits are the entries of each flag. A nil list allows everything.
type Limits struct {
	Files, Hosts, Listen, Variables, Plugins []string
	// Private are the files and folders that no job may read.
	Private []string
}

// Guard is a connectors.Guard, with the other means that jobs may be given. It is safe for concurrent use.
type Guard struct {
	machine          *host.Host
	private          []string
	files, variables list[string]
	plugins          list[string]
	hosts, listen    list[addressRule]
}

// list is one flag's rules.
type list[Rule any] struct {
	flag    string
	limited bool
	rules   []Rule
}

// InForce returns the entries of a flag that no later one takes back.
func InForce(entries []string) (kept []string) {
	for _, entry := range entries {
		if entry = strings.TrimSpace(entry); entry == nothing { // a config file's later line adds to the list
			kept = nil
		} else if entry != "" {
			kept = append(kept, entry)
		}
	}
	return kept
}

func parseList[Rule any](flag string, entries []string, parse func(string) (Rule, error)) (list[Rule], error) {
	l := list[Rule]{flag: flag, limited: entries != nil}
	for _, entry := range InForce(entries) {
		rule, err := parse(entry)
		if err != nil {
			return l, fmt.Errorf("--%s can't have %q: %w", flag, entry, err)
		}
		l.rules = append(l.rules, rule)
	}
	return l, nil
}

func (l list[Rule]) allows(matches func(Rule) bool) bool {
	return !l.limited || slices.ContainsFunc(l.rules, matches)
}

func (l list[Rule]) refusal(what string) error {
	return fmt.Errorf("this gateway's owner does not let jobs %s; change the job, or have the owner add that to --%s", what, l.flag)
}

// New does no I/O.
func New(limits Limits, machine *host.Host) (*Guard, error) {
	g := &Guard{machine: machine, private: slices.DeleteFunc(slices.Clone(limits.Private), func(path string) bool { return path == "" })}
	var errs [5]error
	g.files, errs[0] = parseList(filesFlag, limits.Files, parseFileRule)
	g.hosts, errs[1] = parseList(hostsFlag, limits.Hosts, parseAddressRule)
	g.listen, errs[2] = parseList(listenFlag, limits.Listen, parseAddressRule)
	g.variables, errs[3] = parseList(variablesFlag, limits.Variables, parseVariableRule)
	g.plugins, errs[4] = parseList(pluginsFlag, limits.Plugins, parsePluginRule)
	return g, cmp.Or(errs[:]...)
}

// Permit implements connectors.Guard.
func (g *Guard) Permit(r connectors.Resource) error {
	switch r.Kind {
	case connectors.File:
		return g.permitFile(r.Name, r.Name)
	case connectors.Host:
		return permitAddress(g.hosts, r.Name, "connect to ")
	case connectors.Port:
		return permitAddress(g.listen, r.Name, "listen on ")
	}
	return fmt.Errorf("a connector asks for a resource of the unknown kind %d", r.Kind)
}

// Foresee is Permit for what a job will use later. It passes a host whose name may yet resolve to an address that is allowed.
func (g *Guard) Foresee(r connectors.Resource) error {
	if r.Kind == connectors.Host && g.dependsOnAddress(r.Name) {
		return nil
	}
	return g.Permit(r)
}

// ForeseeResolved is Foresee, but asks what such a name stands for now. If there is no answer, it passes.
func (g *Guard) ForeseeResolved(ctx context.Context, r connectors.Resource) error {
	if r.Kind == connectors.Host && g.dependsOnAddress(r.Name) {
		if allowed, err := g.resolve(ctx, r.Name); err != nil || len(allowed) > 0 {
			return nil
		}
	}
	return g.Permit(r)
}

func parseVariableRule(entry string) (string, error) {
	if strings.HasPrefix(entry, ownPrefix) {
		return "", fmt.Errorf("the variables that start with %s are the gateway's own; give the job's another name", ownPrefix)
	}
	if strings.Trim(strings.ToUpper(entry), "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_*") != "" {
		return "", fmt.Errorf("write names such as MQTT_URL or PLANT_*, with commas between, or %s", nothing)
	}
	return entry, nil
}

// PermitVariable says why a job can't use one, if it can't.
func (g *Guard) PermitVariable(name string) error {
	if strings.HasPrefix(name, ownPrefix) {
		return fmt.Errorf("no job may use ${%s}, as the variables that start with %s are the gateway's own; use another name", name, ownPrefix)
	}
	if !g.variables.allows(func(pattern string) bool { matched, _ := path.Match(pattern, name); return matched }) {
		return g.variables.refusal("use ${" + name + "}")
	}
	return nil
}

// LookupEnv has no variable that a job can't use.
func (g *Guard) LookupEnv(name string) (string, bool) {
	if g.PermitVariable(name) != nil {
		return "", false
	}
	return g.machine.LookupEnv(name)
}
