package plan

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/sql"
)

// pluginFunction declares one of LANGUAGE WASM.
func (c *compiler) pluginFunction(s *sql.CreateFunction) (*custom.Function, error) {
	options, places := map[string]string{plugins.FunctionOption: s.Code.Text}, map[string]sql.Position{plugins.FunctionOption: s.Code.At, plugins.ModuleOption: s.Name.At}
	known := []string{plugins.ModuleOption, plugins.MemoryOption, plugins.StepsOption}
	for _, option := range s.Options {
		key := option.Key
		if !slices.Contains(known, key.Text) {
			return nil, c.source.Error(key.At, fmt.Sprintf("a plug-in has no option %.80q", key.Text), sql.Choices(key.Text, "options", known))
		} else if _, again := options[key.Text]; again {
			return nil, c.source.Error(key.At, fmt.Sprintf("the option %q is given twice", key.Text), "remove one of them")
		}
		options[key.Text], places[key.Text] = option.Value.Text, key.At
	}
	settings, culprit, err := plugins.ReadSettings(options)
	if culprit == plugins.FunctionOption {
		return nil, c.source.Error(s.Code.At, fmt.Sprintf("%.80q can't name a plug-in", s.Code.Text), err.Error())
	} else if err != nil {
		return nil, c.source.Error(places[culprit], missingOrWrong(culprit), err.Error())
	}
	if state := s.Signature.State; expr.TypeSize(s.Signature.Result) > MaxColumns || state != nil && expr.TypeSize(state.Type) > MaxColumns {
		return nil, c.source.Error(s.Name.At, fmt.Sprintf("a plug-in's result or state has at most %d fields", MaxColumns), "declare the fields that the queries use")
	}
	p := plugins.NewFunction(settings, s.Signature, slices.Contains(c.fixed, settings.Name), func(message, hint string) error { return c.source.Error(places[plugins.ModuleOption], message, hint) })
	return p.Function, c.addPlugin(p, s.Code.At)
}

// pluginDecoder declares a table's, if its format is a plug-in.
func (c *compiler) pluginDecoder(t *Table) error {
	if t.Options["format"] != plugins.Format {
		return nil
	}
	settings, culprit, err := plugins.ReadSettings(t.Options)
	if err != nil {
		return t.OptionError(culprit, missingOrWrong(culprit), err.Error())
	}
	t.Decoder = plugins.NewDecoder(settings, func(message, hint string) error { return t.OptionError(plugins.ModuleOption, message, hint) })
	return c.addPlugin(t.Decoder, t.optionsAt[plugins.FunctionOption])
}

func missingOrWrong(option string) string {
	return fmt.Sprintf("option '%s' is missing, or has a wrong value", option)
}

// addPlugin keeps a name to one meaning, as views and shared expressions go by that alone.
func (c *compiler) addPlugin(p *plugins.Plugin, at sql.Position) error {
	if slices.ContainsFunc(c.job.Plugins, func(other *plugins.Plugin) bool { return other.Name == p.Name && other.Settings != p.Settings }) {
		return c.source.Error(at, p.Name+" is already declared with another module or other limits", "give this one another version")
	}
	c.job.Plugins = append(c.job.Plugins, p)
	return nil
}
