package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

var (
	// Each gateway has two avenues.
	sites   = [...]string{"west", "middle", "east"}
	avenues = [...]string{"1st", "2nd", "3rd", "4th", "5th", "6th"}
	streets = [...]string{"Ash", "Elm", "Fir", "Oak"}
)

// town makes up traffic. Vehicles come in at random from the west and the south, and most go on east or north in the next cycle.
type town struct {
	random   *rand.Rand
	vehicles [len(avenues) + 1][len(streets) + 1]float64
}

// count gives each intersection's message for one more cycle. They are about 300 m apart.
func (t *town) count(at time.Time, publish func(site, payload string)) {
	before := t.vehicles
	for x := range before {
		for y := range before[x] {
			if x == 0 || y == 0 {
				if t.vehicles[x][y] = float64(t.random.IntN(80)); y == len(streets) { // one bridge feeds the last two streets
					t.vehicles[x][y] = t.vehicles[x][y-1]
				}
				continue
			}
			t.vehicles[x][y] = max(0, math.Round(0.85*before[x-1][y]+0.15*before[x][y-1]+t.random.NormFloat64()))
			publish(sites[(x-1)/2], fmt.Sprintf(`{"intersection":"%s & %s","ts":%d,"latitude":%.4f,"longitude":%.4f,"vehicles":%g}`,
				streets[y-1], avenues[x-1], at.UnixMilli(), 45.5+0.0027*float64(y), -122.7+0.0039*float64(x), t.vehicles[x][y]))
		}
	}
}
