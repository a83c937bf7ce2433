package field

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
)

const damageCount = "SELECT COUNT(*) FROM _rejects WHERE kind = 'damage'"

// restore replaces the cloud with one from a backup, which can be used again.
func (f *fleet) restore(backup *streamlog.Memory) {
	f.stopCloud(true)
	f.store = backup.Backup()
	f.startCloud()
}

// awaitResent makes sure that a restored cloud has come to an answer with no gap and no complaint.
func (g *gateway) awaitResent(sql, want string) {
	g.t.Helper()
	g.await(sql, want)
	g.awaitStatus("connected, with no backlog", func(s edge.Status) bool { return s.Connected && s.BacklogSegments == 0 })
	g.expect(sql, want)
	g.expect(damageCount, "0")
	if status := g.edge.Status(); !status.Ready || len(status.Problems) > 0 || status.Rejects["damage"] > 0 {
		g.t.Fatalf("%+v", status)
	}
}

func TestRestoredCloudGetsEverythingAgain(t *testing.T) {
	const alarms = `CREATE MATERIALIZED VIEW alarms WITH ('priority' = 'true') AS SELECT v FROM readings WHERE v < 0;`
	simulate(t, countsDevices+alarms, func(t *testing.T, f *fleet) {
		g, truth, raised := f.joinWithDisk("north", 8, "raw"), ledger{}, 0
		run := func(minutes int) {
			for range minutes * 30 {
				truth.noisy(g, 2000)
				truth.publish(g, f.now(), -1)
				raised++
				f.pass(2 * time.Second)
			}
		}
		exact := func() {
			t.Helper()
			g.awaitResent(totals, truth.between(0, 60))
			f.expect(alarmCount, fmt.Sprint(raised))
			f.await("SELECT COUNT(*) FROM minutes WHERE NOT _complete", "0")
		}
		run(1)
		older := f.store.Backup()
		run(3)
		newer := f.store.Backup()
		run(2)
		f.pass(time.Minute)
		g.link(0, 0)
		g.cutPower()
		g.start()
		if s := g.edge.Status(); s.ResendFrom.Sub(dawn).Abs() > 10*time.Second || s.ResendBytes < 200_000 || s.BacklogBytes > 30_000 {
			t.Fatalf("after a restart: %+v", s)
		}
		g.link(1, 1)
		for _, backup := range []*streamlog.Memory{older, newer, older} {
			f.restore(backup)
			exact()
			run(1)
		}
	})
}

func TestCloudRestoredToAnyPlaceInAFoldedBacklogGoesOn(t *testing.T) {
	simulate(t, "SET 'sync.interval' = '1 s';"+bulky, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.settings = offload.Settings{DiskBytes: 32 << 20, LinkBytes: 16e6, Offload: "raw"}
		g.start()
		g.link(0, 0)
		g.awaitOffline()
		// Rows that repeat pack well once they are together.
		rows, name := 0, ""
		for ; g.edge.Status().FoldedBytes == 0; f.pass(time.Second) {
			if rows%3 == 0 {
				name = g.noise(10_000)
			}
			message := reading(name, f.now(), 1)
			message.Topic = "in/d"
			g.broker.Publish(message)
			if rows++; rows > 1000 {
				t.Fatal("nothing was folded")
			}
		}
		g.wire.setRate(20_000)
		g.link(1, 1)
		var backups []*streamlog.Memory
		// Only the last segment of a fold takes several numbers.
		for left, taken := g.edge.Status().BacklogSegments, uint64(0); taken < 10 && left > 0; f.pass(100 * time.Millisecond) {
			if now := g.edge.Status().BacklogSegments; now < left {
				left, taken, backups = now, left-now, append(backups, f.store.Backup())
			}
		}
		n := len(backups)
		if n < 3 || g.edge.Status().BacklogSegments == 0 {
			t.Fatalf("%d backups have found no end of a fold", n)
		}
		g.wire.setRate(0)
		for _, backup := range []*streamlog.Memory{backups[n-2], backups[n-1], backups[0]} {
			g.awaitResent(bulkyRows, fmt.Sprint(rows))
			f.restore(backup)
		}
		g.awaitResent(bulkyRows, fmt.Sprint(rows))
	})
}

func TestRestoredCloudGetsABackfillAgain(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		const again = "SELECT SUM(n), SUM(total) FROM again"
		g := f.join("north")
		g.measure(1, 2, 3)
		f.await(totals, "3,6")
		g.link(0, 0)
		f.apply(countAndSum + strings.Replace(minutes, "minutes AS", "again WITH ('backfill' = 'true') AS", 1))
		backup := f.store.Backup()
		g.link(1, 1)
		f.await(again, "3,6")
		f.restore(backup)
		g.awaitResent(again, "3,6")
		f.settle(again, "3,6")
	})
}

func TestRestoredCloudFollowsAStateThatHasMovedSince(t *testing.T) {
	simulate(t, jumps, func(t *testing.T, f *fleet) {
		g, backups := f.join("north"), []*streamlog.Memory{}
		for i, cut := range []string{"partials", "rows", "partials", "rows"} {
			g.moveTo(cut)
			g.read("a", i%2*100+i)
			f.pass(10 * time.Second)
			backups = append(backups, f.store.Backup())
		}
		for _, backup := range backups {
			f.restore(backup)
			g.awaitResent(allJumps, "a,2,-99; a,101,101; a,103,101")
		}
		f.restore(backups[0])
		g.moveTo("partials")
		g.read("a", 4)
		g.awaitResent(allJumps, "a,2,-99; a,4,-99; a,101,101; a,103,101")
	})
}

func TestViewThatARestoreBringsBackIsNotCompleteWhereItLacksRows(t *testing.T) {
	simulate(t, countsDevices, func(t *testing.T, f *fleet) {
		g, truth := f.join("north"), ledger{}
		run := func() {
			for range 18 {
				truth.publish(g, f.now(), 1)
				f.pass(10 * time.Second)
			}
		}
		run()
		backup := f.store.Backup()
		f.apply(strings.Replace(countsDevices, "SUM(v)", "MAX(v)", 1))
		run()
		f.restore(backup)
		run()
		f.pass(patience)
		truth.checkSafety(f)
		f.expect("SELECT n, _complete FROM minutes WHERE window_start = TIMESTAMP '2026-03-01 10:08:00'", "6,true")
	})
}

func TestOldCopyIsRefusedByARestoredCloudToo(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g, clone := f.join("north"), f.hardware("clone", "")
		g.stop()
		copyOf := func(card *disk.Memory) *disk.Memory { return card.CutPower(func(int) int { return 0 }) }
		g.disk, clone.disk = copyOf(g.disk), copyOf(g.disk)
		g.start()
		g.measure(1)
		f.await(totals, "1,1")
		backup := f.store.Backup()
		g.measure(2)
		f.await(totals, "2,3")
		g.link(0, 0)
		clone.link(0, 0)
		clone.start()
		clone.backlog(10)

		f.restore(backup)
		clone.link(1, 1)
		clone.awaitProblem("a clone or an old copy")
		g.link(1, 1)
		g.awaitResent(totals, "2,3")
	})
}

func TestConfirmedSegmentsKeepToTheirShareAndGiveWay(t *testing.T) {
	const share = (4 << 20) / 8
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		g, rows := f.smallDisk(offload.Settings{Offload: "partials"}), 0
		publish := func(bytes int) edge.Status {
			for range bytes / 30_000 {
				rows += g.publishNoise(30_000)
				f.pass(6 * time.Second)
			}
			return g.edge.Status()
		}
		fill := func() {
			t.Helper()
			g.link(1, 1)
			g.awaitResent(bulkyRows, fmt.Sprint(rows))
			if s := publish(900_000); s.ResendBytes < share*3/4 || s.ResendBytes > share || s.BacklogBytes > 0 || s.DiskLeftSeconds > 0 || s.FoldedBytes > 0 {
				t.Fatalf("with all delivered: %+v", s)
			}
		}
		fill()
		g.link(0, 0)
		if s := publish(240_000); s.ResendBytes < share/4 || s.ResendBytes+s.BacklogBytes > share {
			t.Fatalf("with a small backlog: %+v", s)
		}
		if s := publish(300_000); s.ResendBytes > 100_000 { // they may share a file with the backlog
			t.Fatalf("with a backlog of their share: %+v", s)
		}

		fill()
		before := g.edge.Status()
		g.disk.Fail(syscall.ENOSPC, nil)
		g.measure(0)
		f.pass(3 * time.Second)
		if s := g.edge.Status(); s.ResendBytes >= before.ResendBytes || !s.ResendFrom.After(before.ResendFrom) || !s.HistoryFrom.Equal(before.HistoryFrom) {
			t.Fatalf("on a full file system: %+v\nbefore: %+v", s, before)
		}
		g.disk.Fail(nil, nil)
		g.awaitAcks()
	})
}
