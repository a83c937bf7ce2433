package reference

import (
	"fmt"
	"slices"
	"time"
)

// isWrittenByCloud follows docs/sinks.md. Replies count too, as the cloud computes them.
func (t *Table) isWrittenByCloud() bool {
	place, set := t.Options["runs-on"]
	_, replies := t.Options["gateway.column"]
	return replies || place == "cloud" || !set && t.Options["connector"] != "mqtt"
}

// EmitsEarly reports whether the view has EMIT WHEN, so that a row may be appended before it is final.
func (v *View) EmitsEarly() bool { return v.early }

// JudgeFinal is Judge for rows that are appended once a watermark has made them final.
func (a *Answer) JudgeFinal(got []Result, watermark time.Time) string {
	if a.view != nil && a.view.early {
		if lacked := a.Unsent(got, watermark); lacked != "" {
			return "got no row for the wanted " + lacked
		}
		return ""
	}
	return a.judge(got, func(row wanted) (bool, bool) { return true, row.required && row.until <= watermark.UnixMicro() })
}

// JudgeByKey is Judge for a destination that has one row of each key. Of windows that share a key, that is the
// latest. Where it forgets, the cloud may have lost sight of the older ones by the time that the latest is retracted.
func (a *Answer) JudgeByKey(got []Result, forgets bool) string {
	if a.Undecided != "" {
		return ""
	}
	keyOf := func(cells []any) []any { return mapped(a.view.Key, func(i int) any { return cells[i] }) }
	required, counts := map[string]wanted{}, map[string]int{}
	for _, row := range a.rows {
		key := canonical(keyOf(row.cells))
		counts[key]++
		if other, seen := required[key]; row.required && !inDoubt(keyOf(row.cells)) && (!seen || row.until > other.until) {
			required[key] = row
		}
	}
	mayBeForgotten := func(key string) bool { return counts[key] > 1 && forgets }
	problem := a.judge(got, func(row wanted) (allowed, _ bool) {
		latest, known := required[canonical(keyOf(row.cells))]
		return !known || !a.view.Windowed || row.until >= latest.until, false
	})
	for _, result := range got {
		delete(required, canonical(keyOf(result.cells)))
	}
	for key, row := range required {
		if problem == "" && !mayBeForgotten(key) {
			problem = fmt.Sprintf("got %d rows, with none for the key of the wanted %s", len(got), a.view.show(row.cells))
		}
	}
	return problem
}

// Undoubted shows a result that the answer has for certain, and that none of its doubtful rows may be. It returns "" if there is none.
func (a *Answer) Undoubted(results []Result) string {
	doubtful := *a
	doubtful.rows = slices.DeleteFunc(slices.Clone(a.rows), func(row wanted) bool { return row.required && !inDoubt(row.cells) })
	if a.Undecided != "" || a.view.early {
		return ""
	}
	return doubtful.stranger(results)
}
