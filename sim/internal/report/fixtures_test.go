package report

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// madeUp fills in the figures that a fleet with these faults might have. No simulation is behind them.
func madeUp(name string, names []string, duration, healing float64, samples int, faults []Fault) *Result {
	r := &Result{
		Version: Version, Scenario: name, Seed: 42, Stores: "memory", Start: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC),
		Duration: duration, Healing: healing, Elapsed: 4.2, Passed: true, Faults: faults,
		Views: []View{
			{Name: "hourly", Judged: "exactly", Rows: 240, Columns: []string{"window_start", "engine", "n", "mean", "_complete"},
				Sample: [][]string{{"2026-03-10 22:00:00", "port", "3600", "81.25", "true"}, {"2026-03-10 23:00:00", "port", "3600", "80.5", "true"}}},
			{Name: "too_hot", Alert: true, Judged: "by totals", Why: "it uses processing time", Rows: 3},
		},
	}
	for i := range samples {
		r.Times = append(r.Times, (duration+healing)*float64(i)/float64(max(samples-1, 1)))
	}
	for i, name := range names {
		r.Gateways = append(r.Gateways, madeUpGateway(r, name, rand.New(rand.NewPCG(1, uint64(i)))))
	}
	return r
}

func madeUpGateway(r *Result, name string, random *rand.Rand) Gateway {
	s := new(Series)
	g := Gateway{Name: name, Series: s, DiskBudget: 64 << 20, LinkBudget: 5e6, Messages: int(r.Duration)}
	faults := slices.DeleteFunc(slices.Clone(r.Faults), func(f Fault) bool { return f.On != name && f.On != onCloud })
	rate, synced, last := 8+8*random.Float64(), 0.0, 0.0
	for _, now := range r.Times {
		link, cut := "quic", "partials"
		for _, f := range faults {
			if f.From <= now && now < f.To {
				switch {
				case f.Kind == "partition" || f.On == onCloud:
					link = "offline"
				case f.Kind == "power-cut":
					link = "stopped"
				case f.Kind == "degrade":
					link = "tcp"
				case f.Kind == "starve":
					cut = "raw"
				}
			}
		}
		if link == "quic" || link == "tcp" {
			g.LinkBytes += int64((now - synced) * rate)
			synced = now
		}
		g.ForwardBytes += int64((min(now, r.Duration) - min(last, r.Duration)) * 240)
		stale := now - synced + 5*random.Float64()
		backlog := int64(stale * rate * 3)
		s.Link, s.Cut, s.Staleness = append(s.Link, link), append(s.Cut, cut), append(s.Staleness, stale)
		s.BacklogBytes, s.DiskBytes = append(s.BacklogBytes, backlog), append(s.DiskBytes, min(backlog+int64(now*70), 58<<20))
		s.LinkBytes, s.ForwardBytes = append(s.LinkBytes, g.LinkBytes), append(s.ForwardBytes, g.ForwardBytes)
		last = now
	}
	g.PeakStaleness, g.MedianStaleness = slices.Max(s.Staleness), median(slices.Clone(s.Staleness))
	g.PeakBacklogBytes, g.PeakDiskBytes = slices.Max(s.BacklogBytes), slices.Max(s.DiskBytes)
	g.PeakDayBytes = int64(min(r.Duration, day) * rate)
	return g
}

func randomFaults(n int, names []string, duration, longest float64) (faults []Fault) {
	kinds := strings.Fields("partition flap degrade power-cut disk-full fsync-fails broker-down starve crash rebind flip-bit clock-step broker-forgets")
	const lasting = 8
	random := rand.New(rand.NewPCG(2, 3))
	for i := range n {
		kind := random.IntN(len(kinds))
		f := Fault{Kind: kinds[kind], On: names[random.IntN(len(names))], From: duration * (float64(i) + random.Float64()) / float64(n)}
		if f.To = f.From; kind < lasting {
			f.To = min(f.From+longest*random.Float64(), duration)
		}
		if i == n/3 {
			f = Fault{Kind: "crash", On: onCloud, From: f.From, To: f.From + longest/2, Detail: "before a write to intake"}
		}
		faults = append(faults, f)
	}
	return faults
}

func ship() *Result {
	r := madeUp("ship", []string{"aurora"}, 10*day, 40*minute, 600, []Fault{{Kind: "partition", On: "aurora", From: day, To: 8 * day}})
	r.About = "A ship loses its satellite link for a week. Its engine readings wait on board, and the hourly view fills in afterwards."
	return r
}

func breached() *Result {
	names := []string{"press-1", "press-2", "boiler-house"}
	r := madeUp("random-42", names, 2*hour, 15*minute, 500, randomFaults(45, names, 2*hour, 8*minute))
	r.Passed, r.Replay = false, "blinklist sim failed-42.yaml --seed 42"
	r.Breaches = []Breach{
		{4325, CountedOnce, "view hourly counts more than was sent by press-2\n  got  n=3601\n  want n=3600"},
		{8100, Progress, "2 rows are still incomplete"},
	}
	r.Notes = []string{"press-1 shed its oldest data when its disk was full."}
	r.Gateways[0].Rejects, r.Gateways[0].Restarts, r.Gateways[1].BrokerDropped = map[string]uint64{"shed": 12, "decode": 3}, 4, 150
	r.Gateways[1].PeakBrokerQueue = 1000
	return r
}

func largeFleet(gateways, faults, samples int) *Result {
	var names []string
	for i := range gateways {
		names = append(names, fmt.Sprintf("pump-%03d", i))
	}
	return madeUp("fleet", names, day, 5*minute, samples, randomFaults(faults, names, day, 2*hour))
}
