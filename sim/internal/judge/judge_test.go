package judge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

const job = `
CREATE TABLE readings (ts TIMESTAMP(3), PRIMARY KEY (ts) NOT ENFORCED, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'mqtt', 'url' = 'mqtt://broker', 'topic' = 'in', 'format' = 'json');
CREATE MATERIALIZED VIEW minutes AS SELECT EXTRACT(MINUTE FROM window_start) AS m, COUNT(*) AS n
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end;`

// court has one gateway, which the cloud has heard from, and a cloud that says what the test wants.
type court struct {
	*Judge
	t       *testing.T
	logbook *Logbook
	clock   time.Duration
	rows    string
}

// broker has a session of the table, and takes a message through some steps.
type broker []mqtttest.Step

func (b broker) Publish(messages ...mqtttest.Message) {
	for _, step := range b {
		messages[0].Watch("readings", step)
	}
}

var (
	queued       = broker{mqtttest.Queued}
	acknowledged = broker{mqtttest.Queued, mqtttest.Sent, mqtttest.Acknowledged}
)

func newCourt(t *testing.T, job string, sheds bool) *court {
	oracle, err := reference.Compile("job.sql", job, []connectors.Format{json.Format()}, nil)
	if err != nil {
		t.Fatal(err)
	}
	c, plans := &court{t: t}, make([]Plan, len(oracle.Views))
	for i, v := range oracle.Views {
		plans[i] = Plan{Query: v.Name, Dated: v.Name == "minutes", Paced: v.Name == "minutes"}
	}
	c.Judge = New(Config{
		Texts: []*Text{{
			Job: oracle, Settings: plan.Settings{Retention: time.Hour, ViewTTL: time.Hour, IdleTimeout: time.Second},
			Plans: plans,
		}},
		Start: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Now: func() time.Duration { return c.clock },
		Query: func(string) ([]byte, error) {
			return []byte(`{"m":0,"n":1,"_complete":true,"_missing":[]}` + "\n" + c.rows), nil
		},
	})
	if c.logbook, err = c.AddGateway(reference.Origin{Gateway: "north"}, sheds); err != nil {
		t.Fatal(err)
	}
	c.publish(acknowledged, 10, 10)
	c.deliver(20)
	return c
}

func (c *court) publish(b broker, second, stamp int) {
	c.clock = time.Duration(second) * time.Second
	c.logbook.Publish(b, []string{"readings"}, "in", fmt.Appendf(nil, `{"ts":%d}`, c.Start.Unix()+int64(stamp)))
}

func (c *court) deliver(second int, rejects ...string) {
	c.clock = time.Duration(second) * time.Second
	c.logbook.Hear(Claim{Delivered: c.Start.Add(c.clock), Drained: true, Rejects: rejects})
}

// show has the second minute's row say a count and the missing gateways.
func (c *court) show(n int, missing string) {
	c.rows = fmt.Sprintf(`{"m":1,"n":%d,"_complete":%t,"_missing":[%s]}`+"\n", n, missing == "", missing)
	if err := c.Check(true); err != nil {
		c.t.Fatal(err)
	}
}

// broken returns the first guarantee that did not hold, or "".
func (c *court) broken() string {
	if breaches := c.Breaches(); len(breaches) > 0 {
		return breaches[0].Guarantee
	}
	return ""
}

func TestVerdicts(t *testing.T) {
	const north = `"north"`
	for name, test := range map[string]struct {
		sheds bool
		// play goes on from two rows of the second minute, which are acknowledged.
		play func(*court)
		want string
	}{
		"exact":                  {play: func(c *court) { c.deliver(200); c.show(2, ""); c.Close() }},
		"early and honest":       {play: func(c *court) { c.show(1, north) }},
		"twice, while early":     {play: func(c *court) { c.show(3, north) }, want: report.CountedOnce},
		"complete with one":      {play: func(c *court) { c.show(1, "") }, want: report.Completeness},
		"delivered with one":     {play: func(c *court) { c.deliver(200); c.show(1, north) }, want: report.CountedOnce},
		"complete, one queued":   {play: func(c *court) { c.publish(queued, 90, 90); c.show(2, "") }, want: report.Completeness},
		"complete, a late row":   {play: func(c *court) { c.publish(acknowledged, 150, 90); c.show(2, "") }},
		"late row never counted": {play: func(c *court) { c.publish(acknowledged, 150, 90); c.deliver(200); c.show(2, "") }, want: report.CountedOnce},
		"complete too soon": {
			play: func(c *court) { c.show(2, ""); c.publish(acknowledged, 90, 90); c.show(3, "") }, want: report.Completeness,
		},
		"shed, marked and reported": {sheds: true, play: func(c *court) { c.deliver(200, "shed"); c.show(1, north); c.Close() }},
		"shed and not reported": {
			sheds: true, play: func(c *court) { c.deliver(200); c.show(1, north); c.Close() }, want: report.LossReported,
		},
		"shed and not marked": {sheds: true, play: func(c *court) { c.deliver(200, "shed"); c.show(1, "") }, want: report.CountedOnce},
		"a repeat counted":    {play: func(c *court) { c.publish(acknowledged, 90, 80); c.show(3, north) }, want: report.CountedOnce},
		"a repeat of what the broker dropped": {
			play: func(c *court) {
				c.publish(broker{mqtttest.Queued, mqtttest.Forgotten}, 90, 90)
				c.publish(acknowledged, 91, 90)
				c.show(3, north)
			},
		},
		"two repeats of what the broker dropped, both counted": {
			play: func(c *court) {
				c.publish(broker{mqtttest.Queued, mqtttest.Forgotten}, 90, 90)
				c.publish(acknowledged, 91, 90)
				c.publish(acknowledged, 92, 90)
				c.show(4, north)
			},
			want: report.CountedOnce,
		},
		"a repeat of what the broker dropped, never counted": {
			play: func(c *court) {
				c.publish(broker{mqtttest.Queued, mqtttest.Forgotten}, 90, 90)
				c.publish(acknowledged, 91, 90)
				c.deliver(200, "gap")
				c.show(2, north)
			},
			want: report.CountedOnce,
		},
		"shed unasked": {play: func(c *court) { c.deliver(200, "shed"); c.show(1, north) }, want: report.CountedOnce},
		"damage, marked and reported": {
			play: func(c *court) { c.logbook.Damage(false); c.deliver(200, "damage"); c.show(1, north); c.Close() },
		},
		"damage with no cause": {play: func(c *court) { c.deliver(200, "damage"); c.show(1, north) }, want: report.CountedOnce},
		"a gap with no report": {play: func(c *court) { c.publish(nil, 90, 90); c.deliver(200); c.show(2, ""); c.Close() }, want: report.LossReported},
	} {
		c := newCourt(t, job, test.sheds)
		c.publish(acknowledged, 70, 70)
		c.publish(acknowledged, 80, 80)
		test.play(c)
		if c.broken() != test.want {
			t.Errorf("%s: got %+v, want %q", name, c.Breaches(), test.want)
		}
	}
}

func TestAWindowMustNotWaitForEver(t *testing.T) {
	for text, want := range map[string]string{job: "still waits for north", cascade: "still not complete"} {
		c := newCourt(t, text, false)
		c.publish(acknowledged, 70, 70)
		c.deliver(200)
		c.show(1, `"north"`)
		if open, ended := c.Waiting(100*time.Second), c.Waiting(120*time.Second); open != "" || !strings.Contains(ended, want) {
			t.Errorf("an open window gives %q, and one that has ended %q", open, ended)
		}
	}
}

func TestAWrongClockExcusesOnlyWhatItPutsPastTheRetention(t *testing.T) {
	const byArrival = `CREATE TABLE readings (arrived TIMESTAMP(3) METADATA FROM 'timestamp', ts BIGINT, WATERMARK FOR arrived AS arrived)
WITH ('connector' = 'mqtt', 'url' = 'mqtt://broker', 'topic' = 'in', 'format' = 'json');
CREATE MATERIALIZED VIEW minutes AS SELECT COUNT(*) AS n
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(arrived), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end;`
	for name, test := range map[string]struct {
		before, after time.Duration
		excused       bool
	}{
		"a large step before the row": {before: -2 * time.Hour, excused: true},
		"a small step before it":      {before: -90 * time.Second},
		"a large step after it":       {after: -2 * time.Hour},
	} {
		c := newCourt(t, byArrival, false)
		c.Query = func(string) ([]byte, error) { return []byte(`{"n":1,"_complete":true,"_missing":[]}` + "\n"), nil }
		c.clock = 30 * time.Second
		c.logbook.Misdate(test.before)
		c.publish(acknowledged, 70, 70)
		c.deliver(200, "late")
		c.logbook.Misdate(test.after)
		if err := c.Check(true); err != nil {
			t.Fatal(err)
		}
		if c.Close(); (len(c.Breaches()) == 0) != test.excused {
			t.Errorf("%s: got %+v", name, c.Breaches())
		}
	}
}
