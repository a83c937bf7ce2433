package cloud

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/lookup/fetch"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/wake"
)

const (
	// keysAtOnce bounds what is fetched before any of it reaches the views.
	keysAtOnce = 4000
	// lookupPause follows a request that has failed after its retries.
	lookupPause = 2 * time.Second
	// reloadRetry is the longest wait after a table could not be read.
	reloadRetry = time.Minute
)

func (c *Cloud) lookupMachine(skipped func(where, reason string)) fetch.Machine {
	return fetch.Machine{Env: c.host.LookupEnv, Dial: c.host.Dial, Log: c.log, Skipped: skipped}
}

// serveLookups keeps a goroutine for each lookup of each job. They do all the I/O, and the worker
// hears of it only through its input, so a table that fails holds up no other view.
func (t *viewTask) serveLookups(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	stops := map[uint64]context.CancelFunc{} // by version
	for revision := uint64(0); ; {
		var jobs catalog.Running
		lookups := map[string][]*plan.Lookup{}
		err := t.worker.Until(ctx, func(s *worker.State) bool {
			if jobs = s.Jobs(); jobs.Revision == revision {
				return false
			}
			for _, job := range jobs.Jobs {
				lookups[job.Name] = s.Plans.Present(job.Name).Lookups
			}
			return true
		})
		if err != nil {
			return err
		}
		ended := stops
		revision, stops = jobs.Revision, map[uint64]context.CancelFunc{}
		for _, job := range jobs.Jobs {
			version := job.Version()
			if stops[version] = ended[version]; stops[version] == nil {
				stops[version] = t.serveJob(ctx, &running, job.Name, lookups[job.Name])
			}
			delete(ended, version)
		}
		for stop := range maps.Values(ended) {
			stop()
		}
	}
}

func (t *viewTask) serveJob(ctx context.Context, running *sync.WaitGroup, job string, lookups []*plan.Lookup) context.CancelFunc {
	ctx, stop := context.WithCancel(ctx)
	for _, l := range lookups {
		status := lookupStatus{t.lookups.add(l.ID, lookupFacts{job: job, lookup: l}, t.log.With("table", job+"."+l.Table.Name), lookupNews)}
		running.Go(func() {
			defer status.remove()
			tables, err := fetch.Find(t.config.Connectors, l)
			if err == nil && l.Whole != nil {
				t.reload(ctx, tables[0], status)
			} else if err == nil {
				err = t.answerKeys(ctx, tables[0], status)
			}
			if ctx.Err() == nil {
				status.report(err)
				<-ctx.Done()
			}
		})
	}
	return stop
}

// reload reads a table again and again, and stores it whenever it has changed. After a failure the last version stays.
func (t *viewTask) reload(ctx context.Context, table fetch.Table, status lookupStatus) {
	for pause := time.Duration(0); wake.After(ctx, pause) && t.awaitRunning(ctx) == nil; {
		status.update(func(f *lookupFacts) { f.skipped, f.lastSkipped = 0, "" })
		whole, err := t.readWhole(ctx, table, t.lookupMachine(status.skip))
		if err == nil && whole.version() != t.storedTable(table.ID).Version {
			err = t.storeTables(ctx, []wholeTable{whole}, []uint64{table.ID})
		}
		if pause = table.ReloadInterval; err != nil {
			pause = min(pause, reloadRetry)
		}
		if ctx.Err() == nil {
			status.read(err, t.now())
		}
	}
}

// answerKeys fetches the keys that rows wait for, until ctx ends. It fails only if the table's options are wrong here.
func (t *viewTask) answerKeys(ctx context.Context, table fetch.Table, status lookupStatus) error {
	client, err := table.NewClient(t.lookupMachine(status.skip))
	if err != nil {
		return err
	}
	defer client.Close()
	status.update(func(f *lookupFacts) { f.client = client })
	for failed := map[string]int{}; ; {
		var keys []string
		if err := t.worker.Until(ctx, func(s *worker.State) bool { keys = s.Waiting(table.ID, keysAtOnce); return keys != nil }); err != nil {
			return err
		}
		// A partition stops at its first failure, so keys that always fail must not come before the others.
		slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(failed[a], failed[b]) })
		answers, fetchErr := client.Get(ctx, keys)
		err := cmp.Or(t.storeAnswers(ctx, table.ID, keys, answers), fetchErr)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		before := failed
		failed = map[string]int{}
		for i, key := range keys {
			if answers[i] == "" {
				failed[key] = before[key] + 1
			}
		}
		if status.read(err, t.now()); err != nil {
			wake.After(ctx, lookupPause)
		}
	}
}

func (t *viewTask) storeAnswers(ctx context.Context, id uint64, keys, answers []string) error {
	const lengthsBytes = 8
	looked, size := intake.Looked{ID: id}, 0
	for i, key := range keys {
		if answers[i] == "" {
			continue
		}
		more := len(key) + len(answers[i]) + lengthsBytes
		if size += more; size > intake.MaxLookupBytes {
			if err := t.tellWorker(ctx, looked); err != nil {
				return err
			}
			looked, size = intake.Looked{ID: id}, more
		}
		looked.Keys, looked.Answers = append(looked.Keys, key), append(looked.Answers, answers[i])
	}
	if looked.Keys == nil {
		return nil
	}
	return t.tellWorker(ctx, looked)
}
