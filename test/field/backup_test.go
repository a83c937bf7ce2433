package field

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
)

func TestBackupsOfABusyCloudAreExactAfterTheResend(t *testing.T) {
	withOneAndFourPartitions(t, countingJob, func(t *testing.T, f *fleet) {
		c, delivered := f.startCounting(3), []string{}
		for round := range 3 { // each backs up a cloud that was restored
			c.run(20)
			before := f.destination.rows("forwarded")
			f.destination.setDown("forwarded", round == 1) // which leaves a write begun, and a backlog
			c.run(20)
			d := f.beginBackup(func() { time.Sleep(20 * time.Millisecond) })
			c.runUntil(d)
			delivered = append(delivered, f.destination.rows("forwarded")...)
			c.run(10)
			c.restoreExactly(d.Bytes(), delivered)
			if again := f.destination.rows("forwarded"); len(before) > 0 && slices.Contains(again, before[0]) {
				t.Fatal("a row that was delivered long before the backup has come again")
			}
		}
	})
}

func TestBackupHasAllThatWasConfirmed(t *testing.T) {
	withOneAndFourPartitions(t, countingJob, func(t *testing.T, f *fleet) {
		c := f.startCounting(3)
		c.run(10)
		for _, g := range c.gateways {
			g.awaitStatus("done", func(s edge.Status) bool { return f.differs(totals, "30,465") == "" && s.BacklogSegments == 0 })
			g.stop()
		}
		f.await("SELECT delivered_rows FROM _sinks", "30")
		rows := strings.Join(f.destination.rows("forwarded"), "; ")
		file := f.backup()
		f.destination.with("forwarded", func(t *destinationTable) { clear(t.positions) })
		f.restoreFile(file)
		f.settle(totals, "30,465")
		f.awaitRows("forwarded", rows)
	})
}

func TestBackupWhileThePartitionsGrowAndLanesMove(t *testing.T) {
	simulate(t, countingJob, func(t *testing.T, f *fleet) {
		f.slowBackups(70 * time.Millisecond)
		c := f.startCounting(4)
		var downloads []*download
		for step := range 24 {
			if step%3 == 0 {
				downloads = append(downloads, f.beginBackup(unhurried))
			}
			switch step {
			case 10, 16:
				// Half of the gateways move late.
				c.gateways[0].link(0, 0)
				c.gateways[1].link(0, 0)
				f.must(f.cloud.SetPartitions(t.Context(), step/8*2))
			case 15, 23:
				c.gateways[0].link(1, 1)
				c.gateways[1].link(1, 1)
			}
			c.run(1)
		}
		for _, d := range downloads {
			c.runUntil(d)
		}
		delivered := f.destination.rows("forwarded")
		for _, d := range downloads {
			c.restoreExactly(d.Bytes(), delivered)
		}
	})
}

func TestBackupHasEveryRecordThatItsBundlesCameFrom(t *testing.T) {
	simulate(t, countingJob, func(t *testing.T, f *fleet) {
		f.slowBackups(500 * time.Millisecond)
		f.must(f.cloud.SetPartitions(t.Context(), 2))
		c, d := f.startCounting(2), f.beginBackup(unhurried)
		c.runUntil(d)
		for _, g := range c.gateways {
			g.stop() // or their resends would fill the sequences that were passed on
		}
		f.restoreFile(d.Bytes())
		f.join("east").measure(1_000_000)
		f.join("west").measure(1_000_000)
		f.await("SELECT SUM(total) / 1000000 FROM minutes", "2")
	})
}

func TestTrimsWaitForASlowBackup(t *testing.T) {
	long(t)
	withOneAndFourPartitions(t, countingJob, func(t *testing.T, f *fleet) {
		c, quiet := f.startCounting(2), f.join("quiet")
		c.last++
		quiet.measure(c.last)
		f.await(totals, "1,1")
		quiet.link(0, 0)
		f.ageStore(c)
		firsts := func() [3]uint64 {
			return [...]uint64{f.extent("intake").First, f.extent("state").First, f.extent("output").First}
		}
		before := firsts()
		if slices.Contains(before[:], 1) {
			t.Fatalf("the streams start at %v, so not all were trimmed", before)
		}
		d, resume := f.stallBackup()
		before = firsts()
		f.ageStore(c)
		if now := firsts(); now != before {
			t.Fatalf("the streams started at %v, and now at %v", before, now)
		}
		resume()
		f.must(<-d.done)
		delivered := f.destination.rows("forwarded")
		f.pass(20 * time.Second)
		for i, first := range firsts() {
			if first <= before[i] {
				t.Fatalf("the streams started at %v, and after the backup at %v", before, firsts())
			}
		}
		quiet.link(1, 1)
		c.gateways = append(c.gateways, quiet)
		c.restoreExactly(d.Bytes(), delivered)
	})
}

// ageStore goes on until each stream is due to be trimmed.
func (f *fleet) ageStore(c *counting) {
	for from := f.extent("intake").Last; f.extent("intake").Last < from+1200; {
		c.run(10)
	}
	f.forceBase()
	f.pass(13 * time.Minute) // the first partition trims once it commits after all the others
}

// forceBase deletes a view, which makes the next commit a new base.
func (f *fleet) forceBase() {
	_, err := f.cloud.ApplyJob(f.t.Context(), "passing.sql", readings+"CREATE MATERIALIZED VIEW passing AS SELECT COUNT(*) FROM readings;")
	f.must(errors.Join(err, f.cloud.RemoveJob(f.t.Context(), "passing")))
}

func TestBackupFailsIfATrimIgnoresItsHold(t *testing.T) {
	for stream, cause := range map[string]string{"intake": "copying the stream intake", "state": "state chunk", "output": "rows of the sink"} {
		t.Run(stream, func(t *testing.T) {
			simulate(t, countingJob, func(t *testing.T, f *fleet) {
				c := f.startCounting(1)
				c.run(20)
				d, resume := f.stallBackup()
				c.run(20)
				trimmed, err := f.store.Stream(t.Context(), stream)
				f.must(err)
				subjects, err := trimmed.Subjects(t.Context())
				f.must(err)
				for _, subject := range subjects {
					last, err := trimmed.Last(t.Context(), subject)
					f.must(errors.Join(err, trimmed.Trim(t.Context(), subject, last.Sequence)))
				}
				resume()
				if err := <-d.done; err == nil {
					t.Fatal("the backup has succeeded")
				}
				f.fails(f.restoreInto(&streamlog.Memory{}, d.Bytes()), "could not finish", cause)
			})
		})
	}
}

func (f *fleet) fails(err error, parts ...string) {
	f.t.Helper()
	f.contains("the error", fmt.Sprint(err), parts...)
}

func TestHoldOfADeadBackupLapses(t *testing.T) {
	simulate(t, countingJob, func(t *testing.T, f *fleet) {
		c := f.startCounting(1)
		c.run(10)
		d, resume := f.stallBackup()
		f.restore(f.store.Backup()) // it has the hold, and nobody to release that
		resume()
		f.fails(<-d.done, "canceled")
		first := f.extent("state").First
		f.forceBase()
		c.run(20)
		if f.pass(time.Minute); f.extent("state").First != first {
			t.Fatal("a new node has not respected the hold")
		}
		if f.pass(90 * time.Second); f.extent("state").First == first || f.extent("backups").Subjects > 0 {
			t.Fatal("the hold has not lapsed")
		}
	})
}

func TestBackupThatIsOlderThanAGatewaysSegmentsLeavesAReportedGap(t *testing.T) {
	withOneAndFourPartitions(t, countsDevices, func(t *testing.T, f *fleet) {
		g, truth := f.smallDisk(offload.Settings{Offload: "raw"}), ledger{}
		g.link(1, 1)
		run := func(minutes, bytes int) {
			for range minutes * 6 {
				truth.noisy(g, bytes)
				f.pass(10 * time.Second)
			}
		}
		run(2, 10)
		truth.noisy(g, 10)
		f.await(totals, truth.between(0, 60))
		file, late := f.backup(), f.join("late")
		run(5, 30_000) // more is confirmed than there is room to keep
		f.restoreFile(file)
		run(3, 10)
		f.await("SELECT gateway, reason LIKE '%restored from a backup%' FROM _rejects", "north,true")
		f.contains("the gateway's rejects", g.rejects(), "no longer keeps")
		late.awaitProblem("not in the cloud's fleet")
		f.pass(patience)
		truth.checkSafety(f)
		f.expect("SELECT _complete, _missing FROM minutes WHERE window_start = TIMESTAMP '2026-03-01 10:02:00'", "false,[north]")
		f.expect("SELECT n, _complete FROM minutes WHERE window_start = TIMESTAMP '2026-03-01 10:08:00'", "6,true")
	})
}

func TestInterruptedRestoreStartsNoCloudAndCanBeRepeated(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1, 2, 3)
		f.await(totals, "3,6")
		small := f.backup()
		f.must(f.cloud.SetPartitions(t.Context(), 2))
		large := f.backup()
		f.fails(f.restoreInto(f.store, small), "not empty", "new --data folder")
		f.expect(totals, "3,6")
		g.stop()
		f.stopCloud(false)

		for writes := int64(1); ; writes++ {
			var left atomic.Int64
			left.Store(writes)
			f.store = &streamlog.Memory{}
			err := f.restoreInto(&hookedLog{f.store, func(_ context.Context, operation string) error {
				if operation == "append" && left.Add(-1) < 0 {
					return errors.New("the power is cut")
				}
				return nil
			}}, large)
			if err == nil {
				break
			}
			_, err = cloud.Open(t.Context(), cloud.Config{Dir: "/cloud", Host: f.machine(), Store: f.store})
			f.fails(err, "a restore that has not finished", "`blinklist restore` again")
			f.must(f.restoreInto(f.store, small))
			if names, _ := f.store.Names(t.Context()); slices.Contains(names, "state1") {
				t.Fatalf("the first try has left %v", names)
			}
			if writes%5 == 0 {
				f.startCloud()
				f.expect(totals, "3,6")
				f.stopCloud(false)
			}
		}
		f.startCloud()
		f.expect(totals, "3,6")
	})
}

func TestBackupOfAFullStoreSucceeds(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		var full atomic.Bool
		f.stopCloud(false)
		f.startCloudOn(&hookedLog{f.store, func(_ context.Context, operation string) error {
			if operation == "append" && full.Load() {
				return errors.New("no space left on device")
			}
			return nil
		}})
		g := f.join("north")
		g.measure(1, 2)
		f.await(totals, "2,3")
		g.stop()
		full.Store(true)
		f.restoreFile(f.backup())
		f.expect(totals, "2,3")
	})
}
