package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/lookup"
	"github.com/blinklist/blinklist/internal/sql"
)

// LookupPrefix starts the options that are the planner's, and no connector's.
const LookupPrefix = "lookup."

// Lookup is one way in which a job reads a lookup table: whole, or by some keys.
type Lookup struct {
	// ID changes with the job's name, the table's name and columns, and the Keys. It doesn't with the table's options.
	ID    uint64
	Table *Table
	// Whole is nil unless the table is cached whole. Keys, in its Payload, are nil if it is.
	Whole *lookup.Whole
	Keys  []int
	LookupOptions
	// Fetch, if it is set before the job runs, answers keys at once, as fetch.Client does. Otherwise rows wait for their answers.
	Fetch func(keys []string) []string
}

// LookupOptions say how a table is read. A lifetime of zero has no end.
type LookupOptions struct {
	Cache                   string // NONE, PARTIAL or FULL
	Retries, Partitions     int
	Timeout, ReloadInterval time.Duration

	MaxRows                             int
	AfterWrite, AfterAccess, MissingTTL time.Duration
	CachesMissing                       bool
}

// KeyFields returns the columns that rows are fetched by.
func (l *Lookup) KeyFields() (keys []column.Field) {
	for _, i := range l.Keys {
		keys = append(keys, l.Table.Payload[i])
	}
	return keys
}

// AnswerType is that of the rows which one key has.
func (l *Lookup) AnswerType() column.Type {
	return column.ArrayOf(column.Type{Kind: column.Row, Fields: l.Table.Columns})
}

// NewLookup checks a table's options for lookups.
func NewLookup(job string, t *Table, keys []int) (_ *Lookup, err error) {
	l := &Lookup{Table: t, Keys: keys}
	if l.LookupOptions, err = t.lookupOptions(); err != nil {
		return nil, err
	}
	if len(t.Metadata) > 0 {
		return nil, t.OptionError("", t.Name+" is looked up, so it can't have metadata columns", "remove them")
	}
	if l.Cache == "FULL" {
		l.Whole, l.Keys = lookup.NewWhole(t.Name, t.Columns), nil
	}
	// Gateways and the cloud must agree on it across releases, so it has no expression's ID.
	l.ID = column.HashKey(fmt.Appendf(nil, "%q %q %v %v", job, t.Name, t.Columns, l.Keys))
	return l, nil
}

// MonitorOption makes a table of files a stream, which follows them as they grow.
const MonitorOption = "source.monitor-interval"

func (t *Table) isFile() bool {
	_, followed := t.Options[MonitorOption]
	return t.Options["connector"] == "filesystem" && !followed
}

// Ends reports whether a source has a last row.
func (t *Table) Ends() bool { return t.isFile() }

// lookupOption is one option, with the cache that it needs, if any. read returns what is expected if the value is wrong.
type lookupOption struct {
	cache string
	read  func(value string) (expected string)
}

func (t *Table) lookupOptions() (LookupOptions, error) {
	o := LookupOptions{Cache: "NONE", Retries: 3, Partitions: 8, Timeout: 30 * time.Second, ReloadInterval: time.Minute, MaxRows: 100_000, CachesMissing: true}
	if t.isFile() {
		o.Cache, o.Retries, o.Timeout = "FULL", 0, longestDuration
	}
	known := o.readers()
	// lookup.cache sorts before the options that depend on it.
	for _, key := range slices.Sorted(maps.Keys(t.Options)) {
		switch option, isKnown := known[strings.TrimPrefix(key, LookupPrefix)]; {
		case !strings.HasPrefix(key, LookupPrefix):
		case !isKnown:
			var names []string
			for _, name := range slices.Sorted(maps.Keys(known)) {
				names = append(names, LookupPrefix+name)
			}
			return o, t.OptionError(key, fmt.Sprintf("unknown option '%s'", key), sql.Choices(key, "options of lookups", names))
		case option.cache != "" && option.cache != o.Cache:
			return o, t.OptionError(key, fmt.Sprintf("option '%s' has no effect with the cache %s", key, o.Cache),
				fmt.Sprintf("set 'lookup.cache' = '%s', or remove it", option.cache))
		default:
			if expected := option.read(t.Options[key]); expected != "" {
				return o, t.OptionError(key, fmt.Sprintf("option '%s' has a wrong value", key), "expected "+expected)
			}
		}
	}
	if o.MissingTTL == 0 {
		o.MissingTTL = o.AfterWrite
	}
	return o, nil
}

func (o *LookupOptions) readers() map[string]lookupOption {
	word := func(set func(string), words ...string) func(string) string {
		return func(value string) string {
			if set(strings.ToUpper(value)); !slices.Contains(words, strings.ToUpper(value)) {
				return "'" + strings.Join(words, "' or '") + "'"
			}
			return ""
		}
	}
	number := func(into *int, least, most int) func(string) string {
		return func(value string) string {
			n, err := strconv.Atoi(value)
			if *into = n; err != nil || n < least || n > most {
				return fmt.Sprintf("a number from %d to %d", least, most)
			}
			return ""
		}
	}
	duration := func(into *time.Duration, least time.Duration) func(string) string {
		return func(value string) string {
			d, ok := ParseDuration(value)
			if *into = d; !ok || d < least {
				return "a duration such as '10 min', of at least " + spell(least.Microseconds())
			}
			return ""
		}
	}
	return map[string]lookupOption{
		"cache":                                  {"", word(func(w string) { o.Cache = w }, "NONE", "PARTIAL", "FULL")},
		"max-retries":                            {"", number(&o.Retries, 0, 100)},
		"timeout":                                {"", duration(&o.Timeout, time.Millisecond)},
		"partitions":                             {"", number(&o.Partitions, 1, 256)},
		"full-cache.reload-strategy":             {"FULL", word(func(string) {}, "PERIODIC")},
		"full-cache.periodic-reload.interval":    {"FULL", duration(&o.ReloadInterval, time.Second)},
		"partial-cache.max-rows":                 {"PARTIAL", number(&o.MaxRows, 1, 100_000_000)},
		"partial-cache.expire-after-write":       {"PARTIAL", duration(&o.AfterWrite, time.Millisecond)},
		"partial-cache.expire-after-access":      {"PARTIAL", duration(&o.AfterAccess, time.Millisecond)},
		"partial-cache.cache-missing-key":        {"PARTIAL", word(func(w string) { o.CachesMissing = w == "TRUE" }, "TRUE", "FALSE")},
		"partial-cache.expire-missing-key-after": {"PARTIAL", duration(&o.MissingTTL, time.Millisecond)},
	}
}
