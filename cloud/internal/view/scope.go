package view

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/watermark"
)

// scope is a set of gateways whose rows share groups: the whole fleet or, where the view groups by
// gateway or label, those that agree in it. Its windows wait only for its own members.
type scope struct {
	name string
	index
	panes []*pane // by start
	// wanted is the end of the newest window with rows that some member is past.
	wanted int64
	// timer, in a feed, is the end of a window that its owner waits for.
	timer int64
	scopeState
}

// scopeState holds three window ends that only rise: ExpiredThrough <= ClosedThrough <= Frontier.
type scopeState struct {
	// Frontier is how far every gateway that was waited for has come.
	Frontier       int64 `json:"frontier"`
	ClosedThrough  int64 `json:"closed_through"`
	ExpiredThrough int64 `json:"expired_through"`
}

type pane struct {
	start int64
	// state is nil while it is evicted, as so many bytes.
	state   *operator.State
	evicted int
	// mergedAt is when it last had rows, if that was since the cloud's start.
	mergedAt int64
	// completedAt is when the frontier passed the pane's last window, or zero. It never falls
	// from one pane to the next.
	completedAt int64
}

func (s *scope) search(start int64) (int, bool) {
	return slices.BinarySearchFunc(s.panes, start, func(p *pane, start int64) int { return cmp.Compare(p.start, start) })
}

// leading returns how many panes at the start have a property that no later pane has.
func (s *scope) leading(has func(*pane) bool) int {
	return sort.Search(len(s.panes), func(i int) bool { return !has(s.panes[i]) })
}

// arrivalStart returns the pane for rows that come now. A full one is followed by one a microsecond later.
func (s *scope) arrivalStart(now int64) int64 {
	start := now - now%arrivalPane
	after, _ := s.search(start + arrivalPane)
	if after == 0 || s.panes[after-1].start < start {
		return start
	}
	last := s.panes[after-1]
	if last.state == nil || last.state.Size() >= arrivalPaneBytes {
		return last.start + 1
	}
	return last.start
}

func (s *scope) crowdsFuture(start, now int64) bool {
	present, _ := s.search(now + watermark.FarFuture)
	_, exists := s.search(start)
	return start > now+watermark.FarFuture && !exists && len(s.panes)-present >= maxFuturePanes
}

// summaryAt sums up a scope's members as the maximum wait has them at a time, which may have gone back.
func (v *View) summaryAt(s *scope, now int64) *summary {
	cutoff := int64(watermark.None)
	if v.Settings.MaxWait != 0 {
		cutoff = now - v.Settings.MaxWait.Microseconds()
	}
	s.setCutoff(v.Query.Window, cutoff)
	return s.all()
}

// advance completes, closes and expires what the members' progress and the time allow.
func (v *View) advance(s *scope, now int64) {
	w, was := v.Query.Window, s.scopeState
	if w == nil {
		return
	}
	all := v.summaryAt(s, now)
	fastest, delivered := all.fastest, min(all.delivered, now)
	if s.Frontier = max(s.Frontier, min(all.slowest, fastest)); v.owner != nil {
		v.owner.changed[s.name] = true
		v.markTime(s)
	}

	for _, p := range s.panes[s.leading(func(p *pane) bool { return p.completedAt != 0 }):] {
		if w.LastEnd(p.start) > s.Frontier {
			break
		}
		p.completedAt = now
		v.touchPane(s, p)
	}
	closes := func(p *pane) bool {
		return p.completedAt != 0 && p.completedAt+v.Settings.Retention.Microseconds() <= delivered
	}
	if n := s.leading(closes); n > 0 {
		s.ClosedThrough = max(s.ClosedThrough, w.LastEnd(s.panes[n-1].start))
	}
	v.expire(s, func(p *pane) bool {
		return w.LastEnd(p.start) <= s.ClosedThrough && (v.owner != nil || p.completedAt+v.Settings.ViewTTL.Microseconds() <= now)
	})
	if n := s.leading(func(p *pane) bool { return w.FirstEnd(p.start) <= fastest }); n > 0 {
		s.wanted = min(w.LastEnd(s.panes[n-1].start), w.EndAtOrBefore(fastest))
	}
	if s.scopeState != was {
		v.touchScope(s)
	}
}

// markTime gives a quiet feed an empty pane every hour. Time closes by panes, and its owner's
// state from other feeds can go only as far as it does.
func (v *View) markTime(s *scope) {
	w, last := v.Query.Window, s.ClosedThrough
	if len(s.panes) > 0 {
		last = s.panes[len(s.panes)-1].start
	}
	if s.Frontier != watermark.None && last < w.PaneOf(s.Frontier)-w.Pane-time.Hour.Microseconds() {
		s.panes = append(s.panes, &pane{start: w.PaneOf(s.Frontier) - w.Pane, state: operator.NewState(v.Query)})
		v.touchPane(s, s.panes[len(s.panes)-1])
	}
}

func (v *View) expire(s *scope, expired func(*pane) bool) {
	n := s.leading(expired)
	for _, p := range s.panes[:n] {
		v.release(s, p)
		v.unsaved[v.paneKey(s, p)] = func() []byte { return nil }
		if w := v.Query.Window; w != nil {
			s.ExpiredThrough = w.LastEnd(p.start)
		}
	}
	s.panes = slices.Delete(s.panes, 0, n)
}

// complete reports whether missing would name nobody. It looks only at members with doubts that reach the window's start.
func (s *scope) complete(start, end int64) bool {
	if all := s.all(); all.pendingAfter < end || all.idle && end > s.Frontier {
		return false
	}
	return !s.find(func(some *summary) bool { return some.doubts.Touches(start, end) }, func(m *member) bool { return m.missing(start, end) })
}

// missing returns the sorted names of the gateways whose rows a window may lack.
func (s *scope) missing(start, end int64) []string {
	var names, idle []string
	for _, m := range s.members {
		if m.missing(start, end) {
			names = append(names, m.Name)
		} else if m.Idle && m.RemovedAt == 0 {
			idle = append(idle, m.Name)
		}
	}
	// Idle gateways hold nothing back, but can't complete a window that no watermark has passed.
	if len(names) == 0 && end > s.Frontier {
		names = idle
	}
	slices.Sort(names)
	return slices.Compact(names)
}
