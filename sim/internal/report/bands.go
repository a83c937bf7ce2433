package report

import (
	"maps"
	"slices"
)

const (
	// maxLanes is above the number of kinds of fault.
	maxLanes = 20
	// maxTips is the most faults in a band that each get a tooltip.
	maxTips   = 60
	laneCells = 16
)

func (f *Fault) when() string {
	if f.To <= f.From {
		return "at " + moment(f.From)
	}
	return "at " + moment(f.From) + " for " + span(f.To-f.From)
}

// faultBand gives each kind of fault a lane. It leaves out those that a run did not live to see.
func faultBand(axis *timeAxis, title string, faults []Fault) band {
	kinds := map[string][]Fault{}
	for _, f := range faults {
		if f.From <= axis.end {
			kinds[f.Kind] = append(kinds[f.Kind], f)
		}
	}
	b := band{Title: title}
	names, _ := first(slices.Sorted(maps.Keys(kinds)), maxLanes)
	for _, kind := range names {
		l := lane{Name: clip(kind, laneCells), Style: "fault", Figure: "×" + number(len(kinds[kind]))}
		var h heights
		for _, f := range kinds[kind] {
			start, end := axis.columnsOf(f.From, f.To)
			for x := start; x < end; x++ {
				h[x]++
			}
			if len(faults) <= maxTips {
				text := f.Kind + " on " + f.On + " " + f.when()
				if f.Detail != "" {
					text += ": " + f.Detail
				}
				l.Tips = append(l.Tips, tip{start, end - start, clip(text, 160)})
			}
		}
		if h.tallest() > 1 {
			b.Hint = "taller where several overlap"
		}
		l.Path = h.path()
		b.Lanes = append(b.Lanes, l)
	}
	return b
}

// states are what a series of words may hold, in the order of their lanes.
type states struct {
	title string
	of    func(*Series) []string
	// The first so many are calm, and the rest are trouble.
	names []string
	calm  int
}

var (
	linkStates = states{"Link", func(s *Series) []string { return s.Link }, []string{"quic", "tcp", "offline", "stopped"}, 2}
	cutStates  = states{"Cut", func(s *Series) []string { return s.Cut }, []string{"partials", "rows", "raw"}, 3}
)

// band gives a lane to each state that there was. A sample holds until the next one.
func (s states) band(axis *timeAxis, times []float64, fleet []*Series) band {
	b := band{Title: s.title}
	if len(fleet) > 1 {
		b.Hint = "gateways in each state; peak on the right"
	}
	for rank, name := range s.names {
		counts := make([]int, len(times))
		for _, series := range fleet {
			words, _ := first(s.of(series), len(times))
			for i, word := range words {
				if word == name {
					counts[i]++
				}
			}
		}
		var h heights
		for i, count := range counts {
			start, end := axis.columnsOf(times[i], times[min(i+1, len(times)-1)])
			for x := start; x < end; x++ {
				h[x] = max(h[x], count)
			}
		}
		if h.tallest() == 0 {
			continue
		}
		l := lane{Name: name, Style: "calm", Path: h.path()}
		if rank >= s.calm {
			l.Style = "trouble"
		}
		if len(fleet) > 1 {
			l.Figure = number(h.tallest())
		}
		b.Lanes = append(b.Lanes, l)
	}
	return b
}
