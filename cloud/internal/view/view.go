// Package view is the cloud's part of a materialized view: the merged partials of each pane, and
// what is known of each gateway's share in them. It does no I/O and reads no clock.
// Times are microseconds.
package view

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/handover"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/ledger"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
)

const (
	// arrivalPane groups the rows of a view with no aggregate by when they came, for expiry.
	arrivalPane = int64(time.Minute / time.Microsecond)
	// arrivalPaneBytes ends such a pane early. A pane has a size limit, and each commit writes it whole.
	arrivalPaneBytes = 4 << 20
	// maxFuturePanes bounds what a device with a random clock can add, as such panes never expire.
	maxFuturePanes = 10_000
	maxParked      = 16
	// maxTime is far beyond any TIMESTAMP, and far from overflow.
	maxTime = 1 << 60
	// wholeFleet names the scope of a view that has only one.
	wholeFleet = "all"
)

// ErrClosed is Merge's error for rows whose window takes no more.
var ErrClosed = errors.New("their window is closed")

// View is one materialized view.
type View struct {
	ID    offload.QueryID
	Job   string
	Query *plan.Query
	// Name, Settings and Priority follow the job through updates that keep the view. A feed has its owner's Name.
	Name     string
	Settings plan.Settings
	Priority bool
	// Takes is set if the view is spread over several partitions, and says whose rows this one has.
	Takes func(gateway uint64) bool

	// Merged counts the rows that it takes.
	Merged Rate
	// Rows is set if it is one of the ledger's tables. It then has no panes.
	Rows *ledger.Table

	// A feed gives its rows to its owner, as the input with this number. Its panes stay empty.
	owner  *Derived
	number int
	// hosted has, by gateway, the cloud's side of a Local graph. stepped marks those that need a flush.
	hosted  map[uint64]*handover.Cloud
	stepped map[uint64]bool

	partial *operator.Partial // of a view that reads the ledger
	shelter keyed.Shelter     // of the panes that have been evicted
	members map[uint64]*member
	scopes  map[string]*scope
	// unsaved holds, for each key that has changed, a function that returns its value.
	unsaved map[string]func() []byte
	// unsavedMembers are kept apart, as every report changes one.
	unsavedMembers map[uint64]*member
}

// New returns an empty view.
func New(id offload.QueryID, job *plan.Job, query *plan.Query) *View {
	return &View{
		ID: id, Job: job.Name, Name: query.Name, Query: query, Settings: job.Settings, Priority: query.Priority, Rows: tableOf(query),
		members: map[uint64]*member{}, scopes: map[string]*scope{}, unsaved: map[string]func() []byte{},
		hosted: map[uint64]*handover.Cloud{}, stepped: map[uint64]bool{}, unsavedMembers: map[uint64]*member{},
	}
}

// Join makes the view wait for a gateway, in every window that is not yet complete.
func (v *View) Join(id uint64, gateway ingest.Gateway, now int64) {
	if v.members[id] != nil {
		return
	}
	s := v.scope(v.scopeOf(gateway))
	v.addMember(&member{
		ID: id, Gateway: gateway, From: s.Frontier, QuietUntil: s.Frontier, Watermark: watermark.None, Newest: watermark.None,
		Before: watermark.None, Heard: now, Delivered: now,
	})
}

// HasMember reports whether a gateway has ever joined.
func (v *View) HasMember(id uint64) bool { return v.members[id] != nil }

func (v *View) addMember(m *member) {
	m.scope = v.scope(v.scopeOf(m.Gateway))
	v.members[m.ID] = m
	m.scope.add(m)
	v.touchMember(m)
}

// scopeOf names the gateways whose rows can share a group with this one's.
func (v *View) scopeOf(gateway ingest.Gateway) string {
	if v.Query.Window == nil || len(v.Query.Scope) == 0 {
		return wholeFleet
	}
	hash := sha256.New()
	if v.Query.Source.IsReadByCloud() { // it has no labels, but no gateway that lacks them shares a group with it
		_, _ = fmt.Fprint(hash, gateway.Name) // hashes never fail
	}
	for _, key := range v.Query.Scope {
		value, present := gateway.Metadata(key.Key)
		_, _ = fmt.Fprintf(hash, "%t %q,", present, value) // hashes never fail
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:12])
}

func (v *View) scope(name string) *scope {
	if v.scopes[name] == nil {
		v.scopes[name] = &scope{name: name, scopeState: scopeState{watermark.None, watermark.None, watermark.None}, wanted: watermark.None, timer: watermark.None}
	}
	return v.scopes[name]
}

// Remove stops waiting for a gateway. The windows that it never reported keep naming it.
func (v *View) Remove(id uint64, now int64) {
	if m := v.members[id]; m != nil {
		m.RemovedAt = cmp.Or(m.RemovedAt, now)
		v.touchMember(m)
		v.advance(m.scope, now)
	}
}

// Merge adds partials from a gateway that has joined. If it fails for any reason but ErrClosed, the
// part is parked. The rows are returned where they could be read.
func (v *View) Merge(id uint64, lane offload.Lane, part offload.Part, now int64) (*column.Batch, error) {
	m := v.members[id]
	if !m.Carried[lane] {
		m.Carried[lane] = true
		v.touchMember(m)
	}
	rows, err := v.merge(m, part, now)
	switch w := v.Query.Window; {
	case err == nil:
	case !errors.Is(err, ErrClosed):
		v.Park(id, part, now)
	case part.Pane <= now+watermark.FarFuture && (lane == offload.History || m.pending(part.Pane, w.LastEnd(part.Pane))):
		// A row that was merely late is no gap; one that the window stopped waiting for is.
		v.Lack(id, offload.Span{First: part.Pane, Last: part.Pane + w.Pane - 1})
	}
	return rows, err
}

// Park keeps a part that can't be used. Its windows name the gateway, and the next start tries it again.
func (v *View) Park(id uint64, part offload.Part, now int64) {
	switch m, w := v.members[id], v.Query.Window; {
	case len(m.Parked) < maxParked:
		part.Rows = slices.Clone(part.Rows)
		m.Parked = append(m.Parked, part)
		v.touchMember(m)
	case part.Cut != offload.Partials:
		v.Lose(id, m.Lane, now)
	case w != nil && part.Pane <= now+watermark.FarFuture:
		v.Lack(id, offload.Span{First: part.Pane, Last: part.Pane + w.Pane - 1})
	}
}

// RetryParked merges the parked parts that finish can take to the partials cut, and that fit.
func (v *View) RetryParked(now int64, finish func(gateway uint64, part offload.Part) ([]offload.Part, bool)) {
	for id, m := range v.members {
		parked := m.Parked
		m.Parked = nil
		for _, part := range parked {
			v.touchMember(m)
			partials, ok := finish(id, part)
			if !ok {
				v.Park(id, part, now)
			}
			for _, partial := range partials {
				if _, err := v.merge(m, partial, now); err != nil {
					v.Park(id, partial, now)
				}
			}
		}
	}
}

func (v *View) merge(m *member, part offload.Part, now int64) (*column.Batch, error) {
	if v.Query.Local != nil || part.Cut == offload.Keyed {
		return nil, v.takeStep(m, part, now)
	}
	// Every partition has every pane, so they all close and expire their windows alike.
	if v.Takes != nil && v.Query.Window != nil && v.checkPane(m.scope, part.Pane, now) == nil {
		if _, found := m.scope.search(part.Pane); !found {
			v.addPane(m.scope, &pane{start: part.Pane, state: operator.NewState(v.Query)}, now)
		}
	}
	if !v.HasRowsOf(m.ID) {
		return nil, nil
	}
	rows, err := column.Decode(part.Rows, v.Query.Shipped)
	if err != nil {
		return nil, err
	}
	return rows, v.mergeRows(m, part.Pane, rows, now)
}

func (v *View) mergeRows(m *member, pane int64, rows *column.Batch, now int64) (err error) {
	v.Merged.Add(rows.Len, now)
	for _, key := range v.Query.Scope {
		if key.Column < 0 {
			continue
		}
		want, present := m.Metadata(key.Key)
		for row, values := 0, rows.Columns[key.Column]; row < rows.Len; row++ {
			if values.Nulls[row] == present || string(values.Bytes(row)) != want {
				return fmt.Errorf("their %s is not that of the gateway that sent them", key.Key)
			}
		}
	}
	start := int64(0)
	switch {
	case v.Query.Window != nil:
		if start, err = pane, v.checkPane(m.scope, pane, now); err != nil {
			return err
		}
	case v.owner != nil:
		return v.owner.push(v, m.scope, 0, rows, now)
	case !v.Query.Aggregates:
		start = m.scope.arrivalStart(now)
	}
	return v.mergeInto(m.scope, start, rows, now)
}

// checkPane says why a pane of a windowed view takes no rows.
func (v *View) checkPane(s *scope, start, now int64) error {
	switch w := v.Query.Window; {
	case start < -maxTime || start > maxTime || w.PaneOf(start) != start:
		return errors.New("they belong to none of the view's windows")
	case w.LastEnd(start) <= s.ClosedThrough:
		return fmt.Errorf("%w, as it is past its retention", ErrClosed)
	case s.crowdsFuture(start, now):
		return fmt.Errorf("%w, as the view has %d windows in the future already; check the devices' clocks", ErrClosed, maxFuturePanes)
	}
	return nil
}

func (v *View) mergeInto(s *scope, start int64, rows *column.Batch, now int64) error {
	i, found := s.search(start)
	p := &pane{start: start}
	if found {
		p = s.panes[i]
		v.warm(s, p)
	} else {
		p.state = operator.NewState(v.Query)
	}
	var err error
	if p.mergedAt = now; v.owner == nil {
		err = p.state.Merge(rows)
	} else if err = v.owner.push(v, s, start, rows, now); found {
		return err
	}
	switch {
	case err != nil:
	case found:
		v.touchPane(s, p)
	default:
		v.addPane(s, p, now)
	}
	return err
}

func (v *View) addPane(s *scope, p *pane, now int64) {
	i, _ := s.search(p.start)
	if w := v.Query.Window; w != nil && w.LastEnd(p.start) <= s.Frontier {
		// It was complete while still empty, no later than the pane after it.
		if p.completedAt = now; i < len(s.panes) && s.panes[i].completedAt != 0 {
			p.completedAt = s.panes[i].completedAt
		}
	}
	s.panes = slices.Insert(s.panes, i, p)
	v.touchPane(s, p)
}

// Tick applies the passing of time: the maximum wait, retention and expiry.
func (v *View) Tick(now int64) {
	for _, s := range v.scopes {
		if v.Query.Window != nil {
			v.advance(s, now)
		} else if !v.Query.Aggregates {
			v.expire(s, func(p *pane) bool { return p.start+arrivalPane+v.Settings.ViewTTL.Microseconds() <= now })
		}
	}
}
