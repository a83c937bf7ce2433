// Package cluster says which nodes are alive, and which runs each task.
//
// Both are in one stream. Each node appends a beat every second, and is dead once several of another's
// have followed its last. So all nodes agree, and time in which the log stood still counts against
// nobody. The placement is a record too, which any node may replace by a
// compare-and-set. None of this is needed for safety: a task's new owner fences the old one in the
// task's own stream.
package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	beatInterval = time.Second
	// A node is dead once it has missed so many beats, and is forgotten after so many.
	deadBeats, forgottenBeats = 5, 600
	// cutOffAfter is longer than JetStream takes to elect a leader.
	cutOffAfter = 10 * time.Second
	// Tasks move for balance only so many beats after the last placement, and after any node came.
	settledBeats = 10
	// The stream is trimmed after so many records.
	trimRecords = 1000

	placementSubject = "placement"
)

var recordFormat = statecodec.Format{Kind: 'L', Version: 1, MaxBytes: 512 << 10}

// ErrCutOff is Unfit's error.
var ErrCutOff = errors.New("this node is cut off from JetStream, or JetStream has lost its majority; use another node")

// record is stored as JSON, and has one of its fields.
type record struct {
	Beat      *Beat     `json:"beat,omitempty"`
	Placement Placement `json:"placement,omitempty"`
}

// Beat is what a node says of itself.
type Beat struct {
	// Node is new at each start. It Replaces the one that last had its data folder, which must have ended.
	Node     uint64 `json:"node"`
	Replaces uint64 `json:"replaces,omitempty"`
	Left     bool   `json:"left,omitempty"`

	Name     string   `json:"name"`
	Address  string   `json:"address"`
	Release  string   `json:"release"`
	Cores    int      `json:"cores"`
	Gateways int      `json:"gateways"`
	Problems []string `json:"problems,omitempty"`
	// Tasks are those that it runs. Cached has the share of a task's state that is on its disk.
	Tasks  map[Task]Report  `json:"tasks,omitempty"`
	Cached map[Task]float64 `json:"cached,omitempty"`
}

// Report is how a task fares.
type Report struct {
	Work
	// Starting says that it is loading its state, or catching up.
	Starting bool   `json:"starting,omitempty"`
	Problem  string `json:"problem,omitempty"`
}

// Member is a node as this one sees it.
type Member struct {
	Beat
	// since counts each other node's beats since its last, and missed is the most of those. known counts its own.
	since         map[uint64]int
	missed, known int
}

// Alive reports whether it may have tasks.
func (m Member) Alive() bool { return !m.Left && m.missed < deadBeats }

// Config describes a node's part in a cluster.
type Config struct {
	Node uint64
	// Alone says that no other process can use the log. The node then takes every task, and has no need to beat.
	Alone  bool
	Stream streamlog.Stream
	Framer *statecodec.Framer
	Log    *slog.Logger
	// Describe returns the node's next beat, and Tasks all that there are.
	Describe func() Beat
	Tasks    func() []Task
}

// Cluster is one node's view of them all.
type Cluster struct {
	Config
	// Changed is raised after a placement, and when a node comes or goes, this one's fitness included.
	Changed wake.Signal
	// heard is raised after each record.
	heard wake.Signal

	mutex   sync.Mutex
	members map[uint64]*Member
	placed  Placement
	// sequence is the last record's, placedIn the last placement's, and first that of the first one seen since a trim.
	sequence, placedIn, first uint64
	// beats counts this node's own, of which the last came at beatAt. placedAfter is that count at the last placement.
	beats, placedAfter int
	beatAt             time.Time
	silence            *time.Timer
}

// New returns a view that Follow and Beat fill.
func New(config Config) *Cluster {
	return &Cluster{Config: config, members: map[uint64]*Member{}, beatAt: time.Now()}
}

// Follow keeps the view up to date until ctx ends or the log fails.
func (c *Cluster) Follow(ctx context.Context) error {
	c.mutex.Lock()
	after := c.sequence
	c.mutex.Unlock()
	return c.Stream.Follow(ctx, after, func(stored streamlog.Record) error {
		var r record
		data, _, err := c.Framer.Read(stored.Data, recordFormat)
		if errors.Is(err, statecodec.ErrNewer) {
			return err
		}
		if err == nil && json.Unmarshal(data, &r) != nil { // the next beat or placement mends any damage
			r = record{}
		}
		if c.take(stored.Sequence, r) {
			c.Changed.Raise()
		}
		c.heard.Raise()
		return nil
	})
}

func (c *Cluster) take(sequence uint64, r record) (changed bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.sequence, c.first = sequence, cmp.Or(c.first, sequence); r.Placement != nil {
		c.placed, c.placedIn, c.placedAfter = r.Placement, sequence, c.beats
		return true
	}
	if r.Beat == nil {
		return false
	}
	m := c.members[r.Beat.Node]
	if changed = m == nil || !m.Alive() || r.Beat.Left; m == nil {
		m = &Member{}
		c.members[r.Beat.Node] = m
		if replaced := c.members[r.Beat.Replaces]; replaced != nil {
			replaced.Left = true
		}
	} else if changed {
		m.known = 0
	}
	m.Beat, m.since, m.missed, m.known = *r.Beat, map[uint64]int{}, 0, m.known+1
	if m.Node == c.Node {
		changed = c.noteOwnBeat() || changed
	}
	return c.countAgainstOthers(m.Node) || changed
}

func (c *Cluster) noteOwnBeat() (wasCutOff bool) {
	wasCutOff = time.Since(c.beatAt) >= cutOffAfter
	if c.beats, c.beatAt = c.beats+1, time.Now(); c.silence != nil {
		c.silence.Stop()
	}
	if !c.Alone {
		c.silence = time.AfterFunc(cutOffAfter, c.Changed.Raise)
	}
	return wasCutOff
}

func (c *Cluster) countAgainstOthers(node uint64) (died bool) {
	for id, m := range c.members {
		if id == node {
			continue
		}
		wasAlive := m.Alive()
		m.since[node]++
		if m.missed = max(m.missed, m.since[node]); wasAlive && !m.Alive() {
			if died = true; c.beats > 0 {
				c.Log.Warn("a node has fallen silent", "node", m.Name)
			}
		}
		if c.Alone || m.missed >= forgottenBeats {
			delete(c.members, id)
		}
	}
	return died
}

// Unfit returns ErrCutOff while this node's own beats don't come back to it. What it holds may then be out of date.
func (c *Cluster) Unfit() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.Alone && time.Since(c.beatAt) >= cutOffAfter {
		return ErrCutOff
	}
	return nil
}

// Owner returns the node that a task is placed on, or zero.
func (c *Cluster) Owner(task Task) uint64 {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.placed[task]
}

// Members returns the nodes that have been heard of lately, by name.
func (c *Cluster) Members() (all []Member) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, m := range c.members {
		all = append(all, *m)
	}
	slices.SortFunc(all, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Node, b.Node)) })
	return all
}

// Others returns the living nodes but this one.
func (c *Cluster) Others() []Member {
	return slices.DeleteFunc(c.Members(), func(m Member) bool { return !m.Alive() || m.Node == c.Node })
}

// Understudies reports whether this node is to keep a task's state on its disk, in case the owner dies.
func (c *Cluster) Understudies(task Task) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return understudy(task, c.placed[task], c.living()) == c.Node
}

// Load returns the greatest that a node last reported of a task.
func (c *Cluster) Load(task Task) float64 {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.load(task)
}

func (c *Cluster) load(task Task) (load float64) {
	for id, m := range c.members {
		if m.Alive() || id == c.placed[task] {
			load = max(load, m.Tasks[task].Load)
		}
	}
	return load
}

// living returns them in the order of their ids.
func (c *Cluster) living() (nodes []Beat) {
	for _, id := range slices.Sorted(maps.Keys(c.members)) {
		if c.members[id].Alive() {
			nodes = append(nodes, c.members[id].Beat)
		}
	}
	return nodes
}

func (c *Cluster) append(ctx context.Context, subject string, r record, after uint64) (uint64, error) {
	data, err := json.Marshal(r)
	if err != nil {
		return 0, fmt.Errorf("describing this node: %w", err)
	}
	return c.Stream.Append(ctx, subject, c.Framer.Append(nil, recordFormat, data), after)
}
