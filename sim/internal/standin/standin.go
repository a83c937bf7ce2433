// Package standin serves a job's lookup tables and sinks from memory, in place of their files, databases and services.
package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/filesystem"
	"github.com/blinklist/blinklist/internal/lookup/driver"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// maxBytes bounds one table's records, in all its versions.
const maxBytes = 64 << 20

// Tables are by their names in the job.
type Tables map[string]*Table

// Table is what one file, database or service holds in the course of a run.
type Table struct {
	// Versions has the records of each, and since the time at which each begins.
	Versions [][]driver.Record
	since    []time.Duration

	declared *plan.Table
	delay    time.Duration
	// down and hanging count the faults that are on.
	down, hanging atomic.Int32
}

// Load reads each lookup's records: those that the scenario gives, or else those of its own file. It writes to dir.
func Load(s *scenario.Scenario, lookups []*plan.Lookup, dir string) (Tables, error) {
	tables := Tables{}
	for _, l := range lookups {
		tables[l.Table.Name] = &Table{declared: l.Table}
	}
	given := map[string]scenario.Table{}
	for _, entry := range s.Tables {
		if given[entry.Name] = entry; tables[entry.Name] == nil {
			return nil, noSuchTable(s, entry.Line, entry.Name)
		}
	}
	for _, fault := range s.Faults {
		switch {
		case fault.IsOfTables() && fault.Table != "" && tables[fault.Table] == nil:
			return nil, noSuchTable(s, fault.Line, fault.Table)
		case fault.IsOfTables() && len(tables) == 0:
			return nil, s.Error(fault.Line, "the job has no lookup table for this fault to strike", "remove it")
		}
	}
	for i, name := range slices.Sorted(maps.Keys(tables)) {
		if err := tables[name].load(s, given[name], filepath.Join(dir, fmt.Sprint("table-", i))); err != nil {
			return nil, err
		}
	}
	return tables, tables.mergeAlike(s)
}

func noSuchTable(s *scenario.Scenario, line int, name string) error {
	return s.Error(line, fmt.Sprintf("the job looks nothing up in a table %.80q", name), "name a table on the right side of a lookup join")
}

// load takes the scenario's entry, which is zero if there is none. It may write to the file scratch.
func (t *Table) load(s *scenario.Scenario, entry scenario.Table, scratch string) error {
	unreadable := func(line int, cause error) error {
		return s.Error(line, fmt.Sprintf("the lookup table %s can't be read: %v", t.declared.Name, cause),
			fmt.Sprintf("give its records, as in `tables: {%s: {file: rows.jsonl}}`", t.declared.Name))
	}
	if t.delay = entry.Delay; entry.Name == "" {
		if t.declared.Options["connector"] != "filesystem" {
			return unreadable(0, errors.New("the simulator reaches no server"))
		}
		entry.Versions = []scenario.TableVersion{{File: t.declared.Options["path"]}}
	}
	size := 0
	for _, version := range entry.Versions {
		if version.File == "" { // a file is split into records as the product does it
			version.File = scratch
			if err := os.WriteFile(scratch, []byte(version.Rows), 0o600); err != nil {
				return unreadable(version.Line, err)
			}
		}
		records, err := t.read(version.File, &size)
		if err != nil {
			return unreadable(version.Line, err)
		}
		t.Versions, t.since = append(t.Versions, records), append(t.since, version.At)
	}
	return nil
}

// read adds the bytes of the records to size.
func (t *Table) read(path string, size *int) (records []driver.Record, err error) {
	options := maps.Clone(t.declared.Options)
	options["path"] = path
	files, err := driver.Of(filesystem.Connector()).NewFetcher(connectors.Config{Options: options}, driver.Request{Columns: t.declared.Payload})
	if err != nil {
		return nil, err
	}
	defer files.Close()
	err = files.Fetch(context.Background(), nil, func(record driver.Record) error {
		if *size += len(record.Payload); *size > maxBytes {
			return fmt.Errorf("it has over %d MiB", maxBytes>>20)
		}
		record.Payload = slices.Clone(record.Payload)
		records = append(records, record)
		return nil
	})
	return records, err
}

// Strike starts a fault of one table, or of all, and returns what ends it.
func (tables Tables) Strike(fault scenario.Fault) (end func()) {
	count := func(by int32) {
		for name, t := range tables {
			switch {
			case fault.Table != "" && fault.Table != name:
			case fault.Kind == scenario.TableHangs:
				t.hanging.Add(by)
			default:
				t.down.Add(by)
			}
		}
	}
	count(1)
	return func() { count(-1) }
}

// address is all that a connector is told of a table, and so what tells it from the others.
func address(connector string, options map[string]string) string {
	options = maps.Clone(options)
	maps.DeleteFunc(options, func(key, _ string) bool {
		return key == "connector" || key == "format" || strings.HasPrefix(key, plan.LookupPrefix)
	})
	return fmt.Sprintf("%s %q", connector, options)
}

func (t *Table) address() string { return address(t.declared.Options["connector"], t.declared.Options) }

// mergeAlike makes one of the tables that have one address, so that a fault of either strikes both.
func (tables Tables) mergeAlike(s *scenario.Scenario) error {
	samePayload := func(a, b driver.Record) bool { return slices.Equal(a.Payload, b.Payload) }
	sameRecords := func(a, b []driver.Record) bool { return slices.EqualFunc(a, b, samePayload) }
	first := map[string]*Table{}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		t := tables[name]
		other := cmp.Or(first[t.address()], t)
		if !slices.EqualFunc(t.Versions, other.Versions, sameRecords) || !slices.Equal(t.since, other.since) {
			return s.Error(0, fmt.Sprintf("the lookup tables %s and %s have the same options, and other records", other.declared.Name, name), "give both the same")
		}
		first[t.address()], tables[name] = other, other
	}
	return nil
}

// Env is the environment for the connectors of Serve. It leaves each ${NAME} as it is written.
func Env(name string) (string, bool) { return "${" + name + "}", true }

// Serve returns the connectors with these tables in place of all their lookups' I/O. Now counts from the data's start.
func (tables Tables) Serve(set connectors.Set, now func() time.Duration) connectors.Set {
	set.Connectors = slices.Clone(set.Connectors)
	for i, real := range set.Connectors {
		if real.Lookup == nil {
			continue
		}
		served := driver.Lookup{Format: driver.Of(real).Format}
		for _, option := range driver.Of(real).Options {
			served.Options = append(served.Options, unlessVariable(option))
		}
		served.NewFetcher = func(config connectors.Config, request driver.Request) (driver.Fetcher, error) {
			if real.Name == "filesystem" && request.Keys != nil {
				return driver.Of(real).NewFetcher(config, request) // which refuses
			}
			for _, name := range slices.Sorted(maps.Keys(tables)) {
				if t := tables[name]; t.address() == address(real.Name, config.Options) {
					return &fetcher{Table: t, now: now, formats: set.Formats, options: config.Options, request: request}, nil
				}
			}
			return nil, errors.New("the scenario has no such table")
		}
		set.Connectors[i].Lookup = served
	}
	return set
}

func unlessVariable(option connectors.Option) connectors.Option {
	if check := option.Check; check != nil {
		option.Check = func(value string) error {
			if strings.Contains(value, "${") {
				return nil
			}
			return check(value)
		}
	}
	return option
}
