package edge

import (
	"github.com/blinklist/blinklist/offload"
)

// hello tells the cloud what the gateway already has from it.
func (g *Gateway) hello() *offload.Hello {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return &offload.Hello{
		Release: g.upgrader.version(), Jobs: g.revision, Settings: g.cloudSettings, Upgrades: g.upgrader.consent(),
		Tables: sizesOf(g.inbox.whole), Coming: sizesOf(g.inbox.coming), Budgeted: g.config.Settings.LinkBytes > 0,
	}
}

// hear passes on what a message of the cloud has for the rest of the gateway.
func (g *Gateway) hear(message offload.Message) {
	g.clock.learn(message.Now)
	if message.Replies != nil {
		g.takeReplies(message.Replies)
	}
	if message.Settings != nil {
		g.adoptSettings(*message.Settings)
	}
	g.update(func() {
		if jobs := g.inbox.take(message); jobs != nil {
			g.offered = jobs
		}
		if message.Waiting != nil {
			g.waiting = message.Waiting
		}
		g.pieces = append(g.pieces, message.Pieces...)
		if message.Fetches != nil {
			g.fetches = *message.Fetches
		}
	})
	if message.Jobs != nil || message.TablePiece != nil {
		g.reports.Raise()
	}
	g.news.Raise()
}

// report returns what the cloud should know of the gateway. reports is raised when it may differ.
func (g *Gateway) report() offload.Report {
	const mostProblems, mostPlacements = 16, 64
	status := g.Status()
	report := offload.Report{Upgrade: g.upgrader.reported(), TableRoom: g.tableRoom()}
	report.Problems = append(report.Problems, status.Problems[:min(len(status.Problems), mostProblems)]...)
	for _, query := range status.Queries {
		if cut := offload.CutNamed(query.Cut); cut != offload.Partials && len(report.Offloaded) < mostPlacements {
			report.Offloaded = append(report.Offloaded, offload.Placement{Query: query.Name, Cut: cut, Reason: query.Reason})
		}
	}
	g.update(func() { report.Wants, report.Runs = g.wants, g.work.runs })
	return report
}
