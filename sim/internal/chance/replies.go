package chance

import (
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
)

// replyingShare of the jobs send a view's rows back to gateways.
const replyingShare = 0.25

// replies returns a table of them and its INSERT, or nothing. Rows go to the gateway that they name, or else to the first.
func (w *writer) replies(job *plan.Job) (text string) {
	views := slices.DeleteFunc(slices.Clone(job.Queries), func(q *plan.Query) bool { return q.Kind != plan.View || q.Owner != nil })
	if len(views) == 0 || !w.odds(replyingShare) {
		return ""
	}
	q, addressee := pick(w, views...), "'a'"
	if slices.ContainsFunc(q.Columns, func(f column.Field) bool { return f.Name == "gateway" && f.Type.Kind == column.String }) {
		addressee = "COALESCE(gateway, 'a')"
	}
	options := "'connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'back/{one}', 'gateway.column' = 'one'" + pick(w, "", "", ", 'priority' = 'true'")
	renamed := strings.NewReplacer(q.Name+"_out", q.Name+"_back", "(one INT", "(one STRING", "SELECT 1,", "SELECT "+addressee+",")
	if text = renamed.Replace(w.sink(q, options, false)); w.odds(0.5) || !appends(job.Text+text) {
		text = renamed.Replace(w.sink(q, options, true))
	}
	return text
}
