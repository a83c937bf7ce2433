package cloud

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/replies"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

const (
	// maxReplyTables bounds what a gateway can make its session hold.
	maxReplyTables = 4096
	// Confirmations wait behind replies, so a batch starts small, and grows only while its receipt comes within promptReceipt.
	firstReplyBytes = 16 << 10
	promptReceipt   = 2 * time.Second
)

// replying is a session's part in replies. It costs nothing until the gateway has sent a receipt.
//
// Each table has at most one batch under way, and the outcome of that is durable before the next is fetched. So a gateway
// need remember only its last outcome, and any node can go on from there.
type replying struct {
	*session
	stop  func()
	heard wake.Signal

	mutex    sync.Mutex
	receipts map[uint64]offload.Receipt // by table

	// The rest is the sending goroutine's.
	tables map[uint64]*replyTable
	// done has, for each query, a number through which none of its replies waits.
	done map[offload.QueryID]int64
	// noted is the input with the last outcome.
	noted uint64
}

// replyTable is what a session has done for one table.
type replyTable struct {
	noted offload.Outcome
	// The last batch was sent then, in this turn.
	sent   replies.Batch
	query  offload.QueryID
	turn   uint64
	sentAt time.Time
	bytes  int
}

func (r *replying) hear(ctx context.Context, receipts []offload.Receipt) {
	if len(receipts) == 0 {
		return
	}
	defer r.heard.Raise()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.stop == nil {
		r.receipts, r.tables, r.done = map[uint64]offload.Receipt{}, map[uint64]*replyTable{}, map[offload.QueryID]int64{}
		r.stop = start(ctx, r.run)
	}
	for _, receipt := range receipts {
		if _, known := r.receipts[receipt.Table]; known || len(r.receipts) < maxReplyTables {
			receipt.Last.Reason = rejects.Text(receipt.Last.Reason)
			r.receipts[receipt.Table] = receipt
		}
	}
}

func (r *replying) end() {
	if r.stop != nil {
		r.stop()
	}
}

func (r *replying) run(ctx context.Context) {
	for ctx.Err() == nil {
		heard, posted := r.heard.Wait(), r.board.newsFor(r.gateway.ID).Wait()
		r.mutex.Lock()
		receipts := maps.Clone(r.receipts)
		r.mutex.Unlock()
		notices := r.board.notices(r.gateway.ID)
		var again <-chan time.Time
		for _, table := range slices.Sorted(maps.Keys(receipts)) {
			if err := r.serve(ctx, receipts[table], notices); err != nil && ctx.Err() == nil {
				r.log.Debug("replies could not be sent; trying again", "gateway", r.gateway.Name, "error", err)
				again = time.After(retryInterval)
			}
		}
		select {
		case <-heard:
		case <-posted:
		case <-again:
		case <-ctx.Done():
		}
	}
}

// serve notes a table's outcome, and sends its next batch if it is the turn for one.
func (r *replying) serve(ctx context.Context, receipt offload.Receipt, notices []replies.Notice) error {
	notices = slices.DeleteFunc(slices.Clone(notices), func(n replies.Notice) bool { return n.Table != receipt.Table })
	if len(notices) == 0 {
		return nil
	}
	t := r.tables[receipt.Table]
	if t == nil {
		t = &replyTable{bytes: firstReplyBytes}
		r.tables[receipt.Table] = t
	}
	if err := r.note(ctx, t, receipt.Last); err != nil || receipt.Turn == 0 || receipt.Turn == t.turn || receipt.Format < offload.ReplyFormat {
		return err
	}
	// The backlog of an INSERT that was replaced goes first, or it could overwrite its successor's rows. Numbers are times, so others take turns.
	next := func(n replies.Notice) int64 {
		if n.Replaced {
			return math.MinInt64 + int64(n.Since)
		}
		return max(n.First, r.done[n.Query]+1)
	}
	slices.SortFunc(notices, func(a, b replies.Notice) int { return cmp.Compare(next(a), next(b)) })
	for _, notice := range notices {
		if notice.Last <= r.done[notice.Query] {
			continue
		}
		batch, err := r.fetch(ctx, replies.Request{Notice: notice, Gateway: r.gateway.Name, Bytes: min(t.bytes, receipt.Bytes)})
		if err != nil {
			return err
		}
		if message := batch.Message; message != nil {
			message.Table, message.Turn, batch.Message = receipt.Table, receipt.Turn, nil
			t.sent, t.query, t.turn, t.sentAt = batch, notice.Query, receipt.Turn, time.Now()
			return r.send(offload.Message{Replies: message})
		}
		r.done[notice.Query] = notice.Last
	}
	return nil
}

func (r *replying) note(ctx context.Context, t *replyTable, outcome offload.Outcome) error {
	if outcome == t.noted || outcome.Through == 0 {
		return nil
	}
	vouched := outcome.Query == t.query && outcome.Through == t.sent.Through
	took := time.Since(t.sentAt)
	input, err := r.noteReceipt(ctx, replies.Receipt{Outcome: outcome, Gateway: r.gateway.Name, Vouched: vouched})
	if err != nil {
		return err
	}
	if t.noted, r.noted = outcome, input; !vouched {
		return nil
	}
	if took > 2*promptReceipt {
		t.bytes = max(t.bytes/2, firstReplyBytes)
	} else if took <= promptReceipt && t.sent.Full {
		t.bytes = min(2*t.bytes, offload.MaxReplyBytes)
	}
	r.done[outcome.Query], t.sent = outcome.Through, replies.Batch{}
	return nil
}

func (r *replying) fetch(ctx context.Context, request replies.Request) (replies.Batch, error) {
	// The query moves if the partitions grow.
	ctx, cancel := context.WithTimeout(ctx, tickInterval)
	defer cancel()
	partition := catalog.PartitionOf(uint64(request.Query), r.catalog.Partitions())
	a, err := r.ask(ctx, question{Task: viewsOf(partition), After: r.noted, Replies: &request})
	return a.Replies, err
}

// notices returns a gateway's. A query that another has replaced may be in any partition, so its successor's are left out until
// the bulletins of all have what came before that.
func (b *board) notices(gateway uint64) (all []replies.Notice) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	partitions, released := b.bulletins[0].Partitions, uint64(math.MaxUint64)
	for _, bulletin := range b.bulletins[:partitions] {
		if bulletin.Partitions != partitions {
			return nil
		}
		all, released = append(all, bulletin.Replies[gateway]...), min(released, bulletin.Released)
	}
	return slices.DeleteFunc(all, func(n replies.Notice) bool { return n.Since > released })
}
