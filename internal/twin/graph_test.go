package twin_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/twin"
	"github.com/blinklist/blinklist/statecodec"
)

var bigint = column.Type{Kind: column.BigInt}

func packed(n int64) string { return string(column.AppendIntKey([]byte{1}, n)) }

func number(packed string) int64 {
	n, _ := column.CutIntKey([]byte(packed[1:]))
	return n
}

// hops gives the fewest links to a twin that shares 0, or NULL. One that shares a negative number fails.
type hops struct{ calls *int }

func (hops) Claims(packed string) (c twin.Claims) {
	_ = json.Unmarshal([]byte(packed), &c) // "" gives none
	return c
}

func (h hops) Compute(self twin.Peer, linked []twin.Peer) (least string, _ error) {
	switch *h.calls++; {
	case self.Shared == packed(0):
		return packed(0), nil
	case self.Shared != "" && number(self.Shared) < 0:
		return "", errors.New("below zero")
	}
	for _, peer := range linked {
		if peer.Result != "" && (least == "" || number(peer.Result)+1 < number(least)) {
			least = packed(number(peer.Result) + 1)
		}
	}
	return least, nil
}

// rig holds a graph's changes to its scans.
type rig struct {
	*testing.T
	*twin.Graph
	logic   *twin.Logic
	reports map[string]twin.Report
	given   map[string]int
	saved   [2]statecodec.Snapshot
	rejects []string
	calls   int
	now     int64
	closed  int64
}

func newRig(t *testing.T, logic twin.Logic) *rig {
	r := &rig{T: t, logic: &logic, reports: map[string]twin.Report{}, given: map[string]int{}, saved: [2]statecodec.Snapshot{{}, {}}}
	logic.Shared, logic.Result, logic.NewCode = bigint, bigint, func() twin.Code { return hops{&r.calls} }
	r.restart()
	return r
}

func (r *rig) restart() {
	old := r.Graph
	r.Graph = twin.New(r.logic, func(reason string) { r.rejects = append(r.rejects, reason) })
	for i := 0; old != nil && i < len(r.saved); i++ {
		changes := statecodec.Snapshot{}
		old.Stores()[i].Save(keyed.Into(changes), "", false)
		r.saved[i].Apply(changes)
		for key, value := range r.saved[i] {
			if err := r.Stores()[i].Restore(key, value); err != nil {
				r.Fatal(err)
			}
		}
	}
}

func (r *rig) put(name string, shared int64, claims twin.Claims) {
	text, _ := json.Marshal(claims)
	r.remove(name)
	r.now++
	r.reports[name] = twin.Report{Time: r.now, Gateway: "g", Shared: packed(shared), Claims: string(text)}
	r.Take(name, r.reports[name], false)
}

func (r *rig) remove(name string) {
	if old, exists := r.reports[name]; exists {
		delete(r.reports, name)
		r.Take(name, old, true)
	}
}

func (r *rig) all() []bool { return slices.Repeat([]bool{true}, len(r.logic.Columns())) }

func (r *rig) flush() {
	r.Flush(keyed.Time{Closed: r.closed}, r.logic.NewChanges(r.all(), func(old, current []string) {
		for _, row := range current {
			r.given[row]++
		}
		for _, row := range old {
			if r.given[row]--; r.given[row] == 0 {
				delete(r.given, row)
			}
		}
	}))
}

// rows flushes, and spells some columns of some twins, or of all.
func (r *rig) rows(columns string, names ...string) (rows []string) {
	r.Helper()
	r.flush()
	scanned := map[string]int{}
	r.Scan(names, r.all(), func(b *column.Batch) bool {
		for row := range b.Len {
			scanned[string(column.Pack(nil, b.Columns, row))]++
			var cells []string
			for i, f := range r.logic.Columns() {
				if v := b.Columns[i]; columns != "*" && !slices.Contains(strings.Fields(columns), f.Name) {
					continue
				} else if f.Name != "links" || columns == "*" {
					cells = append(cells, string(v.AppendText(nil, row)))
					continue
				}
				for at, end := b.Columns[i].Span(row); at < end; at++ {
					link := b.Columns[i].Children[0].Children
					cells = append(cells, fmt.Sprintf("%s:%s", link[1].Bytes(at), link[0].Bytes(at)))
				}
			}
			rows = append(rows, strings.Join(cells, " "))
		}
		return true
	})
	if names == nil && !maps.Equal(scanned, r.given) {
		r.Fatalf("the changes add up to %d rows, which are not the %d of a scan", len(r.given), len(scanned))
	}
	return rows
}

func (r *rig) expect(columns, want string, names ...string) {
	r.Helper()
	if got := strings.Join(r.rows(columns, names...), "; "); got != want {
		r.Errorf("\n got: %s\nwant: %s", got, want)
	}
}

func (r *rig) expectRejects(parts ...string) {
	r.Helper()
	if !slices.EqualFunc(r.rejects, parts, strings.Contains) {
		r.Errorf("the rejects are %q, and not of %q", r.rejects, parts)
	}
	r.rejects = nil
}

// expectAsIfNew compares all with a graph that gets only the reports in force, at once.
func (r *rig) expectAsIfNew() {
	r.Helper()
	fresh := newRig(r.T, *r.logic)
	for name, report := range r.reports {
		fresh.Take(name, report, false)
	}
	got, want := r.rows("*"), fresh.rows("*")
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			r.Fatalf("\n got: %.2000s\nwant: %.2000s", got[i], want[i])
		}
	}
	if len(got) != len(want) {
		r.Fatalf("%d twins, and not %d", len(got), len(want))
	}
}

func to(names ...string) twin.Claims { return twin.Claims{Named: names} }

func at(latitude, longitude, radius float64) twin.Claims {
	return twin.Claims{Place: &twin.Place{Latitude: latitude, Longitude: longitude}, Radius: radius}
}

func like(group string, least float64, values ...float64) *twin.Likeness {
	return &twin.Likeness{Series: twin.Series{Last: time.Unix(600, 0), Step: time.Minute, Values: values}, Group: group, Least: least}
}

func TestACycleForgetsWhatHasLeftIt(t *testing.T) {
	r := newRig(t, twin.Logic{Rounds: 3, MaxLinks: 4})
	r.put("a", 1, to("b", "source"))
	r.put("b", 1, to("a"))
	r.expect("twin result settled links", "a NULL TRUE named:b; b NULL TRUE named:a")
	r.put("source", 0, to())
	r.expect("twin result settled links", "a 1 TRUE named:b named:source; b 2 TRUE named:a; source 0 TRUE")
	r.put("c", 1, to("b"))
	r.expect("twin result settled", "c 3 FALSE", "c", "nobody")
	r.remove("source")
	r.expect("twin result settled", "a NULL TRUE; b NULL TRUE; c NULL TRUE")
	for _, name := range []string{"a", "b", "c"} {
		r.remove(name)
	}
	if r.flush(); r.Stores()[0].Size() != 0 {
		t.Errorf("%d bytes are left", r.Stores()[0].Size())
	}
}

func TestAnUpdateComputesOnlyWhatReadsIt(t *testing.T) {
	r := newRig(t, twin.Logic{Rounds: 16, MaxLinks: 4})
	for i := range 1000 {
		r.put(fmt.Sprint(i), 1, to(fmt.Sprint(i-1), fmt.Sprint(i+1)))
	}
	r.flush()
	r.calls = 0
	r.put("500", 2, to("499", "501"))
	if r.flush(); r.calls != 3 {
		t.Errorf("%d calls for a twin and its two neighbours", r.calls)
	}
	r.put("500", 0, to("499", "501"))
	r.expect("result", "16; NULL", "516", "517")
}

func TestParentsExistWhileTheyHaveChildren(t *testing.T) {
	r := newRig(t, twin.Logic{Rounds: 3, MaxLinks: 4})
	r.put("a", 0, twin.Claims{Parents: []string{"floor", "house"}})
	r.put("b", 1, twin.Claims{Parents: []string{"floor", "house"}, Named: []string{"house"}})
	r.expect("twin gateway result links", "a g 0; b g 3 named:house; floor NULL 1 child:a child:b; house NULL 2 child:floor")
	r.remove("a")
	r.expect("twin links", "b named:house; floor child:b; house child:floor")
	r.put("b", 1, to("house"))
	r.expect("twin links", "b")
}

func TestNearnessHoldsAtThePolesAndTheDateLine(t *testing.T) {
	r := newRig(t, twin.Logic{MaxLinks: 4, MaxRadius: 300})
	r.put("east", 1, at(0, 179.999, 223)) // a thousandth of a degree is 111.195 m
	r.put("west", 1, at(0, -179.999, 222))
	r.put("north 1", 1, at(89.999, 0, 300))
	r.put("north 2", 1, at(89.999, 180, 300))
	r.put("north 3", 1, at(90, 77, 0))
	r.put("south", 1, at(-90, 0, 300))
	r.expect("twin links", "east near:west; north 1 near:north 3 near:north 2; north 2 near:north 3 near:north 1; north 3; south; west")
	r.put("north 3", 1, at(-89.9999, -20, 0))
	r.expect("links", "near:north 2; near:north 3", "north 1", "south")
}

func TestWhatIsOutOfBoundsIsReportedAndStopsNothingElse(t *testing.T) {
	r := newRig(t, twin.Logic{Rounds: 2, MaxLinks: 2, MaxRadius: 100})
	r.put("", 1, to())
	r.put("a", -1, at(91, 0, 50))
	r.put("b", 0, to("d", "", "c", "b", "a", "a"))
	r.put("c", 1, at(0, 0, 101))
	r.put("d", 1, twin.Claims{Radius: 5, Likeness: like("g", 2)})
	r.expect("twin latitude result links links_over", "a NULL NULL 0; b NULL 0 named:a named:c 1; c 0.0 NULL 0; d NULL NULL 0")
	r.expectRejects("1 to 255 bytes", `"a": 91, 0 is no latitude`, `"b": a link was left out`, "raise MaxRadius", "Near needs a position", "from 0 to 1",
		"raise MaxLinks", `"a": below zero`)
}

func TestTheNewestOfATwinsGatewaysCountsAndAShedChangeHeals(t *testing.T) {
	r := newRig(t, twin.Logic{})
	report := func(gateway string, time int64) twin.Report {
		return twin.Report{Time: time, Gateway: gateway, Shared: packed(time)}
	}
	r.Take("a", report("south", 9), false)
	r.Take("a", report("north", 5), false)
	r.expect("gateway shared", "south 9")
	r.Take("a", report("south", 9), true)
	r.expect("gateway shared", "north 5")
	r.Take("a", report("north", 7), true) // which never came
	r.expect("gateway shared", "")
}

func TestAReportEndsWhenTheTimeOfItsExpiryIsClosed(t *testing.T) {
	r := newRig(t, twin.Logic{})
	r.Take("a", twin.Report{Time: 5, Life: 10, Gateway: "north"}, false)
	r.Take("a", twin.Report{Time: 4, Life: 20, Gateway: "south"}, false)
	r.Take("b", twin.Report{Time: 1, Gateway: "north"}, false)
	r.Take("c", twin.Report{Time: 2, Life: math.MaxInt64, Gateway: "north"}, false)
	r.closed = 14
	r.expect("twin gateway", "a north; b north; c north")
	r.restart()
	r.closed = 15
	r.expect("twin gateway", "a south; b north; c north")
	r.closed = 24
	r.Take("a", twin.Report{Time: 30, Life: 20, Gateway: "south"}, false)
	r.Take("b", twin.Report{Time: 2, Life: 1, Gateway: "north"}, false)
	r.expect("twin gateway", "a south; c north")
	r.expectRejects(`"b": it was left out, as it expired`)
}

func TestInACrowdATwinKeepsTheNearestAndCountsTheRest(t *testing.T) {
	const crowd, few = 120, 3
	for _, radius := range []float64{0.02, 300, 9e6} {
		random, degrees := rand.New(rand.NewPCG(1, 2)), radius/111_195
		all, some := newRig(t, twin.Logic{MaxLinks: crowd, MaxRadius: radius}), newRig(t, twin.Logic{MaxLinks: few, MaxRadius: radius})
		for i := range crowd { // on a lattice, so that many distances are equal, and some are the radius
			claims := at(float64(random.IntN(7))*degrees/6, float64(random.IntN(7))*degrees/6, radius)
			all.put(fmt.Sprint(i), 1, claims)
			some.put(fmt.Sprint(i), 1, claims)
		}
		got := some.rows("links links_over")
		for i, row := range all.rows("links") {
			links := strings.Fields(row)
			if want := fmt.Sprint(strings.Join(links[:few], " "), " ", len(links)-few); got[i] != want {
				t.Fatalf("within %g m a twin has %s, and not %s", radius, got[i], want)
			}
		}
	}
}

func TestThoseOverALimitMoveUpWhenOthersGo(t *testing.T) {
	const more = 3
	for name, crowd := range map[string]struct {
		most   int
		claims twin.Claims
		over   string
		reject string
	}{
		"cell":     {twin.MaxInCell, at(0, 0, 0), "1", "share its cell"},
		"group":    {twin.MaxInGroup, twin.Claims{Likeness: like("all", 1, 1, 1, 1)}, "1", "divide the group"},
		"children": {twin.MaxChildren, twin.Claims{Parents: []string{"parent"}}, "0", "children"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, twin.Logic{Rounds: 1, MaxLinks: 2, MaxRadius: 10})
			for i := range crowd.most + more {
				r.put(fmt.Sprintf("%04d", i), 1, crowd.claims)
			}
			// These two would link, were they admitted.
			last, pair := fmt.Sprintf("%04d", crowd.most), crowd.claims
			if pair.Place != nil {
				pair = at(0, 0.00001, 1)
			} else if pair.Likeness != nil {
				pair.Likeness = like("all", 0.9, 1, 2, 4)
			}
			r.put("0005", 0, pair)
			r.put(last, 0, pair)
			r.expect("links links_over", crowd.over, last)
			if !strings.Contains(r.rejects[0], crowd.reject) {
				t.Errorf("the first reject is %q", r.rejects[0])
			}
			r.remove("0000")
			r.expectAsIfNew()
			if seen := strings.Join(r.rows("links", "0005", "parent"), " "); !strings.Contains(seen, last) {
				t.Errorf("%s has not moved up", last)
			}
			r.put("0", 1, crowd.claims)
			r.expectAsIfNew()
		})
	}
}

type shelter map[string][]byte

func (s shelter) Get(key string) []byte { return s[key] }

func (s shelter) Put(key string, value []byte) {
	if s[key] = value; value == nil {
		delete(s, key)
	}
}

func (s shelter) Range(prefix string, yield func(string, []byte) bool) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if rest, within := strings.CutPrefix(key, prefix); within && !yield(rest, s[key]) {
			return
		}
	}
}

func TestTheGraphIsAFunctionOfTheReportsInForce(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		r, cold := newRig(t, twin.Logic{Rounds: random.IntN(5), MaxLinks: 1 + random.IntN(4), MaxRadius: 400}), shelter{}
		name := func() string { return fmt.Sprint("t", random.IntN(16)) }
		latitude, claims := []float64{0, 52, 89.995}[seed%3], map[string]twin.Claims{}
		for range 150 {
			who := name()
			c := claims[who]
			switch random.IntN(7) {
			case 0:
				c.Named = []string{name(), name(), name()}[:random.IntN(4)]
			case 1:
				c.Parents = []string{name(), fmt.Sprint("p", random.IntN(2)), name()}[:random.IntN(4)]
			case 2, 3:
				moved := at(latitude+float64(random.IntN(5))/1000, math.Remainder(179.997+float64(random.IntN(6))/1000, 360), float64(100*random.IntN(5)))
				c.Place, c.Radius = moved.Place, moved.Radius
			case 4, 5:
				c.Likeness = like([]string{"", "a", "b"}[random.IntN(3)], random.Float64(), random.Float64(), random.Float64(), random.Float64())
			}
			claims[who] = c
			if r.put(who, random.Int64N(6)-1, c); random.IntN(6) == 0 {
				r.remove(name())
			}
			switch random.IntN(12) {
			case 0:
				r.flush()
				r.restart()
				cold = shelter{}
			case 1:
				r.flush()
				for i, store := range r.Stores() {
					store.Evict(cold, fmt.Sprint(i), 1)
				}
				fallthrough
			case 2, 3, 4, 5:
				r.expectAsIfNew()
			}
		}
	}
}
