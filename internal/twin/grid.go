package twin

import (
	"iter"
	"math"

	"github.com/blinklist/blinklist/internal/column"
)

// earthRadius is the mean one, in metres.
const earthRadius = 6_371_008.8

// spot is a place as a point in space, in metres from the Earth's centre, with the radius that a twin sees from there.
// The grid is of cubes in that space, so the poles and the date line are like any other place.
type spot struct {
	at     [3]float64
	radius float64
}

func spotOf(c *Claims) spot {
	sinLat, cosLat := math.Sincos(c.Place.Latitude * math.Pi / 180)
	sinLon, cosLon := math.Sincos(c.Place.Longitude * math.Pi / 180)
	return spot{[3]float64{earthRadius * cosLat * cosLon, earthRadius * cosLat * sinLon, earthRadius * sinLat}, c.Radius}
}

// slack is more than a distance loses by its rounding.
const slack = 0.001

func (s *spot) squaredChord(other *spot) float64 {
	x, y, z := s.at[0]-other.at[0], s.at[1]-other.at[1], s.at[2]-other.at[2]
	return x*x + y*y + z*z
}

// chordOf returns the straight distance between two spots that are so far apart along the surface.
func chordOf(metres float64) float64 {
	return 2 * earthRadius * math.Sin(max(0, min(metres/(2*earthRadius), math.Pi/2)))
}

// sees returns the distance to another spot along the surface, and whether that is within the radius. It is rounded
// to the millimetre, so that neither a link nor its rank depends on the last bits.
func (s *spot) sees(other *spot) (metres float64, near bool) {
	squared, reach := s.squaredChord(other), s.radius+slack
	if s.radius == 0 || squared > reach*reach { // a chord is shorter than its arc
		return 0, false
	}
	metres = math.Round(2*earthRadius*math.Asin(min(1, math.Sqrt(squared)/(2*earthRadius)))*1000) / 1000
	return metres, metres <= s.radius
}

// cellOf returns a coordinate's cell. That is as wide as the largest circle, which thus meets at most eight.
func (l *Logic) cellOf(coordinate float64) int64 {
	return int64(math.Floor(coordinate / (2 * (l.MaxRadius + slack))))
}

func cellKey(key []byte, x, y, z int64) []byte {
	return column.AppendIntKey(column.AppendIntKey(column.AppendIntKey(append(key, ofCell), x), y), z)
}

func (g *Graph) homeOf(s *spot) []byte {
	return cellKey(g.key[:0], g.logic.cellOf(s.at[0]), g.logic.cellOf(s.at[1]), g.logic.cellOf(s.at[2]))
}

// around yields the twins in all cells within a distance of a spot, its own included.
func (g *Graph) around(s *spot, metres float64) iter.Seq[*member] {
	var low, high [3]int64
	for i, at := range s.at {
		low[i], high[i] = g.logic.cellOf(at-metres-slack), g.logic.cellOf(at+metres+slack)
	}
	return func(yield func(*member) bool) {
		for x := low[0]; x <= high[0]; x++ {
			for y := low[1]; y <= high[1]; y++ {
				for z := low[2]; z <= high[2]; z++ {
					members, _ := g.admitted(cellKey(g.key[:0], x, y, z))
					for i := range members {
						if !yield(&members[i]) {
							return
						}
					}
				}
			}
		}
	}
}
