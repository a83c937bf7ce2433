package report

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// total is the fleet as one gateway with no budgets. Counts and bytes are sums, peaks are the
// highest of any one gateway, and the median staleness is the median gateway's.
func total(gateways []Gateway) Gateway {
	all := Gateway{Name: "all " + number(len(gateways)), Rejects: map[string]uint64{}}
	var medians []float64
	for _, g := range gateways {
		all.Messages += g.Messages
		all.BrokerDropped += g.BrokerDropped
		all.LinkBytes += g.LinkBytes
		all.ForwardBytes += g.ForwardBytes
		all.Restarts += g.Restarts
		for kind, n := range g.Rejects {
			all.Rejects[kind] += n
		}
		all.PeakBrokerQueue = max(all.PeakBrokerQueue, g.PeakBrokerQueue)
		all.PeakDayBytes = max(all.PeakDayBytes, g.PeakDayBytes)
		all.PeakDiskBytes = max(all.PeakDiskBytes, g.PeakDiskBytes)
		all.PeakBacklogBytes = max(all.PeakBacklogBytes, g.PeakBacklogBytes)
		all.PeakStaleness = max(all.PeakStaleness, g.PeakStaleness)
		medians = append(medians, g.MedianStaleness)
	}
	all.MedianStaleness = median(medians)
	return all
}

const totalExplained = "For all, peaks are the highest of any gateway, the median is the middle gateway's, and the rest are sums."

// median sorts values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (g *Gateway) rejected() (n uint64) {
	for _, count := range g.Rejects {
		n += count
	}
	return n
}

// pick is a gateway that is shown by itself, with the reason if not all are.
type pick struct {
	*Gateway
	reason string
}

// troubles are the ways in which a gateway can be among the worst.
var troubles = []struct {
	reason string
	size   func(*Gateway) float64
}{
	{"peak staleness", func(g *Gateway) float64 { return g.PeakStaleness }},
	{"link bytes in a day", func(g *Gateway) float64 { return float64(g.PeakDayBytes) }},
	{"peak backlog", func(g *Gateway) float64 { return float64(g.PeakBacklogBytes) }},
	{"rejects and drops", func(g *Gateway) float64 { return float64(g.rejected()) + float64(g.BrokerDropped) }},
	{"share of its link budget", func(g *Gateway) float64 {
		if g.LinkBudget <= 0 {
			return 0
		}
		return float64(g.PeakDayBytes) / float64(g.LinkBudget)
	}},
	{"restarts", func(g *Gateway) float64 { return float64(g.Restarts) }},
}

// worst returns the whole fleet if it has at most so many gateways. Otherwise up to half are those
// that breaches name, and the troubles take turns to give the rest, as no one figure ranks gateways.
func worst(r *Result, most int) []pick {
	fleet := make([]pick, len(r.Gateways))
	for i := range fleet {
		fleet[i].Gateway = &r.Gateways[i]
	}
	if len(fleet) <= most {
		return fleet
	}
	var picks []pick
	take := func(i int, reason string) {
		picks = append(picks, pick{fleet[i].Gateway, reason})
		fleet = slices.Delete(fleet, i, i+1)
	}
	for _, breach := range r.Breaches {
		for _, word := range strings.FieldsFunc(breach.Detail, endsName) {
			named := func(p pick) bool { return p.Name == strings.TrimRight(word, ".") }
			if i := slices.IndexFunc(fleet, named); i >= 0 && len(picks) < most/2 {
				take(i, "named in a breach")
			}
		}
	}
	for turn := 0; len(picks) < most && turn < most*len(troubles); turn++ {
		trouble := troubles[turn%len(troubles)]
		top := slices.MaxFunc(fleet, func(a, b pick) int { return cmp.Compare(trouble.size(a.Gateway), trouble.size(b.Gateway)) })
		if trouble.size(top.Gateway) > 0 {
			take(slices.Index(fleet, top), "among the highest in "+trouble.reason)
		}
	}
	return picks
}

func endsName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.", r)
}

// measure is one column of the gateways' tables.
type measure struct {
	Title string
	cell  func(*Gateway) string
}

var (
	linkMeasures = []measure{
		{"messages", func(g *Gateway) string { return number(g.Messages) }},
		{"link bytes", func(g *Gateway) string { return linkSize(g.LinkBytes) }},
		{"if forwarded", func(g *Gateway) string { return linkSize(g.ForwardBytes) }},
		{"ratio", func(g *Gateway) string { return percent(g.LinkBytes, g.ForwardBytes) }},
		{"peak day", func(g *Gateway) string { return against(linkSize, g.PeakDayBytes, g.LinkBudget) }},
		{"rejects", func(g *Gateway) string { return number(g.rejected()) }},
	}
	waitMeasures = []measure{
		{"median stale", func(g *Gateway) string { return span(g.MedianStaleness) }},
		{"peak stale", func(g *Gateway) string { return span(g.PeakStaleness) }},
		{"peak backlog", func(g *Gateway) string { return diskSize(g.PeakBacklogBytes) }},
		{"peak disk", func(g *Gateway) string { return against(diskSize, g.PeakDiskBytes, g.DiskBudget) }},
		{"restarts", func(g *Gateway) string { return number(g.Restarts) }},
	}
)

// losses says what the fleet rejected and what its brokers dropped.
func losses(all *Gateway) (sentences []string) {
	if all.rejected() > 0 {
		sentences = append(sentences, "Rejects: "+byKind(all.Rejects)+".")
	}
	if all.BrokerDropped > 0 {
		sentences = append(sentences, "Brokers dropped "+counted(all.BrokerDropped, "message")+
			" before delivery. The longest queue held "+number(all.PeakBrokerQueue)+".")
	}
	return sentences
}
