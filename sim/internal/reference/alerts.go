package reference

import (
	"slices"
	"time"
)

// Alerts leave at least once, so these take no account of how often a row comes.

// Unsent shows a required row that a watermark has made final and that is not among some alerts, or returns "".
func (a *Answer) Unsent(alerts []Result, watermark time.Time) string {
	sent := map[string]bool{}
	for _, alert := range alerts {
		key := canonical(alert.cells)
		sent[key] = sent[key] || !alert.Retracts
	}
	for _, row := range a.rows {
		fits := func(alert Result) bool { return !alert.Retracts && allows(row.cells, alert.cells) }
		if a.Undecided == "" && row.required && row.until <= watermark.UnixMicro() && !sent[canonical(row.cells)] && !slices.ContainsFunc(alerts, fits) {
			return a.view.show(row.cells)
		}
	}
	return ""
}

// Unfounded shows an alert that is no row of the answer and was never retracted, or returns "".
// With EMIT WHEN none is, as an early alert stands until its window ends.
func (a *Answer) Unfounded(alerts []Result) string {
	if a.Undecided != "" || a.view.early {
		return ""
	}
	retracted := map[string]bool{}
	for _, alert := range alerts {
		if alert.Retracts {
			retracted[canonical(alert.cells)] = true
		}
	}
	return a.stranger(slices.DeleteFunc(slices.Clone(alerts), func(alert Result) bool { return retracted[canonical(alert.cells)] }))
}

// stranger shows a result that no row of the answer allows, or returns "".
func (a *Answer) stranger(results []Result) string {
	needOf := a.finder()
	for _, result := range results {
		if needOf(result.cells, absent-1) == absent {
			return a.view.show(result.cells)
		}
	}
	return ""
}
