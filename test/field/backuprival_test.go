package field

import (
	"bytes"
	"context"
	"maps"
	"testing"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/internal/streamlog"
)

func TestRestoreThatWasOvertakenSpoilsNothing(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.join("north").measure(1, 2, 3)
		f.await(totals, "3,6")
		small := f.backup()
		f.must(f.cloud.SetPartitions(t.Context(), 2))
		large := f.backup()
		extents := func() map[string]streamlog.Extent {
			names, err := f.store.Names(t.Context())
			f.must(err)
			all := map[string]streamlog.Extent{}
			for _, name := range names {
				all[name] = f.extent(name)
			}
			return all
		}
		f.stopCloud(false)
		summary, err := cloud.CheckBackup(bytes.NewReader(large))
		f.must(err)
		for writes := range summary.Records {
			for _, same := range []bool{true, false} {
				var restored map[string]streamlog.Extent
				f.store = &streamlog.Memory{}
				left, other := writes+2, small // the first write is its mark
				hooked := &hookedLog{f.store, func(_ context.Context, operation string) error {
					if operation == "append" {
						if left--; left == 0 {
							f.must(f.restoreInto(f.store, other))
							restored = extents()
						}
					}
					return nil
				}}
				var store streamlog.Log = hooked
				if same {
					store, other = namedLog{hooked}, large
				}
				f.fails(f.restoreInto(store, large), "something else writes to the store")
				if now := extents(); !maps.Equal(now, restored) {
					t.Fatalf("overtaken after %d writes, a restore has changed %v to %v", writes, restored, now)
				}
			}
		}
		f.startCloud()
		f.expect(totals, "3,6")
	})
}

// namedLog appends to whichever stream has the name by then, as JetStream does.
type namedLog struct{ *hookedLog }

type namedStream struct {
	streamlog.Stream
	log  *hookedLog
	name string
}

func (l namedLog) StreamAfter(ctx context.Context, name string, sequence uint64) (streamlog.Stream, error) {
	stream, err := l.Memory.StreamAfter(ctx, name, sequence)
	return namedStream{stream, l.hookedLog, name}, err
}

func (s namedStream) Append(ctx context.Context, subject string, data []byte, after uint64) (uint64, error) {
	if err := s.log.before(ctx, "append"); err != nil {
		return 0, err
	}
	stream, err := s.log.Memory.Stream(ctx, s.name)
	if err != nil {
		return 0, err
	}
	return stream.Append(ctx, subject, data, after)
}
