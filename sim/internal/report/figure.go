package report

import "slices"

// onCloud is the On of a fault that struck no gateway.
const onCloud = "cloud"

// figure is the bands and plots of one gateway, or of the fleet.
type figure struct {
	Axis  *timeAxis
	Bands []band
	Plots []plot
}

// newFigure draws one gateway or several, with their faults and the cloud's.
func newFigure(axis *timeAxis, r *Result, gateways []Gateway) figure {
	names := map[string]bool{}
	var fleet []*Series
	for _, g := range gateways {
		names[g.Name] = true
		if g.Series != nil && len(r.Times) > 0 {
			fleet = append(fleet, g.Series)
		}
	}
	var own, cloud []Fault
	for _, f := range r.Faults {
		if f.On == onCloud {
			cloud = append(cloud, f)
		} else if names[f.On] {
			own = append(own, f)
		}
	}
	f := figure{Axis: axis, Bands: slices.DeleteFunc([]band{
		faultBand(axis, "Faults", own), faultBand(axis, "Faults in the cloud", cloud),
		linkStates.band(axis, r.Times, fleet), cutStates.band(axis, r.Times, fleet),
	}, func(b band) bool { return len(b.Lanes) == 0 })}
	if len(fleet) == 0 {
		return f
	}

	summed, budget := "", gateways[0].DiskBudget
	if len(fleet) > 1 {
		summed, budget = ", all gateways together", 0
	}
	n := len(r.Times)
	f.Plots = []plot{
		newPlot(axis, r.Times, "Disk"+summed, diskScale, diskCurves(fleet, n, budget)...),
		newPlot(axis, r.Times, "Staleness", timeScale, stalenessCurves(fleet, n)...),
		newPlot(axis, r.Times, "Link bytes so far"+summed, linkScale, linkCurves(fleet, n)...),
	}
	return f
}

// sum adds one series of each gateway. It is as long as the longest, up to n.
func sum(fleet []*Series, n int, of func(*Series) []int64) (sums []float64) {
	for _, series := range fleet {
		values, _ := first(of(series), n)
		for i, value := range values {
			if i == len(sums) {
				sums = append(sums, 0)
			}
			sums[i] += float64(value)
		}
	}
	return sums
}

// diskCurves leaves the disk's use and budget to the legend where they would flatten the backlog.
func diskCurves(fleet []*Series, n int, budget int64) []curve {
	peaked := func(style, name string, of func(*Series) []int64) curve {
		values := sum(fleet, n, of)
		return curve{Style: style, Name: name, Figure: "peak " + diskSize(int64(peak(values))), values: values}
	}
	curves := []curve{
		peaked("main", "backlog", func(s *Series) []int64 { return s.BacklogBytes }),
		peaked("beside", "disk in use", func(s *Series) []int64 { return s.DiskBytes }),
	}
	if budget > 0 {
		curves = append(curves, curve{Style: "limit", Name: "budget", Figure: diskSize(budget), values: slices.Repeat([]float64{float64(budget)}, n)})
	}
	const mostTimesTheBacklog = 8
	backlog := peak(curves[0].values)
	for i, c := range curves {
		if backlog > 0 && peak(c.values) > mostTimesTheBacklog*backlog {
			curves[i].values = nil
		}
	}
	return curves
}

func stalenessCurves(fleet []*Series, n int) []curve {
	var highest, middle, values []float64
	for i := range n {
		values = values[:0]
		for _, series := range fleet {
			if i < len(series.Staleness) {
				values = append(values, series.Staleness[i])
			}
		}
		if len(values) > 0 {
			highest, middle = append(highest, peak(values)), append(middle, median(values))
		}
	}
	peaked := func(style, name string, values []float64) curve {
		return curve{Style: style, Name: name, Figure: "peak " + span(peak(values)), values: values}
	}
	if len(fleet) == 1 {
		return []curve{peaked("main", "oldest message that the cloud lacks", highest)}
	}
	return []curve{peaked("main", "stalest gateway", highest), peaked("beside", "median gateway", middle)}
}

func linkCurves(fleet []*Series, n int) []curve {
	summed := func(style, name string, of func(*Series) []int64) curve {
		values := sum(fleet, n, of)
		return curve{Style: style, Name: name, Figure: linkSize(int64(peak(values))), values: values}
	}
	return []curve{
		summed("main", "Blinklist", func(s *Series) []int64 { return s.LinkBytes }),
		summed("beside", "forwarding every message", func(s *Series) []int64 { return s.ForwardBytes }),
	}
}
