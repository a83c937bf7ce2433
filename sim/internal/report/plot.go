package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A curve's path is in these units. The page stretches them to the screen.
const (
	plotWidth  = 2000
	plotHeight = 500
)

// plot is a few curves on one scale.
type plot struct {
	Title  string
	Ticks  []tick
	Curves []curve
}

// curve is a line with its entry in the legend. Without values it is in the legend only.
type curve struct {
	// Style is "main", "beside" or "limit". They differ in their dashes as well as in colour.
	Style        string
	Name, Figure string
	Path         string
	values       []float64
}

func (plot) ViewBox() string { return fmt.Sprintf("0 0 %d %d", plotWidth, plotHeight) }

func newPlot(axis *timeAxis, times []float64, title string, scale []unit, curves ...curve) plot {
	highest := 0.0
	for _, c := range curves {
		highest = max(highest, peak(c.values))
	}
	top, ticks := valueTicks(scale, highest)
	for i, c := range curves {
		curves[i].Path = curvePath(axis, times, c.values, top)
	}
	return plot{title, ticks, curves}
}

func peak(values []float64) (highest float64) {
	for _, value := range values {
		if value > highest && !math.IsInf(value, 0) {
			highest = value
		}
	}
	return highest
}

// curvePath joins the first, lowest, highest and last sample of each column, so that no spike is lost.
func curvePath(axis *timeAxis, times, values []float64, top float64) string {
	type point struct{ x, y int }
	var points []point
	n := min(len(times), len(values))
	for start, end := 0, 0; start < n; start = end {
		low, high := start, start
		for ; end < n && axis.column(times[end]) == axis.column(times[start]); end++ {
			if values[end] < values[low] {
				low = end
			}
			if values[end] > values[high] {
				high = end
			}
		}
		for _, i := range []int{start, min(low, high), max(low, high), end - 1} {
			p := point{scaled(times[i]/axis.end, plotWidth), plotHeight - scaled(values[i]/top, plotHeight)}
			switch last := len(points) - 1; {
			case last >= 0 && points[last] == p:
			case last >= 1 && points[last-1].y == p.y && points[last].y == p.y:
				points[last] = p
			default:
				points = append(points, p)
			}
		}
	}
	var path strings.Builder
	command := "M"
	for _, p := range points {
		fmt.Fprintf(&path, "%s%d,%d", command, p.x, p.y)
		command = " "
	}
	if len(points) == 1 {
		path.WriteString("h0") // a line's round end makes a dot
	}
	return path.String()
}

func scaled(share float64, size int) int { return int(math.Round(clamp(share, 0, 1) * float64(size))) }

// A lane's path is in columns, and in these units of height.
const (
	laneHeight   = 20
	laneShortest = 3
)

// band is a group of lanes. Each kind of fault or state has a lane of its own, so none needs a colour to be told.
type band struct {
	Title, Hint string
	Lanes       []lane
}

// lane shows when something was so, and by its height of how many.
type lane struct {
	Name, Figure string
	// Style is "calm", "trouble" or "fault".
	Style string
	Path  string
	Tips  []tip
}

// tip is a part of a lane with a tooltip. Its place is in columns.
type tip struct {
	X, Width int
	Text     string
}

func (lane) ViewBox() string { return fmt.Sprintf("0 0 %d %d", columns, laneHeight) }

// heights has a count for each column.
type heights [columns]int

func (h *heights) tallest() int { return slices.Max(h[:]) }

// path fills the lane at the highest count, and keeps the lowest in sight.
func (h *heights) path() string {
	var path strings.Builder
	tallest, last := h.tallest(), 0
	for x, count := range append(h[:], 0) {
		height := 0
		if count > 0 {
			height = max(scaled(float64(count)/float64(tallest), laneHeight), laneShortest)
		}
		switch {
		case height == last:
		case last == 0:
			fmt.Fprintf(&path, "M%d,%dV%d", x, laneHeight, laneHeight-height)
		case height == 0:
			fmt.Fprintf(&path, "H%dV%dz", x, laneHeight)
		default:
			fmt.Fprintf(&path, "H%dV%d", x, laneHeight-height)
		}
		last = height
	}
	return path.String()
}
