package report

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func labels(ticks []tick) string {
	var all []string
	for _, t := range ticks {
		all = append(all, t.Label)
	}
	return strings.Join(all, ", ")
}

func TestTimeTicks(t *testing.T) {
	for duration, want := range map[float64]string{
		0.7:       "0, 0.1 s, 0.2 s, 0.3 s, 0.4 s, 0.5 s, 0.6 s, 0.7 s",
		45:        "0, 5 s, 10 s, 15 s, 20 s, 25 s, 30 s, 35 s, 40 s, 45 s",
		200:       "0, 1 min, 2 min, 3 min",
		hour:      "0, 10 min, 20 min, 30 min, 40 min, 50 min, 60 min",
		day:       "0, 3 h, 6 h, 9 h, 12 h, 15 h, 18 h, 21 h, 24 h",
		7 * day:   "0, 1 d, 2 d, 3 d, 4 d, 5 d, 6 d, 7 d",
		365 * day: "0, 60 d, 120 d, 180 d, 240 d, 300 d, 360 d",
	} {
		expect(t, span(duration), labels(newTimeAxis(&Result{Duration: duration}, nil).Ticks), want)
	}
	for duration := 1.0; duration < 5*365*day; duration *= 1.07 {
		if ticks := newTimeAxis(&Result{Duration: duration}, nil).Ticks; len(ticks) < 3 || len(ticks) > 11 {
			t.Errorf("%s has the ticks %s", span(duration), labels(ticks))
		}
	}
}

func TestValueTicks(t *testing.T) {
	for _, c := range []struct {
		scale     []unit
		peak, top float64
		want      string
	}{
		{linkScale, 0, 1, "0"},
		{linkScale, 2, 2, "0, 1 B, 2 B"},
		{linkScale, 1.7e6, 2e6, "0, 0.5 MB, 1 MB, 1.5 MB, 2 MB"},
		{diskScale, 64 << 20, 80 << 20, "0, 20 MiB, 40 MiB, 60 MiB, 80 MiB"},
		{timeScale, 7 * day, 8 * day, "0, 2 d, 4 d, 6 d, 8 d"},
	} {
		top, ticks := valueTicks(c.scale, c.peak)
		expect(t, "ticks", labels(ticks), c.want)
		expect(t, "top of "+c.want, top, c.top)
	}
	_, ticks := valueTicks(timeScale, 2*minute)
	expect(t, "places", ticks, []tick{{At: 100, Label: "0"}, {At: 50, Label: "1 min"}, {At: 0, Label: "2 min"}})
}

func TestAxisMarksHealingAndBreaches(t *testing.T) {
	r := &Result{Duration: 75, Healing: 25, Times: []float64{0, 100}}
	a := newTimeAxis(r, []Breach{{At: 10}, {At: 11}, {At: 100}})
	expect(t, "healing", []any{a.HasHealing, a.Healing, a.HealingWidth}, []any{true, 75.0, 25.0})
	expect(t, "breaches", a.Breaches, []tick{{At: 10, Label: "1"}, {At: 11}, {At: 100, Label: "3"}})

	early := &Result{Duration: day, Times: []float64{0, 50}}
	a = newTimeAxis(early, []Breach{{At: 60}})
	expect(t, "a run that ended early", []any{a.end, a.HasHealing}, []any{60.0, false})
	expect(t, "a fault that it never saw", faultBand(a, "", []Fault{{Kind: "flap", From: hour, To: day}}).Lanes, nil)
}

func TestCurveGeometry(t *testing.T) {
	axis, times := &timeAxis{end: 100}, []float64{0, 10, 25, 50, 100}
	for want, values := range map[string][]float64{
		"M0,500 200,375 500,0 1000,250 2000,500": {0, 10, 40, 20, 0},
		"M0,500 2000,500":                        {0, 0, 0, 0, 0},
		"M0,500 200,0 500,500":                   {math.NaN(), math.Inf(1), -5},
		"M0,250h0":                               {20},
		"":                                       nil,
	} {
		expect(t, fmt.Sprint(values), curvePath(axis, times, values, 40), want)
	}
}

func TestOneSampleInManyStaysInSight(t *testing.T) {
	const n = 100_000
	axis, times, values, link := &timeAxis{end: n}, make([]float64, n), make([]float64, n), make([]string, n)
	for i := range n {
		times[i], values[i], link[i] = float64(i), 5, "quic"
	}
	values[50_100], values[75_100], link[50_100] = 10, 0, "offline"
	expect(t, "curve", curvePath(axis, times, values, 10), "M0,250 1000,250 1002,0 1005,250 1500,250 1502,500 1505,250 2000,250")
	expect(t, "lanes", linkStates.band(axis, times, []*Series{{Link: link}}).Lanes, []lane{
		{Name: "quic", Style: "calm", Path: "M0,20V0H400V20z"},
		{Name: "offline", Style: "trouble", Path: "M200,20V0H201V20z"},
	})
}

func TestFigures(t *testing.T) {
	r := &Result{
		Passed: true, Duration: 100, Times: []float64{0, 50, 100},
		Gateways: []Gateway{
			{Name: "a", DiskBudget: 50, Series: &Series{
				Link: []string{"offline", "offline", "quic"}, BacklogBytes: []int64{0, 10, 0}, DiskBytes: []int64{0, 20, 20},
				Staleness: []float64{0, 4, 0}, LinkBytes: []int64{0, 10, 20}, ForwardBytes: []int64{0, 25, 50},
			}},
			{Name: "b", DiskBudget: 1 << 30, Series: &Series{
				Link: []string{"quic", "offline", "quic"}, BacklogBytes: []int64{0, 10, 0}, DiskBytes: []int64{0, 500, 500},
				Staleness: []float64{0, 2, 0}, LinkBytes: []int64{0, 10, 20}, ForwardBytes: []int64{0, 25, 50},
			}},
		},
		Faults: []Fault{{"partition", "a", 0, 100, ""}, {"partition", "b", 50, 75, ""}, {"crash", onCloud, 25, 25, "step 3"}},
	}
	drawn := func(gateways []Gateway) map[string]string {
		f, paths := newFigure(newTimeAxis(r, nil), r, gateways), map[string]string{}
		for _, b := range f.Bands {
			for _, l := range b.Lanes {
				paths[b.Title+": "+l.Name] = l.Path + " " + l.Figure
			}
		}
		for _, p := range f.Plots {
			for _, c := range p.Curves {
				paths[c.Name] = c.Path + " " + c.Figure
			}
		}
		return paths
	}
	expect(t, "the fleet", drawn(r.Gateways), map[string]string{
		"Faults: partition":          "M0,20V10H200V0H300V10H400V20z ×2",
		"Faults in the cloud: crash": "M100,20V0H101V20z ×1",
		"Link: quic":                 "M0,20V10H200V20zM399,20V0H400V20z 2",
		"Link: offline":              "M0,20V10H200V0H400V20z 2",
		"backlog":                    "M0,500 1000,0 2000,500 peak 20 B",
		"disk in use":                " peak 520 B",
		"stalest gateway":            "M0,500 1000,0 2000,500 peak 4 s",
		"median gateway":             "M0,500 1000,125 2000,500 peak 3 s",
		"Blinklist":                  "M0,500 1000,400 2000,300 40 B",
		"forwarding every message":   "M0,500 1000,250 2000,0 100 B",
	})
	a, b := drawn(r.Gateways[:1]), drawn(r.Gateways[1:])
	expect(t, "a budget in reach", a["budget"], "M0,0 2000,0 50 B")
	expect(t, "a budget out of reach", b["budget"], " 1.0 GiB")
	expect(t, "one gateway's faults", b["Faults: partition"], "M200,20V0H300V20z ×1")
}
