package field

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/streamlog"
)

func TestCloudSourceIsReadAgainFromTheBackupsPosition(t *testing.T) {
	withOneAndFourPartitions(t, orders+sales, func(t *testing.T, f *fleet) {
		count := 0
		publish := func(orders, bytes int) {
			var batch []string
			for range orders {
				count++
				batch = append(batch, order(strings.Repeat("d", bytes), f.now(), count))
			}
			f.topic.publish(batch...)
		}
		restoreExactly := func(file []byte) {
			f.restoreFile(file)
			publish(1, 1)
			f.await(sourceCounts, fmt.Sprintf("orders,reading,%d,0,", count))
			f.await("SELECT SUM(n), SUM(total) FROM sales", fmt.Sprintf("%d,%d", count, count*(count+1)/2))
			f.expect("SELECT COUNT(*) FROM _rejects", "0")
		}

		// The backup ends within a batch, whose first reading alone is stored.
		var readings atomic.Int64
		gate, open := context.WithCancel(t.Context())
		publish(2, 1)
		f.await(sourceCounts, "orders,reading,2,0,")
		f.stopCloud(false)
		f.startCloudOn(gatedReadings{f.store, &readings, gate})
		publish(3, 200<<10)
		file := f.backup()
		if open(); readings.Load() != 2 {
			t.Fatalf("%d readings were begun", readings.Load())
		}
		f.await(sourceCounts, "orders,reading,5,0,")
		restoreExactly(file)

		// Its position is in a mark alone, as its readings have been trimmed.
		f.topic.change(func() { f.topic.down = true })
		last := f.extent("intake").Last
		for hours := 0; f.extent("intake").First <= last; hours++ {
			if f.pass(time.Hour); hours > 48 {
				t.Fatal("the stream is not trimmed")
			}
		}
		file = f.backup()
		f.topic.change(func() { f.topic.down = false })
		publish(2, 1)
		f.await(sourceCounts, "orders,reading,8,0,")
		restoreExactly(file)
	})
}

// gatedReadings holds back a source's readings but the first, until gate ends.
type gatedReadings struct {
	streamlog.Log
	begun *atomic.Int64
	gate  context.Context
}

type gatedStream struct {
	streamlog.Stream
	log gatedReadings
}

func (l gatedReadings) Stream(ctx context.Context, name string) (streamlog.Stream, error) {
	stream, err := l.Log.Stream(ctx, name)
	return gatedStream{stream, l}, err
}

func (s gatedStream) Append(ctx context.Context, subject string, data []byte, after uint64) (uint64, error) {
	if strings.HasSuffix(subject, "bulk") && s.log.begun.Add(1) > 1 {
		<-s.log.gate.Done()
	}
	return s.Stream.Append(ctx, subject, data, after)
}
