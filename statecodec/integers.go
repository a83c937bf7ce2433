package statecodec

import (
	"math/bits"
	"slices"
)

// A column of integers is written as how far each value is from a guess:
//
//	first value: int | method + 8 × guide: uint | bias: int | factor: uint | order: uint | misses
//
// where a value is its guess + bias + factor × its miss. A guide is an earlier column of the same
// length. Up to shortColumn values are only ints, each less the one before.
const shortColumn = 4

// method values are stored.
type method uint64

const (
	guessZero method = iota
	guessPrevious
	// guessSeries is the last value in a row with the same guide value, such as the same device's.
	guessSeries
	// guessGuide is the guide's value, as a minimum is for a maximum.
	guessGuide
	// guessMean is the guide's value over that of the column before it, as a sum over its count.
	guessMean

	methodBits = 3
)

type guide struct {
	values []int64
	// before has, for each row, the last one with the same value, or else the one before it.
	before []int32
}

func (g *guide) link() {
	if g.before != nil {
		return
	}
	g.before = make([]int32, len(g.values))
	if slices.IsSorted(g.values) { // as counts and times are, and equal values are then neighbours
		for row := range g.before {
			g.before[row] = int32(row - 1)
		}
		return
	}
	last := map[int64]int32{}
	for row, value := range g.values {
		earlier, seen := last[value]
		if !seen {
			earlier = int32(row - 1)
		}
		g.before[row], last[value] = earlier, int32(row)
	}
}

// guides holds the columns so far, by their length.
type guides map[int][]*guide

func (g *guides) add(values []int64) {
	if len(values) <= shortColumn {
		return
	}
	if *g == nil {
		*g = guides{}
	}
	(*g)[len(values)] = append((*g)[len(values)], &guide{values: values})
}

type guesser struct {
	method method
	guide  int
	guides []*guide
}

// prepare reports whether the method and the guide exist.
func (g guesser) prepare() bool {
	if g.method == guessSeries && g.guide < len(g.guides) {
		g.guides[g.guide].link()
	}
	return g.method <= guessPrevious || g.method <= guessMean && g.guide < len(g.guides) && (g.method < guessMean || g.guide > 0)
}

// guess reads only values before the row, which is not the first.
func (g *guesser) guess(values []int64, row int) int64 {
	switch g.method {
	case guessPrevious:
		return values[row-1]
	case guessSeries:
		return values[g.guides[g.guide].before[row]]
	case guessGuide:
		return g.guides[g.guide].values[row]
	case guessMean:
		return g.guides[g.guide].values[row] / max(1, g.guides[g.guide-1].values[row])
	default:
		return 0
	}
}

// sampleRows spreads a few rows over a column, at uneven steps that no period of the data shares.
func sampleRows(length int) []int {
	const most = 32
	rows := make([]int, min(most, length-1))
	for i := range rows {
		step := (length - 1) / len(rows)
		rows[i] = 1 + i*step + i*i%step
	}
	return rows
}

// try returns the median miss in some rows, and about the bits that they take without it.
func (g guesser) try(values []int64, rows []int) (bias int64, cost int) {
	misses := make([]int64, 0, 32)
	for _, row := range rows {
		misses = append(misses, values[row]-g.guess(values, row))
	}
	slices.Sort(misses)
	bias = misses[len(misses)/2]
	for _, miss := range misses {
		cost += bits.Len64(zigzag(miss - bias))
	}
	return bias, cost
}

// bestGuesser takes the first few columns for keys, and the last few for related values.
func bestGuesser(values []int64, earlier []*guide) (best guesser, bias int64) {
	const keys, neighbours = 3, 4
	candidates := []guesser{{method: guessZero}, {method: guessPrevious}}
	for i := max(0, len(earlier)-neighbours); i < len(earlier); i++ {
		candidates = append(candidates, guesser{guessGuide, i, earlier}, guesser{guessMean, i, earlier})
	}
	for i := range min(keys, len(earlier)) {
		candidates = append(candidates, guesser{guessSeries, i, earlier})
	}
	rows, least := sampleRows(len(values)), -1
	for _, candidate := range candidates {
		if least == 0 || !candidate.prepare() {
			continue
		}
		if median, cost := candidate.try(values, rows); least < 0 || cost < least {
			best, bias, least = candidate, median, cost
		}
	}
	return best, bias
}

func zigzag(v int64) uint64 { return uint64(v<<1 ^ v>>63) }

func unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

// commonFactor returns the greatest divisor of the numbers, read as signed, or else 1.
func commonFactor(numbers []uint64) int64 {
	factor := uint64(0)
	for i := 0; i < len(numbers) && factor != 1; i++ {
		for rest := uint64(max(int64(numbers[i]), -int64(numbers[i]))); rest != 0 && rest != factor; {
			if factor != 0 {
				rest %= factor
			}
			if rest != 0 {
				factor, rest = rest, factor
			}
		}
	}
	return max(1, int64(factor))
}

func (w *Writer) integers(values []int64, earlier []*guide) {
	if len(values) <= shortColumn {
		previous := int64(0)
		for _, v := range values {
			w.Int(v - previous)
			previous = v
		}
		return
	}
	g, bias := bestGuesser(values, earlier)
	misses := make([]uint64, len(values)-1)
	for i := range misses {
		misses[i] = uint64(values[i+1] - g.guess(values, i+1) - bias)
	}
	factor := commonFactor(misses)
	for i, miss := range misses {
		if factor > 1 && miss != 0 { // dividing is slow on small processors
			miss = uint64(int64(miss) / factor)
		}
		misses[i] = zigzag(int64(miss))
	}
	w.Int(values[0])
	w.Uint(uint64(g.method) | uint64(g.guide)<<methodBits)
	w.Int(bias)
	w.Uint(uint64(factor))
	w.small(misses)
}

func (r *Reader) integers(values []int64, earlier []*guide) {
	if len(values) <= shortColumn {
		previous := int64(0)
		for i := range values {
			previous += r.Int()
			values[i] = previous
		}
		return
	}
	values[0] = r.Int()
	how, bias, factor := r.Uint(), r.Int(), int64(r.Uint())
	g := guesser{method(how % (1 << methodBits)), int(min(how>>methodBits, uint64(len(earlier)))), earlier}
	if !g.prepare() {
		r.Fail("an unknown encoding of integers")
		return
	}
	r.small(values[1:])
	for row := 1; row < len(values); row++ {
		values[row] = g.guess(values, row) + bias + factor*unzigzag(uint64(values[row]))
	}
}
