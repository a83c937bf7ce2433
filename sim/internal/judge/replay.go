package judge

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// replay runs a transaction by the function of a version under which its gateway took it.
func (a *audit) replay(t transaction, sources []*delivery) (err error) {
	var reached []reference.Books
	var want reference.Outcome
	for _, books := range a.books {
		for _, function := range a.functionsFor(t, sources) {
			if want, err = books.Run(function, t.Event); err != nil {
				return err
			}
			fits := t.Committed == (want.Reason == "") && strings.Contains(t.Reason, want.Reason) && (!t.Committed || string(t.Result) == fmt.Sprint(want.Result))
			if fits && !slices.ContainsFunc(reached, func(other reference.Books) bool { return maps.Equal(other, want.After) }) {
				reached = append(reached, want.After)
			}
		}
	}
	if a.books != nil && reached == nil {
		a.Breach(report.Serializable, "a serial replay gives %q for %s", cmp.Or(want.Reason, fmt.Sprint(want.Result)), t.line)
	}
	a.books = reached
	return nil
}

func (a *audit) functionsFor(t transaction, sources []*delivery) (functions []string) {
	texts := a.Texts
	if a.versions != nil && sources[0] != nil {
		texts = nil
		for _, d := range sources {
			for _, run := range d.runs {
				texts = append(texts, a.ledgerTextOf(run))
			}
		}
	}
	for _, text := range texts {
		functions = append(functions, text.Job.Ledger.Functions[t.stream])
	}
	return slices.Compact(slices.Sorted(slices.Values(functions)))
}

// ledgerTextOf returns the text whose ledger a gateway has. On trial, that is still the one in force.
func (a *audit) ledgerTextOf(run Run) *Text {
	number := max(1, run.Version)
	for run.OnTrial && (number == run.Version || a.versions[number-1].State == "rolled back") {
		number--
	}
	return a.versions[number-1].Text
}

func (a *audit) checkTables() error {
	var rows []byte
	for i := 0; i < len(a.text().Job.Ledger.Tables) && a.books != nil; i++ {
		text, err := a.Query("SELECT * FROM " + quoted(a.text().Job.Ledger.Tables[i].Name))
		if rows = append(rows, text...); err != nil {
			return fmt.Errorf("reading the ledger's tables: %w", err)
		}
	}
	problem := ""
	fitting := slices.DeleteFunc(slices.Clone(a.books), func(books reference.Books) bool {
		problem = books.Object(rows)
		return problem != ""
	})
	if len(fitting) == 0 && problem != "" {
		a.Breach(report.Serializable, "after transaction %d, %s", len(a.history), problem)
	}
	if a.books = nil; len(fitting) > 0 {
		a.books = fitting
	}
	return nil
}

// checkReaders holds the views of the ledger's tables to them, with all those of its results too, and at the end the sinks.
func (a *audit) checkReaders(all, ended bool) error {
	text := a.text()
	for _, reader := range text.Job.Ledger.Readers {
		p := text.Ledger.Readers[reader.Name]
		ofResults := slices.ContainsFunc(reader.Tables, func(t *reference.Table) bool { return slices.Contains(text.Job.Ledger.Results, t) })
		v := &view{View: reader, life: &life{}, Name: reader.Name, judge: a.Judge, plan: p}
		if (ofResults || reader.Sink) && slices.ContainsFunc(a.Texts, func(other *Text) bool { return other.Ledger.Readers[reader.Name] != p }) {
			v.unfit = "it changes, and reads the ledger's results or is a sink"
		} else if reader.Sink && p.Destination == "" || p.Dated {
			v.unfit = "it reads the ledger, and is a reply or goes by time"
		}
		if v.whyNot() == "" && (reader.Sink && ended || !reader.Sink && (all || !ofResults)) {
			if err := a.checkReader(v); err != nil {
				return fmt.Errorf("reading %s: %w", v.Name, err)
			}
		}
		a.readers[v.Name] = v.describe()
	}
	return nil
}

func (a *audit) checkReader(v *view) error {
	facts := reference.Facts{Sure: map[*reference.Table][]reference.Row{}, Budget: mostSteps}
	for _, table := range v.Tables {
		reader, err := table.NewReader(reference.Origin{})
		if err != nil {
			return err
		}
		text, err := a.Query("SELECT * FROM " + quoted(table.Name))
		for line := range bytes.Lines(text) {
			rows, _ := reader.Read("", line, time.Time{}) // a row that is missed shows as a difference
			facts.Sure[table] = append(facts.Sure[table], rows...)
		}
		if err != nil {
			return err
		}
	}
	if err := a.readReader(v); err != nil {
		return err
	}
	v.verdict = v.Evaluate(facts)
	if problem := v.verdict.Judge(v.got); problem != "" {
		a.Breach(report.Serializable, "%s doesn't follow the ledger: %s", v.Name, problem)
	}
	return nil
}

func (a *audit) readReader(v *view) error {
	if v.Sink {
		return v.readSink()
	}
	text, err := a.Query("SELECT * FROM " + quoted(v.Name))
	for line := range bytes.Lines(text) {
		row, unreadable := v.Parse(line)
		v.last, v.got, err = append(v.last, line), append(v.got, row), cmp.Or(err, unreadable)
	}
	return err
}

// close judges the sinks.
func (a *audit) close() {
	if a.whyNot == "" {
		if err := a.checkReaders(true, true); err != nil {
			a.Breach(report.Serializable, "%v", err)
		}
	}
}

// describe returns the ledger's history, and then its readers.
func (a *audit) describe() []report.View {
	described := report.View{Name: "the ledger", Judged: "exactly", Rows: len(a.history), Columns: []string{"number", "gateway", "committed", "result", "reason"}}
	switch {
	case a.whyNot != "":
		described.Judged, described.Why = "not", a.whyNot
	case len(a.text().Ledger.Streams) == 0:
		return nil
	case a.books == nil:
		described.Judged, described.Why = "in bounds", "its numbers, its order and its events were judged, but its results could not be replayed"
	}
	for _, t := range a.history[max(0, len(a.history)-sampleRows):] {
		described.Sample = append(described.Sample, cells(t.line, described.Columns))
	}
	views := []report.View{described}
	for _, name := range slices.Sorted(maps.Keys(a.readers)) {
		views = append(views, a.readers[name])
	}
	return views
}
