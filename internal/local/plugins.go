package local

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/wiring"
)

// compileWithModules reads the job's modules from the folder of its file, and starts them.
func compileWithModules(offered connectors.Set, file, text string) (*wiring.Job, error) {
	text, files, err := plugins.Read(file, text, plugins.Beside(file))
	if err != nil {
		return nil, err
	}
	job, err := wiring.Compile(offered, file, text)
	if err != nil {
		return nil, err
	}
	return job, files.Try(job.Plugins)
}

func explainPlugins(text *strings.Builder, all []*plugins.Plugin) {
	for _, p := range all {
		fmt.Fprintf(text, "\nplug-in %s, with %s of memory and %d steps for each call\n  %-9s%s, whose SHA-256 is %s\n",
			p.Name, humanize.IBytes(uint64(p.MemoryBytes)), p.Steps, "module", p.Path, p.Hash)
	}
	if len(all) > 0 {
		fmt.Fprintf(text, "\nfor its plug-ins, a gateway needs a --memory of at least %s\n", humanize.IBytes(uint64(plugins.LeastBudget(all))))
	}
}
