package field

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/internal/streamlog"
)

// ailingLog makes the calls for gateways' lanes slow, or some of them hang or fail, as on a node that is unwell.
type ailingLog struct {
	streamlog.Log
	// These count the calls that are yet to go wrong.
	stuckWrites, stuckReads, failedReads atomic.Int64
	writeTime, applyTime                 atomic.Int64
}

type ailingStream struct {
	streamlog.Stream
	log *ailingLog
}

func (f *fleet) ail() *ailingLog {
	log := &ailingLog{Log: f.store}
	f.stopCloud(false)
	f.startCloudOn(log)
	return log
}

func (l *ailingLog) Stream(ctx context.Context, name string) (streamlog.Stream, error) {
	stream, err := l.Log.Stream(ctx, name)
	if name == "intake" {
		stream = ailingStream{stream, l}
	}
	return stream, err
}

func takeOne(count *atomic.Int64) bool {
	n := count.Load()
	return n > 0 && count.CompareAndSwap(n, n-1)
}

func (s ailingStream) Append(ctx context.Context, subject string, data []byte, after uint64) (uint64, error) {
	if after != streamlog.Anywhere {
		if time.Sleep(time.Duration(s.log.writeTime.Load())); takeOne(&s.log.stuckWrites) {
			<-ctx.Done()
			return 0, ctx.Err()
		}
	}
	return s.Stream.Append(ctx, subject, data, after)
}

func (s ailingStream) Last(ctx context.Context, subject string) (streamlog.Record, error) {
	if takeOne(&s.log.stuckReads) {
		<-ctx.Done()
		return streamlog.Record{}, ctx.Err()
	}
	if takeOne(&s.log.failedReads) {
		return streamlog.Record{}, errors.New("no log")
	}
	return s.Stream.Last(ctx, subject)
}

func (s ailingStream) Follow(ctx context.Context, after uint64, each func(streamlog.Record) error) error {
	return s.Stream.Follow(ctx, after, func(record streamlog.Record) error {
		time.Sleep(time.Duration(s.log.applyTime.Load()))
		return each(record)
	})
}
