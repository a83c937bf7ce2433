package edge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/edge/internal/allowance"
	"github.com/blinklist/blinklist/edge/internal/filelog"
	"github.com/blinklist/blinklist/internal/outgoing"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	outcomesDir = "replies"
	// receiptInterval leaves some of the control messages that the cloud allows to reports and questions.
	receiptInterval = 600 * time.Millisecond
	// receiptsPerMessage fit in one, whatever their reasons.
	receiptsPerMessage = 16
	// replyShare of a link budget is the most that one batch has, as it may be under way when the budget runs out.
	replyShare = 100
)

var outcomesFormat = statecodec.Format{Kind: 'r', Version: 1, MaxBytes: 16 << 20}

// takeReplies gives a batch to its table's writer. One that was not asked for is ignored, and so comes again.
func (g *Gateway) takeReplies(message *offload.Replies) {
	batch, err := outgoing.ReadReplies(message)
	var about string
	g.replies.update(func() {
		if t := g.replies.tables[message.Table]; t != nil && t.turn == message.Turn && t.turn != 0 {
			if about = "sink " + t.name; err == nil {
				t.batch, t.turn = batch, 0
			}
		}
	})
	if err != nil && about != "" {
		g.setProblem(about, fmt.Errorf("the cloud's replies can't be read, and wait there: %w", err))
	}
}

// receipts returns how each table stands. In a link budget's reserve only those with priority take replies, and at its pace.
func (g *Gateway) receipts() map[uint64]offload.Receipt {
	d := &g.replies
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if len(d.tables) == 0 {
		return nil
	}
	link, all := g.link.allowance.Figures(), map[uint64]offload.Receipt{}
	paced := link.Level == allowance.Reserve && time.Until(g.link.allowance.NextAlarm(0)) <= 0
	for id, t := range d.tables {
		receipt := offload.Receipt{Table: id, Last: t.last}
		if t.turn != 0 && (link.Level == allowance.Open || t.priority && paced) {
			receipt.Turn, receipt.Format = t.turn, offload.ReplyFormat
			receipt.Bytes = int(min(cmp.Or(link.Budget/replyShare, offload.MaxReplyBytes), offload.MaxReplyBytes))
		}
		all[id] = receipt
	}
	return all
}

// offerReceipts has the connection send receipts until ctx ends, from when there is a table of replies. wait follows that end.
func (c *conversation) offerReceipts(ctx context.Context) (wait func()) {
	var sending sync.WaitGroup
	d := &c.replies
	d.update(func() {
		d.opened = func() {
			sending.Go(func() { _ = c.sendReceipts(ctx) }) // if this fails, so does the connection
		}
		d.announce()
	})
	return func() {
		d.update(func() { d.opened = nil })
		sending.Wait()
	}
}

// sendReceipts tells the cloud of each table whenever that has news.
func (c *conversation) sendReceipts(ctx context.Context) error {
	told := map[uint64]offload.Receipt{}
	for {
		changed, budgeted := c.replies.changed.Wait(), c.link.allowance.Changed.Wait()
		var news []offload.Receipt
		now := c.receipts()
		// Of a table that is gone the cloud needn't hear: what it sends for one is ignored.
		maps.DeleteFunc(told, func(id uint64, _ offload.Receipt) bool { return now[id].Table == 0 })
		for _, id := range slices.Sorted(maps.Keys(now)) {
			// The cloud sends once in a turn, so it can tell the end of one by itself.
			answered := now[id].Turn == 0 && now[id].Last == told[id].Last && !c.held()
			if now[id] != told[id] && !answered && len(news) < receiptsPerMessage {
				news, told[id] = append(news, now[id]), now[id]
			}
		}
		if news == nil {
			select {
			case <-changed:
			case <-budgeted:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		} else if err := c.send(offload.Message{Receipts: news}); err != nil {
			return err
		} else if !wake.After(ctx, receiptInterval) {
			return context.Cause(ctx)
		}
	}
}

func (d *replyDesk) describe() (all []ReplyStatus) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, t := range d.tables {
		status := ReplyStatus{Name: t.name, Written: t.written}
		if t.batch != nil {
			status.Held = t.batch.Len()
		}
		all = append(all, status)
	}
	slices.SortFunc(all, func(a, b ReplyStatus) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// outcomeLog has each table's last outcome in its last record, so that a restart doesn't repeat a batch whose receipt the cloud
// has yet to get. That is all that its loss can cost, so replies go on while it can't be read or written.
type outcomeLog struct {
	*Gateway
	// turn is filled for a write. file is nil if it could not be opened.
	turn chan struct{}
	file *filelog.Log
	last map[uint64]offload.Outcome
}

// openOutcomes gives the tables that have no outcome in memory their stored one.
func (g *Gateway) openOutcomes() *outcomeLog {
	o := &outcomeLog{Gateway: g, turn: make(chan struct{}, 1), last: map[uint64]offload.Outcome{}}
	var record filelog.Record
	var stored map[uint64]offload.Outcome
	file, _, err := filelog.Open(filelog.Config{
		FS: g.host.Disk, Dir: g.path(outcomesDir), Format: outcomesFormat, Framer: g.stored, FileBytes: 16 << 10, Stop: g.stopped,
	})
	if err == nil {
		o.file = file
		record, _, err = file.Glance(file.Next() - 1).Next()
	}
	if err == nil && record.Data != nil {
		err = json.Unmarshal(record.Data, &stored)
	}
	if err != nil {
		g.log.Warn("the note of which replies were written is unreadable, so the last ones may be written again", "error", err)
	}
	g.replies.update(func() {
		for id, t := range g.replies.tables {
			t.last = cmp.Or(t.last, stored[id])
			o.last[id] = t.last
		}
	})
	return o
}

func (o *outcomeLog) save(table uint64, outcome offload.Outcome) {
	o.turn <- struct{}{}
	defer func() { <-o.turn }()
	o.last[table] = outcome
	if data, _ := json.Marshal(o.last); o.file != nil && o.file.Append(data) == nil { // the loop reports a disk that fails
		_ = o.file.Trim(o.file.Next())
	}
}

func (o *outcomeLog) close() {
	if o.file != nil {
		o.file.Close()
	}
}
