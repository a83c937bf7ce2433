package replies

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/outgoing"
	"github.com/blinklist/blinklist/offload"
)

// Notice tells a session that a query has replies for its gateway, with numbers from First to Last.
type Notice struct {
	Query offload.QueryID `json:"query"`
	Table uint64          `json:"table"`
	First int64           `json:"first"`
	Last  int64           `json:"last"`
	// Since is that of the Header. Replaced says that the query is no longer in force.
	Since    uint64 `json:"since"`
	Replaced bool   `json:"replaced,omitempty"`
}

// EachNotice covers the replies that a commit has.
func (p *Post) EachNotice(each func(gateway string, n Notice)) {
	table := offload.ReplyTable(p.JobID, p.Table)
	for gateway, box := range p.boxes {
		if first := box.pages[0].first; first < p.released {
			each(gateway, Notice{Query: p.ID, Table: table, First: first, Last: min(box.pages[len(box.pages)-1].last, p.released-1), Since: p.Since})
		}
	}
}

// Request asks for the oldest replies of a Notice, with about so many Bytes of values.
type Request struct {
	Notice
	Gateway string `json:"gateway"`
	Bytes   int    `json:"bytes"`
}

// Batch answers a Request. It has no Message if no reply waits any more.
type Batch struct {
	Message *offload.Replies `json:"message,omitempty"`
	// Through is the last one's number. Full says that there was no room for the next.
	Through int64 `json:"through,omitempty"`
	Full    bool  `json:"full,omitempty"`
}

// Fetch changes nothing: replies stay until their Receipt comes.
func (p *Post) Fetch(request Request) (b Batch, err error) {
	if request.Last >= p.released {
		return b, fmt.Errorf("this node's state of %s.%s is behind another's", p.Job, p.Name)
	}
	var some []reply
	if box := p.boxes[request.Gateway]; box != nil {
		some, b.Full = p.oldest(box, min(request.Bytes, offload.MaxReplyBytes))
	}
	if p.Keyed {
		some = latest(some)
	}
	rows, err := outgoing.NewReplies(p.ID, p.Columns)
	if err != nil || len(some) == 0 {
		return b, err
	}
	for _, r := range some {
		rows.Add(r.values, r.number, p.expiry(r.at))
	}
	b.Message, b.Through = rows.Message(), some[len(some)-1].number
	return b, nil
}

func (p *Post) oldest(box *mailbox, room int) (some []reply, full bool) {
	for _, page := range box.pages {
		for _, r := range p.repliesOf(page) {
			if r.number >= p.released {
				return some, false
			}
			if room -= len(r.values); len(some) == offload.MaxReplyRows || len(some) > 0 && room < 0 {
				return some, true
			}
			some = append(some, r)
		}
	}
	return some, false
}

// Receipt is a gateway's word on some replies, as the intake stream has it, in JSON.
type Receipt struct {
	offload.Outcome
	Gateway string `json:"gateway"`
	// Vouched says that the session which heard it had sent those replies.
	Vouched bool `json:"vouched,omitempty"`
}

// Settle takes in a receipt, which may have come before.
//
// One from an earlier connection may be for a cloud that has since been restored from a backup, whose numbers this one has
// perhaps given to other rows. So it counts only if it names a reply that waits. Otherwise all are sent again.
func (p *Post) Settle(receipt Receipt, now int64) {
	box := p.boxes[receipt.Gateway]
	if box == nil || !receipt.Vouched && !p.holds(box, receipt.Through) {
		return
	}
	count, first := p.remove(box, func(r reply, _, _ int) bool { return r.number <= min(receipt.Expired, receipt.Through) })
	p.drop(receipt.Gateway, count, first, p.expired())

	var refused *reply
	count, first = p.remove(box, func(r reply, _, _ int) bool {
		if r.number == receipt.First {
			refused = &r
		}
		return r.number <= receipt.Through
	})
	if refused != nil {
		first = *refused
	}
	refusals := max(0, min(count, receipt.Refused))
	if p.drop(receipt.Gateway, refusals, first, "the gateway's sink refused it: "+receipt.Reason); count > refusals {
		p.Delivered, p.DeliveredAt = p.Delivered+uint64(count-refusals), now
	}
}

func (p *Post) holds(box *mailbox, number int64) bool {
	i := slices.IndexFunc(box.pages, func(page *page) bool { return page.last >= number })
	return i >= 0 && slices.ContainsFunc(p.repliesOf(box.pages[i]), func(r reply) bool { return r.number == number })
}
