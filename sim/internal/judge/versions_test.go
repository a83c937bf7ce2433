package judge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/sim/internal/reference"
)

// In this job every reading counts as WEIGHT, which is the version's number.
const weighted = `
CREATE TABLE readings (ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'mqtt', 'url' = 'mqtt://broker', 'topic' = 'in', 'format' = 'json');
CREATE MATERIALIZED VIEW minutes AS SELECT window_start AS began, SUM(WEIGHT) AS n
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end;
CREATE MATERIALIZED VIEW total AS SELECT SUM(WEIGHT) AS n FROM readings;
CREATE TABLE windows (began TIMESTAMP(3), n INT) WITH ('connector' = 'simulated');
INSERT INTO windows SELECT * FROM minutes;
CREATE TABLE singles (second BIGINT, n INT) WITH ('connector' = 'simulated');
INSERT INTO singles SELECT EXTRACT(SECOND FROM ts), WEIGHT FROM readings;`

func weightedText(t *testing.T, weight int) *Text {
	job, err := reference.Compile("job.sql", strings.ReplaceAll(weighted, "WEIGHT", fmt.Sprint(weight)), []connectors.Format{json.Format()}, nil)
	if err != nil {
		t.Fatal(err)
	}
	meaning := fmt.Sprint(weight)
	return &Text{Job: job, Settings: plan.Settings{Retention: time.Hour, ViewTTL: time.Hour, IdleTimeout: time.Second}, Plans: []Plan{
		{Query: "minutes", Meaning: meaning, Dated: true, Paced: true, CatchesUp: true}, {Query: "total", Meaning: meaning},
		{Query: "windows", Meaning: meaning, Dated: true, Paced: true, CatchesUp: true, Destination: "windows"},
		{Query: "singles", Meaning: meaning, Destination: "singles"},
	}}
}

func minute(m, n int, missing string) string {
	return fmt.Sprintf(`{"began":"2026-01-01T00:%02d:00Z","n":%d,"_complete":%t,"_missing":[%s]}`+"\n", m, n, missing == "", missing)
}

func singles(secondsAndWeights ...int) (rows string) {
	for i := 0; i < len(secondsAndWeights); i += 2 {
		rows += fmt.Sprintf(`{"second":%d,"n":%d}`+"\n", secondsAndWeights[i], secondsAndWeights[i+1])
	}
	return rows
}

func catchUp(name, state, lacks string) string {
	return fmt.Sprintf(`{"name":%q,"gateway":"north","state":%q,"lacks":[%s],"from_time":"2026-01-01T00:01:00Z"}`+"\n", name, state, lacks)
}

// The job changes at 75 s. Readings come at 10 s and 70 s, then the gateway switches, and then they come at 85 s and,
// late for the first minute, at 90 s. Each case plants one fault in what a right cloud shows in the end.
func TestVerdictsOnAChange(t *testing.T) {
	const north = `"north"`
	done := catchUp("minutes", "done", "") + catchUp("windows", "done", "")
	for name, test := range map[string]struct {
		relation, rows, want string
		kept                 bool
	}{
		"right":                           {},
		"complete without its catch-up":   {relation: "minutes", rows: minute(0, 2, north) + minute(1, 2, ""), want: "in minutes, got"},
		"caught up twice":                 {relation: "minutes", rows: minute(0, 2, north) + minute(1, 6, ""), want: "in minutes, got"},
		"an earlier window is complete":   {relation: "minutes", rows: minute(0, 2, "") + minute(1, 4, ""), want: "not in its _missing"},
		"never complete":                  {relation: "minutes", rows: minute(0, 2, north) + minute(1, 4, north), want: "still waits for north"},
		"the catch-up hangs":              {relation: "_backfills", rows: catchUp("minutes", "queued", ""), want: "yet to send its history"},
		"the history has a gap":           {relation: "_backfills", rows: catchUp("minutes", "done", `"all"`), want: "with no cause"},
		"the former is falsely complete":  {relation: "minutes@1", rows: minute(0, 1, "") + minute(1, 1, ""), want: "in minutes@1, it lacks rows"},
		"the former takes a later row":    {relation: "minutes@1", rows: minute(0, 1, "") + minute(1, 2, north), want: "in minutes@1, got"},
		"the former is never complete":    {relation: "minutes@1", rows: minute(0, 1, north) + minute(1, 1, north), want: "minutes@1 still waits"},
		"the former is deleted":           {relation: "former", want: "minutes@1 is gone"},
		"a total takes an earlier row":    {relation: "total", rows: `{"n":6}` + "\n", want: "in total, got"},
		"a former total lacks a row":      {relation: "total@1", rows: `{"n":1}` + "\n", want: "in total@1, got"},
		"kept with another meaning":       {kept: true, relation: "total", rows: `{"n":6}` + "\n", want: "in total, got"},
		"a row from both versions":        {relation: "singles", rows: singles(10, 1, 10, 1, 10, 2, 25, 2, 30, 2), want: "got 1 rows of (second=10, n=2)"},
		"a row from neither":              {relation: "singles", rows: singles(10, 1, 25, 2, 30, 2), want: "got 1 rows of (second=10, n=1)"},
		"a window from both versions":     {relation: "windows", rows: minute(0, 1, north) + minute(1, 1, north) + minute(1, 4, north), want: "one version"},
		"a window from neither":           {relation: "windows", rows: minute(0, 1, north), want: "one version"},
		"a late row overwrites a window":  {relation: "windows", rows: minute(0, 2, north) + minute(1, 4, north), want: "one version"},
		"the open window is the former's": {relation: "windows", rows: minute(0, 1, north) + minute(1, 1, north), want: "one version"},
	} {
		t.Run(name, func(t *testing.T) {
			shown := map[string]string{
				"minutes": minute(0, 2, north) + minute(1, 4, ""), "minutes@1": minute(0, 1, "") + minute(1, 1, north),
				"total": `{"n":4}` + "\n", "total@1": `{"n":2}` + "\n", "_backfills": done, "former": "minutes@1 total@1 windows@1 singles@1",
				"windows": minute(0, 1, north) + minute(1, 4, north), "singles": singles(10, 1, 10, 1, 25, 2, 30, 2),
			}
			shown[test.relation] = test.rows
			texts := []*Text{weightedText(t, 1), weightedText(t, 2)}
			if test.kept {
				texts[1].Plans[1].Meaning = "1"
			}
			if got := judgeChange(t, texts, shown); !strings.Contains(got, test.want) || test.want == "" && got != "" {
				t.Errorf("the verdict is %q, want %q", got, test.want)
			}
		})
	}
}

// judgeChange returns the first breach, or what is waited for in vain.
func judgeChange(t *testing.T, texts []*Text, shown map[string]string) string {
	c := &court{t: t}
	c.Judge = New(Config{
		Texts: texts, Changes: true, Start: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Now: func() time.Duration { return c.clock },
		Query: func(sql string) ([]byte, error) {
			_, name, _ := strings.Cut(sql, " FROM ")
			return []byte(shown[strings.Trim(name, "`")]), nil
		},
		Written: func(destination string) (rows []Written) {
			for row := range strings.Lines(shown[destination]) {
				rows = append(rows, Written{Number: int64(len(rows)), Payload: row})
			}
			return rows
		},
	})
	var err error
	if c.logbook, err = c.AddGateway(reference.Origin{Gateway: "north"}, false); err != nil {
		t.Fatal(err)
	}
	c.publish(acknowledged, 10, 10)
	c.deliver(20)
	c.publish(acknowledged, 70, 70)
	c.clock = 80 * time.Second
	at := c.Start.Add(75 * time.Second)
	c.Follow([]Version{
		{Text: texts[0], Number: 1, State: "replaced", EndedAt: at, Former: strings.Fields(shown["former"])},
		{Text: texts[1], Number: 2, State: "in force", AppliedAt: at},
	})
	c.logbook.Switch(Run{Version: 2}, map[string]bool{"readings": true})
	c.publish(acknowledged, 85, 85)
	c.publish(acknowledged, 90, 30)
	c.deliver(300)
	if err := c.Check(true); err != nil {
		t.Fatal(err)
	}
	waiting := c.Waiting(200 * time.Second)
	if waiting == "" {
		c.Close()
	}
	if breaches := c.Breaches(); len(breaches) > 0 {
		return breaches[0].Detail
	}
	return waiting
}
