package judge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// LedgerPlan is what the product says of a text's ledger.
type LedgerPlan struct {
	// Streams has one for each of the reference's.
	Streams []StreamPlan
	// Readers has, by name, those of the views and INSERTs that read it.
	Readers map[string]Plan
}

// StreamPlan is that of a stream. Its Meaning stays the same for as long as its events and its view of results do.
type StreamPlan struct {
	Meaning string
	// Event has, for each of the event's values, how to select it from the results.
	Event []string
}

// audit follows the history of the job's ledger. That each event is in it once is judged as for any view, of the stream's SELECT.
type audit struct {
	*Judge
	// whyNot is set if the history can't be followed.
	whyNot string
	// books has each state that a serial replay can have reached, or is nil if a function is unknown. There is
	// one, unless an event came under either of two versions, and its result doesn't tell which.
	books []reference.Books
	// history has each transaction as it was first seen.
	history []transaction
	// latest has, for each gateway, the last times at which it can have taken one of its events so far.
	latest map[*Logbook]*taking
	// readers are described as they were last judged.
	readers map[string]report.View
}

type transaction struct {
	Number    int
	Gateway   string
	Committed bool
	Reason    string
	Event     json.RawMessage
	Result    json.RawMessage

	stream int
	line   []byte
}

type taking struct {
	sent      time.Duration
	published map[string]time.Duration // by table
}

// newAudit adds the streams to each text's views, unless they differ.
func newAudit(j *Judge) *audit {
	a, first := &audit{Judge: j, books: []reference.Books{{}}, latest: map[*Logbook]*taking{}, readers: map[string]report.View{}}, j.Texts[0]
	for _, text := range j.Texts {
		if !slices.EqualFunc(text.Ledger.Streams, first.Ledger.Streams, func(a, b StreamPlan) bool { return a.Meaning == b.Meaning }) {
			a.whyNot = "its streams change"
		}
		if slices.ContainsFunc(text.Job.Ledger.Functions, func(function string) bool { return !reference.KnowsTransaction(function) }) {
			a.books = nil
		}
	}
	if a.whyNot == "" && len(first.Ledger.Streams) > 0 && j.Settings.ViewTTL < 30*24*time.Hour {
		a.whyNot = "its results may expire"
	}
	for _, text := range j.Texts {
		for i := 0; i < len(text.Ledger.Streams) && a.whyNot == ""; i++ {
			stream := text.Job.Ledger.Streams[i]
			text.Job.Views, text.Plans = append(text.Job.Views, stream), append(text.Plans, Plan{Query: stream.Name, Meaning: text.Ledger.Streams[i].Meaning})
		}
	}
	return a
}

func (a *audit) text() *Text {
	if a.versions == nil {
		return a.Texts[0]
	}
	return a.versions[a.inForce-1].Text
}

// columnsOf returns what to select of a view, which is all unless it is a stream.
func (a *audit) columnsOf(v *reference.View) string {
	i := slices.Index(a.text().Job.Ledger.Streams, v)
	if i < 0 {
		return "*"
	}
	var items []string
	for n, value := range a.text().Ledger.Streams[i].Event {
		items = append(items, value+" AS "+quoted(v.Columns[n]))
	}
	return strings.Join(items, ", ")
}

func quoted(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// check takes in the new transactions. It looks again at the last one before them, or at all.
func (a *audit) check(all bool) error {
	if a.whyNot != "" || len(a.text().Ledger.Streams) == 0 {
		return nil
	}
	from := max(1, len(a.history))
	if all {
		from = 1
	}
	shown, err := a.read(from)
	if err != nil {
		return fmt.Errorf("reading the ledger's results: %w", err)
	}
	for i, t := range shown {
		switch {
		case t.Number != from+i:
			a.Breach(report.Serializable, "the history has transaction %d where %d belongs", t.Number, from+i)
			return nil
		case t.Number > len(a.history):
			a.history = append(a.history, t)
			err = cmp.Or(err, a.admit(t))
		case !bytes.Equal(t.line, a.history[t.Number-1].line):
			a.Breach(report.Serializable, "the history has changed: it had %s, and has %s", a.history[t.Number-1].line, t.line)
			return nil
		}
	}
	if last := from - 1 + len(shown); last < len(a.history) {
		a.Breach(report.Serializable, "the history has changed: it had %d transactions, and has %d", len(a.history), last)
	}
	return cmp.Or(err, a.checkTables(), a.checkReaders(all, false))
}

func (a *audit) read(from int) (shown []transaction, err error) {
	for i, stream := range a.text().Job.Ledger.Streams {
		text, err := a.Query(fmt.Sprintf("SELECT * FROM %s WHERE number >= %d", quoted(stream.Name), from))
		for line := range bytes.Lines(text) {
			t := transaction{stream: i, line: bytes.TrimSpace(line)}
			err, shown = cmp.Or(err, json.Unmarshal(line, &t)), append(shown, t)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(shown, func(a, b transaction) int { return cmp.Compare(a.Number, b.Number) })
	return shown, nil
}

func (a *audit) admit(t transaction) error {
	sources, err := a.sourcesOf(t)
	if err != nil {
		return err
	}
	if len(sources) == 0 {
		a.Breach(report.CountedOnce, "no message of its gateway gives the event of %s", t.line)
		return nil
	}
	if len(sources) == 1 {
		a.checkOrder(t, sources[0])
	}
	return a.replay(t, sources)
}

// sourcesOf returns the deliveries that may have brought a transaction's event.
func (a *audit) sourcesOf(t transaction) (sources []*delivery, err error) {
	stream := a.text().Job.Ledger.Streams[t.stream]
	row, err := renamed(t.Event, stream.Columns, a.text().Ledger.Streams[t.stream].Event)
	if err != nil {
		return nil, err
	}
	event, err := stream.Parse(row)
	v := a.current[slices.IndexFunc(a.current, func(v *view) bool { return v.View == stream })]
	if stream.Unjudged != "" || stream.Composite || stream.ReadsArrival { // then any will do
		return []*delivery{nil, nil}, err
	}
	for i := 0; v.places[event.Identity] != nil && i < len(v.places[event.Identity].inputs); i++ {
		if in := v.places[event.Identity].inputs[i]; in.origin.Gateway == t.Gateway && in.sentAt != never {
			sources = append(sources, in.delivery)
		}
	}
	return sources, err
}

// renamed returns an event as a row of its stream's SELECT.
func renamed(event json.RawMessage, columns, selected []string) ([]byte, error) {
	row, fields := map[string]json.RawMessage{columns[0]: event}, map[string]json.RawMessage{}
	if selected[0] != "event" {
		if err := json.Unmarshal(event, &fields); err != nil {
			return nil, err
		}
		for i, name := range columns {
			row[name] = fields[strings.Trim(strings.TrimPrefix(selected[i], "event."), "`")]
		}
	}
	return json.Marshal(row)
}

// checkOrder goes by the order of a table's messages and, between tables, by one being acknowledged before another was sent.
func (a *audit) checkOrder(t transaction, d *delivery) {
	if a.latest[d.Logbook] == nil {
		a.latest[d.Logbook] = &taking{published: map[string]time.Duration{}}
	}
	last := a.latest[d.Logbook]
	if d.published < last.published[d.table.Name] || d.acked < last.sent {
		a.Breach(report.Serializable, "an event of %s is after one that it took later: %s", t.Gateway, t.line)
	}
	last.sent, last.published[d.table.Name] = max(last.sent, d.sentAt), max(last.published[d.table.Name], d.published)
}
