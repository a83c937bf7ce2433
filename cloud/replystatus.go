package cloud

import (
	"cmp"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/replies"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
)

var replyColumns = []column.Field{
	{Name: "job", Type: textType}, {Name: "name", Type: textType}, {Name: "gateway", Type: textType},
	{Name: "waiting_rows", Type: countType}, {Name: "waiting_bytes", Type: countType}, {Name: "oldest_at", Type: timeType},
}

func postsOf(state *worker.State) []*replies.Post {
	return slices.SortedFunc(maps.Values(state.Replies), func(a, b *replies.Post) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Next, b.Next))
	})
}

func replyRows(state *worker.State) *column.Batch {
	b := column.NewBatch(replyColumns)
	for _, post := range postsOf(state) {
		for _, box := range post.Mailboxes() {
			for i, text := range []string{post.Job, post.Name, box.Gateway} {
				b.Columns[i].AppendString(text)
			}
			b.Columns[3].AppendInt(int64(box.Rows))
			b.Columns[4].AppendInt(int64(box.Bytes))
			appendTime(b.Columns[5], box.Oldest)
			b.Len++
		}
	}
	return b
}

// addReplySinks adds the INSERTs of replies to _sinks. What troubles them is among their gateways' problems.
func addReplySinks(b *column.Batch, state *worker.State) {
	for _, post := range postsOf(state) {
		life := "running"
		if !state.InForce(post.ID) {
			if life = "draining"; post.Waiting() == 0 {
				continue
			}
		}
		for i, text := range []string{post.Job, post.Name, post.Connector, life} {
			b.Columns[i].AppendString(text)
		}
		for i, n := range []uint64{uint64(post.Waiting()), post.Delivered, post.Dropped} {
			b.Columns[4+i].AppendInt(int64(n))
		}
		appendTime(b.Columns[7], post.DeliveredAt)
		b.Columns[8].AppendNull()
		b.Len++
	}
}
