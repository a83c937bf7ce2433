package judge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// life is that of a query, from the version that brought it to the last that kept it. It has the messages that
// gateways took while they ran one of those, and from their history perhaps some earlier ones.
type life struct {
	// runs are those that have it. first is the version that brought it, and former the last in force, once it no longer is.
	runs          map[Run]bool
	first, former int
	// No watermark was past bornAt when it came, or past endedAt when it was replaced. One was then past reached.
	bornAt, endedAt, reached time.Duration
	// catchesUp says that its windows from bornAt on are promised to be whole, and mayCatchUp that the planner would let them.
	// backfills says that it has had that option.
	catchesUp, mayCatchUp, backfills bool
	// retimed says that its tables may have been read otherwise before.
	retimed bool
	// scans are by gateway, as they were last shown.
	scans map[string]scan
	// gone says that it can't be read any more, and cutShort that it need not have waited for every gateway.
	gone, cutShort bool
}

// scan sums up what _backfills says of one query and one gateway.
type scan struct {
	running, lacks bool
	// Its parts begin at event times from least to most.
	least, most time.Duration
}

func firstLife() *life {
	return &life{runs: map[Run]bool{{Version: 1}: true}, first: 1, bornAt: -never, endedAt: never}
}

// newLife decides by docs/jobs.md, and not by the planner, whether a simple query must catch up.
func (j *Judge) newLife(version Version, query int, run Run, at time.Time) *life {
	v := version.Job.Views[query]
	hadWindows := slices.ContainsFunc(j.current, func(old *view) bool {
		return !old.Alert && !old.Composite && old.Windowed && old.Table.Name == v.Table.Name
	})
	return &life{
		runs: map[Run]bool{run: true}, first: version.Number, bornAt: j.latestAt(at), endedAt: never, scans: map[string]scan{}, retimed: version.Breaking,
		mayCatchUp: version.Plans[query].CatchesUp,
		catchesUp:  v.Windowed && !v.Alert && !v.Table.HasKey() && !version.Plans[query].NoHistory && hadWindows && !version.Breaking,
	}
}

// retire goes by what the cloud had at the last look, which came before the change.
func (v *view) retire(version int, at time.Duration) {
	v.Name, v.former, v.endedAt, v.reached = fmt.Sprint(v.View.Name, "@", version), version, at, -never
	for _, l := range v.judge.logbooks {
		v.reached = max(v.reached, v.passed(l, l.delivered[true]))
	}
}

// placing says under which versions a gateway may have taken a message. It is more than one if a broker sent it before and after a switch.
type placing struct{ earlier, own, later bool }

func (l *life) placing(d *delivery) (p placing) {
	for _, run := range d.runs {
		switch {
		case l.runs[run]:
			p.own = true
		case run.Version < l.first || run == Run{l.first, true}:
			p.earlier = true
		default:
			p.later = true
		}
	}
	return p
}

func (l *life) owns(d *delivery) bool { return l.placing(d) == placing{own: true} }

// hasScanned reports whether a gateway's history is said to have given all that was asked of it.
func (l *life) hasScanned(gateway *Logbook) bool {
	s, shown := l.scans[gateway.origin.Gateway]
	return shown && !s.running && !s.lacks
}

// gets reports whether a row is the view's once it has been delivered.
func (v *view) gets(in input) bool {
	p := v.placing(in.delivery)
	if !p.earlier || p.later {
		return !p.later
	}
	from := v.scans[in.origin.Gateway].most
	if v.ReadsArrival && from != -never { // a gateway's time lags by its link's delay, and follows the cloud's clock
		if from += longestDelay; v.judge.cloudStepped.Load() {
			return false
		}
	}
	return v.hasScanned(in.Logbook) && (from == -never && !v.timed || !in.row.Time.IsZero() && v.judge.since(in.row.Time) >= from)
}

// mayCount reports whether the view can have the row.
func (v *view) mayCount(in input) bool {
	p := v.placing(in.delivery)
	if !in.wasTaken() || p.own || !p.earlier {
		return in.wasTaken() && p.own
	}
	s, shown := v.scans[in.origin.Gateway]
	return v.backfills || v.mayCatchUp && (!shown || v.ReadsArrival || in.row.Time.IsZero() || v.judge.since(in.row.Time) >= s.least)
}

// speaksFor reports whether _missing must name the gateway while the view lacks the row. It needn't once the job
// has left the gateway out, or for a row from the far future that came before the view.
func (v *view) speaksFor(in input) bool {
	at := v.judge.since(in.row.Time)
	if v.placing(in.delivery).earlier && at > in.published+farFuture/2 {
		return false
	}
	return in.leftAt == never || max(at, in.acked, v.bornAt) < in.leftAt
}

func (j *Judge) readScans() error {
	text, err := j.Query("SELECT name, gateway, state, lacks, from_time FROM _backfills")
	shown := map[[2]string]scan{}
	for line := range bytes.Lines(text) {
		var row struct {
			Name, Gateway, State string
			Lacks                []string
			From                 time.Time `json:"from_time"`
		}
		err = cmp.Or(err, json.Unmarshal(line, &row))
		from := j.since(row.From)
		if row.From.IsZero() {
			from = -never
		}
		s, seen := shown[[2]string{row.Name, row.Gateway}]
		if !seen {
			s.least, s.most = from, from
		}
		if s.least, s.most = min(s.least, from), max(s.most, from); s.least == -never { // a backfill has all that a catch-up leaves
			s.most = -never
		}
		s.running, s.lacks = s.running || row.State == "queued" || row.State == "running", s.lacks || len(row.Lacks) > 0 || row.State == "stopped"
		shown[[2]string{row.Name, row.Gateway}] = s
	}
	if err != nil {
		return fmt.Errorf("reading _backfills: %w", err)
	}
	for key, s := range shown {
		for _, v := range j.views {
			if v.Name == key[0] && !v.gone && v.first > 1 {
				v.scans[key[1]] = s
			}
		}
	}
	return nil
}

// waitingScans describes a gateway that runs the query and has yet to send its history.
func (v *view) waitingScans() string {
	for _, l := range v.judge.logbooks {
		if v.runs[l.run] && v.scans[l.origin.Gateway].running {
			return fmt.Sprintf("%s has yet to send its history for %s", l.origin.Gateway, v.Name)
		}
	}
	return ""
}

// checkScans lets a catch-up lack only what a gateway can have lost.
func (v *view) checkScans() {
	for _, l := range v.judge.logbooks {
		lost := len(l.damaged) > 0 || l.wasFull || v.ReadsArrival || v.backfills || l.changesTables()
		if v.catchesUp && v.scans[l.origin.Gateway].lacks && !lost && v.lastEarlier(l) != -never {
			v.judge.Breach(report.Completeness, "the history of %s lacks readings for %s, with no cause", l.origin.Gateway, v.Name)
		}
	}
}

// lastEarlier returns an event time that bounds the believable rows which a gateway took before it had the view.
func (v *view) lastEarlier(l *Logbook) time.Duration {
	last := -never
	for _, d := range l.all {
		if slices.Contains(v.Tables, d.table) && v.placing(d).earlier {
			last = max(last, l.switchedAt+v.judge.ahead())
			for _, row := range d.rows {
				if at := v.judge.since(row.Time); at <= v.judge.now()+v.judge.ahead()+farFuture {
					last = max(last, at)
				}
			}
		}
	}
	return last
}

// passed returns the event time that a gateway's own rows of the view, acknowledged before some time, must have moved its watermark to.
func (v *view) passed(l *Logbook, before time.Duration) time.Duration {
	passed := -never
	if v.Composite || v.ReadsArrival || v.judge.cloudStepped.Load() || l.mayStayMissing() || l.mostSkew > 0 {
		return passed
	}
	for _, d := range l.all {
		for i := 0; i < len(d.rows) && d.table == v.Table && d.acked < before && v.owns(d); i++ {
			if at := v.judge.since(d.rows[i].Time); d.earlier[i] == nil && at < d.published+farFuture/2 {
				passed = max(passed, min(at, d.published, d.sentAt-l.clockLag)-d.mostDelay-time.Second)
			}
		}
	}
	return passed
}

// mayName returns the rule for the windows that have ended and may name a gateway for good, because the job has changed.
func (v *view) mayName(l *Logbook) func(*window) bool {
	through, before := never, v.lastEarlier(l)
	if !v.runs[l.run] {
		through = v.passed(l, never)
	} else if !v.isRunByAll() && l.tables[v.Table].firstAckedAt == never { // idle gateways alone complete no window
		through = -never
	}
	if v.first > 1 && (v.retimed || l.changesTables()) {
		before = max(before, l.switchedAt+v.judge.ahead()+farFuture)
	}
	s := v.scans[l.origin.Gateway]
	whole := v.catchesUp && v.runs[l.run] && !l.changesTables()
	return func(w *window) bool {
		return w.end > through || s.lacks || w.start <= before && (!whole || w.end <= v.bornAt)
	}
}

func (v *view) isRunByAll() bool {
	return !slices.ContainsFunc(v.judge.logbooks, func(l *Logbook) bool { return !v.runs[l.run] })
}

// isInEveryText reports whether an INSERT is the same throughout the run.
func (j *Judge) isInEveryText(p Plan) bool {
	return !slices.ContainsFunc(j.Texts, func(text *Text) bool {
		return !slices.ContainsFunc(text.Plans, func(other Plan) bool { return other.means(p) && other.Destination == p.Destination })
	})
}

// sameTable finds a table's definition in another text.
func sameTable(text *Text, name string) *reference.Table {
	if i := slices.IndexFunc(text.Job.Tables, func(t *reference.Table) bool { return t.Name == name }); i >= 0 {
		return text.Job.Tables[i]
	}
	return nil
}
