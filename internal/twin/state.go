package twin

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/blinklist/blinklist/statecodec"
)

// state is all that is kept under a name. Its slices are replaced and never changed, so a copy is a snapshot.
// Lists are packed into strings, which are small and which the garbage collector needn't read.
type state struct {
	// reports has one for each gateway that the twin has come through. The first is the newest, and counts.
	reports  []Report
	isParent bool
	// links are the twins that it sees, and those that it has named but that don't exist. over counts what it has no room for.
	links links
	over  int
	// watchers are the twins that have it among their links.
	watchers names
	// results has that of each round, but for the last ones where they are the same.
	results []string
	asOf    int64
}

func (s *state) exists() bool { return len(s.reports) > 0 || s.isParent }

func (s *state) report() Report {
	if len(s.reports) == 0 {
		return Report{Time: Unheard}
	}
	return s.reports[0]
}

// take replaces or removes the report from one gateway. It doesn't look for an equal one, so a change that a
// gateway has shed is made good by the next.
func (s *state) take(r Report, retract bool) {
	s.reports = slices.DeleteFunc(slices.Clone(s.reports), func(old Report) bool { return old.Gateway == r.Gateway && (!retract || old.Time <= r.Time) })
	if !retract {
		s.reports = append(s.reports, r)
		slices.SortFunc(s.reports, func(a, b Report) int { return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(b.Gateway, a.Gateway)) })
	}
}

func (s *state) result(round int) string {
	if round < 0 || len(s.results) == 0 {
		return ""
	}
	return s.results[min(round, len(s.results)-1)]
}

func (s *state) equal(other *state) bool {
	return s.asOf == other.asOf && slices.Equal(s.results, other.results) && slices.Equal(s.reports, other.reports) &&
		s.isParent == other.isParent && s.links == other.links && s.over == other.over && s.watchers == other.watchers
}

func (s *state) Size() int {
	size := len(s.links) + len(s.watchers) + 64*cap(s.reports) + 16*cap(s.results) + 64
	for _, r := range s.reports {
		size += len(r.Gateway) + len(r.Shared) + len(r.Claims)
	}
	for _, result := range s.results {
		size += len(result)
	}
	return size
}

func (s *state) Save(w *statecodec.Writer) {
	w.Data = slices.Grow(w.Data, s.Size())
	w.Count(len(s.reports))
	for _, r := range s.reports {
		w.Int(r.Time)
		w.Int(r.Life)
		w.Text(r.Gateway)
		w.Text(r.Shared)
		w.Text(r.Claims)
	}
	w.Bool(s.isParent)
	w.Text(string(s.links))
	w.Count(s.over)
	w.Text(string(s.watchers))
	w.Count(len(s.results))
	for _, result := range s.results {
		w.Text(result)
	}
	w.Int(s.asOf)
}

func (s *state) Load(r *statecodec.Reader) {
	for range r.Count() {
		s.reports = append(s.reports, Report{r.Int(), r.Int(), r.Text(), r.Text(), r.Text()})
	}
	s.isParent, s.links, s.over, s.watchers = r.Bool(), links(r.Text()), int(r.Uint()), names(r.Text())
	for range r.Count() {
		s.results = append(s.results, r.Text())
	}
	s.asOf = r.Int()
}

// names has each after a byte with its length.
type names string

func appendName(packed []byte, name string) []byte {
	return append(append(packed, byte(len(name))), name...)
}

func cutName(packed string) (name, rest string) {
	end := 1 + int(packed[0])
	return packed[1:end], packed[end:]
}

func (n names) all() iter.Seq[string] {
	return func(yield func(string) bool) {
		var name string
		for rest := string(n); rest != ""; {
			if name, rest = cutName(rest); !yield(name) {
				return
			}
		}
	}
}

type link struct {
	kind Kind
	// weight is the metres of a Near link, and the correlation of a Correlated one.
	weight float64
	name   string
}

// links has for each its kind in a byte, its weight in 8 if it has one, and its name as in names.
type links string

func (l link) appendTo(packed []byte) []byte {
	if packed = append(packed, byte(l.kind)); l.kind >= Near {
		packed = binary.LittleEndian.AppendUint64(packed, math.Float64bits(l.weight))
	}
	return appendName(packed, l.name)
}

func (list links) all() iter.Seq[link] {
	return func(yield func(link) bool) {
		for rest := string(list); rest != ""; {
			l := link{kind: Kind(rest[0])}
			if rest = rest[1:]; l.kind >= Near {
				l.weight, rest = math.Float64frombits(binary.LittleEndian.Uint64([]byte(rest[:8]))), rest[8:]
			}
			if l.name, rest = cutName(rest); !yield(l) {
				return
			}
		}
	}
}

// names returns each once, in order.
func (list links) names() (sorted []string) {
	for l := range list.all() {
		sorted = append(sorted, l.name)
	}
	slices.Sort(sorted)
	return slices.Compact(sorted)
}
