package flow_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/flow"
)

type (
	heat  struct{ Celsius, Unusual float64 }
	usual struct {
		Last  heat
		Stats flow.Stats
	}
	appliance = flow.Peer[heat, float64]
)

// An appliance is in the kitchen, whose result is the heat of its hottest.
var appliances = flow.NewTwinKind("appliance@1",
	func(self flow.Self[usual], r reading) error {
		s := self.State()
		s.Last = heat{r.Celsius, s.Stats.Score(r.Celsius)}
		s.Stats.Add(r.Celsius)
		return nil
	},
	func(s usual, links flow.Links) heat {
		links.In("kitchen")
		return s.Last
	},
	func(self appliance, linked []appliance) (float64, error) {
		hottest := self.Shared.Celsius
		for _, child := range linked {
			hottest = max(hottest, child.Shared.Celsius)
		}
		return hottest, nil
	}, flow.TwinOptions{})

func ExampleTwins() {
	job := flow.NewJob("kitchen")
	flow.Twins(flow.KeyBy(flow.From[reading](job, readingsFile), device), appliances).View("things", nil)
	job.Statement("SELECT twin, updated_at, ROUND(shared.unusual, 2) AS unusual, result, CARDINALITY(links) AS sees FROM things ORDER BY twin")
	run(job)
	// Output:
	// twin,updated_at,unusual,result,sees
	// fridge,2026-03-01T10:03:00.000000Z,0.0,5.0,0
	// kitchen,,,80.0,2
	// oven,2026-03-01T10:12:00.000000Z,0.58,80.0,0
}

// A fragile twin has one reading, and fails in a way that depends on it.
var fragileTwins = flow.NewTwinKind("fragile_twin@1",
	func(self flow.Self[float64], r placed) error {
		switch *self.State() = r.Place.Celsius; r.Place.Celsius {
		case 4:
			return errors.New("too cold")
		case 5:
			self.ExpireAfter(time.Hour)
		}
		return nil
	},
	func(celsius float64, links flow.Links) []string {
		switch links.In("all"); celsius {
		case 20:
			panic("lukewarm")
		case 50:
			return make([]string, 20_000)
		}
		return []string{fmt.Sprint(celsius)}
	},
	func(self flow.Peer[[]string, string], linked []flow.Peer[[]string, string]) (string, error) {
		for _, peer := range linked {
			peer.Shared[0] += " and changed" // which no other call may see
		}
		if len(linked) > 0 {
			return linked[0].Shared[0], nil
		}
		return map[string]string{"100": strings.Repeat("x", 40_000), "80": "\xff", "4": "cold"}[self.Shared[0]], nil
	}, flow.TwinOptions{Rounds: 2})

type (
	place struct {
		Room    string
		Celsius float64
	}
	placed struct{ Place place }
)

var toPlace = flow.NewFunc("to_place@1", func(r reading) (placed, error) { return placed{place{"1/" + r.Device, r.Celsius}}, nil })

func TestATwinThatFailsStopsNoOther(t *testing.T) {
	job, readings := start()
	twins := flow.Twins(flow.KeyBy(flow.Map(readings, toPlace), func(p *placed) *place { return &p.Place }), fragileTwins)
	expect(t, rows(t, job, "SELECT twin, shared[1] AS shared, result, settled FROM $ ORDER BY twin", twins), "twin,shared,result,settled; "+
		"1%2Ffridge/4.0,4,cold,true; 1%2Foven/100.0,100,,true; 1%2Foven/20.0,,,true; 1%2Foven/50.0,,,true; 1%2Foven/80.0,80,,true; all,,4 and changed,true")
}

var (
	bare = flow.NewTwinKind("bare@1", func(flow.Self[struct{}], reading) error { return nil },
		func(_ struct{}, links flow.Links) struct{} { links.To("oven"); return struct{}{} },
		func(_ flow.Peer[struct{}, int64], linked []flow.Peer[struct{}, int64]) (int64, error) {
			return int64(len(linked)), nil
		}, flow.TwinOptions{})
	seesOven = flow.NewFunc("sees_oven@1", func(t flow.Twin[struct{}, int64]) (bool, error) {
		return *t.Result == 1 && t.Links[0].Peer == "oven" && t.Links[0].Kind == flow.LinkNamed && t.Latitude == nil, nil
	})
)

func TestTwinsAreAStreamForFurtherSteps(t *testing.T) {
	job, readings := start()
	expect(t, rows(t, job, "SELECT twin FROM $", flow.Twins(flow.KeyBy(readings, device), bare).Filter(seesOven)), "twin; fridge")
}

func TestMistakesWithTwinsNameTheWayOut(t *testing.T) {
	for want, build := range map[string]func(*flow.Job, flow.Stream[reading]){
		"Twins takes no window": func(_ *flow.Job, s flow.Stream[reading]) {
			flow.Twins(flow.KeyBy(s, device).Window(flow.Tumbling(time.Minute)), appliances)
		},
		"add PARTITION BY": func(j *flow.Job, _ flow.Stream[reading]) {
			j.Statement("CREATE FUNCTION f AS 'appliance@1' LANGUAGE GO; SELECT * FROM TABLE(f(TABLE readings, DESCRIPTOR(ts), device, ts, celsius))")
		},
	} {
		job, readings := start()
		build(job, readings)
		if _, err := job.SQL(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("the error is %v, and not of %q", err, want)
		}
	}
}
