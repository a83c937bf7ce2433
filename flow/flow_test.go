package flow_test

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/flow"
	"github.com/blinklist/blinklist/internal/monitor"
	"github.com/blinklist/blinklist/internal/plan"
)

// rows returns the CSV lines of a query, with the header, separated by "; ". $ stands for a stream.
func rows(t *testing.T, job *flow.Job, query string, stream interface{ Name() string }) string {
	t.Helper()
	job.Statement(strings.ReplaceAll(query, "$", stream.Name()))
	var out strings.Builder
	if err := job.Run(t.Context(), standard.Connectors(), "csv", &out); err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer("\n", "; ", "2026-03-01T", "", ":00.000Z", "", ":00.000000Z", "").Replace(strings.TrimSpace(out.String()))
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("\n got: %s\nwant: %s", got, want)
	}
}

func start() (*flow.Job, flow.Stream[reading]) {
	job := flow.NewJob("test")
	return job, flow.From[reading](job, readingsFile)
}

var (
	calls   atomic.Int64
	counted = flow.NewFunc("counted@1", func(r reading) (reading, error) {
		calls.Add(1)
		r.Celsius++
		return r, nil
	})
	fragile = flow.NewFunc("fragile@1", func(r reading) (reading, error) {
		switch r.Celsius {
		case 4:
			return r, errors.New("too cold")
		case 100:
			panic("too hot")
		}
		return r, nil
	})
	hottest = flow.NewReducer("hottest@1", func(a, b reading) reading {
		if a.Celsius > b.Celsius {
			return a
		}
		return b
	})
)

func TestEachStepIsCalledOnceAndOnlyForRowsThatReachIt(t *testing.T) {
	job, readings := start()
	calls.Store(0)
	hot := flow.Map(flow.Map(flow.Map(readings, counted).Filter(isHot), counted), counted)
	expect(t, rows(t, job, "SELECT * FROM $ ORDER BY ts", hot),
		"device,ts,celsius,_time; oven,10:02,53.0,10:02; oven,10:04,103.0,10:04; oven,10:12,83.0,10:12")
	if got := calls.Load(); got != 6+3+3 {
		t.Errorf("%d calls", got)
	}
}

func TestARowThatFailsIsLeftOut(t *testing.T) {
	job, readings := start()
	expect(t, rows(t, job, "SELECT celsius FROM $ ORDER BY 1", flow.Map(readings, fragile)), "celsius; 5.0; 20.0; 50.0; 80.0")
}

func TestWindowsOverMappedRowsAndOverOtherWindows(t *testing.T) {
	job, readings := start()
	peaks := flow.KeyBy(flow.Map(readings, counted), device).Window(flow.Tumbling(3 * time.Minute)).Reduce(hottest)
	peaks.View("peaks", nil)
	flow.Aggregate(flow.KeyBy(peaks, device).Window(flow.Sliding(30*time.Minute, 15*time.Minute)), swing).View("swings", nil)
	expect(t, rows(t, job, `SELECT device, window_end, celsius FROM peaks UNION ALL SELECT device, window_end, swing FROM swings ORDER BY 1, 2, 3`, peaks),
		"device,window_end,celsius; fridge,10:03,5.0; fridge,10:06,6.0; fridge,10:15,1.0; fridge,10:30,1.0; "+
			"oven,10:03,51.0; oven,10:06,101.0; oven,10:15,50.0; oven,10:15,81.0; oven,10:30,50.0")
}

func TestSessions(t *testing.T) {
	job, readings := start()
	flow.Aggregate(flow.KeyBy(readings, device).Window(flow.Session(5*time.Minute)), swing).View("sessions", nil)
	expect(t, rows(t, job, "SELECT * FROM sessions ORDER BY 1, 2", readings),
		"device,window_start,window_end,swing; fridge,10:01,10:08,1.0; oven,10:00,10:09,80.0; oven,10:12,10:17,0.0")
}

type (
	class struct {
		Device string
		Hot    bool
	}
	classified struct {
		Celsius float64
		Class   class
	}
)

var tally = flow.NewAggregator("tally@1", func(n *int, _ classified) { *n++ }, func(n *int, other int) { *n += other }, func(n int) int { return n })

func classes(job *flow.Job) flow.Stream[classified] {
	return flow.Query[classified](job, "SELECT ROW(device, celsius >= 50) AS class, CAST(celsius AS INT) AS celsius, ts FROM readings", "ts")
}

func TestKeysOfSeveralValuesAndInsideStructs(t *testing.T) {
	job, readings := start()
	flow.Aggregate(flow.KeyBy(classes(job), func(c *classified) *class { return &c.Class }), tally).View("by_class", nil)
	expect(t, rows(t, job, "SELECT class.*, tally FROM by_class ORDER BY 1, 2", readings), "device,hot,tally; fridge,false,2; oven,false,1; oven,true,3")

	job, _ = start()
	flow.Aggregate(flow.KeyBy(classes(job), func(c *classified) *bool { return &c.Class.Hot }), tally).View("by_heat", nil)
	expect(t, rows(t, job, "SELECT * FROM by_heat ORDER BY 1", readings), "hot,tally; false,3; true,3")
}

func TestAnAggregateOfChangingRowsCountsRepeats(t *testing.T) {
	job, readings := start()
	sizes := flow.Query[classified](job, "SELECT COUNT(*) AS celsius, ROW('any', TRUE) AS class FROM readings GROUP BY device, celsius > 60", "")
	flow.Aggregate(flow.KeyBy(sizes, func(c *classified) *float64 { return &c.Celsius }), tally).View("sizes", nil)
	expect(t, rows(t, job, "SELECT * FROM sizes", readings), "celsius,tally; 2.0,3")
}

func TestJoins(t *testing.T) {
	for want, window := range map[string][]flow.Window{"n; 14": nil, "n; 10": {flow.Tumbling(10 * time.Minute)}} {
		job, _ := start()
		keyed := flow.KeyBy(classes(job), func(c *classified) *class { return &c.Class })
		for _, w := range window {
			keyed = keyed.Window(w)
		}
		expect(t, rows(t, job, "SELECT COUNT(*) AS n FROM $", flow.Join(keyed, keyed)), want)
	}
}

func TestUnionKeepsEventTime(t *testing.T) {
	job, readings := start()
	both := flow.KeyBy(readings.Union(flow.Map(readings, counted)), device).Window(flow.Tumbling(time.Hour))
	expect(t, rows(t, job, "SELECT `key`, `value` FROM $ ORDER BY 1", flow.Aggregate(both, swing)), "key,value; fridge,2.0; oven,81.0")
}

func TestFunctionsInSQL(t *testing.T) {
	const declared = `CREATE FUNCTION swing AS 'swing@1' LANGUAGE GO; CREATE FUNCTION fahrenheit AS 'fahrenheit@1' LANGUAGE GO;
		CREATE TEMPORARY FUNCTION IF NOT EXISTS swing AS 'other@1' LANGUAGE GO; CREATE FUNCTION silence AS 'silence@1' LANGUAGE GO;`
	for query, want := range map[string]string{
		"SELECT swing(NULL, ts, celsius) FILTER (WHERE celsius < 50) AS s FROM $":                              "s; 16.0",
		"SELECT swing(device, ts, celsius) IS NULL AS s FROM $ WHERE celsius < 0":                              "s; true",
		"SELECT DISTINCT fahrenheit(NULL) IS NULL AS a, Fahrenheit(100) AS b FROM $":                           "a,b; true,212.0",
		"SELECT swing(device, NULL, top) AS s FROM (SELECT device, MAX(celsius) AS top FROM $ GROUP BY 1)":     "s; 95.0",
		"SELECT * FROM TABLE(silence(TABLE $ PARTITION BY device, DESCRIPTOR(ts), device, ts, 0)) ORDER BY ts": "device,ts,celsius,rowtime; fridge,10:03,0.0,10:08; oven,10:04,0.0,10:09; oven,10:12,0.0,10:17",
		"SELECT rowtime FROM TABLE(silence(TABLE $, DESCRIPTOR(ts), device, ts, celsius)) ORDER BY 1":          "rowtime; 10:09; 10:17",
	} {
		job, readings := start()
		expect(t, rows(t, job, declared+query, readings), want)
	}
}

func TestMistakesInSQL(t *testing.T) {
	const declared = `CREATE FUNCTION swing AS 'swing@1' LANGUAGE GO; CREATE FUNCTION silence AS 'silence@1' LANGUAGE GO;
		CREATE FUNCTION wild AS 'wild_swing@1' LANGUAGE GO; CREATE FUNCTION tally AS 'tally@1' LANGUAGE GO;`
	for statement, want := range map[string]string{
		"CREATE FUNCTION f AS 'swing@2' LANGUAGE GO":                         "did you mean swing@1?",
		"CREATE FUNCTION f AS 'swing@1' LANGUAGE GO WITH ('types' = '0')":    "has other types than the job's",
		"CREATE FUNCTION f AS 'swing@1' LANGUAGE GO WITH ('jar' = 'x')":      `no option "jar"`,
		"CREATE FUNCTION f AS 'com.example.F' LANGUAGE JAVA":                 "LANGUAGE JAVA is not supported",
		"CREATE FUNCTION abs AS 'swing@1' LANGUAGE GO":                       "already a function named ABS",
		"CREATE FUNCTION tumble AS 'silence@1' LANGUAGE GO":                  "already a function named TUMBLE",
		"SELECT swing(celsius) FROM readings":                                "write SWING(device STRING, ts TIMESTAMP(6), celsius DOUBLE)",
		"SELECT tally(1, ROW(device, 1)) FROM readings":                      "can't be applied to",
		"SELECT swing(DISTINCT device, ts, celsius) FROM readings":           "takes no DISTINCT",
		"SELECT swing(device, ts, celsius) OVER (ORDER BY ts) FROM readings": "OVER",
		"SELECT 1 FROM readings WHERE swing(device, ts, celsius) > 0":        "can't stand in WHERE",
		"SELECT silence(device, ts, celsius) FROM readings":                  "is a table function",
		"SELECT * FROM TABLE(swing(TABLE readings, DESCRIPTOR(ts)))":         "is not a table function",
		"SELECT * FROM TABLE(wild(TABLE readings, DESCRIPTOR(ts)))":          "needs a window",
	} {
		job, _ := start()
		job.Statement(declared + statement)
		if _, err := job.SQL(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\n got: %v\nwant: %s", statement, err, want)
		}
	}
}

func TestMistakesInAFlow(t *testing.T) {
	minute := flow.Tumbling(time.Minute)
	for want, build := range map[string]func(*flow.Job, flow.Keyed[string, reading], flow.Stream[reading]){
		"int can't be a row": func(j *flow.Job, _ flow.Keyed[string, reading], _ flow.Stream[reading]) {
			flow.KeyBy(flow.From[int](j, flow.Table{Name: "n"}), func(n *int) *int { return n })
		},
		"the address of a field": func(_ *flow.Job, _ flow.Keyed[string, reading], s flow.Stream[reading]) {
			flow.KeyBy(s, func(r *reading) *string { return new(r.Device) }).Reduce(hottest).View("v", nil)
		},
		"a window needs event time": func(_ *flow.Job, k flow.Keyed[string, reading], _ flow.Stream[reading]) {
			flow.KeyBy(k.Reduce(hottest), device).Window(minute)
		},
		"needs a Tumbling or Sliding": func(_ *flow.Job, k flow.Keyed[string, reading], _ flow.Stream[reading]) { flow.Aggregate(k, wildSwing) },
		"at most 100 windows": func(_ *flow.Job, k flow.Keyed[string, reading], _ flow.Stream[reading]) {
			flow.Aggregate(k.Window(flow.Sliding(time.Hour, time.Second)), wildSwing)
		},
		"the same Tumbling": func(_ *flow.Job, k flow.Keyed[string, reading], _ flow.Stream[reading]) {
			flow.Join(k, k.Window(minute))
		},
		"of milliseconds": func(_ *flow.Job, k flow.Keyed[string, reading], _ flow.Stream[reading]) {
			k.Window(flow.Tumbling(5)).Reduce(hottest)
		},
		"was not registered": func(_ *flow.Job, k flow.Keyed[string, reading], _ flow.Stream[reading]) {
			k.Reduce(flow.Aggregator[reading, reading]{})
		},
		"of another job": func(_ *flow.Job, _ flow.Keyed[string, reading], s flow.Stream[reading]) {
			_, other := start()
			s.Union(other)
		},
		"the column site": func(j *flow.Job, _ flow.Keyed[string, reading], _ flow.Stream[reading]) {
			flow.From[reading](j, flow.Table{Name: "t", Metadata: map[string]string{"site": "label.site"}})
		},
	} {
		job, readings := start()
		build(job, flow.KeyBy(readings, device), readings)
		if _, err := job.SQL(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

var isHotter = flow.NewFunc("is_hot@2", func(r reading) (bool, error) { return r.Celsius >= 90, nil })

func TestAFlowHasThePlanOfItsSQLAndTheVersionIsPartOfIt(t *testing.T) {
	planned := func(build func(*flow.Job, flow.Stream[reading])) *plan.Query {
		job, readings := start()
		build(job, readings)
		text, err := job.SQL()
		if err != nil {
			t.Fatal(err)
		}
		compiled, _ := plan.Compile("test.sql", text)
		return compiled.Queries[0]
	}
	fluent := func(filter flow.Func[reading, bool]) *plan.Query {
		return planned(func(_ *flow.Job, s flow.Stream[reading]) {
			flow.Aggregate(flow.KeyBy(s.Filter(filter), device).Window(flow.Tumbling(time.Hour)), swing).View("v", nil)
		})
	}
	written := planned(func(job *flow.Job, _ flow.Stream[reading]) {
		job.Statement(`CREATE FUNCTION f AS 'is_hot@1' LANGUAGE GO; CREATE FUNCTION g AS 'swing@1' LANGUAGE GO;
			CREATE MATERIALIZED VIEW v AS SELECT device, window_start, window_end, g(device, ts, celsius) AS swing
			FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' HOUR))
			WHERE f(device, ts, celsius) GROUP BY device, window_start, window_end, window_time -- the same`)
	})
	if fluent(isHot).Fingerprint != written.Fingerprint || fluent(isHotter).Fingerprint == written.Fingerprint {
		t.Error("the fingerprints don't follow the meaning")
	}
}

var gauge = promauto.With(flow.Metrics()).NewGauge(prometheus.GaugeOpts{Name: "depth"})

func TestMetricsAreScraped(t *testing.T) {
	gauge.Set(7)
	response := httptest.NewRecorder()
	monitor.Scrape(func(monitor.Metrics) {}).ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), "GET", "/metrics", nil))
	if !strings.Contains(response.Body.String(), "\nflow_depth 7\n") {
		t.Error(response.Body)
	}
}
