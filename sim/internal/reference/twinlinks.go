package reference

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
)

// linkThings adds the parents, and gives each thing its edges.
func linkThings(things map[string]*thing) {
	sources := slices.Collect(maps.Values(things))
	adopt := func(parent, child string) {
		if things[parent] == nil {
			things[parent] = &thing{name: parent, children: map[string]bool{}}
		}
		things[parent].children[child] = true
	}
	for _, t := range sources {
		if zone := "zone" + strconv.Itoa(int(t.level()%3)); t.level()%5 != 0 {
			adopt(zone, t.name)
			adopt("world", zone)
		}
	}
	for _, t := range things {
		for _, name := range slices.Sorted(maps.Keys(things)) {
			if t.children[name] {
				t.edges = append(t.edges, edge{things[name], "child", nil})
			} else if t.events > 0 && name != t.name && (name == t.peer && t.state != "idle" || name == "zone0" && t.level()%7 == 0) {
				t.edges = append(t.edges, edge{things[name], "named", nil})
			}
		}
	}
	for _, t := range sources {
		var near, alike []edge
		for _, other := range sources {
			if metres, radius := t.distance(other), float64(t.level()/2%4*300); other != t && radius > 0 && metres <= radius {
				near = append(near, edge{other, "near", metres})
			}
		}
		near = t.keepBest(near, 1)
		for _, other := range sources {
			isNear := slices.ContainsFunc(near, func(e edge) bool { return e.to == other })
			if r := t.correlation(other); math.Abs(r) >= 0.6 && (t.group() == 0 && isNear || t.group() != 0 && t.group() == other.group() && other != t) {
				alike = append(alike, edge{other, "correlated", r})
			}
		}
		t.keepBest(alike, -1)
	}
}

// keepBest adds the first edges, by the size of their weights times a sign, and then by name.
func (t *thing) keepBest(edges []edge, sign float64) []edge {
	slices.SortFunc(edges, func(a, b edge) int {
		return cmp.Or(cmp.Compare(sign*math.Abs(a.weight.(float64)), sign*math.Abs(b.weight.(float64))), cmp.Compare(a.to.name, b.to.name))
	})
	kept := edges[:min(len(edges), twinLinks)]
	t.edges, t.over = append(t.edges, kept...), t.over+int64(len(edges)-len(kept))
	return kept
}

func (t *thing) group() int64 { return (t.level()/3%4 + 1) / 2 }

func (t *thing) position() (latitude, longitude float64) {
	n := t.level()
	if n%2 == 1 {
		return float64(90_000-n%9) / 1000, float64(n%12*30 - 180)
	}
	east := 179_997 + n%7
	if east >= 180_000 {
		east -= 360_000
	}
	return float64(n%5) / 1000, float64(east) / 1000
}

// distance is by the haversine, to the millimetre.
func (t *thing) distance(other *thing) float64 {
	const radian = math.Pi / 180
	lat1, lon1 := t.position()
	lat2, lon2 := other.position()
	north, east := math.Sin((lat2-lat1)*radian/2), math.Sin((lon2-lon1)*radian/2)
	h := north*north + math.Cos(lat1*radian)*math.Cos(lat2*radian)*east*east
	return math.Round(2*6_371_008_800*math.Atan2(math.Sqrt(h), math.Sqrt(1-h))) / 1000
}

// correlation is to six places, from exact sums, or NaN.
func (t *thing) correlation(other *thing) float64 {
	var n, x, y, xx, yy, xy int64
	last := max(t.lastStep(), other.lastStep())
	for step := last - twinSteps + 1; step <= last; step++ {
		a, inOne := t.sums[step]
		if b, inOther := other.sums[step]; inOne && inOther {
			n, x, y, xx, yy, xy = n+1, x+a, y+b, xx+a*a, yy+b*b, xy+a*b
		}
	}
	length := func(t *thing) int64 { return min(twinSteps, t.lastStep()-t.first+1) }
	if n < 3 || 2*n < max(length(t), length(other)) {
		return math.NaN()
	}
	return math.Round(1e6*float64(n*xy-x*y)/math.Sqrt(float64(n*xx-x*x)*float64(n*yy-y*y))) / 1e6
}
