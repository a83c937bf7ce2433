// Command predict keeps a model for each intersection, which learns from every hourly count and
// predicts the next. It prints how far off each day's predictions were. The counts are made up.
//
//	go run ./examples/flow/predict examples/flow/predict/hours.csv
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/flow"
)

type count struct {
	Location string
	TS       time.Time
	Vehicles float64
}

type prediction struct {
	Location string
	TS       time.Time // of the count that is predicted
	Vehicles float64
}

// model has a moving average of each hour of the day.
type model struct {
	usual [24]float64
	known [24]bool
}

func (m *model) learn(hour int, vehicles float64) {
	const rate = 0.3
	if !m.known[hour] {
		m.usual[hour], m.known[hour] = vehicles, true
	}
	m.usual[hour] += rate * (vehicles - m.usual[hour])
}

// predict expects no change where it has never seen the hour.
func (m *model) predict(hour int, latest float64) float64 {
	if !m.known[hour] {
		return latest
	}
	return m.usual[hour]
}

var forecast = flow.NewProcessor("forecast@1", func(c flow.Context[model, prediction], row count) error {
	m, next := c.State(), row.TS.Add(time.Hour)
	m.learn(row.TS.Hour(), row.Vehicles)
	c.Emit(prediction{row.Location, next, m.predict(next.Hour(), row.Vehicles)})
	return nil
}, nil)

func run(path string) error {
	job := flow.NewJob("predict")
	counts := flow.From[count](job, flow.Table{
		Name: "counts", Time: "ts", Options: map[string]string{"connector": "filesystem", "path": path, "format": "csv"},
	})
	flow.Process(flow.KeyBy(counts, func(c *count) *string { return &c.Location }), forecast).View("predictions", nil)

	job.Statement(`SELECT location, CAST(ts AS DATE) AS day, ROUND(AVG(ABS(p.vehicles - c.vehicles)), 1) AS mean_error
FROM predictions AS p JOIN counts AS c USING (location, ts)
GROUP BY 1, 2 ORDER BY 1, 2`)
	return job.Run(context.Background(), standard.Connectors(), "table", os.Stdout)
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: predict FILE")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
