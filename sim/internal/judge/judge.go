// Package judge holds a fleet's results to the guarantees. It knows what the devices published and
// what each broker saw, asks the reference evaluator what that must give, and compares that with
// what a user can see. docs/simulator.md states the rules.
package judge

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// maxBreaches is enough to see a pattern. One fault in the code breaks many rows.
const maxBreaches = 5

// Config describes what is judged.
type Config struct {
	// Texts are all that the job may have. It starts with the first, and Changes says that Follow will be called.
	Texts   []*Text
	Changes bool
	// Start is when the data begins, and Now returns the true time since.
	Start time.Time
	Now   func() time.Duration
	// Query returns a view's rows as JSON Lines.
	Query func(sql string) ([]byte, error)
	// Alerts returns those that a gateway has published to the sink with these options.
	Alerts func(gateway string, sink map[string]string) []Alert
	// Written returns the rows that a sink's destination has taken from the cloud.
	Written func(destination string) []Written
}

// Plan is what the product says of a view or an alert.
type Plan struct {
	// An update keeps the Query of this name if its Meaning stays the same.
	Query, Meaning string
	Priority       bool
	// Dated says that its rows belong to a stretch of time, and Retracts that they can be taken back.
	Dated, Retracts bool
	// Paced says that some part of it goes by the watermark.
	Paced bool
	// Remembers says that a result can rest on all of its key's earlier rows, as a running total does.
	Remembers bool
	// Local says that gateways keep ordered state for it.
	Local bool
	// Fetches says that its rows may wait in the cloud for their keys to be looked up.
	Fetches bool
	// CatchesUp says that it may get rows from before it came. Backfill and NoHistory are the two values of its option.
	CatchesUp, Backfill, NoHistory bool
	// Destination is a sink's, and Shared says that another INSERT of the same text writes to it too.
	Destination string
	Shared      bool
}

func (p Plan) means(other Plan) bool { return p.Query == other.Query && p.Meaning == other.Meaning }

// Judge is for one goroutine. Others may call Breach and NoteCloudClock, and a Logbook's methods but for Hear.
type Judge struct {
	Config
	// Settings promise no more than those of any of the texts.
	Settings plan.Settings
	logbooks []*Logbook
	// views has all that there have been.
	views []*view
	lineup
	audit *audit
	// dropped has the destinations of replies that lack some.
	dropped map[string]bool
	// cloudLead is the most that the cloud's clock has been ahead.
	cloudLead    atomic.Int64
	cloudStepped atomic.Bool
	// futureRows counts those that a gateway may have disbelieved.
	futureRows atomic.Int64

	mutex    sync.Mutex
	breaches []report.Breach
}

// New returns a judge of a fleet with no gateways yet.
func New(config Config) *Judge {
	j := &Judge{Config: config, Settings: mildest(config.Texts), lineup: lineup{latest: 1, inForce: 1}, dropped: map[string]bool{}}
	j.audit = newAudit(j)
	for i := range config.Texts[0].Job.Views {
		j.current = append(j.current, j.follow(config.Texts[0], i, firstLife()))
	}
	return j
}

// AddGateway returns a new gateway's logbook. With sheds, it may give up rows if it says so.
func (j *Judge) AddGateway(origin reference.Origin, sheds bool) (*Logbook, error) {
	l := &Logbook{
		judge: j, origin: origin, sheds: sheds, tables: map[*reference.Table]*tableLogbook{}, named: map[string][]*tableLogbook{}, run: Run{Version: 1}, leftAt: never,
		tornCommits: map[time.Duration]bool{}, delivered: map[bool]time.Duration{}, reported: map[string]bool{},
	}
	if !j.Texts[0].Where.Picks(origin.Labels) {
		l.run, l.leftAt = Run{}, -never
	}
	for _, text := range j.Texts {
		for _, table := range text.Job.Tables {
			if err := l.addTable(table); err != nil {
				return nil, err
			}
		}
	}
	j.logbooks = append(j.logbooks, l)
	return l, nil
}

func (j *Judge) now() time.Duration { return j.Now() }

// since places a time, and keeps those of absurd years from overflowing.
func (j *Judge) since(at time.Time) time.Duration {
	return max(-never/2, min(at.Sub(j.Start), never/2))
}

// NoteCloudClock must be told of each step of the cloud's clock, which all watermarks go by.
func (j *Judge) NoteCloudClock(skew time.Duration) {
	j.cloudStepped.Store(true)
	for lead := j.cloudLead.Load(); int64(skew) > lead && !j.cloudLead.CompareAndSwap(lead, int64(skew)); {
		lead = j.cloudLead.Load()
	}
}

// NoteDropped says that the cloud has given up some replies to a destination, and has said so.
func (j *Judge) NoteDropped(destination string) { j.dropped[destination] = true }

func (j *Judge) ahead() time.Duration { return time.Duration(j.cloudLead.Load()) }

// Breach records that a guarantee did not hold.
func (j *Judge) Breach(guarantee, format string, args ...any) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if len(j.breaches) < maxBreaches {
		j.breaches = append(j.breaches, report.Breach{At: j.now().Seconds(), Guarantee: guarantee, Detail: fmt.Sprintf(format, args...)})
	}
}

// Breaches returns the first few.
func (j *Judge) Breaches() []report.Breach {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return append([]report.Breach{}, j.breaches...)
}

// holdLogbooks keeps the logbooks still, and has the views take in what is new in them.
func (j *Judge) holdLogbooks() (release func()) {
	for _, l := range j.logbooks {
		l.mutex.Lock()
		l.takeIn()
	}
	return func() {
		for _, l := range j.logbooks {
			l.mutex.Unlock()
		}
	}
}

// Check judges the views as they stand. A large one is looked at only now and then, and a sink never, unless all is set.
// Nothing else may be running.
func (j *Judge) Check(all bool) error {
	defer j.holdLogbooks()()
	if j.latest > 1 {
		if err := j.readScans(); err != nil {
			return err
		}
	}
	for _, v := range j.views {
		if v.Sink && all {
			if err := v.readSink(); err != nil {
				return err
			}
		} else if !v.Alert && !v.Sink && !v.gone && (v.isDue() || all) {
			if err := v.read(); err != nil {
				return err
			}
			if v.steps >= 0 || all {
				v.check()
			}
		}
	}
	return j.audit.check(all)
}

// Waiting describes a row that should be complete once the fleet has caught up with the end of the
// data, and is not. It returns "" if there is none as of the last Check.
func (j *Judge) Waiting(end time.Duration) string {
	defer j.holdLogbooks()()
	for _, v := range j.views {
		if waiting := v.waiting(end); waiting != "" {
			return waiting
		}
	}
	return ""
}

// Close gives the last verdict, once every logbook is delivered and Check has seen all views.
// Its notes tell of the losses that broke no guarantee.
func (j *Judge) Close() (notes []string) {
	defer j.holdLogbooks()()
	j.audit.close()
	for _, v := range j.views {
		if !v.Alert && (!v.gone || v.Sink) {
			notes = append(notes, v.close()...)
		}
	}
	for _, l := range j.logbooks {
		if l.figures.Dropped > 0 && !l.wasDamaged() && !l.hasReported(rejects.Gap) {
			j.Breach(report.LossReported, "the broker of %s dropped %d messages with its session, and no gap was reported", l.origin.Gateway, l.figures.Dropped)
		}
	}
	return notes
}

// CheckRejects compares the cloud's count of a gateway's rejects with what it could not read.
func (l *Logbook) CheckRejects(counted uint64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if counted < l.rejectable && !l.wasDamaged() && !l.hasReported(rejects.Shed) {
		l.judge.Breach(report.LossReported, "%s acknowledged %d unreadable messages and values, and the cloud counts %d rejects", l.origin.Gateway, l.rejectable, counted)
	}
}

// Views describes the views as they were last read.
func (j *Judge) Views() (views []report.View) {
	for _, v := range j.views {
		if !v.isSucceeded() {
			views = append(views, v.describe())
		}
	}
	return append(views, j.audit.describe()...)
}
