package field

import (
	"strings"
	"testing"
	"time"
)

func (g *gateway) commitNineReadings() {
	for range 9 {
		g.measure(1)
		g.pass(1100 * time.Millisecond)
	}
}

// dieWithThreeInFlight cuts the power before three readings of 100 are committed.
func (g *gateway) dieWithThreeInFlight() {
	g.measure(100, 100, 100)
	g.pass(100 * time.Millisecond)
	g.cutPower()
}

func (g *gateway) restartOnADamagedJournal(damage func([]byte) []byte) {
	g.damage("journal", damage)
	g.broker.DropAcks(false)
	g.start()
	g.awaitAcks()
}

func TestRedeliveryIsRecognisedThoughItsJournalRecordIsDamaged(t *testing.T) {
	for name, c := range map[string]struct {
		damage func([]byte) []byte
		link   float64
	}{
		"one record":     {flipBeforeTheEnd, 1},
		"the whole file": {zeros, 1},
		"with no link":   {zeros, 0},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, countAndSum, func(t *testing.T, f *fleet) {
				g := f.join("north")
				g.link(c.link, c.link)
				f.pass(2 * time.Minute) // with no connection, nothing is marked as offered
				g.broker.DropAcks(true)
				g.commitNineReadings()
				f.pass(10 * time.Second) // past a seal
				g.dieWithThreeInFlight()
				g.restartOnADamagedJournal(c.damage)
				g.link(1, 1)
				f.pass(patience)
				f.expect("SELECT COUNT(*) FROM _rejects WHERE reason LIKE '%The views have their rows%'", "1")
				f.expect(totals, "12,309")
			})
		})
	}
}

func TestDamageToTheJournalHidesNoNewMessage(t *testing.T) {
	for name, c := range map[string]struct {
		startIDsAgain func(*gateway)
		damage        func([]byte) []byte
	}{
		"of a new session": {func(g *gateway) { g.broker.Restart(); g.pass(2 * time.Second) }, zeros},
		"with reused ids":  {func(g *gateway) { g.broker.RewindIDs(0) }, flipBeforeTheEnd},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, countAndSum, func(t *testing.T, f *fleet) {
				g := f.join("north")
				g.commitNineReadings()
				f.await(totals, "9,9")
				c.startIDsAgain(g)
				g.dieWithThreeInFlight()
				g.restartOnADamagedJournal(c.damage)
				f.pass(patience)
				f.expect(totals, "12,309")
			})
		})
	}
}

func TestRedeliveryAfterDamageFollowsThePrioritySealOfItsOwnTable(t *testing.T) {
	doors := strings.NewReplacer("readings", "doors", "in/#", "doors/#").Replace(readings) +
		"CREATE MATERIALIZED VIEW alarms WITH ('priority' = 'true') AS SELECT v FROM doors;"
	simulate(t, "SET 'sync.interval' = '1 h';"+countAndSum+doors, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.broker.DropAcks(true)
		g.commitNineReadings()
		door := reading("d", f.now(), 1)
		door.Topic = "doors/1"
		g.broker.Publish(door)
		f.await("SELECT COUNT(*) FROM alarms", "1")
		g.cutPower()
		g.restartOnADamagedJournal(zeros)
		f.pass(patience)
		f.expect("SELECT COUNT(*) FROM alarms", "1")
		f.expect(totals, "9,9")
	})
}

func TestRedeliveryIsRecognisedThoughTheStartOfItsSessionIsDamaged(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(10, 10, 10)
		f.await(totals, "3,30")
		g.stop()
		g.start()
		f.pass(2 * time.Second)
		g.broker.Restart()
		f.pass(3 * time.Second)
		g.broker.DropAcks(true)
		g.commitNineReadings()
		f.await(totals, "12,39")
		g.cutPower()
		g.restartOnADamagedJournal(zeros)
		f.pass(patience)
		f.expect(totals, "12,39")
	})
}

func TestDamageToWhatOnlyThePriorityLaneSealedIsReportedAndNotCountedAgain(t *testing.T) {
	const alarms = "CREATE MATERIALIZED VIEW alarms WITH ('priority' = 'true') AS SELECT v FROM readings WHERE v > 50;"
	simulate(t, "SET 'sync.interval' = '1 h';"+countAndSum+alarms, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.broker.DropAcks(true)
		g.measure(100)
		f.await("SELECT COUNT(*) FROM alarms", "1")
		g.cutPower()
		g.restartOnADamagedJournal(zeros)
		g.measure(1)
		f.pass(patience)
		f.expect("SELECT COUNT(*) FROM alarms", "1")
		f.expect("SELECT total, _missing FROM minutes", "1,[north]")
		f.expect("SELECT COUNT(*) FROM _rejects WHERE reason LIKE '%messages in them are lost%'", "1")
	})
}
