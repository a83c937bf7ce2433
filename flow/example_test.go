package flow_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/flow"
)

type reading struct {
	Device  string
	TS      time.Time
	Celsius float64
}

var readingsFile = flow.Table{
	Name: "readings", Time: "ts", Delay: time.Second,
	Options: map[string]string{"connector": "filesystem", "path": "testdata/readings.csv", "format": "csv"},
}

func device(r *reading) *string { return &r.Device }

func run(job *flow.Job) {
	if err := job.Run(context.Background(), standard.Connectors(), "csv", os.Stdout); err != nil {
		log.Fatal(err)
	}
}

type converted struct {
	Device     string
	Fahrenheit float64
}

var (
	isHot   = flow.NewFunc("is_hot@1", func(r reading) (bool, error) { return r.Celsius >= 50, nil })
	convert = flow.NewFunc("convert@1", func(r reading) (converted, error) { return converted{r.Device, r.Celsius*9/5 + 32}, nil })
)

func ExampleMap() {
	job := flow.NewJob("hot")
	flow.Map(flow.From[reading](job, readingsFile).Filter(isHot), convert).View("hot", nil)
	run(job)
	// Output:
	// device,fahrenheit
	// oven,122.0
	// oven,212.0
	// oven,176.0
}

type span struct {
	Low, High float64
	set       bool
}

func (s *span) merge(other span) {
	if !s.set {
		*s = other
	}
	s.Low, s.High = math.Min(s.Low, other.Low), math.Max(s.High, other.High)
}

var swing = flow.NewAggregator("swing@1",
	func(s *span, r reading) { s.merge(span{r.Celsius, r.Celsius, true}) },
	(*span).merge,
	func(s span) float64 { return s.High - s.Low })

func ExampleAggregate() {
	job := flow.NewJob("swings")
	readings := flow.KeyBy(flow.From[reading](job, readingsFile), device)
	flow.Aggregate(readings.Window(flow.Tumbling(10*time.Minute)), swing).View("swings", nil)
	job.Statement("SELECT * FROM swings ORDER BY device, window_start")
	run(job)
	// Output:
	// device,window_start,window_end,swing
	// fridge,2026-03-01T10:00:00.000Z,2026-03-01T10:10:00.000Z,1.0
	// oven,2026-03-01T10:00:00.000Z,2026-03-01T10:10:00.000Z,80.0
	// oven,2026-03-01T10:10:00.000Z,2026-03-01T10:20:00.000Z,0.0
}

var wildSwing = swing.Trigger("wild_swing@1", func(p *flow.Pane[float64]) flow.Action {
	if p.Value > 25 && p.Firings == 0 {
		return flow.Fire
	}
	return flow.Continue
})

func ExampleAggregator_Trigger() {
	job := flow.NewJob("swings")
	readings := flow.KeyBy(flow.From[reading](job, readingsFile), device)
	flow.Aggregate(readings.Window(flow.Tumbling(time.Hour)), wildSwing).View("alerts", nil)
	job.Statement("SELECT device, wild_swing, early FROM alerts")
	run(job)
	// Output:
	// device,wild_swing,early
	// oven,30.0,true
}

var silence = flow.NewProcessor("silence@1",
	func(c flow.Context[reading, reading], r reading) error {
		c.DeleteTimer(c.State().TS.Add(5 * time.Minute))
		c.SetTimer(r.TS.Add(5 * time.Minute))
		*c.State() = r
		return nil
	},
	func(c flow.Context[reading, reading]) error {
		c.Emit(*c.State())
		c.Clear()
		return nil
	})

// This finds each reading after which its device was silent for five minutes.
func ExampleProcess() {
	job := flow.NewJob("silence")
	flow.Process(flow.KeyBy(flow.From[reading](job, readingsFile), device), silence).View("last_words", nil)
	job.Statement("SELECT device, celsius FROM last_words ORDER BY ts")
	run(job)
	// Output:
	// device,celsius
	// fridge,5.0
	// oven,100.0
	// oven,80.0
}

// This pairs each reading with the hot ones of its device in the next three minutes.
func ExampleIntervalJoin() {
	job := flow.NewJob("heating")
	readings := flow.From[reading](job, readingsFile)
	pairs := flow.IntervalJoin(flow.KeyBy(readings, device), flow.KeyBy(readings.Filter(isHot), device), time.Second, 3*time.Minute)
	job.Statement("SELECT p.`left`.celsius AS earlier, p.`right`.celsius AS later FROM " + pairs.Name() + " AS p ORDER BY 1")
	run(job)
	// Output:
	// earlier,later
	// 20.0,50.0
	// 50.0,100.0
}

var _ = flow.NewFunc("fahrenheit@1", func(celsius float64) (float64, error) { return celsius*9/5 + 32, nil })

// SQL declares a function by the name that it was registered under.
func ExampleNewFunc() {
	job := flow.NewJob("plain")
	flow.From[reading](job, readingsFile)
	job.Statement(`
		CREATE FUNCTION fahrenheit AS 'fahrenheit@1' LANGUAGE GO;
		CREATE FUNCTION swing AS 'swing@1' LANGUAGE GO;
		SELECT device, swing(device, ts, fahrenheit(celsius)) AS swing FROM readings GROUP BY device ORDER BY device`)
	run(job)
	// Output:
	// device,swing
	// fridge,1.7999999999999972
	// oven,144.0
}

func ExampleJob_SQL() {
	job := flow.NewJob("hot")
	flow.From[reading](job, readingsFile).Filter(isHot).View("hot", map[string]string{"priority": "true"})
	text, err := job.SQL()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(text)
	// Output:
	// CREATE TABLE `readings` (
	//   `device` STRING,
	//   `ts` TIMESTAMP(6),
	//   `celsius` DOUBLE,
	//   WATERMARK FOR `ts` AS `ts` - INTERVAL '1' SECOND
	// ) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = 'testdata/readings.csv');
	//
	// CREATE FUNCTION is_hot_v1 AS 'is_hot@1' LANGUAGE GO WITH ('types' = '20801dbb');
	//
	// CREATE VIEW filter_1 AS
	// SELECT * FROM `readings`
	// WHERE is_hot_v1(`device`, `ts`, `celsius`);
	//
	// CREATE MATERIALIZED VIEW `hot` WITH ('priority' = 'true') AS
	// SELECT `device`, `ts`, `celsius` FROM filter_1;
}
