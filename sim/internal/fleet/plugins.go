package fleet

import (
	"errors"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/sql"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

func modulesOf(script scenario.Script) (modules []cloud.Module) {
	for path, wasm := range script.Modules {
		modules = append(modules, cloud.Module{Path: path, Wasm: wasm})
	}
	return modules
}

// tryPlugins binds them for the reference, which has one meaning for each view.
func (t *text) tryPlugins(earlier []*text) error {
	for _, p := range t.job.Plugins {
		for _, other := range earlier {
			if slices.ContainsFunc(other.job.Plugins, func(was *plugins.Plugin) bool { return was.Meaning == p.Meaning && was.Settings != p.Settings }) {
				return p.Refuse(errors.New("the simulator can't judge a view whose plug-in changes under one version; for a simulation, give it a new version"))
			}
		}
	}
	return t.Modules.Try(t.job.Plugins)
}

func (t *text) formats(offered []connectors.Format) []connectors.Format {
	formats := slices.Clone(offered)
	for i, format := range formats {
		if plug := codec.Of(format).WithPlugins; plug != nil {
			formats[i] = plug(t.job.Plugins)
		}
	}
	return formats
}

func (t *text) scalar(s *sql.CreateFunction) func(args []*column.Vector, row int, out *column.Vector) error {
	i := slices.IndexFunc(t.job.Plugins, func(p *plugins.Plugin) bool {
		return strings.HasPrefix(p.Meaning, plugins.FunctionMeaning(s.Code.Text, s.Signature)) && p.Function.Aggregate == nil
	})
	return t.job.Plugins[i].Function.Scalar
}
