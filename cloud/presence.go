package cloud

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

const (
	maxProblems   = 16
	maxPlacements = 64
	maxRuns       = 256
	maxLinks      = 4
	// refusalShown is longer than a refused gateway takes to try again.
	refusalShown = int64(2 * time.Minute / time.Microsecond)
)

// presence is what this node has seen of the gateways' connections since it started.
type presence struct {
	mutex     sync.Mutex
	gateways  map[uint64]contact
	connected int
}

type contact struct {
	// links are oldest first. There are two while a dead connection has yet to time out.
	links     []*offload.Link
	at        int64
	release   string
	agent     agent
	problems  []string
	offloaded []offload.Placement
	runs      []offload.Run
	vitals    *datedVitals
	// refusal is why a connection last ended with either side refusing the other.
	refusal   string
	refusedAt int64
}

// trouble returns the gateway's own problems, and its refusal unless that has evidently passed.
func (c contact) trouble(now int64) []string {
	if c.refusal != "" && (c.refusedAt == c.at || now-c.refusedAt < refusalShown) {
		return append(slices.Clip(c.problems), c.refusal)
	}
	return c.problems
}

func (p *presence) update(id uint64, change func(*contact)) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.gateways == nil {
		p.gateways = map[uint64]contact{}
	}
	c := p.gateways[id]
	p.connected -= min(len(c.links), 1)
	change(&c)
	p.connected += min(len(c.links), 1)
	p.gateways[id] = c
}

// arrive records a connection. leave records its end, and reports whether it was a new refusal.
func (p *presence) arrive(id uint64, link *offload.Link, hello offload.Hello, now int64) (leave func(refusal string) bool) {
	var surplus *offload.Link
	p.update(id, func(c *contact) {
		if len(c.links) >= maxLinks {
			surplus, c.links = c.links[0], c.links[1:]
		}
		c.links, c.at, c.release, c.problems, c.offloaded = append(c.links, link), now, rejects.Text(hello.Release), nil, nil
		c.agent = agentOf(hello)
	})
	if surplus != nil {
		go surplus.Close(nil) // it may wait for a dead gateway; its session waits for it
	}
	return func(refusal string) (news bool) {
		p.update(id, func(c *contact) {
			c.links = slices.DeleteFunc(slices.Clone(c.links), func(other *offload.Link) bool { return other == link })
			if refusal != "" {
				news, c.refusal, c.refusedAt = refusal != c.refusal, refusal, c.at
			}
		})
		return news
	}
}

// hear records a stored segment or, with a report, the gateway's problems and cuts.
func (p *presence) hear(id uint64, now int64, report *offload.Report) {
	p.update(id, func(c *contact) {
		if c.at = now; report == nil {
			return
		}
		c.agent.hear(report.Upgrade)
		c.problems, c.offloaded, c.runs = nil, nil, slices.Clone(report.Runs[:min(len(report.Runs), maxRuns)])
		for i := range c.runs {
			c.runs[i].Reason = rejects.Text(c.runs[i].Reason)
		}
		for _, problem := range report.Problems[:min(len(report.Problems), maxProblems)] {
			c.problems = append(c.problems, rejects.Text(problem))
		}
		for _, placed := range report.Offloaded[:min(len(report.Offloaded), maxPlacements)] {
			if placed.Cut == offload.Rows || placed.Cut == offload.Raw {
				c.offloaded = append(c.offloaded, offload.Placement{Query: rejects.Text(placed.Query), Cut: placed.Cut, Reason: rejects.Text(placed.Reason)})
			}
		}
	})
}

func (p *presence) countConnected() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.connected
}

// hangUp ends every connection.
func (p *presence) hangUp() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, c := range p.gateways {
		for _, link := range c.links {
			go link.Close(nil) // it may wait for a dead gateway; its session waits for it
		}
	}
}

// sighting is what one node has last seen of a gateway.
type sighting struct {
	// Node is its name, while the gateway is connected to it.
	Node      string              `json:"node,omitempty"`
	At        int64               `json:"at"`
	Release   string              `json:"release,omitempty"`
	Agent     agent               `json:"agent,omitzero"`
	Problems  []string            `json:"problems,omitempty"`
	Offloaded []offload.Placement `json:"offloaded,omitempty"`
	Runs      []offload.Run       `json:"runs,omitempty"`
	Vitals    *datedVitals        `json:"vitals,omitempty"`
}

// ownSightings returns those of one gateway or, with zero, of all.
func (c *Cloud) ownSightings(only uint64) map[uint64]sighting {
	c.presence.mutex.Lock()
	defer c.presence.mutex.Unlock()
	all, now := map[uint64]sighting{}, c.now()
	for id, contact := range c.presence.gateways {
		if only != 0 && id != only {
			continue
		}
		seen := sighting{At: contact.at, Release: contact.release, Problems: contact.trouble(now), Offloaded: contact.offloaded}
		if seen.Agent, seen.Runs, seen.Vitals = contact.agent, contact.runs, contact.vitals; len(contact.links) > 0 {
			seen.Node = c.config.Name
		}
		all[id] = seen
	}
	return all
}

// sightings is ownSightings, with the latest of each gateway that any node which answers has.
func (c *Cloud) sightings(ctx context.Context, only uint64) map[uint64]sighting {
	all := c.ownSightings(only)
	for _, other := range c.cluster.Others() {
		a, _ := c.call(ctx, other.Node, question{Sightings: &only})
		for id, seen := range a.Sightings {
			all[id] = all[id].merge(seen)
		}
	}
	return all
}

// merge returns the later sighting, with the later vitals: on a link budget, a gateway's new node may wait for them.
func (s sighting) merge(other sighting) sighting {
	if other.At > s.At {
		s, other = other, s
	}
	if other.Vitals != nil && (s.Vitals == nil || other.Vitals.At > s.Vitals.At) {
		s.Vitals = other.Vitals
	}
	return s
}
