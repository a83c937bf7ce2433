package field

import (
	"strings"
	"testing"
	"time"
)

const (
	tens = `
CREATE MATERIALIZED VIEW tens WITH ('backfill' = 'true') AS
SELECT window_start, COUNT(*) AS n FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' MINUTE)) GROUP BY window_start, window_end;`
	byTens = "SELECT EXTRACT(MINUTE FROM window_start), n, _complete FROM tens ORDER BY window_start"
)

// timedBy returns countAndSum with another column, tz, as its event time.
func timedBy(column string) string {
	return strings.NewReplacer("v BIGINT,", "v BIGINT, tz "+column+",", "FOR ts AS ts", "FOR tz AS tz", "DESCRIPTOR(ts)", "DESCRIPTOR(tz)").Replace(countAndSum)
}

// afterWrongTimes starts a test with each job whose event time is in need of a correction.
func afterWrongTimes(t *testing.T, test func(*testing.T, *fleet)) {
	for name, job := range map[string]string{
		"misspelt":      timedBy("TIMESTAMP(3)"),
		"two hours off": timedBy("AS ts - INTERVAL '2' HOUR"),
		"no watermark": strings.Replace(readings, ",\n  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND", "", 1) +
			"CREATE MATERIALIZED VIEW c AS SELECT COUNT(*) AS n FROM readings;",
	} {
		t.Run(name, func(t *testing.T) { simulate(t, job, test) })
	}
}

func TestTrimmedBackfillAfterACorrectedEventTimeStaysMarked(t *testing.T) {
	long(t)
	afterWrongTimes(t, func(t *testing.T, f *fleet) {
		g := f.joinWithDisk("north", 4, "partials")
		g.fillHistory(ledger{}, 47, 1000)
		f.apply(readings + tens)
		f.pass(30 * time.Second)
		g.measure(0)
		f.pass(20 * time.Minute)
		f.expect("SELECT _complete FROM tens ORDER BY window_start LIMIT 1", "false")
		f.expect("SELECT n, _complete FROM tens ORDER BY window_start DESC LIMIT 1", "801,true")
		f.expect("SELECT COUNT(*) FROM tens WHERE _complete AND n NOT IN (801, 1000)", "0")
	})
}

func TestNewViewAfterACorrectedEventTimeIsMarked(t *testing.T) {
	longer := strings.NewReplacer("'1' MINUTE", "'10' MINUTE", "minutes AS", "minutes WITH ('backfill' = 'false') AS").Replace(countAndSum)
	for name, updates := range map[string][]string{
		"with the correction": {longer},
		"after it":            {countAndSum, longer},
		"under another name":  {strings.ReplaceAll(longer, "readings", "renamed")},
	} {
		t.Run(name, func(t *testing.T) {
			afterWrongTimes(t, func(t *testing.T, f *fleet) {
				g := f.joinWithDisk("north", 64, "partials")
				g.fillHistory(ledger{}, 5, 10)
				for _, job := range updates {
					f.apply(job)
					f.pass(10 * time.Second)
				}
				g.measure(0)
				f.pass(20 * time.Minute)
				g.measure(0)
				f.pass(10 * time.Minute)
				f.expect(byMinute, "0,1,false,[north]; 20,1,true,[]")
			})
		})
	}
}

func TestBackfillOfAQuietSourceCompletes(t *testing.T) {
	afterWrongTimes(t, func(t *testing.T, f *fleet) {
		g := f.joinWithDisk("north", 64, "partials")
		g.fillHistory(ledger{}, 15, 10)
		f.apply(readings + tens)
		f.pass(2 * time.Minute)
		f.expect(byTens, "0,900,true; 10,600,false")
		f.pass(5 * time.Minute)
		f.expect(byTens, "0,900,true; 10,600,true")
	})
}

func TestWatermarkOfAnEarlierEventTimeCompletesNothing(t *testing.T) {
	simulate(t, timedBy("AS ts + INTERVAL '2' HOUR"), func(t *testing.T, f *fleet) {
		g := f.joinWithDisk("north", 64, "partials")
		measureLate := func() {
			g.broker.Publish(reading("slow", f.now().Add(-2*time.Hour), 1))
			f.pass(2 * time.Minute)
		}
		measureLate()
		f.apply(readings + tens)
		f.pass(time.Minute)
		measureLate()
		f.expect(byTens, "0,2,false")
		f.pass(10 * time.Minute)
		f.expect(byTens, "0,2,true")
	})
}

func TestNewColumnLeavesTheEventTimeAsItWas(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		f.pass(time.Minute)
		f.apply(strings.NewReplacer("device STRING,", "w BIGINT, device STRING,", "v >= 0", "v >= 1").Replace(countAndSum))
		f.pass(10 * time.Second)
		g.measure(1)
		f.settle(byMinute, "0,1,true,[]; 1,1,true,[]")
	})
}
