package field

import (
	"context"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/streamlog"
)

func (f *fleet) beats(pulse func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(f.t.Context(), 10*time.Second)
	defer cancel()
	return pulse(ctx) == nil
}

func TestGatewayHasAPulseUnlessItHangs(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(0, 0)
		g.disk.Fail(syscall.ENOSPC, nil)
		g.measure(1)
		g.awaitProblem("disk")
		if !f.beats(g.edge.Pulse) {
			t.Fatal("a restart would mend neither the link nor a full disk")
		}
		g.disk.Fail(nil, nil)
		g.awaitAcks()
		f.pass(2 * time.Minute)

		g.stall.Store(int64(time.Minute))
		g.measure(1)
		if f.pass(2 * time.Second); f.beats(g.edge.Pulse) {
			t.Fatal("it has a pulse while an fsync hangs")
		}
		if f.pass(time.Minute); !f.beats(g.edge.Pulse) {
			t.Fatal("it has no pulse after the fsync")
		}
	})
}

// frozenLog passes no record on to those who follow its intake, until it thaws.
type frozenLog struct {
	streamlog.Log
	frozen *atomic.Pointer[chan struct{}]
}

type frozenStream struct {
	streamlog.Stream
	frozenLog frozenLog
}

func (l frozenLog) Stream(ctx context.Context, name string) (streamlog.Stream, error) {
	stream, err := l.Log.Stream(ctx, name)
	if name == "intake" {
		stream = frozenStream{stream, l}
	}
	return stream, err
}

func (s frozenStream) Follow(ctx context.Context, after uint64, each func(streamlog.Record) error) error {
	return s.Stream.Follow(ctx, after, func(r streamlog.Record) error {
		if thawed := s.frozenLog.frozen.Load(); thawed != nil {
			<-*thawed
		}
		return each(r)
	})
}

func TestCloudHasAPulseUnlessItsViewsHang(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		log, thawed := frozenLog{f.store, new(atomic.Pointer[chan struct{}])}, make(chan struct{})
		f.stopCloud(false)
		f.startCloudOn(log)
		idle := f.beats(f.cloud.Pulse)
		log.frozen.Store(&thawed)
		f.pass(2 * time.Minute)
		hung := f.beats(f.cloud.Pulse)
		close(thawed)
		if after := f.beats(f.cloud.Pulse); !idle || hung || !after {
			t.Fatalf("it has a pulse when idle: %v, hung: %v, afterwards: %v", idle, hung, after)
		}
	})
}
