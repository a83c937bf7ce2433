package randomjob

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/blinklist/blinklist/flow"
)

// registerTwins adds a kind of twin whose every link, and whether it expires, changes with its latest reading.
func registerTwins() {
	flow.NewTwinKind("sim_twin@1", updateTwin, shareTwin, computeTwin, flow.TwinOptions{Rounds: 3, MaxLinks: 3, MaxRadius: 900})
}

type (
	twinEvent struct {
		V           int32
		State, Peer string
		LifeMillis  int32
	}
	twinState struct {
		Latest twinEvent
		At     time.Time
		Events int64
		Sums   flow.Series
	}
	twinShared struct{ Events, Level int64 }
	// twinResult has the lowest level that can be reached, plus 10 for each link on the way, and a sum of all else that it sees.
	twinResult struct{ Reach, Digest int64 }
	twinPeer   = flow.Peer[twinShared, twinResult]
)

// updateTwin takes the highest event of one time as the latest, so their order doesn't matter.
func updateTwin(self flow.Self[twinState], e twinEvent) error {
	s, at := self.State(), self.Time()
	if s.Events++; at.After(s.At) || cmp.Or(cmp.Compare(e.V, s.Latest.V), cmp.Compare(e.State, s.Latest.State), cmp.Compare(e.Peer, s.Latest.Peer)) > 0 {
		s.Latest, s.At = e, at
	}
	sum := s.Sums.At(at)
	if math.IsNaN(sum) {
		sum = 0
	}
	s.Sums.Put(at, sum+float64(e.V), 20*time.Second, 6)
	if s.Latest.State == "fault" && e.LifeMillis > 0 {
		self.ExpireAfter(time.Duration(e.LifeMillis) * time.Millisecond)
	}
	return nil
}

func shareTwin(s twinState, links flow.Links) twinShared {
	level := max(int64(s.Latest.V), -int64(s.Latest.V))
	if s.Latest.State != "idle" {
		links.To(s.Latest.Peer)
	}
	if level%7 == 0 {
		links.To("zone0")
	}
	if level%5 != 0 {
		links.In(fmt.Sprint("zone", level%3), "world")
	}
	if level%2 == 0 { // on both sides of the date line
		links.At(float64(level%5)/1000, float64((359_997+level%7)%360_000-180_000)/1000)
	} else { // round the pole
		links.At(float64(90_000-level%9)/1000, float64(level%12*30-180))
	}
	links.Near(float64(level / 2 % 4 * 300))
	links.Correlate(s.Sums, 0.6, []string{"", "one", "one", "other"}[level/3%4])
	return twinShared{s.Events, level}
}

func computeTwin(self twinPeer, linked []twinPeer) (twinResult, error) {
	if self.Shared.Level%50 == 13 {
		return twinResult{}, errors.New("the level is unlucky")
	}
	result := twinResult{Reach: 9999}
	if self.Shared.Events > 0 {
		result.Reach = self.Shared.Level
	}
	for i, peer := range linked {
		if peer.Result != nil {
			result.Reach = min(result.Reach, peer.Result.Reach+10)
		}
		seen := peer.Shared.Events + int64(len(peer.Name)+len(peer.Kind)+len(peer.Gateway)+peer.UpdatedAt.Second()) + int64(math.Round(peer.Weight*100))
		result.Digest += int64(i+1) * seen
	}
	return result, nil
}

// Twins returns statements that can follow those of New: a table of its own, and a view of its twins.
func Twins(r *rand.Rand) string {
	g := &generator{Rand: r, views: 100, depth: mostDepth}
	g.table("sensed", "in/#", false)
	if g.oneIn(2) {
		g.composite("twins", twinFamily)
	} else { // which the cloud reads from the twins themselves
		g.materialize("twins", g.tables[0], 4, "SELECT * FROM "+g.twinCall())
	}
	return g.text.String()
}

// OfTwins is Of for twins, which may be made from the rows of any family.
func OfTwins(r *rand.Rand) Job {
	g := &generator{Rand: r}
	g.table("readings", "in/#", false)
	g.composite("result", twinFamily)
	return Job{g.text.String(), g.lookups}
}

var twinFamily = family{"twins", false, func(g *generator) string {
	items := with("?", "device", "twin", "ts", "CAST(updated_at AS TIMESTAMP(3))", "seq", "shared.events", "v", "CAST(`result`.reach AS INT)",
		"x", "CAST(links_over AS DOUBLE)", "state", "IF(settled, 'run', 'fault')", "site", "links[1].kind", "band", "IF(latitude > 1, 'high', 'low')")
	return "SELECT " + items + ", as_of, longitude, links, `result`.digest FROM " + g.twinCall()
}}

// twinCall names a twin by its gateway, or else has the devices of one name on all gateways be one.
func (g *generator) twinCall() string {
	keys, peer := "device", "'d' || CAST(MOD(seq, 4) AS STRING)"
	if !g.oneIn(4) {
		keys, peer = "gateway, device", "IF(v < 500, 'a/', 'b/') || "+peer
	}
	life := g.pick("0", "1", "1", "1", "5000") // a twin that may expire after the data's end leaves all in doubt
	return fmt.Sprintf("TABLE(%s(TABLE %s PARTITION BY %s, DESCRIPTOR(ts), v, state, %s, %s))", g.declared("twin"), g.stream(), keys, peer, life)
}
