package main

import (
	"math"
	"time"

	"github.com/blinklist/blinklist/flow"
)

const (
	// cycle is that of the traffic lights, which here are very fast. An intersection counts its vehicles in each.
	cycle = 500 * time.Millisecond
	// remembered is how many cycles a forecast learns from.
	remembered = 60
)

type count struct {
	Intersection        string
	TS                  time.Time
	Latitude, Longitude float64
	Vehicles            float64
	Gateway             string
}

// own stays on the intersection's gateway.
type own struct {
	Last    count
	Counts  flow.Series
	Usual   flow.Stats
	Unusual float64
}

// traffic is all that crosses the link, and what neighbours see.
type traffic struct {
	// Unusual is how many standard deviations the last count was from those of the last minute or so.
	Unusual float64
	Counts  flow.Series
}

type forecast struct {
	Vehicles float64
	// Miss is how far off recent forecasts were, and MissAlone how far they would have been with no Neighbours.
	Miss, MissAlone float64
	Neighbours      int64
}

type peer = flow.Peer[traffic, forecast]

var intersection = flow.NewTwinKind("intersection@1", update, share, compute, flow.TwinOptions{Rounds: 3, MaxLinks: 4, MaxRadius: 350})

func update(self flow.Self[own], c count) error {
	s := self.State()
	s.Unusual = s.Usual.Score(c.Vehicles)
	s.Usual.Fade(flow.Decay(c.TS.Sub(s.Last.TS), time.Minute))
	s.Usual.Add(c.Vehicles)
	s.Counts.Put(c.TS, c.Vehicles, cycle, remembered)
	s.Last = c
	self.ExpireAfter(time.Hour)
	return nil
}

func share(s own, links flow.Links) traffic {
	links.At(s.Last.Latitude, s.Last.Longitude)
	links.Near(350)
	links.In(s.Last.Gateway+" side", "town")
	links.Correlate(s.Counts, 0.85, "town") // only for the graph: it finds the streets that share a bridge
	return traffic{tenths(s.Unusual), s.Counts}
}

// compute forecasts an intersection's next count from its neighbours' last. A parent adds up its children's forecasts.
func compute(self peer, linked []peer) (f forecast, _ error) {
	counts := self.Shared.Counts
	inputs := []flow.Series{counts}
	for _, p := range linked {
		switch {
		case p.Kind == flow.LinkChild && p.Result != nil:
			f.Vehicles += p.Result.Vehicles
		case p.Kind == flow.LinkNear && !math.IsNaN(p.Shared.Counts.At(counts.Last)): // so not one whose gateway is offline
			inputs = append(inputs, p.Shared.Counts)
		}
	}
	if !self.UpdatedAt.IsZero() {
		f.Vehicles, f.Miss = learn(counts, inputs)
		_, f.MissAlone = learn(counts, inputs[:1])
		f.Neighbours = int64(len(inputs) - 1)
	}
	return f, nil
}

// learn fits each count to the inputs of the cycle before. It tries the fit on each of the later counts before it learns from it.
func learn(counts flow.Series, inputs []flow.Series) (next, miss float64) {
	at := func(t time.Time) (values []float64) {
		for _, series := range inputs {
			values = append(values, series.At(t))
		}
		return values
	}
	var model flow.Regression
	var misses flow.Stats
	for t := counts.Last.Add(-remembered * cycle); !t.After(counts.Last); t = t.Add(cycle) {
		before := at(t.Add(-cycle))
		if model.Weight() >= remembered/2 {
			misses.Add(math.Abs(counts.At(t) - model.Predict(before...)))
		}
		model.Add(counts.At(t), before...)
	}
	return max(0, math.Round(model.Predict(at(counts.Last)...))), tenths(misses.Mean())
}

func tenths(x float64) float64 { return math.Round(x*10) / 10 }

// advice goes back to an intersection's own gateway.
type advice struct {
	Gateway, Twin string
	Vehicles      float64
}

func townJob() *flow.Job {
	job := flow.NewJob("intersections")
	job.Statement("SET 'sync.interval' = '100 ms'")
	counts := flow.From[count](job, flow.Table{
		Name: "counts", Time: "ts", Metadata: map[string]string{"gateway": "gateway"},
		Options: map[string]string{"connector": "mqtt", "url": "${MQTT_URL}", "topic": "${SITE}/counts", "format": "json", "gateway.key": "intersection"},
	})
	twins := flow.Twins(flow.KeyBy(counts, func(c *count) *string { return &c.Intersection }), intersection)
	twins.View("intersections", nil)
	flow.Query[advice](job, "SELECT gateway, twin, result.vehicles FROM "+twins.Name(), "").Reply(flow.Table{
		Name: "forecasts", Key: []string{"gateway", "twin"},
		Options: map[string]string{"connector": "mqtt", "url": "${MQTT_URL}", "topic": "${SITE}/forecasts"},
	})
	return job
}
