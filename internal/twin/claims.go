package twin

import (
	"fmt"
	"math"
	"slices"
)

// Claims say how a twin links. They cross the link as a SQL value, so their fields are a format.
type Claims struct {
	Named []string
	// Parents go outwards: each contains the one before it.
	Parents  []string
	Place    *Place
	Radius   float64
	Likeness *Likeness
}

// Place is in degrees.
type Place struct{ Latitude, Longitude float64 }

// Likeness asks for the twins of a group whose series correlate with its own by at least so much, of either sign.
// An empty group stands for the twins that it sees as near.
type Likeness struct {
	Series Series
	Group  string
	Least  float64
}

func isName(name string) bool { return name != "" && len(name) <= MaxNameBytes }

// mend leaves out what is out of bounds, and tells of it. It puts the names in order.
func (c *Claims) mend(logic *Logic) (problems []string) {
	isBad := func(name string) bool { return !isName(name) }
	if slices.ContainsFunc(c.Named, isBad) || slices.ContainsFunc(c.Parents, isBad) {
		problems = append(problems, fmt.Sprintf("a link was left out, as a name has 1 to %d bytes", MaxNameBytes))
	}
	slices.Sort(c.Named)
	c.Named, c.Parents = slices.Compact(slices.DeleteFunc(c.Named, isBad)), slices.DeleteFunc(c.Parents, isBad)
	if len(c.Parents) > MaxParents {
		c.Parents, problems = c.Parents[:MaxParents], append(problems, fmt.Sprintf("only its first %d parents count", MaxParents))
	}
	if p := c.Place; p != nil && !(math.Abs(p.Latitude) <= 90 && math.Abs(p.Longitude) <= 360) {
		c.Place, c.Radius = nil, 0
		problems = append(problems, fmt.Sprintf("%g, %g is no latitude and longitude, so it has no position", p.Latitude, p.Longitude))
	}
	switch {
	case c.Radius == 0:
	case c.Place == nil || !(c.Radius > 0):
		c.Radius, problems = 0, append(problems, "Near needs a position from At, and a radius above 0")
	case c.Radius > logic.MaxRadius:
		problems = append(problems, fmt.Sprintf("its radius of %g m was cut to %g m; raise MaxRadius", c.Radius, logic.MaxRadius))
		c.Radius = logic.MaxRadius
	}
	if l := c.Likeness; l != nil && (len(l.Group) > MaxNameBytes || !(l.Least >= 0 && l.Least <= 1)) {
		c.Likeness = nil
		problems = append(problems, fmt.Sprintf("Correlate needs a least correlation from 0 to 1, and a group of up to %d bytes", MaxNameBytes))
	}
	return problems
}

func (c *Claims) group() string {
	if c.Likeness == nil {
		return ""
	}
	return c.Likeness.Group
}

func (c *Claims) samePlace(other *Claims) bool {
	return c.Radius == other.Radius && (c.Place == other.Place || c.Place != nil && other.Place != nil && *c.Place == *other.Place)
}

// likes returns the correlation with another twin, and whether that makes a link. It is rounded, so that
// neither a link nor its rank depends on the last bits.
func (c *Claims) likes(other *Claims) (r float64, linked bool) {
	if c.Likeness == nil || other.Likeness == nil {
		return 0, false
	}
	r = math.Round(c.Likeness.Series.Correlation(other.Likeness.Series)*1e6) / 1e6
	return r, math.Abs(r) >= c.Likeness.Least
}
