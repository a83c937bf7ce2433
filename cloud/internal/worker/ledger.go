package worker

import (
	"maps"
	"slices"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/ledger"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

// jobLedger joins a job's ledger to its views, which hold all of its state but the last transaction. They are in the first partition.
type jobLedger struct {
	*ledger.Ledger
	// readers has, by the name of a table or stream, the views and feeds that take its rows.
	readers map[string][]*view.View
	// resident is what its tables took of the memory after its last transaction.
	resident int
}

// planLedgers follows each change to the views.
func (s *State) planLedgers() {
	s.ledgers = map[string]*jobLedger{}
	former := map[*view.View]bool{}
	for _, id := range slices.Sorted(maps.Keys(s.Views)) {
		v := s.Views[id]
		if v.Query.Source.Ledger == 0 {
			continue
		}
		l, source := s.ledgerOf(v.Job), v.Query.Source
		switch former[v] = s.Plans.Queries[id].Former != 0; {
		case source.Ledger == plan.LedgerResults:
			l.readers[source.Name] = append(l.readers[source.Name], v)
		case former[v]:
		case v.Rows != nil:
			l.Tables[source.Name] = v.Rows
		default:
			l.readers[source.Name], l.Watched[source.Name] = append(l.readers[source.Name], v), true
		}
	}
	// A former view takes results only if its stream is gone, as offline gateways may still bring events for that.
	for _, l := range s.ledgers {
		for name, views := range l.readers {
			if present := slices.DeleteFunc(slices.Clone(views), func(v *view.View) bool { return former[v] }); len(present) > 0 {
				l.readers[name] = present
			}
		}
	}
}

func (s *State) ledgerOf(job string) *jobLedger {
	if s.ledgers[job] == nil {
		l := &jobLedger{readers: map[string][]*view.View{}}
		s.ledgers[job], l.Ledger = l, ledger.New(ledger.Config{
			Tables: map[string]*ledger.Table{}, Watched: map[string]bool{}, Serial: s.Plans.Present(job).Settings.SerialLedger,
			Report: s.reporter(job, plan.TransactName),
			Output: func(of *plan.Table, rows *column.Batch) {
				if s.unmeasured += int64(rows.Size()); len(l.readers[of.Name]) == 0 {
					s.reject(0, rejects.Segment, job+"."+of.Name, spell(rows, of.Columns), "events came for a stream that is gone; they were run, and these are their first outcomes")
				}
				for _, v := range l.readers[of.Name] {
					if v.Query.Source.Ledger == of.Ledger {
						v.TakeFromLedger(ledger.Conform(rows, of, v.Query.Source), s.At, s.reporter(job, v.Name))
					}
				}
			},
		}, s.Transactions[job])
	}
	return s.ledgers[job]
}

func (s *State) reporter(job, query string) operator.Report {
	return func(_ int, reason string) {
		s.Rejects.Add(rejects.Reject{Time: time.UnixMicro(s.At), Kind: rejects.Value, Source: job + "." + query, Reason: reason})
	}
}

// startLedgerReaders gives each new view of a table the rows that it has.
func (s *State) startLedgerReaders(created []*view.View, now int64) {
	for _, v := range created {
		source := v.Query.Source
		if source.Ledger == 0 || v.Rows != nil {
			continue
		}
		l := s.ledgers[v.Job]
		if v.JoinLedger(l.Number > 0, now); source.Ledger == plan.LedgerRows {
			l.Tables[source.Name].Scan(func(rows *column.Batch) bool {
				v.TakeFromLedger(rows, now, s.reporter(v.Job, v.Name))
				return true
			})
		}
	}
}

// takeEvents reports whether a part is for a ledger. runLedgers must follow.
func (s *State) takeEvents(sender uint64, part offload.Part) bool {
	feed, job := s.Plans.View(part.Query)
	if feed == nil || !feed.FeedsLedger() {
		return feed == nil && s.rejectEvents(sender, part.Query)
	}
	if s.Partition != 0 {
		return true
	}
	rows, err := column.Decode(part.Rows, feed.Shipped)
	if err != nil {
		s.reject(sender, rejects.Segment, job+"."+plan.TransactName, nil, "events were not run: "+err.Error())
		return true
	}
	gateway := ""
	if !feed.Source.IsReadByCloud() {
		gateway = s.origin(sender).Name
	}
	if v := s.Views[part.Query]; v != nil {
		v.Merged.Add(rows.Len, s.At)
	}
	s.worked += len(part.Rows)
	s.ledgerOf(job).Take(feed, rows, gateway, s.At)
	return true
}

// rejectEvents reports whether a query that has no plan is a feed of a ledger, and then tells the user why.
func (s *State) rejectEvents(sender uint64, id offload.QueryID) bool {
	_, job, err := s.Plans.EarlierFeed(id)
	if err != nil {
		s.rejectOnce(sender, rejects.Segment, job+"."+plan.TransactName, nil,
			"events were not run, as the program can't plan the version of the job that they were taken under: "+err.Error())
	}
	return err != nil
}

// resized returns the bytes by which the tables have changed. That counts as input, as an event's own size says nothing of it.
func (l *jobLedger) resized() int64 {
	before := l.resident
	l.resident = 0
	for _, table := range l.Tables {
		resident, _ := table.Size()
		l.resident += resident
	}
	return int64(max(l.resident-before, before-l.resident))
}

// runLedgers ends the transactions of an input, so that no query and no commit sees a part of one.
func (s *State) runLedgers() {
	for job, l := range s.ledgers {
		if l.Flush(); l.Last != s.Transactions[job] {
			s.Transactions[job], s.unmeasured = l.Last, s.unmeasured+l.resized()
		}
		for _, views := range l.readers {
			for _, v := range views {
				v.FollowLedger(l.Watermark(s.At), s.At)
			}
		}
	}
}
