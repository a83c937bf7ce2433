// Package wiring joins a job's tables to the connectors and formats that a program offers.
package wiring

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/secret"
	"github.com/blinklist/blinklist/internal/sql"
)

// Environment looks up the value of a ${NAME}, as os.LookupEnv does.
type Environment func(name string) (string, bool)

// Endpoint is a table with its connector and format.
type Endpoint struct {
	Table     *plan.Table
	Connector connectors.Connector
	// Format has only its name, if that, for a sink that takes its rows' values.
	Format codec.Format
	// connectorOptions are those of the side that is used.
	connectorOptions []connectors.Option
}

// IsLive reports whether a source's messages never end.
func (e Endpoint) IsLive() bool { return !e.Table.Ends() }

// PayloadColumns are a source's Config.Columns.
func (e Endpoint) PayloadColumns() []connectors.Column { return describe(e.Table.Payload) }

var variable = secret.Variable

// noVariables is the Environment of a check, which must hold for every machine.
func noVariables(string) (string, bool) { return "", false }

// FindSource checks all that can be known of a source without the environment of the machine that runs it.
func FindSource(set connectors.Set, table *plan.Table) (e Endpoint, err error) {
	e.Table = table
	if e.Connector, err = chooseConnector(set, table); err != nil {
		return e, err
	}
	if e.Connector.Source == nil && e.Connector.Lookup != nil {
		return e, table.OptionError("connector", fmt.Sprintf("a %s table can't be a source", e.Connector.Name),
			"to look rows up in it, name it, or a view that only filters and computes it, on the right side of a JOIN or LEFT JOIN")
	} else if e.Connector.Source == nil {
		return e, table.OptionError("connector", fmt.Sprintf("the %s connector can only be written to", e.Connector.Name), "use the table in an INSERT INTO")
	}
	if e.Format, err = e.sourceFormat(set); err != nil {
		return e, err
	}
	e.connectorOptions = e.Connector.Source.Options
	if err := e.checkOptions("format", plan.GatewayKeyOption); err != nil {
		return e, err
	}
	if e.Format.Binary && e.Connector.Name == "filesystem" {
		return e, table.OptionError("format", fmt.Sprintf("a file can't be read as %s", e.Format.Name),
			"files are cut into payloads at their lines: convert it to JSON Lines, or send its payloads as messages")
	}
	if check := e.Connector.Source.Check; check != nil {
		if err := check(connectors.Config{Options: table.Options, Columns: e.PayloadColumns()}); err != nil {
			return e, table.OptionError("", fmt.Sprintf("table %s doesn't fit the %s connector", table.Name, e.Connector.Name), err.Error())
		}
	}
	for _, f := range table.Payload {
		if f.Type.Declares() && !e.Format.Keyed {
			return e, e.unfit(fmt.Errorf("column %s has a DEFAULT or the type JSON, which this format lacks: use a STRING, or COALESCE in a computed column", f.Name))
		}
	}
	if options, unset := e.FormatOptions(noVariables); unset == nil {
		var decoder any
		decoder, err = e.Format.NewDecoder(table.Payload, options)
		if _, needsNotes := decoder.(interface{ SetNote([]byte) string }); needsNotes && !e.Connector.Source.OnGateway {
			return e, table.OptionError("format", fmt.Sprintf("a %s table can't be read as %s", e.Connector.Name, e.Format.Name),
				"its messages refer to earlier ones, which only gateways keep track of: read them from mqtt")
		}
	}
	return e, e.unfit(err)
}

func (e Endpoint) sourceFormat(set connectors.Set) (format codec.Format, err error) {
	fixed := e.Connector.Source.Format
	if fixed == "" {
		chosen, err := choose(e.Table, "format", set.Formats, func(f connectors.Format) string { return codec.Of(f).Name })
		if err != nil {
			return format, err
		}
		if format = codec.Of(chosen); e.Table.Decoder != nil {
			format = format.WithPlugins([]*plugins.Plugin{e.Table.Decoder})
		}
		return format, nil
	}
	if _, named := e.Table.Options["format"]; named {
		return format, e.Table.OptionError("format", fmt.Sprintf("a %s table has no format to choose", e.Connector.Name), "remove the option")
	}
	format, found := codec.Find(set.Formats, fixed)
	if !found {
		return format, e.Table.OptionError("connector", fmt.Sprintf("the %s connector needs the %s format", e.Connector.Name, fixed),
			"add that format to those that this program offers")
	}
	format.Options = nil
	return format, nil
}

// unfit returns the error, if there is a cause, for columns that the format can't have.
func (e Endpoint) unfit(cause error) error {
	if cause == nil {
		return nil
	}
	return e.Table.OptionError("format", fmt.Sprintf("table %s doesn't fit the %s format", e.Table.Name, e.Format.Name), cause.Error())
}

// checkOptions takes the names of the options that are neither the connector's nor the format's.
func (e Endpoint) checkOptions(others ...string) error {
	table, known := e.Table, append([]string{"connector", plan.RunsOnOption}, others...)
	for _, option := range e.options() {
		known = append(known, option.Name)
	}
	for _, key := range slices.Sorted(maps.Keys(table.Options)) {
		if !slices.Contains(known, key) {
			return table.OptionError(key, fmt.Sprintf("unknown option '%s'", key), hint(key, known))
		}
	}
	for _, option := range e.options() {
		value, present := table.Options[option.Name]
		if !present && option.Required {
			return table.OptionError("", fmt.Sprintf("table %s lacks the option '%s'", table.Name, option.Name),
				fmt.Sprintf("add '%s' = '...' to its WITH clause", option.Name))
		}
		if present && !variable.MatchString(value) {
			if err := e.check(option, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func chooseConnector(set connectors.Set, table *plan.Table) (connectors.Connector, error) {
	chosen, err := choose(table, "connector", set.Connectors, func(c connectors.Connector) string { return c.Name })
	return discreet(chosen, table.Options), err
}

func choose[T any](table *plan.Table, key string, offered []T, name func(T) string) (chosen T, err error) {
	value, present := table.Options[key]
	var names []string
	for _, candidate := range offered {
		if name(candidate) == value {
			return candidate, nil
		}
		names = append(names, name(candidate))
	}
	if !present {
		return chosen, table.OptionError("", fmt.Sprintf("table %s lacks the option '%s'", table.Name, key),
			fmt.Sprintf("add '%s' = '%s' to its WITH clause; known: %s", key, names[0], strings.Join(names, ", ")))
	}
	return chosen, table.OptionError(key, fmt.Sprintf("unknown %s '%s'", key, value), hint(value, names))
}

func hint(word string, known []string) string {
	list := "known: " + strings.Join(known, ", ")
	if near := sql.Suggest(word, known); near != "" {
		return fmt.Sprintf("did you mean '%s'? %s", near, list)
	}
	return list
}

func (e Endpoint) options() []connectors.Option {
	return e.withMembers(slices.Concat(e.connectorOptions, e.Format.Options))
}

// withMembers adds the table's options that belong to a family, whose name ends in ".".
func (e Endpoint) withMembers(options []connectors.Option) []connectors.Option {
	for _, family := range options {
		for _, key := range slices.Sorted(maps.Keys(e.Table.Options)) {
			if strings.HasSuffix(family.Name, ".") && strings.HasPrefix(key, family.Name) {
				options = append(slices.Clip(options), connectors.Option{Name: key, Check: family.Check})
			}
		}
	}
	return options
}

func (e Endpoint) check(option connectors.Option, value string) error {
	if option.Check == nil {
		return nil
	}
	if err := option.Check(value); err != nil {
		scrubber := secret.NewScrubber(e.Table.Options, connectors.Options{option.Name: value})
		return e.Table.OptionError(option.Name, fmt.Sprintf("option '%s' has a wrong value", option.Name), scrubber.Replace(err.Error()))
	}
	return nil
}

// ConnectorOptions returns the table's options for its connector, filled in from env.
func (e Endpoint) ConnectorOptions(env Environment) (connectors.Options, error) {
	return e.fill(e.options(), env)
}

// FormatOptions returns only the format's options, so that stored messages can be decoded even
// where a variable that the connector needs is unset.
func (e Endpoint) FormatOptions(env Environment) (connectors.Options, error) {
	return e.fill(e.withMembers(e.Format.Options), env)
}

// FormatVariables returns the values of the variables that the format's options use.
func (e Endpoint) FormatVariables(env Environment) map[string]string {
	used := map[string]string{}
	_, _ = e.FormatOptions(func(name string) (value string, set bool) { // a reader would report any error
		value, set = env(name)
		used[name] = value
		return value, set
	})
	return used
}

func (e Endpoint) fill(options []connectors.Option, env Environment) (connectors.Options, error) {
	filled := connectors.Options{"format": e.Format.Name}
	for _, option := range options {
		written, present := e.Table.Options[option.Name]
		if !present {
			continue
		}
		var unset error
		filled[option.Name] = variable.ReplaceAllStringFunc(written, func(reference string) string {
			name := reference[2 : len(reference)-1]
			value, set := env(name)
			if !set {
				unset = e.Table.OptionError(option.Name, fmt.Sprintf("${%s} is not set", name),
					fmt.Sprintf("set %s in the environment of the process that connects to table %s", name, e.Table.Name))
			}
			return value
		})
		if unset != nil {
			return nil, unset
		}
		if err := e.check(option, filled[option.Name]); err != nil {
			return nil, err
		}
	}
	return filled, nil
}

// Variables returns the names of the environment variables that a table's options use.
func Variables(table *plan.Table) []string {
	var names []string
	for _, value := range table.Options {
		for _, match := range variable.FindAllStringSubmatch(value, -1) {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
