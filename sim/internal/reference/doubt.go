package reference

import (
	"cmp"
	"math"
	"math/big"
	"slices"
)

// Not every result is one value: doubles are added in any order, a sketch has an error, and a group may or may not
// have had some rows. Such doubt passes through later expressions, so that it never looks like a wrong answer.

// span is any value from low to high, and not NULL.
type span struct{ low, high any }

func (s span) String() string { return canonical(s.low) + " to " + canonical(s.high) }

// vague is any value that fits. The zero vague is any value at all.
type vague struct {
	about string
	fits  func(value any) bool
}

func (v vague) String() string { return cmp.Or(v.about, "anything") }

func inDoubt(value any) bool {
	switch v := value.(type) {
	case span, vague:
		return true
	case []any:
		return slices.ContainsFunc(v, inDoubt)
	default:
		return false
	}
}

func isVague(value any) bool {
	_, is := value.(vague)
	return is
}

// allows reports whether got is among the values that wanted stands for.
func allows(wanted, got any) bool {
	switch w := wanted.(type) {
	case vague:
		return w.fits == nil || w.fits(got)
	case span:
		return got != nil && compare(w.low, got) <= 0 && compare(got, w.high) <= 0
	case []any:
		parts, nested := got.([]any)
		return nested && slices.EqualFunc(w, parts, allows)
	default:
		return order(wanted, got) == 0
	}
}

// orNull is a value that may also be NULL.
func orNull(value any) any {
	return vague{canonical(value) + " or NULL", func(got any) bool { return got == nil || allows(value, got) }}
}

// around is a double, give or take some slack.
func around(x, slack float64) any {
	if !isFinite(math.Abs(x) + slack) {
		return vague{}
	}
	return span{x - slack, x + slack}
}

// ends returns the least and the greatest that a span or a plain value can be.
func ends(value any) (low, high any) {
	if s, is := value.(span); is {
		return s.low, s.high
	}
	return value, value
}

// overSpans applies a strict, monotone function to numbers that may be spans. Its extremes are at their ends, or at zero.
func overSpans(apply func([]any) any, args ...any) any {
	if slices.Contains(args, nil) {
		return nil
	}
	i := slices.IndexFunc(args, inDoubt)
	if i < 0 {
		return apply(args)
	}
	s, is := args[i].(span)
	if !is || !isFinite(s.low) || !isFinite(s.high) {
		return vague{}
	}
	points := []any{s.low, s.high}
	if zero := zeroLike(s.low); allows(s, zero) {
		points = append(points, zero)
	}
	var results []any
	for _, point := range points {
		low, high := ends(overSpans(apply, slices.Concat(args[:i], []any{point}, args[i+1:])...))
		if low == nil || isVague(low) || !isFinite(low) {
			return vague{}
		}
		results = append(results, low, high)
	}
	return hull(results)
}

// hull returns what covers all the values. A double stays a span, which leaves the sign of a zero open.
func hull(values []any) any {
	low, high := slices.MinFunc(values, order), slices.MaxFunc(values, order)
	_, isDouble := low.(float64)
	_, isTruth := low.(bool)
	switch {
	case !isDouble && order(low, high) == 0:
		return low
	case isTruth:
		return vague{}
	default:
		return span{low, high}
	}
}

func zeroLike(number any) any {
	switch number.(type) {
	case float64:
		return 0.0
	case int64:
		return int64(0)
	default:
		return new(big.Rat)
	}
}
