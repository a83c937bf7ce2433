package feed

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// replay is a source's records, in the order in which they are published. It has at least one.
type replay struct {
	*scenario.Source
	records []record
	// untimed records have no event time, and strays one that is far from the rest.
	untimed, strays int
}

type record struct {
	// micros is when it is published, since 1970, in a source with no Every.
	micros int64
	topic  string
	// header is its file's, with a line break, or nil.
	header, text []byte
}

const noTime = math.MinInt64

func (r record) payload() []byte { return slices.Concat(r.header, r.text) }

func (r *replay) timed() bool  { return r != nil && r.Every == 0 }
func (r *replay) first() int64 { return r.records[0].micros }
func (r *replay) last() int64  { return r.records[len(r.records)-1].micros }

// order sorts the records by event time. One with no time, or a stray one, stays behind the record before
// it, which is how a device with a wrong clock sends it. It reports whether any record has a time.
func (r *replay) order() bool {
	var times []int64
	for _, record := range r.records {
		if record.micros != noTime {
			times = append(times, record.micros)
		}
	}
	if len(times) == 0 {
		return false
	}
	slices.Sort(times)
	kept := withoutStrays(times)
	r.untimed, r.strays = len(r.records)-len(times), len(times)-len(kept)
	trusted := func(r record) bool { return r.micros >= kept[0] && r.micros <= kept[len(kept)-1] }
	last := r.records[slices.IndexFunc(r.records, trusted)].micros
	for i, record := range r.records {
		if trusted(record) {
			last = record.micros
		}
		r.records[i].micros = last
	}
	slices.SortStableFunc(r.records, func(a, b record) int { return cmp.Compare(a.micros, b.micros) })
	return true
}

// withoutStrays cuts up to a tenth off each end of sorted times, where a gap parts it from the rest
// that is longer than 30 days and than the middle's whole span.
func withoutStrays(times []int64) []int64 {
	if len(times) < 3 {
		return times
	}
	most := max(1, len(times)/10)
	from, to := most, len(times)-1-most
	gap := max((30 * 24 * time.Hour).Microseconds(), times[to]-times[from])
	for from > 0 && times[from]-times[from-1] <= gap {
		from--
	}
	for to < len(times)-1 && times[to+1]-times[to] <= gap {
		to++
	}
	return times[from : to+1]
}

// at is the time of a record in a run. It saturates, and so keeps the records' order.
func (r *replay) at(i int, start time.Time) time.Duration {
	if r.timed() {
		return time.UnixMicro(r.records[i].micros).Sub(start)
	}
	return r.From + min(time.Duration(i), scenario.Forever/r.Every)*r.Every
}

// within returns the range of the records that a run publishes.
func (r *replay) within(start time.Time, duration time.Duration) (from, to int) {
	from = sort.Search(len(r.records), func(i int) bool { return r.at(i, start) >= r.From })
	to = sort.Search(len(r.records), func(i int) bool { return r.at(i, start) > min(duration, r.Until-1) })
	return from, max(from, to)
}

func (r *replay) cursor(start time.Time, duration time.Duration) cursor {
	next, to := r.within(start, duration)
	return func() (Message, bool) {
		if next == to {
			return Message{}, false
		}
		message := Message{At: r.at(next, start), Topic: r.records[next].topic, Payload: r.records[next].payload()}
		next++
		return message, true
	}
}

func (r *replay) notes(start time.Time, duration time.Duration) []string {
	var notes []string
	note := func(count int, what string) {
		if count > 0 {
			notes = append(notes, fmt.Sprintf("%s: %s: %d of %d records", r.File, what, count, len(r.records)))
		}
	}
	from, to := r.within(start, duration)
	note(from, "left out, as before the start")
	note(len(r.records)-to, "left out, as after the end")
	note(r.untimed, "published with the record before, as no event time can be read")
	note(r.strays, "published with the record before, as the event time is far from all the rest")
	return notes
}
