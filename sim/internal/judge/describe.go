package judge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

const sampleRows = 8

func (v *view) describe() report.View {
	described := report.View{Name: v.Name, Alert: v.Alert, Sink: v.Sink, Judged: "exactly", Rows: len(v.last), Columns: v.Columns}
	if why := v.whyNot(); why != "" {
		described.Judged, described.Why = "not", why
	} else if v.gone && !v.Sink && !v.Alert {
		described.Judged, described.Why = "in bounds", "it was deleted before the end, and was judged until then"
	} else if v.byTotals() {
		described.Judged, described.Why = "by totals", "it reads arrival times, which only the gateway knows"
	} else if a := v.verdict; a != nil && a.Undecided != "" {
		described.Judged, described.Why = "not", a.Undecided
	} else if a != nil && a.Doubtful > 0 {
		described.Judged, described.Why = "in bounds", fmt.Sprintf("%d of the %d rows that it may have depend on ties, timers, lost rows or changed lookups", a.Doubtful, a.Rows)
	}
	if v.marked && !v.Alert {
		described.Columns = append(v.Columns[:len(v.Columns):len(v.Columns)], "_complete", "_missing")
		for _, text := range v.last {
			if !bytes.HasSuffix(text, []byte(`"_missing":[]}`+"\n")) {
				described.Incomplete++
			}
		}
	}
	if v.Completes {
		described.Columns = append(slices.Clip(v.Columns), "_complete")
		described.Incomplete = len(slices.DeleteFunc(slices.Clone(v.got), func(row reference.Result) bool { return row.Complete }))
	}
	for _, text := range v.last[max(0, len(v.last)-sampleRows):] {
		described.Sample = append(described.Sample, cells(text, described.Columns))
	}
	return described
}

// cells gives a JSON object's values as text, with all their digits.
func cells(object []byte, columns []string) []string {
	var values map[string]json.RawMessage
	_ = json.Unmarshal(object, &values) // what is no object has empty cells
	row := make([]string, len(columns))
	for i, name := range columns {
		if row[i] = string(values[name]); len(row[i]) > 0 && row[i][0] == '"' {
			_ = json.Unmarshal(values[name], &row[i]) // it was read as a string above
		}
	}
	return row
}
