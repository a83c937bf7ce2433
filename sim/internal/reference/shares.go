package reference

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// mostWindows is the longest gap where none is given.
const mostWindows = 100

// sharing is a call of INCREASE or TIME_WEIGHTED.
type sharing struct {
	timeline
	size, gap       int64
	counter, linear bool
	modulus         float64
}

type reading struct {
	moment
	value float64
}

// share is what one window gets.
type share struct {
	length, resets             int64
	amount, magnitude, fromGap float64
}

func sharingOf(data *scope, syntax *sql.TableCall) sharing {
	s := sharing{timeline: timelineOf(data, syntax)}
	s.size = s.integer(1)
	for _, arg := range s.args[2:] {
		if text, is := arg.value.(string); is {
			s.linear = strings.EqualFold(text, "linear")
		} else if arg.typ.Kind == column.Interval {
			s.gap = arg.value.(int64)
		} else {
			s.modulus = approximate(arg.value)
		}
	}
	return s
}

func (s sharing) readings(moments []moment) (readings []reading) {
	value := cast(s.args[0], double)
	for _, m := range moments {
		values := slices.DeleteFunc(mapped(m.rows, value.eval), func(v any) bool {
			x, known := v.(float64)
			return !known || !isFinite(x) || s.counter && (x < 0 || s.modulus > 0 && x >= s.modulus)
		})
		if len(values) > 0 {
			readings = append(readings, reading{m, slices.MaxFunc(values, order).(float64)})
		}
	}
	return readings
}

func (s sharing) longest() int64 { return cmp.Or(s.gap, mostWindows*s.size) }

// holds says that a value lasts for the gap, whether or not another follows.
func (s sharing) holds() bool { return !s.counter && !s.linear && s.gap > 0 }

// shares returns those of one key, by their windows' starts.
func (s sharing) shares(w *world, readings []reading) map[int64]*share {
	shares := map[int64]*share{}
	of := func(at int64) *share {
		start := floorTo(at, s.size)
		if shares[start] == nil {
			shares[start] = &share{}
		}
		return shares[start]
	}
	for i, a := range readings {
		b := reading{moment{at: math.MaxInt64 / 2}, a.value}
		if i+1 < len(readings) {
			b = readings[i+1]
		} else if !s.holds() {
			break
		}
		rise, end, seen := b.value-a.value, b.at, b.at-1
		reset := s.counter && rise < 0 && (s.modulus == 0 || rise+s.modulus >= s.modulus/2)
		if reset {
			rise = b.value
		} else if s.counter && rise < 0 {
			rise += s.modulus
		}
		if s.holds() {
			end = min(end, a.at+s.gap)
		} else if b.at-a.at > s.longest() {
			if end, seen = a.at, b.at; s.counter {
				of(seen).fromGap += rise
			}
		}
		for start := floorTo(a.at, s.size); max(start, a.at) < end && w.spend(1); start += s.size {
			from, to := max(start, a.at), min(start+s.size, end)
			along := func(at int64) float64 { return rise * float64(at-a.at) / float64(b.at-a.at) }
			seconds, window := float64(to-from)/1e6, of(start)
			switch window.length += to - from; {
			case s.counter:
				window.amount, window.magnitude = window.amount+along(to)-along(from), window.magnitude+rise
				continue
			case s.linear:
				window.amount += (along(from) + along(to)) / 2 * seconds
			}
			window.amount, window.magnitude = window.amount+a.value*seconds, window.magnitude+(math.Abs(a.value)+math.Abs(b.value))*seconds
		}
		if reset {
			of(seen).resets++
		}
	}
	return shares
}

// relation has the keys, the window's columns, its seconds and some more.
func (s sharing) relation(syntax *sql.TableCall, more []column.Field, values func(h *share, perSecond any) []any) relation {
	r := s.each(func(w *world, moments []moment) (rows []input) {
		readings := s.readings(moments)
		shares := s.shares(w, readings)
		for _, start := range slices.Sorted(maps.Keys(shares)) {
			h, end, last := shares[start], start+s.size, readings[len(readings)-1]
			var perSecond any
			seconds := float64(h.length) / 1e6
			if h.length > 0 {
				perSecond = around(h.amount/seconds, tolerance*h.magnitude/seconds)
			}
			row := w.row(append([]any{start, end, end - millisecond, seconds}, values(h, perSecond)...), last.rows[0])
			row.needs = end - millisecond // its part is only there for the keys
			if row.until = last.after(end + s.longest()); s.holds() && end > last.at {
				if _, surely := w.fired(last.after(end)); !surely {
					row.optional, row.values = true, append(row.values[:3], slices.Repeat([]any{vague{}}, 1+len(more))...)
				}
			}
			rows = append(rows, row)
		}
		return rows
	})
	source := r.source
	r.source = func(w *world) []input {
		w.gaps += s.longest()
		return source(w)
	}
	for i, key := range syntax.PartitionBy {
		r.columns = append(r.columns, named{key.Text, strict(s.keys[i].typ, []*term{through(0, s.keys[i])}, func(v []any) any { return unsignZeros(v[0]) })})
	}
	fields := mapped(boundNames, func(name string) column.Field { return column.Field{Name: name, Type: timestampOf(3)} })
	for i, f := range slices.Concat(fields, []column.Field{{Name: "seconds", Type: double}}, more) {
		r.columns = append(r.columns, named{f.Name, own(i, f.Type)})
	}
	return r.timedBy("window_time")
}

func increase(data *scope, syntax *sql.TableCall) relation {
	s := sharingOf(data, syntax)
	s.counter = true
	fields := []column.Field{{Name: "increase", Type: double}, {Name: "rate", Type: double}, {Name: "gap_increase", Type: double}, {Name: "resets", Type: bigint}}
	return s.relation(syntax, fields, func(h *share, rate any) []any {
		return []any{around(h.amount+h.fromGap, tolerance*(h.magnitude+h.fromGap)), rate, around(h.fromGap, tolerance*h.fromGap), h.resets}
	})
}

func timeWeighted(data *scope, syntax *sql.TableCall) relation {
	fields := []column.Field{{Name: "mean", Type: double}, {Name: "integral", Type: double}}
	return sharingOf(data, syntax).relation(syntax, fields, func(h *share, mean any) []any { return []any{mean, around(h.amount, tolerance*h.magnitude)} })
}
