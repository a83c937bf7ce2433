package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wake"
)

// Beat says that this node is alive, until ctx ends or the log fails.
func (c *Cluster) Beat(ctx context.Context) error {
	for {
		next := time.Now().Add(beatInterval)
		if _, err := c.append(ctx, "beats", record{Beat: new(c.Describe())}, streamlog.Anywhere); err != nil {
			return err
		}
		if c.Alone {
			<-ctx.Done()
		}
		// A slow write must not be followed at once by another: each counts against the other nodes.
		if !wake.After(ctx, max(time.Until(next), beatInterval/2)) {
			return context.Cause(ctx)
		}
	}
}

// Leave lets the others take this node's tasks at once. Its own duties and tasks must have ended.
func (c *Cluster) Leave(ctx context.Context) {
	c.mutex.Lock()
	if c.silence != nil {
		c.silence.Stop()
	}
	c.mutex.Unlock()
	if last := c.Describe(); !c.Alone {
		last.Left = true
		_, _ = c.append(ctx, "beats", record{Beat: &last}, streamlog.Anywhere) // otherwise they find out in a few seconds
	}
}

// Place keeps every task on a living node, until ctx ends or the log fails. grown is raised when there may be more tasks.
func (c *Cluster) Place(ctx context.Context, grown *wake.Signal) error {
	for {
		heard, more := c.heard.Wait(), grown.Wait()
		if next, after, trim := c.propose(c.Tasks()); next != nil {
			if err := c.replace(ctx, next, after, trim); err != nil {
				return err
			}
			continue
		}
		select {
		case <-heard:
		case <-more:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// propose returns the placement that should follow the one with a sequence, or nil.
func (c *Cluster) propose(tasks []Task) (next Placement, after uint64, trim bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.beats == 0 { // it has yet to read what came before its start
		return nil, 0, false
	}
	p := placer{placed: Placement{}, nodes: c.living(), load: c.load}
	maps.Copy(p.placed, c.placed)
	for _, owner := range c.placed {
		// Its beats may have been trimmed just before this node came.
		if c.members[owner] == nil && !c.Alone && c.beats <= deadBeats {
			return nil, 0, false
		}
	}
	if len(p.nodes) == 0 {
		return nil, 0, false
	}
	p.adopt(tasks)
	// Views of the loads differ, so only one node acts on them.
	leads := p.nodes[0].Node == c.Node
	newcomer := slices.ContainsFunc(p.nodes, func(node Beat) bool { return c.members[node.Node].known < settledBeats })
	if leads && !newcomer && c.beats-c.placedAfter >= settledBeats {
		p.balance()
	}
	if trim = leads && c.sequence-c.first >= trimRecords; !trim && maps.Equal(p.placed, c.placed) {
		return nil, 0, false
	}
	return p.placed, c.placedIn, trim
}

// replace returns once the view has the placement that followed after, whoever made it.
func (c *Cluster) replace(ctx context.Context, next Placement, after uint64, trim bool) error {
	sequence, err := c.append(ctx, placementSubject, record{Placement: next}, after)
	if errors.Is(err, streamlog.ErrConflict) {
		var last streamlog.Record
		if last, err = c.Stream.Last(ctx, placementSubject); last.Sequence == after {
			wake.After(ctx, beatInterval) // the other write is still in flight
		}
		sequence, trim = last.Sequence, false
	}
	if err == nil && trim {
		err = c.Stream.Trim(ctx, streamlog.AnySubject, sequence)
	}
	if err != nil {
		return err
	}
	return c.heard.Until(ctx, func() bool {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.sequence < sequence {
			return false
		}
		if trim {
			c.first = sequence
		}
		if c.placedIn == after { // that record was unreadable, or is gone
			c.placedIn = sequence
		}
		return true
	})
}
