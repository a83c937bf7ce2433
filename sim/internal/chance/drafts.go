package chance

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/plan"
)

// changingShare of the scenarios change their job.
const changingShare = 0.4

var (
	keptView   = regexp.MustCompile(`^CREATE MATERIALIZED VIEW (\w+)(?: WITH \((.*)\))? AS`)
	anyView    = regexp.MustCompile(`^CREATE (?:MATERIALIZED )?VIEW (\w+)`)
	simpleName = regexp.MustCompile(`^(view\d|tally|single)`)
	readings   = regexp.MustCompile(`\breadings\b`)
	eventTime  = regexp.MustCompile(`WATERMARK FOR (\w+)`)
)

// draft is a job that is being edited.
type draft struct {
	statements []statement
	// columns are added to the first table, wide says that its v has a wider type, and sites is the job's label.
	columns, sites string
	wide           bool
	// lookups is how many the job must keep, as the scenario has tables and faults for them.
	revisions, lookups int
}

// statement is one of the job's, with the edits that it has now.
type statement struct {
	text string
	// off leaves an INSERT out, and makes a view a plain one. A filter above zero leaves out some of the readings.
	off      bool
	filter   int
	backfill string
}

// firstDraft returns the job to start with. If it is to change, it gets sinks whose rows can be told to a version, and lacks some queries.
func (w *writer) firstDraft(job string) string {
	if !w.odds(changingShare) {
		return job
	}
	if w.odds(0.6) {
		job += w.tally(eventTime.FindStringSubmatch(job)[1])
	}
	if w.odds(0.4) {
		job += "\nCREATE VIEW single AS SELECT gateway, device, seq, v FROM readings WHERE v > 300;\n" +
			"CREATE TABLE single_out (gateway STRING, device STRING, seq BIGINT, v BIGINT) WITH ('connector' = 'simulated', 'table' = 'single');\n" +
			"INSERT INTO single_out SELECT * FROM single;\n"
	}
	w.draft = &draft{}
	if planned, err := plan.Compile("random.sql", job); err == nil {
		w.draft.lookups = len(planned.Lookups)
	}
	for text := range strings.SplitSeq(job, ";\n") {
		if text = strings.TrimSpace(text); text != "" {
			w.draft.statements = append(w.draft.statements, statement{text: text})
		}
	}
	for range w.IntN(3) { // the scenario's faults name the sinks that it was made with
		w.edit(func(s *statement) bool {
			return w.toggle(s) && !slices.ContainsFunc(w.sinks, func(sink string) bool { return strings.Contains(s.text, sink) })
		})
	}
	return w.draft.String()
}

func (w *writer) tally(time string) string {
	by, window := pick(w, "gateway", "site", "state"), pick(w, "TUMBLE(%s, INTERVAL '20' SECOND)", "TUMBLE(%s, INTERVAL '2' MINUTE)", "HOP(%s, INTERVAL '20' SECOND, INTERVAL '1' MINUTE)")
	return fmt.Sprintf("\nCREATE VIEW tally AS SELECT window_start, %[1]s, COUNT(*) AS n, SUM(seq) AS total\nFROM %[2]s GROUP BY window_start, window_end, %[1]s;\n"+
		"CREATE TABLE tally_out (began TIMESTAMP(3), %[1]s STRING, n BIGINT, total BIGINT, _complete BOOLEAN%[3]s)\nWITH ('connector' = 'simulated', 'table' = 'tally');\n"+
		"INSERT INTO tally_out SELECT * FROM tally;\n",
		by, fmt.Sprintf(window, "TABLE readings, DESCRIPTOR("+time+")"), pick(w, "", ", PRIMARY KEY (began, "+by+") NOT ENFORCED"))
}

// revise returns the job's next text.
func (w *writer) revise() string {
	w.draft.revisions++
	for range pick(w, 1, 2, 4, 8) {
		w.edit(pick(w, w.refilter, w.refilter, w.refilter, w.refilter, w.refilter, w.toggle, w.toggle, w.setBackfill))
	}
	if w.odds(0.25) {
		w.draft.columns += fmt.Sprintf("extra%d %s, ", w.draft.revisions, pick(w, "INT", "STRING"))
	}
	if w.odds(0.08) {
		w.edit(func(*statement) bool { w.draft.wide = true; return true })
	}
	if w.odds(0.12) {
		w.draft.sites = pick(w, "", "", w.sites[0], "north;south")
	} else if w.odds(0.5) {
		w.draft.sites = ""
	}
	return w.draft.String()
}

// edit makes a change to some statement that takes it, unless the job would then be refused.
func (w *writer) edit(change func(*statement) bool) {
	d := w.draft
	for _, i := range w.Perm(len(d.statements)) {
		before := *d
		before.statements = slices.Clone(d.statements)
		if change(&d.statements[i]) && d.plans(d.statements[i]) {
			return
		}
		*d = before
	}
}

// plans can't try a job with Go code, which only a worker has. There it passes only the edits that can't fail.
func (d *draft) plans(edited statement) bool {
	text := d.String()
	if strings.Contains(text, "CREATE FUNCTION") {
		name := anyView.FindStringSubmatch(edited.text)
		return name != nil && simpleName.MatchString(name[1]) && edited.backfill == "" && !d.wide
	}
	job, err := plan.Compile("random.sql", text)
	return err == nil && len(job.Lookups) == d.lookups
}

func (w *writer) refilter(s *statement) bool {
	s.filter = 1 + (s.filter+w.IntN(4))%6
	return !strings.HasPrefix(s.text, "CREATE TABLE") && readings.MatchString(s.text)
}

// toggle leaves a view of each table that the data needs.
func (w *writer) toggle(s *statement) bool {
	s.off = !s.off
	name := keptView.FindStringSubmatch(s.text)
	return name != nil && name[1] != "view1" && name[1] != "bodies" || strings.HasPrefix(s.text, "INSERT")
}

func (w *writer) setBackfill(s *statement) bool {
	s.backfill = pick(w, "true", "true", "false", "")
	return keptView.MatchString(s.text) && (w.odds(0.4) || w.refilter(s))
}

func (d *draft) String() string {
	var text strings.Builder
	if d.sites != "" {
		fmt.Fprintf(&text, "SET 'gateway.label.site' = '%s';\n", d.sites)
	}
	for i, s := range d.statements {
		own := s.text
		if strings.HasPrefix(own, "CREATE TABLE readings") {
			if own = strings.Replace(own, "device STRING, ", "device STRING, "+d.columns, 1); d.wide {
				own = strings.Replace(own, "v INT", "v BIGINT", 1)
			}
		}
		if s.filter > 0 {
			fmt.Fprintf(&text, "CREATE VIEW some%d AS SELECT * FROM readings WHERE MOD(seq, 7) <> %d;\n", i, s.filter)
			own = readings.ReplaceAllString(own, fmt.Sprint("some", i))
		}
		switch head := keptView.FindStringSubmatch(own); {
		case head == nil && s.off:
			continue
		case s.off:
			own = strings.Replace(own, head[0], "CREATE VIEW "+head[1]+" AS", 1)
		case s.backfill != "":
			options := strings.TrimPrefix(head[2]+", 'backfill' = '"+s.backfill+"'", ", ")
			own = strings.Replace(own, head[0], "CREATE MATERIALIZED VIEW "+head[1]+" WITH ("+options+") AS", 1)
		}
		text.WriteString(own + ";\n")
	}
	return text.String()
}
