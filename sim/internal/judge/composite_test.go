package judge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// cascade gives what job does, by way of shorter windows.
const cascade = `
CREATE TABLE readings (ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'mqtt', 'url' = 'mqtt://broker', 'topic' = 'in', 'format' = 'json');
CREATE VIEW tens AS SELECT window_time AS ts, COUNT(*) AS n
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end, window_time;
CREATE MATERIALIZED VIEW minutes AS SELECT EXTRACT(MINUTE FROM window_start) AS m, SUM(n) AS n
FROM TABLE(TUMBLE(TABLE tens, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end;`

func TestVerdictsOnACompositeView(t *testing.T) {
	const north = `"north"`
	for name, test := range map[string]struct {
		sheds        bool
		play         func(*court)
		want, judged string
	}{
		"exact":                {play: func(c *court) { c.deliver(200); c.show(2, ""); c.Close() }, judged: "exactly"},
		"early and honest":     {play: func(c *court) { c.show(1, north) }},
		"twice, while early":   {play: func(c *court) { c.show(3, north) }, want: report.CountedOnce},
		"complete with one":    {play: func(c *court) { c.show(1, "") }, want: report.Completeness},
		"delivered with one":   {play: func(c *court) { c.deliver(200); c.show(1, north) }, want: report.CountedOnce},
		"complete, one queued": {play: func(c *court) { c.publish(queued, 90, 90); c.show(2, "") }, want: report.Completeness},
		"complete, a late row": {play: func(c *court) { c.publish(acknowledged, 150, 90); c.show(2, "") }},
		"complete too soon": {
			play: func(c *court) { c.show(2, ""); c.publish(acknowledged, 90, 90); c.show(3, "") }, want: report.Completeness,
		},
		"right, and ahead of any watermark": {play: func(c *court) { c.deliver(120); c.show(2, "") }, want: report.Completeness},
		"right, and just in time":           {play: func(c *court) { c.deliver(121); c.show(2, "") }},
		"shed, marked and reported":         {sheds: true, play: func(c *court) { c.deliver(200, "shed"); c.show(1, north); c.Close() }, judged: "in bounds"},
		"shed and not reported":             {sheds: true, play: func(c *court) { c.deliver(200); c.show(1, north); c.Close() }, want: report.LossReported},
		"shed and not marked":               {sheds: true, play: func(c *court) { c.deliver(200, "shed"); c.show(1, "") }, want: report.Completeness},
	} {
		c := newCourt(t, cascade, test.sheds)
		c.publish(acknowledged, 70, 70)
		c.publish(acknowledged, 80, 80)
		test.play(c)
		if c.broken() != test.want || test.judged != "" && c.Views()[0].Judged != test.judged {
			t.Errorf("%s: got %+v and %+v, want %q and %q", name, c.Breaches(), c.Views(), test.want, test.judged)
		}
	}
}

func TestCompositeAlertsAreSentAndFounded(t *testing.T) {
	const alert = `CREATE TABLE sink (n BIGINT) WITH ('connector' = 'mqtt', 'topic' = 'out'); INSERT INTO sink SELECT MAX(n) FROM tens`
	for sent, want := range map[string]string{"1 -1 2 2": "", "2 1 -1": "", "1": report.WorksAlone, "1 2": report.WorksAlone, "-2": report.WorksAlone} {
		c := newCourt(t, cascade+alert, false)
		c.publish(acknowledged, 21, 11)
		c.Alerts = func(string, map[string]string) (alerts []Alert) {
			for n := range strings.FieldsSeq(sent) {
				n, retracts := strings.CutPrefix(n, "-")
				alerts = append(alerts, Alert{time.Minute, fmt.Appendf(nil, `{"n":%s,"_change":%q}`, n, map[bool]string{true: "retracted"}[retracts])})
			}
			return alerts
		}
		if c.CheckAlerts(); c.broken() != want {
			t.Errorf("%s: got %+v", sent, c.Breaches())
		}
	}
}

func TestWhatAJobAsksToForgetIsNoBreach(t *testing.T) {
	expiring := newCourt(t, cascade, false)
	expiring.Settings.StateTTL = time.Minute
	straying := newCourt(t, strings.Replace(job, "WITH (", "WITH ('gateway.key' = 'ts', ", 1), false)
	south, err := straying.AddGateway(reference.Origin{Gateway: "south"}, false)
	if err != nil {
		t.Fatal(err)
	}
	straying.logbook = south
	straying.publish(acknowledged, 30, 10)
	for why, c := range map[string]*court{"state.ttl": expiring, "two gateways": straying} {
		c.deliver(200)
		if c.show(9, ""); c.broken() != "" || !strings.Contains(c.Views()[0].Why, why) {
			t.Errorf("%s: got %+v and %+v", why, c.Breaches(), c.Views())
		}
	}
}
