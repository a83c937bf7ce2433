package replies

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/cloud/internal/spill"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/outgoing"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

// rig is a post, and what a view task does around it.
type rig struct {
	*Post
	t      *testing.T
	query  *plan.Query
	stored map[string][]byte
	now    int64
}

func (*rig) Obstacle(_, _ string) string { return "" }
func (*rig) Reject(rejects.Reject)       {}

func newRig(t *testing.T, maxRows int) *rig {
	t.Helper()
	job, err := plan.Compile("job.sql", fmt.Sprintf(`CREATE TABLE r (g STRING, s STRING) WITH ('connector' = 'mqtt');
CREATE TABLE t (g STRING, s STRING) WITH ('connector' = 'mqtt', 'gateway.column' = 'g', 'reply.max-rows' = '%d');
INSERT INTO t SELECT * FROM r;`, maxRows))
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, query: job.Queries[slices.IndexFunc(job.Queries, func(q *plan.Query) bool { return q.Reply != nil })], stored: map[string][]byte{}, now: 1}
	r.Post = New(7, r)
	r.Describe(offload.Job{ID: 1, Name: "job"}, r.query)
	r.Follow(job)
	return r
}

// add returns the reply's number.
func (r *rig) add(gateway string, bytes int) int64 {
	b := column.NewBatch(r.query.Columns)
	b.Columns[0].AppendString(gateway)
	b.Columns[1].AppendString(strings.Repeat("x", bytes))
	b.Len = 1
	r.Add(r.query, b, connectors.Added, r.now)
	return r.Next - 1
}

// commit returns the bytes that it has written.
func (r *rig) commit(everything bool) (bytes int) {
	if r.Tidy(); everything {
		clear(r.stored)
	}
	r.Save(func(key string, value []byte) {
		if r.stored[key], bytes = slices.Clone(value), bytes+len(value); len(value) == 0 {
			delete(r.stored, key)
		}
	}, everything)
	r.Release()
	return bytes
}

func (r *rig) reload() {
	r.Post = New(7, r)
	err := r.Restore(Prefix(7), r.stored[Prefix(7)])
	for key, value := range r.stored {
		if err == nil && key != Prefix(7) {
			err = r.Restore(key, value)
		}
	}
	if r.Restored(); err != nil {
		r.t.Fatal(err)
	}
}

// fetch returns the numbers of the replies that a gateway would be sent.
func (r *rig) fetch(gateway string, bytes int) (numbers []int64) {
	batch, err := r.Fetch(Request{Gateway: gateway, Bytes: bytes})
	if err != nil {
		r.t.Fatal(err)
	}
	if batch.Message == nil {
		return nil
	}
	sent, err := outgoing.ReadReplies(batch.Message)
	if err != nil {
		r.t.Fatal(err)
	}
	for row := range sent.Len() {
		numbers = append(numbers, sent.Number(row))
	}
	return numbers
}

func (r *rig) settle(gateway string, through int64) {
	r.Settle(Receipt{Outcome: offload.Outcome{Query: 7, Through: through}, Gateway: gateway}, r.now)
}

func TestMailboxesAreQueuesThroughCommitsEvictionAndRestarts(t *testing.T) {
	const maxRows = 60
	r, random := newRig(t, maxRows), rand.New(rand.NewPCG(1, 2))
	cache := spill.New(filepath.Join(t.TempDir(), "spill"), nil)
	defer cache.Close()
	committed, fresh := map[string][]int64{}, map[string][]int64{}
	var added, delivered, dropped uint64
	for range 5000 {
		r.now += int64(random.IntN(5) - 1)
		switch gateway, step := fmt.Sprint("g", random.IntN(3)), random.IntN(100); {
		case step < 85:
			fresh[gateway] = append(fresh[gateway], r.add(gateway, random.IntN(600)))
			added++
		case step < 92:
			sent, want := r.fetch(gateway, random.IntN(10_000)), committed[gateway]
			if len(sent) > len(want) || !slices.Equal(sent, want[:len(sent)]) || len(sent) == 0 && len(want) > 0 {
				t.Fatalf("%s is sent %d, and has %d", gateway, sent, want)
			}
			if len(sent) > 0 && random.IntN(4) > 0 {
				r.settle(gateway, sent[len(sent)-1])
				r.settle(gateway, sent[len(sent)-1])
				committed[gateway], delivered = want[len(sent):], delivered+uint64(len(sent))
			}
		case step < 94:
			r.Evict(cache, r.now-int64(random.IntN(100)))
		default:
			if r.commit(step == 94); step == 95 {
				r.reload()
			}
			for gateway, numbers := range fresh {
				all := append(committed[gateway], numbers...)
				over := max(0, len(all)-maxRows)
				committed[gateway], dropped = all[over:], dropped+uint64(over)
			}
			clear(fresh)
		}
	}
	if r.Delivered != delivered || r.Dropped != dropped || dropped == 0 || uint64(r.Waiting()) != added-delivered-dropped {
		t.Errorf("of %d, %d were delivered and %d dropped; the post has %+v, and %d waiting", added, delivered, dropped, r.Header, r.Waiting())
	}
	r.Closed = true
	r.Review(r.now)
	r.commit(false)
	if resident, evicted := r.Size(); resident != 0 || evicted != 0 || len(r.stored) != 1 || cache.Err() != nil {
		t.Errorf("an empty post has %d and %d bytes, and stores %q: %v", resident, evicted, slices.Collect(maps.Keys(r.stored)), cache.Err())
	}
}

func TestCommitWritesOnlyTheMailboxesOfALargeFleetThatHaveChanged(t *testing.T) {
	const gateways = 5000
	r := newRig(t, 1000)
	for i := range 4 * gateways {
		r.add(fmt.Sprint("g", i%gateways), 20)
	}
	r.commit(false)
	notices := map[string]Notice{}
	r.EachNotice(func(gateway string, n Notice) { notices[gateway] = n })
	for gateway, n := range notices {
		if sent := r.fetch(gateway, offload.MaxReplyBytes); len(sent) != 4 || sent[0] != n.First || sent[3] != n.Last {
			t.Fatalf("%s is sent %d after %+v", gateway, sent, n)
		}
	}
	r.settle("g1", notices["g1"].Last)
	r.add("g2", 20)
	if written := r.commit(false); len(notices) != gateways || written > pageBytes || len(r.stored) != gateways {
		t.Errorf("%d gateways have notices; a commit wrote %d bytes, and left %d values", len(notices), written, len(r.stored))
	}
}

func TestReceiptForAnotherHistoryDeletesNothing(t *testing.T) {
	r := newRig(t, 10)
	r.add("north", 1)
	r.now = 100
	foreign := r.add("south", 1)
	r.add("north", 1)
	r.commit(false)
	for _, through := range []int64{50, foreign, 1000} {
		if r.settle("north", through); r.Waiting() != 3 {
			t.Errorf("a receipt through %d leaves %d", through, r.Waiting())
		}
	}
}
