package reference_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/sim/internal/reference"
)

// Each answer is the values of the one column r, with a space between rows.
func TestJudgeAcceptsJustThePossibleAnswers(t *testing.T) {
	for _, c := range []struct {
		query string
		// sure and doubtful are the rows' values of x, which v has too if they are whole.
		sure, doubtful string
		right, wrong   []string
	}{
		{"SELECT v AS r FROM t", "1 1 2", "", []string{"2 1 1"}, []string{"1 2", "1 1 1 2", "1 1 3", "1 1 2 null"}},
		{"SELECT v AS r FROM t", "1", "1 2", []string{"1", "1 1 2"}, []string{"", "2", "1 1 1", "1 3"}},
		{"SELECT COUNT(*) AS r FROM t", "", "", []string{"0"}, []string{"", "0 0", "1", "null"}},
		{"SELECT SUM(v) AS r FROM t", "", "", []string{"null"}, []string{"", "0"}},
		{"SELECT COUNT(*) AS r FROM t HAVING COUNT(*) > 0", "", "", []string{""}, []string{"0"}},
		{"SELECT COUNT(*) AS r FROM t GROUP BY v", "1 2 2 3", "", []string{"1 2 1"}, []string{"1 2", "1 2 2", "1 1 1 2", "4"}},

		{"SELECT SUM(x) AS r FROM t", "1e6 -1e6 0.1", "", []string{"0.1", "0.1019"}, []string{"0.1021", "null", `"NaN"`}},
		{"SELECT SUM(x) * 1000 AS r FROM t", "1e6 -1e6 0.1", "", []string{"100", "98.1"}, []string{"97.9"}},
		{"SELECT ROUND(AVG(x), 1) AS r FROM t", "0.1 0.2", "", []string{"0.1", "0.2"}, []string{"0.3", "0.0"}},
		{"SELECT ROUND(AVG(x), 1) AS r FROM t", "0.1 0.21", "", []string{"0.2"}, []string{"0.1"}},
		{"SELECT COUNT(*) AS r FROM t HAVING SUM(x) > 0.3", "0.1 0.2", "", []string{"", "2"}, []string{"1", "2 2"}},
		{"SELECT COUNT(*) AS r FROM t HAVING SUM(x) > 0.29", "0.1 0.2", "", []string{"2"}, []string{""}},
		{"SELECT MAX(x) AS r FROM t", "0.1 0.3", "", []string{"0.3"}, []string{"0.30000000000000004"}},
		{"SELECT VAR_POP(x) AS r FROM t", "1 3", "", []string{"1"}, []string{"1.000001", "2"}},
		{"SELECT CORR(x, -x) AS r FROM t", "1 3 8", "", []string{"-1"}, []string{"-0.999999", "null"}},
		{"SELECT PERCENTILE(x, 0.5) AS r FROM t", "100 200", "", []string{"150"}, []string{"150.001"}},
		{"SELECT APPROX_PERCENTILE(x, 0.5) AS r FROM t", "100 200", "", []string{"148.6", "151.4"}, []string{"148.4", "151.6"}},
		{"SELECT APPROX_COUNT_DISTINCT(x) AS r FROM t", "1 2 2", "", []string{"2"}, []string{"3"}},
		{"SELECT APPROX_TOP_K(v, 1, 2) AS r FROM t", "1 1 1 1 2 3", "", []string{`[{"item":1,"count":2}]`, `[{"item":1,"count":4}]`},
			[]string{"[]", `[{"item":1,"count":1}]`, `[{"item":1,"count":5}]`, `[{"item":2,"count":1}]`}},

		{"SELECT COUNT(*) AS r FROM t", "1", "1 1", []string{"1", "3"}, []string{"", "0", "4"}},
		{"SELECT SUM(v) AS r FROM t", "10 -1", "5 -3", []string{"6", "14"}, []string{"5", "15", "null"}},
		{"SELECT SUM(x) AS r FROM t", "", "5 -3", []string{"null", "-3", "5"}, []string{"-3.1", "5.1"}},
		{"SELECT MIN(v) AS r FROM t", "5", "3 9", []string{"3", "5"}, []string{"2", "9", "null"}},
		{"SELECT MAX(v) AS r FROM t", "", "3 9", []string{"null", "3", "9"}, []string{"2", "10"}},
		{"SELECT AVG(v) AS r FROM t", "1", "3", []string{"1", "2"}, []string{"", "1 2"}},
		{"SELECT COUNT(*) AS r FROM t GROUP BY v", "1 2 2", "1 1 3", []string{"1 2", "2 2", "3 2 1", "1 1 2"}, []string{"2", "1 1", "3 3", "1 1 1 2"}},
		{"SELECT COUNT(*) AS r FROM t HAVING COUNT(*) > 1", "1", "1", []string{"", "2"}, []string{"3"}},
	} {
		job := newTrial(t, sensors+"CREATE MATERIALIZED VIEW result AS "+c.query)
		var payloads []string
		for x := range strings.FieldsSeq(c.sure + " " + c.doubtful) {
			payloads = append(payloads, fmt.Sprintf(`{"v": %s, "x": %[1]s}`, x))
		}
		v, may := job.Views[0], job.rows(job.Tables[0], messagesOf(payloads...))
		must := may[:len(strings.Fields(c.sure))]
		for i, answer := range slices.Concat(c.right, c.wrong) {
			var got []reference.Result
			for r := range strings.FieldsSeq(answer) {
				got = append(got, parse(t, v, `{"r":`+r+`}`)...)
			}
			objection := strings.Join(judge(v, must, may, got), "; ")
			if v.Aggregates {
				objection = v.Judge("", must, may, got)
			}
			if (objection == "") != (i < len(c.right)) {
				t.Errorf("%s over %q and perhaps %q: the objection to %q is %q", c.query, c.sure, c.doubtful, answer, objection)
			}
		}
	}
}

func TestAnObjectionShowsBothRows(t *testing.T) {
	job := newTrial(t, sensors+"CREATE MATERIALIZED VIEW result AS SELECT device, window_end, SUM(v) AS total FROM "+tumble+" GROUP BY device, window_end")
	v, rows := job.Views[0], job.rows(job.Tables[0], messagesOf(`{"device": "d", "ts": 5, "v": 7}`))
	got := parse(t, v, `{"device":"d","window_end":"1970-01-01T00:01:00.000Z","total":14,"_complete":false,"_missing":["north"]}`)
	want := `got (device="d", window_end=1970-01-01T00:01:00Z, total=14), wanted (device="d", window_end=1970-01-01T00:01:00Z, total=7)`
	if objection := v.Judge(got[0].Identity, rows, rows, got); objection != want {
		t.Errorf("the objection is %s", objection)
	}
	if got[0].Complete || !slices.Equal(got[0].Missing, []string{"north"}) {
		t.Errorf("the row is read as %+v", got[0])
	}
	for _, line := range []string{"", "[]", `{"device":"d","total":1}`, `{"device":"d","window_end":null,"total":1.5}`, `{"device":1,"window_end":null,"total":1}`} {
		if _, err := v.Parse([]byte(line)); err == nil {
			t.Errorf("%s passed for a row", line)
		}
	}
}

func TestTheExampleIsJudgedWhateverTheArrivalTimes(t *testing.T) {
	text, err := os.ReadFile("../../../examples/sensors.sql")
	if err != nil {
		t.Fatal(err)
	}
	job := newTrial(t, string(text))
	minutes, alert := job.Views[0], job.Views[1]
	if !minutes.ReadsArrival || !minutes.CanTotal() || !alert.Alert || alert.Unjudged != "" || alert.SinkOptions["topic"] != "alerts/too-hot" {
		t.Fatalf("the views are %+v and %+v", minutes, alert)
	}
	sent := messagesOf(`{"temperature": 20}`, `{"temperature": 90}`, `{"temperature": 30}`)
	rows := job.rows(job.Tables[0], sent)
	for i := range sent {
		sent[i].arrival = start.Add(time.Duration(i) * 40 * time.Second)
	}
	got := job.results(sent, false)
	if objection := minutes.JudgeTotals(rows, rows, got[0]); objection != "" {
		t.Error(objection)
	}
	if objections := judge(alert, rows, rows, slices.Repeat(got[1], 2)); len(objections) > 0 {
		t.Errorf("an alert may come twice, but: %q", objections)
	}
	if len(judge(alert, rows, rows, nil)) == 0 || len(judge(alert, rows[:1], rows[:1], got[1])) == 0 {
		t.Error("a lacking or a false alert passed")
	}
	for about, wrong := range map[string][]message{
		"a dropped message": sent[1:], "a doubled message": append(sent, sent[0]), "no message": nil,
		"another peak": append(messagesOf(`{"temperature": 91}`), sent[0], sent[2]),
	} {
		if minutes.JudgeTotals(rows, rows, job.results(wrong, false)[0]) == "" {
			t.Errorf("%s passed", about)
		}
	}
}

func TestOnlyWhatArrivalTimesCannotChangeIsTotalled(t *testing.T) {
	table := strings.Replace(sensors, "FOR ts AS ts", "FOR arrived AS arrived", 1)
	const even = "HOP(TABLE t, DESCRIPTOR(arrived), INTERVAL '10' SECOND, INTERVAL '30' SECOND)"
	messages := readings(rand.New(rand.NewPCG(3, 0)), 30)
	for query, can := range map[string]bool{
		"SELECT arrived, v FROM t":                                                                      true,
		"SELECT COUNT(*), LAST_VALUE(v) FROM t":                                                         true,
		"SELECT window_end, SUM(seq + 1) FROM " + even + " GROUP BY window_end":                         true,
		"SELECT COUNT(*) FROM t GROUP BY SECOND(arrived)":                                               true,
		"SELECT v FROM t WHERE SECOND(arrived) > 5":                                                     false,
		"SELECT COUNT(DISTINCT v), AVG(v), MAX(arrived) FROM " + even + " GROUP BY window_end":          false,
		"SELECT COUNT(*) FROM " + even + " GROUP BY window_end HAVING COUNT(*) > 1":                     false,
		"SELECT COUNT(*) FROM " + strings.Replace(hop, "(ts)", "(arrived)", 1) + " GROUP BY window_end": false,
	} {
		job := newTrial(t, table+"CREATE MATERIALIZED VIEW result AS "+query)
		v := job.Views[0]
		if !v.ReadsArrival || v.CanTotal() != can {
			t.Errorf("%s: ReadsArrival is %t and CanTotal %t", query, v.ReadsArrival, v.CanTotal())
		}
		rows, more := job.rows(v.Table, messages), slices.Concat(messages, messagesOf(`{"seq": 1}`))
		if right := v.JudgeTotals(rows, rows, job.results(messages, false)[0]); right != "" {
			t.Errorf("%s: %s", query, right)
		}
		if can && v.JudgeTotals(rows, rows, job.results(more, false)[0]) == "" {
			t.Errorf("%s: one more row passed", query)
		}
	}
}

// BenchmarkRow is the oracle's whole work for one row of an ordinary job: reading, placing and judging it.
func BenchmarkRow(b *testing.B) {
	job := newTrial(b, sensors+"CREATE MATERIALIZED VIEW result AS SELECT device, window_end, COUNT(*), SUM(v), AVG(x) FROM "+tumble+" GROUP BY device, window_end")
	messages := readings(rand.New(rand.NewPCG(4, 0)), 10000)
	got := job.results(messages, false)[0]
	for b.Loop() {
		rows := job.rows(job.Tables[0], messages)
		if objections := judge(job.Views[0], rows, rows, got); len(objections) > 0 {
			b.Fatal(objections)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(messages)), "ns/row")
}
