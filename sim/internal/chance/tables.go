package chance

import (
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/sim/internal/randomjob"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// longestOutage is several short retentions. A longer one only costs more retries.
const longestOutage = 15 * time.Minute

// tableOutages goes on with the list of faults.
func (w *writer) tableOutages(lookups []randomjob.Lookup) {
	for _, table := range lookups {
		for range pick(w, 0, 1, 1, 3) {
			at, length := w.moment(), w.between(5*time.Second, min(w.duration, longestOutage))
			w.fault(pick(w, scenario.TableDown, scenario.TableHangs), scenario.Cloud, at, "for: "+length.String(), "table: "+table.Name)
			if w.odds(0.3) { // while rows wait
				w.kill(scenario.Crash, scenario.Cloud, at+w.between(time.Second, length))
			}
		}
	}
}

// tables leaves most of them as they are, as a view of one that changes can be judged only in bounds.
func (w *writer) tables(lookups []randomjob.Lookup) {
	if lookups != nil {
		w.line("tables:")
	}
	for _, table := range lookups {
		w.line("  %s:", table.Name)
		w.line("    delay: %s", pick(w, "0s", "20ms", "1s", "8s"))
		if w.block("    ", "rows", table.Rows); w.odds(0.35) {
			w.tableChanges(slices.Collect(strings.Lines(table.Rows)))
		}
	}
}

// tableChanges replaces the same row each time, so that the others stay beyond doubt.
func (w *writer) tableChanges(rows []string) {
	w.line("    changes:")
	for at := w.moment()/2 + time.Second; at < w.duration; at += w.between(w.duration/10, w.duration) {
		rows[0] = randomjob.LookupRow(w.Rand)
		w.line("      - at: %s", at)
		w.block("        ", "rows", strings.Join(rows, ""))
	}
}
