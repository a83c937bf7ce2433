package report

import (
	"fmt"
	"io"
	"strings"
)

// These keep the summary to about a screen.
const (
	textBreaches    = 3
	textDetailLines = 6
	textViews       = 8
	textGateways    = 5
	textNotes       = 6
	textNameCells   = 20
)

// WriteText writes the summary of one run for a terminal.
func WriteText(w io.Writer, r *Result) error {
	var s screen
	s.verdict(r)
	s.views(r.Views)
	s.gateways(r)
	notes, more := first(r.Notes, textNotes)
	if len(notes) > 0 {
		s.blank()
	}
	for _, note := range notes {
		s.paragraph("Note: ", note)
	}
	s.leftOut("", more, "note")
	return s.flush(w)
}

func (r *Result) verdict() (word, reason string) {
	switch {
	case r.Passed:
		return "PASSED", "no guarantee was broken"
	case len(r.Breaches) == 0:
		return "FAILED", "the run did not finish"
	}
	return "FAILED", counted(len(r.Breaches), "breach")
}

// outline says what was simulated.
func (r *Result) outline() string {
	healing := ""
	if r.Healing > 0 {
		healing = " and " + span(r.Healing) + " of healing"
	}
	return fmt.Sprintf("%s, %s, %s of data%s", counted(len(r.Gateways), "gateway"), counted(len(r.Faults), "fault"), span(r.Duration), healing)
}

// method says how it was simulated.
func (r *Result) method() string {
	stores := "stores in memory"
	if r.Stores == realStores {
		stores = "real stores"
	}
	return fmt.Sprintf("Seed %d, %s, run in %s", r.Seed, stores, span(r.Elapsed))
}

const realStores = "real"

func (b *Breach) heading() string { return `Breach of "` + b.Guarantee + `" at ` + moment(b.At) }

func (v *View) judgement() string {
	text := "judged " + v.Judged
	if v.Judged == "not" {
		text = "not judged"
	}
	if v.Why != "" {
		text += ": " + v.Why
	}
	return text
}

func (s *screen) verdict(r *Result) {
	word, reason := r.verdict()
	s.paragraph(word+"  ", r.Scenario+": "+reason)
	breaches, more := first(r.Breaches, textBreaches)
	for _, breach := range breaches {
		s.blank()
		s.paragraph("  ", breach.heading())
		for _, line := range clipLines(breach.Detail, textDetailLines, 3*screenWidth) {
			s.paragraph("    ", line)
		}
	}
	s.leftOut("  ", more, "breach")
	s.blank()
	s.paragraph("", r.outline()+".")
	s.paragraph("", r.method()+".")
	s.command("Replay: ", r.Replay)
}

func (s *screen) views(all []View) {
	views, more := first(all, textViews)
	if len(views) == 0 {
		return
	}
	rows := [][]string{{"view", "rows", "incomplete", "judged"}}
	for _, v := range views {
		name := clip(v.Name, textNameCells)
		if v.Alert {
			name += " (alert)"
		} else if v.Sink {
			name += " (sink)"
		}
		rows = append(rows, []string{name, number(v.Rows), number(v.Incomplete), clip(v.Judged, textNameCells)})
	}
	s.blank()
	s.table(rows, 2)
	s.leftOut("", more, "view")
	for _, v := range views {
		if v.Why != "" {
			s.paragraph("", clip(v.Name, textNameCells)+" is "+v.judgement()+".")
		}
	}
}

// gateways takes two tables, as one would be too wide.
func (s *screen) gateways(r *Result) {
	if len(r.Gateways) == 0 {
		return
	}
	all, picks := total(r.Gateways), worst(r, textGateways)
	shown := len(picks)
	if len(r.Gateways) > 1 {
		picks = append([]pick{{Gateway: &all}}, picks...)
	}
	for _, measures := range [][]measure{linkMeasures, waitMeasures} {
		rows := [][]string{{"gateway"}}
		for _, p := range picks {
			rows = append(rows, []string{clip(p.Name, textNameCells)})
		}
		for _, m := range measures {
			rows[0] = append(rows[0], m.Title)
			for i, p := range picks {
				rows[i+1] = append(rows[i+1], m.cell(p.Gateway))
			}
		}
		s.blank()
		s.table(rows, len(measures))
	}
	if shown > 0 && shown < len(r.Gateways) {
		s.paragraph("", fmt.Sprintf("Of %s gateways, these %d fared worst. %s", number(len(r.Gateways)), shown, totalExplained))
	}
	if sentences := losses(&all); len(sentences) > 0 {
		s.blank()
		s.paragraph("", strings.Join(sentences, " "))
	}
}

func (s *screen) leftOut(lead string, n int, noun string) {
	if n > 0 {
		s.paragraph(lead, "and "+counted(n, "more "+noun))
	}
}
