package reference_test

import (
	"log/slog"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/filesystem"
	"github.com/blinklist/blinklist/connectors/postgres"
	"github.com/blinklist/blinklist/connectors/rest"
	"github.com/blinklist/blinklist/internal/lookup"
	"github.com/blinklist/blinklist/internal/lookup/fetch"
	"github.com/blinklist/blinklist/sim/internal/randomjob"
	"github.com/blinklist/blinklist/sim/internal/scenario"
	"github.com/blinklist/blinklist/sim/internal/standin"
)

// fill gives the lookup tables to both sides. The engine gets its answers at once, as in `blinklist run`.
func (t trial) fill(lookups []randomjob.Lookup) {
	if lookups == nil {
		return
	}
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	given := &scenario.Scenario{}
	for _, l := range lookups {
		given.Tables = append(given.Tables, scenario.Table{Name: l.Name, Versions: []scenario.TableVersion{{Rows: l.Rows}}})
	}
	tables, err := standin.Load(given, t.engine.Lookups, t.TempDir())
	must(err)
	for name, table := range tables {
		must(t.Lookups[name].Fill(table.Versions...))
	}
	set := connectors.Set{Connectors: []connectors.Connector{filesystem.Connector(), postgres.Connector(), rest.Connector()}, Formats: offered.Formats}
	found, err := fetch.Find(tables.Serve(set, func() time.Duration { return 0 }), t.engine.Lookups...)
	must(err)
	machine := fetch.Machine{Env: standin.Env, Log: slog.Default(), Skipped: func(string, string) {}}
	for _, table := range found {
		if table.Whole != nil {
			snapshot, err := table.Load(t.Context(), machine, lookup.MaxSyncedBytes)
			must(err)
			table.Whole.Set(snapshot)
			continue
		}
		client, err := table.NewClient(machine)
		must(err)
		table.Fetch = func(keys []string) []string {
			answers, err := client.Get(t.Context(), keys)
			must(err)
			return answers
		}
	}
}
