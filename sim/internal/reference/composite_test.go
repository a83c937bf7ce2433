package reference_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/sim/internal/reference"
)

// sample has the rows k, ts (in seconds) and v: a 0 1, a 10 3, a 25 3, b 5 2, and NULL 12 NULL.
const sample = `CREATE TABLE t (k STRING, s INT, v INT, ts AS TO_TIMESTAMP_LTZ(s, 0), WATERMARK FOR ts AS ts)` + connection + `
	CREATE VIEW a AS SELECT * FROM t WHERE k = 'a';
	CREATE VIEW others AS SELECT * FROM t WHERE k IS DISTINCT FROM 'a';
	CREATE VIEW latest AS SELECT k, v, ts FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) = 1;
`

var sampleRows = messagesOf(`{"k":"a","s":0,"v":1}`, `{"k":"a","s":10,"v":3}`, `{"k":"a","s":25,"v":3}`, `{"k":"b","s":5,"v":2}`, `{"s":12}`)

// worked has queries over the sample, with their rows as "1,2 3,4".
var worked = map[string]string{
	"SELECT n, COUNT(*) FROM (SELECT COUNT(*) AS n FROM t GROUP BY k) GROUP BY n":         "3,1 1,2",
	"SELECT MAX(mean) > 2 FROM (SELECT AVG(CAST(v AS DOUBLE)) AS mean FROM t GROUP BY k)": "true",
	"SELECT DISTINCT COUNT(*) FROM t GROUP BY k":                                          "3 1",
	"SELECT SECOND(window_end), MAX(n) FROM TUMBLE((SELECT window_time AS at, COUNT(*) AS n FROM TUMBLE(TABLE t, DESCRIPTOR(ts), <10>) " +
		"GROUP BY window_start, window_end, window_time), DESCRIPTOR(at), <20>) GROUP BY window_start, window_end": "20,2 40,1",
	"SELECT SECOND(window_end), COUNT(*) FROM CUMULATE(TABLE t, DESCRIPTOR(ts), <10>, <20>) GROUP BY window_start, window_end": "10,2 20,4 30,1 40,1",
	"SELECT SECOND(window_start), SECOND(window_end) FROM SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), <10>) WHERE k = 'a'": "0,20 0,20 25,35",
	"SELECT SECOND(SESSION_END(ts, <10>)), COUNT(*) FROM a GROUP BY k, SESSION(ts, <10>)":                                      "20,2 35,1",
	"SELECT DISTINCT CAST(window_start AS STRING) FROM CALENDAR(TABLE t, DESCRIPTOR(ts), 'ISOWEEK', 'Asia/Tokyo')":             `"1969-12-28_15:00:00.000"`,
	"SELECT DISTINCT CAST(window_start AS STRING) FROM CALENDAR(TABLE t, DESCRIPTOR(ts), 'DAY', '+05:30')":                     `"1969-12-31_18:30:00.000"`,
	"SELECT DISTINCT CAST(window_start AS STRING) FROM CALENDAR(TABLE t, DESCRIPTOR(ts), 'DAY', 'GMT-8')":                      `"1969-12-31_08:00:00.000"`,

	"SELECT a.s, o.s FROM a, others o WHERE a.v > o.v":                                              "10,5 25,5",
	"SELECT a.s, o.s FROM a FULL JOIN others o ON a.v = o.v + 1":                                    "0,null 10,5 25,5 null,12",
	"SELECT * FROM (SELECT s, v FROM others) RIGHT JOIN (SELECT v + 1 AS v FROM a) USING (v)":       "2,5 4,null 4,null",
	"SELECT a.s, o.s FROM a LEFT JOIN others o ON o.ts BETWEEN a.ts AND a.ts + <5>":                 "0,5 10,12 25,null",
	"SELECT o.s, l.v FROM others o LEFT JOIN latest FOR SYSTEM_TIME AS OF o.ts AS l ON l.k = 'a'":   "5,1 12,3",
	"SELECT t.s, x.s FROM t JOIN t FOR SYSTEM_TIME AS OF t.ts - <1> AS x ON t.k = x.k":              "10,0 25,10",
	"SELECT t.s, l.v FROM t JOIN latest FOR SYSTEM_TIME AS OF t.ts AS l ON t.k = l.k AND l.v = 1":   "0,1",
	"SELECT s, e, n FROM others LEFT JOIN UNNEST(ARRAY[v, 7]) WITH ORDINALITY AS u (e, n) ON e < 5": "5,2,1 12,null,null",
	"SELECT v FROM a UNION SELECT v FROM others":                                                    "1 3 2 null",
	"SELECT v FROM t INTERSECT ALL SELECT v FROM a":                                                 "1 3 3",
	"SELECT v FROM t EXCEPT ALL SELECT v FROM t WHERE s > 10":                                       "1 2 3",
	"SELECT v FROM t EXCEPT SELECT v FROM t WHERE s > 10":                                           "1 2",
	"SELECT s, v + 1 IN (SELECT v FROM others) FROM a":                                              "0,true 10,null 25,null",
	"SELECT s FROM t WHERE NOT EXISTS (SELECT * FROM a WHERE a.k = t.k AND a.s > t.s)":              "25 5 12",
	"SELECT s, (SELECT COUNT(*) FROM a WHERE a.v = o.v + 1) FROM others o":                          "5,2 12,0",
	"SELECT k, v / 2, GROUPING(k, v / 2), SUM(v) FROM a GROUP BY ROLLUP (k, v / 2)":                 `"a",0,0,1 "a",1,0,6 "a",null,1,7 null,null,3,7`,
	"SELECT COUNT(*) FROM t WHERE v > 9 GROUP BY CUBE (k)":                                          "",
	"SELECT s, RANK() OVER (ORDER BY v DESC), DENSE_RANK() OVER (ORDER BY v DESC) FROM t":           "10,1,1 25,1,1 5,3,2 0,4,3 12,5,4",
	"SELECT k FROM t GROUP BY k QUALIFY ROW_NUMBER() OVER (ORDER BY COUNT(*), k NULLS LAST) = 1":    `"b"`,
	"SELECT -s AS v FROM t ORDER BY v LIMIT 2 OFFSET 1":                                             "-12 -10",
}

func compileSample(t *testing.T, query string) (*reference.View, []reference.Row) {
	t.Helper()
	for _, n := range []string{"1", "5", "10", "20"} {
		query = strings.ReplaceAll(query, "<"+n+">", "INTERVAL '"+n+"' SECOND")
	}
	job, err := reference.Compile("job.sql", sample+"CREATE MATERIALIZED VIEW result AS "+query, offered.Formats, nil)
	if err != nil {
		t.Fatal(err)
	}
	v := job.Views[0]
	if !v.Composite || v.Unjudged != "" {
		t.Fatalf("%s: Composite is %t, and Unjudged %q", query, v.Composite, v.Unjudged)
	}
	return v, trial{TB: t}.rows(v.Table, sampleRows)
}

// written reads rows such as `1,"a_b" 2,null`.
func written(t *testing.T, v *reference.View, rows string) (results []reference.Result) {
	t.Helper()
	for row := range strings.FieldsSeq(rows) {
		cells := strings.Split(strings.ReplaceAll(row, "_", " "), ",")
		for i := range cells {
			cells[i] = fmt.Sprintf("%q:%s", v.Columns[i], cells[i])
		}
		results = append(results, parse(t, v, "{"+strings.Join(cells, ",")+"}")...)
	}
	return results
}

// ended are the facts at the end of a finite input.
func ended(sure, unsure map[*reference.Table][]reference.Row) reference.Facts {
	end := time.Date(100_000, 1, 1, 0, 0, 0, 0, time.UTC)
	return reference.Facts{Sure: sure, Unsure: unsure, Least: end, Most: end, Budget: 1 << 30}
}

func of(v *reference.View, rows []reference.Row) map[*reference.Table][]reference.Row {
	return map[*reference.Table][]reference.Row{v.Table: rows}
}

func TestCompositeViewsHaveJustTheirRows(t *testing.T) {
	for query, want := range worked {
		// Two columns of one name would be one key of a JSON object.
		v, rows := compileSample(t, strings.Replace(strings.Replace(query, "a.s, o.s", "a.s, o.s AS other", 1), "x.s", "x.s AS other", 1))
		answer, got := v.Evaluate(ended(of(v, rows), nil)), written(t, v, want)
		if wrong := answer.Judge(got); wrong != "" || answer.Undecided != "" || answer.Doubtful > 0 {
			t.Errorf("%s: %q, %+v", query, wrong, answer)
		}
		if len(got) > 0 && (answer.Judge(got[1:]) == "" || answer.JudgeSome(append(got, got...)) == "" || answer.JudgeSome(got[1:]) != "") {
			t.Errorf("%s: a row too few or too many is misjudged", query)
		}
		r := rand.New(rand.NewPCG(1, 0))
		for range 20 {
			r.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
			sure := r.IntN(len(rows))
			if wrong := v.Evaluate(ended(of(v, rows[:sure]), of(v, rows[sure:]))).Judge(got); wrong != "" {
				t.Errorf("%s, with %d rows certain: %s", query, sure, wrong)
			}
		}
	}
}

func TestATimersRowIsRequiredOnceTheWatermarkHasPassedIt(t *testing.T) {
	v, rows := compileSample(t, "SELECT a.s FROM a LEFT JOIN others o ON o.ts BETWEEN a.ts AND a.ts + <5> WHERE o.s IS NULL")
	for seconds, required := range map[int64]bool{29: false, 31: true} {
		facts := ended(of(v, rows), nil)
		facts.Least = time.Unix(seconds, 0)
		answer := v.Evaluate(facts)
		if got := written(t, v, "25"); answer.Judge(got) != "" || (answer.Judge(nil) != "") != required || (answer.JudgeOpen(got, facts.Least) != "") != required {
			t.Errorf("at %d s the answer is %+v", seconds, answer)
		}
	}
}

func TestAnEvaluationEndsAtItsBudget(t *testing.T) {
	v, rows := compileSample(t, "SELECT COUNT(*) FROM t a, t b, t c, t d")
	facts := ended(of(v, rows), nil)
	facts.Budget = 100
	if answer := v.Evaluate(facts); answer.Undecided == "" || answer.Steps > 2*facts.Budget || answer.Judge(nil) != "" {
		t.Errorf("the answer is %+v", answer)
	}
}
