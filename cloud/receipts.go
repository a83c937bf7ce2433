package cloud

import (
	"context"
	"sync"

	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/replies"
)

// receiptsPerInput fit in one, whatever their reasons.
const receiptsPerInput = 128

// receipts lets all the gateways whose receipts come during one write share the next. Its zero value is ready.
type receipts struct {
	mutex   sync.Mutex
	waiting []*receiptGroup
	writing bool
}

type receiptGroup struct {
	receipts []replies.Receipt
	// done is closed once they are in an input, or have failed.
	done  chan struct{}
	input uint64
	err   error
}

// noteReceipt returns the input that has a receipt.
func (c *Cloud) noteReceipt(ctx context.Context, receipt replies.Receipt) (uint64, error) {
	r := &c.receipts
	r.mutex.Lock()
	if n := len(r.waiting); n == 0 || len(r.waiting[n-1].receipts) == receiptsPerInput {
		r.waiting = append(r.waiting, &receiptGroup{done: make(chan struct{})})
	}
	group := r.waiting[len(r.waiting)-1]
	if group.receipts = append(group.receipts, receipt); !r.writing {
		r.writing = true
		c.background.Go(c.writeReceipts)
	}
	r.mutex.Unlock()
	select {
	case <-group.done:
		return group.input, group.err
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
}

func (c *Cloud) writeReceipts() {
	for group := c.receipts.next(); group != nil; group = c.receipts.next() {
		group.input, group.err = c.intake.Add(c.life, intake.Input{Report: &intake.Report{Receipts: group.receipts}})
		close(group.done)
	}
}

// next ends the writing if no group waits.
func (r *receipts) next() (group *receiptGroup) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.writing = len(r.waiting) > 0; r.writing {
		group, r.waiting = r.waiting[0], r.waiting[1:]
	}
	return group
}
