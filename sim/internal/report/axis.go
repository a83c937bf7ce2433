package report

import (
	"math"
	"strconv"
)

// tick is a labelled place on an axis.
type tick struct {
	// At is a percentage of the plot, from its left or its top.
	At    float64
	Label string
	// Minor ticks lose their labels on a narrow screen.
	Minor bool
}

// unit is what an axis counts in, with the multiples of it that make round steps.
type unit struct {
	name  string
	size  float64
	steps []float64
}

var (
	timeScale = []unit{
		{"s", 1, []float64{0.1, 0.2, 0.5, 1, 2, 5, 10, 15}},
		{"min", minute, []float64{1, 2, 5, 10}},
		{"h", hour, []float64{0.5, 1, 2, 3, 6}},
		{"d", day, []float64{1, 2, 7, 14, 30, 60, 120, 365, 3650, 36500}},
	}
	linkScale = byteScale(1000, "B", "kB", "MB", "GB", "TB", "PB")
	diskScale = byteScale(1024, "B", "KiB", "MiB", "GiB", "TiB", "PiB")
)

func byteScale(base float64, names ...string) (scale []unit) {
	for i, name := range names {
		scale = append(scale, unit{name, math.Pow(base, float64(i)), []float64{0.5, 1, 2, 5, 10, 20, 50, 100, 200}})
	}
	scale[0].steps = scale[0].steps[1:] // there is no half byte
	return scale
}

// roundStep returns the smallest round step, in its unit, that covers extent in at most so many.
func roundStep(scale []unit, extent float64, most int) (u unit, step float64) {
	for _, u = range scale {
		for _, step = range u.steps {
			if step*u.size*float64(most) >= extent {
				return u, step
			}
		}
	}
	return u, math.Ceil(extent / u.size / float64(most))
}

func (u unit) label(multiple float64) string {
	if multiple == 0 {
		return "0"
	}
	return strconv.FormatFloat(multiple, 'g', 8, 64) + " " + u.name
}

// valueTicks returns the top of a vertical axis that holds peak, and its ticks from the bottom up.
// Values that are all zero get no scale, which would suggest that there is something to read.
func valueTicks(scale []unit, peak float64) (top float64, ticks []tick) {
	if peak <= 0 {
		return 1, []tick{{At: 100, Label: "0"}}
	}
	u, step := roundStep(scale, peak, 5)
	steps := math.Ceil(peak / (step * u.size))
	for i := 0.0; i <= steps; i++ {
		ticks = append(ticks, tick{At: percentage(steps-i, steps), Label: u.label(i * step)})
	}
	return steps * step * u.size, ticks
}

func percentage(part, whole float64) float64 { return math.Round(10000*clamp(part/whole, 0, 1)) / 100 }

// timeAxis is shared by every plot of a page.
type timeAxis struct {
	end   float64
	Ticks []tick
	// Healing is where the data ended, and HealingWidth what is left of the axis.
	HasHealing            bool
	Healing, HealingWidth float64
	// Breaches are labelled with their numbers, except where those would overlap.
	Breaches []tick
}

func newTimeAxis(r *Result, breaches []Breach) *timeAxis {
	a := new(timeAxis)
	// A breach may have ended the run before its time.
	if r.Passed || len(r.Times) == 0 {
		a.end = r.Duration + r.Healing
	}
	if n := len(r.Times); n > 0 {
		a.end = max(a.end, r.Times[n-1])
	}
	for _, breach := range breaches {
		a.end = max(a.end, breach.At)
	}
	if a.end > r.Duration {
		a.HasHealing, a.Healing, a.HealingWidth = true, percentage(r.Duration, a.end), percentage(a.end-r.Duration, a.end)
	}
	if a.end <= 0 {
		a.end = 1
	}

	u, step := roundStep(timeScale, a.end, 10)
	count := int(a.end/(step*u.size) + 1e-9)
	for i := range count + 1 {
		multiple := float64(i) * step
		a.Ticks = append(a.Ticks, tick{percentage(multiple*u.size, a.end), u.label(multiple), count > 4 && i%2 == 1})
	}
	labelled := math.Inf(-1)
	for i, breach := range breaches {
		mark := tick{At: percentage(breach.At, a.end)}
		if math.Abs(mark.At-labelled) >= 8 {
			mark.Label, labelled = strconv.Itoa(i+1), mark.At
		}
		a.Breaches = append(a.Breaches, mark)
	}
	return a
}

// columns is how finely time is drawn. It bounds a plot's size, whatever the number of samples.
const columns = 400

func (a *timeAxis) column(seconds float64) int {
	return int(clamp(seconds*columns/a.end, 0, columns-1))
}

// columnsOf returns the columns that a period touches, the end excluded. An instant has one.
func (a *timeAxis) columnsOf(from, to float64) (start, end int) {
	start = a.column(from)
	return start, int(clamp(math.Ceil(to*columns/a.end), float64(start+1), columns))
}
