package field

import (
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/offload"
)

const hourlyFaults = `CREATE MATERIALIZED VIEW faults WITH ('priority' = 'true') AS SELECT window_start, COUNT(*) AS n
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' HOUR)) WHERE v = 7 GROUP BY window_start, window_end;`

func TestWatermarksOfAPriorityViewLeaveTheReserveToAlarms(t *testing.T) {
	simulate(t, bulky+hourlyFaults, func(t *testing.T, f *fleet) {
		g := f.joinOver(offload.QUIC, frugal)
		g.publishNoise(1e6)
		g.awaitProblem("link budget")
		f.pass(10 * time.Hour)
		g.measure(7, -1)
		f.pass(10 * time.Second)
		f.expect(alarmCount, "1")
		f.pass(time.Hour + patience)
		f.expect("SELECT n, _complete FROM faults", "1,true")
	})
}

func TestOverlappingWindowsOfAPriorityViewCloseInOneCall(t *testing.T) {
	hopping := strings.Replace(hourlyFaults, "TUMBLE(TABLE readings, DESCRIPTOR(ts),", "HOP(TABLE readings, DESCRIPTOR(ts), INTERVAL '5' MINUTE,", 1)
	simulate(t, bulky+hopping, func(t *testing.T, f *fleet) {
		g := f.joinOver(offload.QUIC, frugal)
		g.publishNoise(1e6)
		g.awaitProblem("link budget")
		f.pass(10 * time.Minute)
		g.measure(7)
		f.pass(time.Hour + patience)
		f.expect("SELECT COUNT(*), MIN(_complete) FROM faults", "12,true")
		g.alarm(1, 5*time.Second)
	})
}

func TestDaysOfAPriorityViewDelayNoAlarm(t *testing.T) {
	long(t)
	simulate(t, bulky+hourlyFaults, func(t *testing.T, f *fleet) {
		g := f.joinOver(offload.QUIC, offload.Settings{})
		g.link(0, 0)
		for range 24 * 60 {
			g.measure(7)
			f.pass(time.Minute)
		}
		g.measure(-1)
		g.wire.setRate(10_000)
		g.link(1, 1)
		g.awaitStatus("connected", func(s edge.Status) bool { return s.Connected })
		f.pass(5 * time.Second)
		f.expect(alarmCount, "1")
		f.expect("SELECT SUM(n) FROM faults", "1440")
	})
}
