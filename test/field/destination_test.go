package field

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/blinklist/blinklist/connectors"
)

// destination is a database beside the cloud. Each of its tables stores a position with its rows.
type destination struct {
	mutex  sync.Mutex
	tables map[string]*destinationTable
}

type destinationTable struct {
	down bool
	// stuckOn is a row's text. A write that starts with it fails, as if the table were down.
	stuckOn string
	// unanswered writes take effect, and then fail.
	unanswered int
	positions  map[string]int64
	appended   []string
	byKey      map[string]string
	// writes has the IDs of each write's first and last row.
	writes []string
}

func (d *destination) with(table string, do func(*destinationTable)) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.tables == nil {
		d.tables = map[string]*destinationTable{}
	}
	if d.tables[table] == nil {
		d.tables[table] = &destinationTable{positions: map[string]int64{}, byKey: map[string]string{}}
	}
	do(d.tables[table])
}

func (d *destination) setDown(table string, down bool) {
	d.with(table, func(t *destinationTable) { t.down = down })
}

// rows returns those that were appended in their order, or else those with a key in the order of their text.
func (d *destination) rows(table string) (rows []string) {
	d.with(table, func(t *destinationTable) { rows = slices.Concat(t.appended, slices.Sorted(maps.Values(t.byKey))) })
	return rows
}

func (f *fleet) awaitRows(table, want string) {
	f.t.Helper()
	f.until(func() string { return f.lacksRows(table, want) })
}

func (f *fleet) lacksRows(table, want string) string {
	if got := strings.Join(f.destination.rows(table), "; "); got != want {
		return fmt.Sprintf("the table %s\n got: %.2000s\nwant: %.2000s", table, got, want)
	}
	return ""
}

// settleRows waits for a table's rows, and then makes sure that nothing more comes to change them.
func (f *fleet) settleRows(table, want string) {
	f.t.Helper()
	f.awaitRows(table, want)
	if f.pass(patience); f.lacksRows(table, want) != "" {
		f.t.Fatal(f.lacksRows(table, want))
	}
}

func (d *destination) connector() connectors.Connector {
	return connectors.Connector{Name: "database", Sink: &connectors.SinkSpec{
		Options: []connectors.Option{{Name: "table", Required: true}, {Name: "wait"}}, Appends: true, Upserts: true,
		Guarantee: func(connectors.Config) (string, error) { return "exactly once", nil },
		New:       func(config connectors.Config) (connectors.Sink, error) { return destinationSink{d, config}, nil },
	}}
}

type destinationSink struct {
	*destination
	connectors.Config
}

func (s destinationSink) Gather() (time.Duration, int) {
	wait, _ := time.ParseDuration(s.Options["wait"])
	return wait, 1 << 20
}

func (s destinationSink) Write(_ context.Context, rows []connectors.Row) (refused []connectors.Refusal, err error) {
	s.with(s.Options["table"], func(t *destinationTable) {
		if t.writes = append(t.writes, rows[0].ID+"-"+rows[len(rows)-1].ID); t.down || t.stuckOn == spellValues(rows[0].Values) && t.stuckOn != "" {
			err = errors.New("connection refused")
			return
		}
		for i, row := range rows {
			switch text := spellValues(row.Values); {
			case strings.Contains(text, "poison"):
				refused = append(refused, connectors.Refusal{Row: i, Reason: "it breaks a constraint"})
			case row.Number <= t.positions[s.Identity]:
			case row.Change == connectors.Deleted:
				delete(t.byKey, string(row.Key))
			case row.Key != nil:
				t.byKey[string(row.Key)] = text
			default:
				t.appended = append(t.appended, text)
			}
		}
		if t.positions[s.Identity] = rows[len(rows)-1].Number; t.unanswered > 0 {
			t.unanswered, err = t.unanswered-1, errors.New("connection reset")
		}
	})
	return refused, err
}

func (destinationSink) Close() error { return nil }

// spellValues gives a time as its minute, and leaves out NULLs.
func spellValues(values []any) string {
	var texts []string
	for _, value := range values {
		if at, is := value.(time.Time); is {
			value = at.Minute()
		}
		if value != nil {
			texts = append(texts, fmt.Sprint(value))
		}
	}
	return strings.Join(texts, ",")
}
