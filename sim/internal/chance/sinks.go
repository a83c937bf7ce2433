package chance

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// aggregateName is what randomjob calls the columns that are not a group's keys.
var aggregateName = regexp.MustCompile(`^(n|total|mean|twice|a\d+)$`)

// withSinks writes some views to sinks. All but the first are then no longer kept, so the run is hardly dearer.
func (w *writer) withSinks(job string) string {
	planned, err := plan.Compile("random.sql", job)
	plain := w.odds(0.4)
	if err != nil || strings.Contains(job, "CREATE FUNCTION") { // only a worker has the Go code that planning needs
		return job
	}
	w.aside(newSource(xxhash.Sum64String(planned.Text), 0x4e91), func() { job += w.replies(planned) })
	if plain {
		return job
	}
	for _, q := range planned.Queries {
		if q.Kind != plan.View || q.Owner != nil || !w.odds(0.4) {
			continue
		}
		options := "'connector' = 'simulated', 'table' = '" + q.Name + "'" + pick(w, "", "", ", 'wait' = '45s'")
		if made := regexp.MustCompile(`MATERIALIZED VIEW ` + q.Name + `(?: WITH \((.*)\))? AS`).FindStringSubmatch(job); q != planned.Queries[0] {
			job, options = strings.Replace(job, made[0], "VIEW "+q.Name+" AS", 1), strings.TrimSuffix(options+", "+made[1], ", ")
		}
		sink := w.sink(q, options, false)
		if w.odds(0.5) || !appends(job+sink) {
			sink = w.sink(q, options, true)
		}
		job, w.sinks = job+sink, append(w.sinks, q.Name+"_out")
	}
	return job
}

// appends reports whether a job's last INSERT needs no key.
func appends(job string) bool {
	planned, err := plan.Compile("random.sql", job)
	if err != nil {
		return false
	}
	last := planned.Queries[len(planned.Queries)-1].Owner
	return last.Changes() != plan.Updates
}

// sink returns a table for a view's rows, and their INSERT. Now and then its key is too short to tell them apart.
func (w *writer) sink(q *plan.Query, options string, keyed bool) string {
	lines, key, short := []string{"one INT"}, []string{"one"}, w.odds(0.3)
	for _, f := range q.Columns {
		lines = append(lines, fmt.Sprintf("`%s` %s", f.Name, f.Type))
		exact := !slices.Contains([]column.Kind{column.Float, column.Double, column.Array, column.Row}, f.Type.Kind)
		if exact && !aggregateName.MatchString(f.Name) && (!short || w.odds(0.5)) {
			key = append(key, "`"+f.Name+"`")
		}
	}
	if q.Dated() && w.odds(0.7) {
		lines = append(lines, "_complete BOOLEAN")
	}
	if keyed {
		lines = append(lines, "PRIMARY KEY ("+strings.Join(key, ", ")+") NOT ENFORCED")
	}
	return fmt.Sprintf("CREATE TABLE %[1]s_out (%[2]s)\nWITH (%[3]s);\nINSERT INTO %[1]s_out SELECT 1, * FROM %[1]s;\n\n", q.Name, strings.Join(lines, ", "), options)
}

// sinkOutages goes on with the list of faults.
func (w *writer) sinkOutages() {
	for _, name := range w.sinks {
		for range pick(w, 0, 1, 1, 3) {
			at, length := w.moment(), w.between(time.Second, min(w.duration, longestOutage))
			w.fault(pick(w, scenario.SinkDown, scenario.SinkUnanswered), scenario.Cloud, at, "for: "+length.String(), "table: "+name)
			if w.odds(0.3) { // while a write is tried again
				w.kill(scenario.Crash, scenario.Cloud, at+w.between(time.Second, length))
			}
		}
		if w.odds(0.5) { // between a commit and the storing of a write's end
			w.fault(scenario.Crash, scenario.Cloud, w.moment(), w.downtime(), fmt.Sprint("step: ", 1+w.IntN(8)), "in: "+pick(w, "state", "output", scenario.SinksPart))
		}
	}
}
