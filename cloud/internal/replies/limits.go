package replies

import (
	"fmt"
	"maps"
	"slices"

	"github.com/prometheus/common/model"

	"github.com/blinklist/blinklist/internal/rejects"
)

// Tidy comes before each commit, and holds the mailboxes that have grown to their limits.
//
// Doing so for each row would let one that waits for a commit supersede every one that could be sent.
func (p *Post) Tidy() {
	for _, gateway := range slices.Sorted(maps.Keys(p.grown)) {
		box := p.grown[gateway]
		// It is read whole for this, so only once it has grown by a share.
		if p.Keyed && box.rows <= box.distinct+box.distinct/4 && box.bytes <= maxMailboxBytes+maxMailboxBytes/4 {
			continue
		} else if p.Keyed {
			p.supersede(box)
		}
		if box.rows > p.MaxRows || box.bytes > maxMailboxBytes {
			count, first := p.remove(box, func(_ reply, rows, bytes int) bool { return rows > p.MaxRows || bytes > maxMailboxBytes })
			p.drop(gateway, count, first, fmt.Sprintf("more than %d rows, or %d MiB, waited for the gateway; "+
				"look at its link and its problems, or raise 'reply.max-rows'", p.MaxRows, maxMailboxBytes>>20))
		}
	}
	clear(p.grown)
}

// supersede leaves only each key's last reply.
func (p *Post) supersede(box *mailbox) {
	var all []reply
	for _, page := range box.pages {
		all = append(all, p.repliesOf(page)...)
	}
	if kept := latest(all); len(kept) < len(all) {
		for len(box.pages) > 0 {
			p.keepOfFirst(box, nil)
		}
		for _, r := range kept {
			p.put(box, r)
		}
	}
	box.distinct = box.rows
}

// latest returns, in order, the replies that no later one with the same key replaces.
func latest(all []reply) []reply {
	last := make(map[string]int64, len(all))
	for _, r := range all {
		last[string(r.key)] = r.number
	}
	return slices.DeleteFunc(slices.Clone(all), func(r reply) bool { return last[string(r.key)] != r.number })
}

// Review drops the replies that have expired, and those of gateways that can no longer get any.
func (p *Post) Review(now int64) {
	for _, gateway := range slices.Sorted(maps.Keys(p.boxes)) {
		box := p.boxes[gateway]
		if reason := p.obstacle(gateway); reason != "" {
			count, first := p.remove(box, func(reply, int, int) bool { return true })
			p.drop(gateway, count, first, reason)
		} else if p.TTL > 0 && p.expiry(box.pages[0].at) <= now {
			count, first := p.remove(box, func(r reply, _, _ int) bool { return p.expiry(r.at) <= now })
			p.drop(gateway, count, first, p.expired())
		}
	}
}

// expiry returns when a reply that was made at some time expires, or 0 if it never does.
func (p *Post) expiry(at int64) int64 {
	if p.TTL == 0 {
		return 0
	}
	return at + p.TTL.Microseconds()
}

func (p *Post) expired() string {
	return fmt.Sprintf("the gateway's sink was not known to have taken it within the 'reply.ttl' of %s", model.Duration(p.TTL))
}

// SumUp tells of the replies that were dropped with no reject of their own, and lets there be more of those.
func (p *Post) SumUp() {
	if p.Untold > 0 {
		p.fleet.Reject(rejects.Reject{
			Kind: rejects.Sink, Source: p.Job + "." + p.Name, Reason: fmt.Sprintf("%d more replies were dropped in the last minute, beside those listed", p.Untold),
		})
	}
	p.Rejects, p.Untold = 0, 0
}
