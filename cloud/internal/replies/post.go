// Package replies holds the rows of INSERTs that go back to gateways, until those have written them.
//
// They are part of the view task's state, in a mailbox for each gateway, and receipts are inputs of that task. So they are
// committed, spilled, moved and backed up as views are, and a replay counts each as delivered or dropped once. A reply is
// handed out only once a commit has it, so a replay never takes one back.
package replies

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/outgoing"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

const (
	maxReplyBytes   = 64 << 10
	maxMailboxBytes = 32 << 20
	// rejectsPerTick keeps a fleet that is offline from crowding all other rejects out. The rest are summed up.
	rejectsPerTick = 32
)

// Header is all of a Post but its replies. It is stored as JSON, and needs no plan, as it may outlive its query.
type Header struct {
	Version int             `json:"version"`
	ID      offload.QueryID `json:"id"`
	JobID   uint64          `json:"job_id"`
	Job     string          `json:"job"`
	// Name is the query's, and Table its sink's.
	Name      string                `json:"name"`
	Table     string                `json:"table"`
	Connector string                `json:"connector"`
	Columns   []offload.ReplyColumn `json:"columns"`
	// Since is the catalog's event that began its query.
	Since uint64 `json:"since"`
	// Keyed says that a reply takes the place of earlier ones with its key.
	Keyed bool `json:"keyed,omitempty"`
	// TTL and MaxRows are as the table has them now. Closed says that the job no longer has it.
	TTL     time.Duration `json:"ttl,omitempty"`
	MaxRows int           `json:"max_rows"`
	Closed  bool          `json:"closed,omitempty"`

	// Next is above every reply's number. Those are no less than the microseconds since 1970, so they still rise after a restore.
	Next        int64  `json:"next"`
	Delivered   uint64 `json:"delivered,omitempty"`
	DeliveredAt int64  `json:"delivered_at,omitempty"`
	Dropped     uint64 `json:"dropped,omitempty"`
	// Since the last tick there have been so many Rejects, and so many replies that were dropped with none.
	Rejects int `json:"rejects,omitempty"`
	Untold  int `json:"untold,omitempty"`
}

// Fleet is what a Post needs of the state around it.
type Fleet interface {
	// Obstacle says why a gateway can't get a job's replies, or is empty if it can.
	Obstacle(job, gateway string) string
	Reject(rejects.Reject)
}

// Post has one query's mailboxes. Make one with New.
type Post struct {
	Header
	fleet Fleet
	boxes map[string]*mailbox // by the gateway's name, so that its successor gets them
	// grown are those with replies since the last Tidy. unreleased counts the bytes since the last Release.
	grown      map[string]*mailbox
	unreleased int
	// released is above the numbers that a commit has.
	released int64

	shelter                    keyed.Shelter
	unsaved                    map[string]*page // nil for one that is gone
	waiting, resident, evicted int
}

// mailbox is what waits for one gateway.
type mailbox struct {
	gateway     string
	pages       []*page
	rows, bytes int
	// distinct is how many rows it had when it last had no two with one key.
	distinct int
}

// New returns a Post that has yet to be described or restored.
func New(id offload.QueryID, fleet Fleet) *Post {
	return &Post{
		Header: Header{Version: version, ID: id}, fleet: fleet,
		boxes: map[string]*mailbox{}, grown: map[string]*mailbox{}, unsaved: map[string]*page{},
	}
}

// Describe says whose replies it has.
func (p *Post) Describe(job offload.Job, q *plan.Query) {
	p.JobID, p.Job, p.Name, p.Table, p.Connector = job.ID, job.Name, q.Name, q.Sink.Name, q.Sink.Options["connector"]
	p.Columns, p.Keyed = outgoing.ColumnsOf(q.SinkColumns()), q.Key != nil
}

// Follow takes its limits from the version of its job that is in force.
func (p *Post) Follow(job *plan.Job) {
	i := slices.IndexFunc(job.Queries, func(q *plan.Query) bool { return q.Reply != nil && q.Sink.Name == p.Table })
	if p.Closed = i < 0; !p.Closed {
		p.TTL, p.MaxRows = job.Queries[i].Reply.TTL, job.Queries[i].Reply.MaxRows
	}
}

func (p *Post) boxOf(gateway string) *mailbox {
	if p.boxes[gateway] == nil {
		p.boxes[gateway] = &mailbox{gateway: gateway}
	}
	return p.boxes[gateway]
}

// Add takes in the query's results. It numbers them as they come, so that a replay does so alike.
func (p *Post) Add(q *plan.Query, results *column.Batch, change connectors.Change, now int64) {
	changes := outgoing.NewChanges(q)
	changes.Add(results, 0, results.Len, change, 0)
	vectors, to := changes.Columns[:len(p.Columns)], changes.Columns[q.Reply.To]
	var keys []*column.Vector
	for _, i := range q.Key {
		keys = append(keys, vectors[i])
	}
	r := reply{at: now}
	for row := range changes.Len {
		r.number, r.key, r.values = max(p.Next, now), column.AppendRowKey(r.key[:0], keys, row), column.Pack(r.values[:0], vectors, row)
		p.Next = r.number + 1
		gateway := string(to.Bytes(row))
		reason := p.obstacle(gateway)
		if to.Nulls[row] {
			reason = "the column " + q.Columns[q.Reply.To].Name + " is NULL, and so names no gateway"
		} else if len(r.values) > maxReplyBytes {
			reason = fmt.Sprintf("%d bytes are over the limit of %d for one; select less", len(r.values), maxReplyBytes)
		}
		if reason != "" {
			p.drop(gateway, 1, r, reason)
			continue
		}
		box := p.boxOf(gateway)
		p.put(box, r)
		p.grown[gateway], p.unreleased = box, p.unreleased+len(r.values)
	}
}

func (p *Post) obstacle(gateway string) string {
	if p.Closed {
		return "the job no longer has an INSERT INTO " + p.Table + " for gateways"
	}
	return p.fleet.Obstacle(p.Job, gateway)
}

// remove takes replies from a mailbox's start for as long as gone says so. That is told what would be left with each.
func (p *Post) remove(box *mailbox, gone func(r reply, rows, bytes int) bool) (count int, first reply) {
	var spelled []byte
	for len(box.pages) > 0 {
		all, n := p.repliesOf(box.pages[0]), 0
		for bytes := box.bytes; n < len(all) && gone(all[n], box.rows-n, bytes); n++ {
			spelled = all[n].appendTo(spelled[:0])
			bytes -= len(spelled)
		}
		if n == 0 {
			break
		}
		if count == 0 {
			first = all[0]
		}
		count += n
		p.keepOfFirst(box, all[n:])
	}
	if box.distinct = min(box.distinct, box.rows); box.rows == 0 {
		delete(p.boxes, box.gateway)
		delete(p.grown, box.gateway)
	}
	return count, first
}

// drop accounts for some replies that will never be delivered, and shows the first.
func (p *Post) drop(gateway string, count int, first reply, reason string) {
	if p.Dropped += uint64(count); count == 0 {
		return
	}
	if p.Rejects >= rejectsPerTick {
		p.Untold += count
		return
	}
	p.Rejects++
	what := "a reply was dropped: "
	if count > 1 {
		what = fmt.Sprintf("%d replies were dropped, from this one on: ", count)
	}
	fields, _ := outgoing.FieldsOf(p.Columns) // they were a plan's
	row := column.NewBatch(fields)
	column.Unpack(string(first.values), row.Columns)
	p.fleet.Reject(rejects.Reject{
		Gateway: rejects.Text(gateway), Kind: rejects.Sink, Source: p.Job + "." + p.Name, Reason: what + reason,
		Payload: rejects.Text(column.AppendJSONObject(nil, fields, row.Columns, 0)),
	})
}

// Unreleased returns the bytes of the replies that wait for a commit.
func (p *Post) Unreleased() int { return p.unreleased }

// Release follows a commit.
func (p *Post) Release() { p.released, p.unreleased = p.Next, 0 }

// Waiting counts the replies of all mailboxes.
func (p *Post) Waiting() int { return p.waiting }

// Mailbox describes one that is not empty.
type Mailbox struct {
	Gateway     string
	Rows, Bytes int
	// Oldest is when its first reply was made.
	Oldest int64
}

// Mailboxes returns them by gateway.
func (p *Post) Mailboxes() (all []Mailbox) {
	for _, gateway := range slices.Sorted(maps.Keys(p.boxes)) {
		box := p.boxes[gateway]
		all = append(all, Mailbox{gateway, box.rows, box.bytes, box.pages[0].at})
	}
	return all
}
