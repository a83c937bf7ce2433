package report

import (
	"cmp"
	"slices"
)

// answer is one of the headlines of a page.
type answer struct {
	Question, Figure, Caption string
	More                      []string
}

// answers says what the user gets, how late, and at what cost.
func answers(r *Result, all *Gateway) []answer {
	if len(r.Gateways) == 0 {
		return nil
	}
	highest := func(of func(Gateway) float64) (g Gateway, on string) {
		g = slices.MaxFunc(r.Gateways, func(a, b Gateway) int { return cmp.Compare(of(a), of(b)) })
		if len(r.Gateways) > 1 && of(g) > 0 {
			on = ", on " + clip(g.Name, pageNameCells)
		}
		return g, on
	}

	late := answer{Question: "How late", Figure: span(all.MedianStaleness), Caption: "median staleness"}
	g, on := highest(func(g Gateway) float64 { return g.PeakStaleness })
	online, _ := highest(func(g Gateway) float64 { return g.OnlineStaleness })
	late.More = []string{"At worst " + span(g.PeakStaleness) + on + ".", "While online, within " + span(online.OnlineStaleness) + " nine times in ten."}

	link := answer{Question: "Link", Figure: linkSize(all.LinkBytes), Caption: "in all, both ways"}
	if all.ForwardBytes > 0 {
		link.More = []string{percent(all.LinkBytes, all.ForwardBytes) + " of the " + linkSize(all.ForwardBytes) + " that forwarding every message takes."}
	}
	g, on = highest(func(g Gateway) float64 { return float64(g.PeakDayBytes) })
	link.More = append(link.More, "Peak day "+against(linkSize, g.PeakDayBytes, g.LinkBudget)+on+".")

	disk := answer{Question: "Disk", Figure: diskSize(all.PeakBacklogBytes)}
	_, on = highest(func(g Gateway) float64 { return float64(g.PeakBacklogBytes) })
	disk.Caption = "peak backlog" + on
	g, on = highest(func(g Gateway) float64 { return float64(g.PeakDiskBytes) })
	disk.More = []string{"With raw history " + against(diskSize, g.PeakDiskBytes, g.DiskBudget) + on + "."}

	return []answer{results(r, all), late, link, disk}
}

func results(r *Result, all *Gateway) answer {
	rows, incomplete := 0, 0
	for _, v := range r.Views {
		rows += v.Rows
		incomplete += v.Incomplete
	}
	a := answer{Question: "What you get", Figure: counted(rows, "row"), Caption: "from " + counted(all.Messages, "message")}
	if incomplete > 0 {
		a.More = append(a.More, counted(incomplete, "row")+" still incomplete.")
	} else if rows > 0 {
		a.More = append(a.More, "None is marked incomplete.")
	}
	if all.rejected() > 0 {
		a.More = append(a.More, counted(int64(all.rejected()), "reject")+".")
	}
	if all.BrokerDropped > 0 {
		a.More = append(a.More, counted(all.BrokerDropped, "message")+" dropped by brokers.")
	}
	return a
}
