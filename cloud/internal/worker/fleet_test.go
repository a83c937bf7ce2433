package worker

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// BenchmarkViewTaskOfALargeFleet gives the work of one view task for each segment of the whole fleet,
// in bundles as full as 10,000 segments a second make them. It leaves out commits. Use -benchtime 2x.
func BenchmarkViewTaskOfALargeFleet(b *testing.B) {
	const gateways, devices, window = 100_000, 20, int64(10 * time.Second / time.Microsecond)
	job := offload.Job{ID: 1, Name: "job", Number: 1, Queries: map[string]offload.QueryID{"stats": 1}, Text: `
CREATE TABLE t (device STRING, ts TIMESTAMP(3), x DOUBLE, WATERMARK FOR ts AS ts) WITH ('connector' = 'mqtt', 'format' = 'json');
CREATE MATERIALIZED VIEW stats AS SELECT device, window_start, COUNT(*), AVG(x), MIN(x), MAX(x)
FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY device, window_start, window_end;`}
	for _, partitions := range []int{4, 16} {
		b.Run(fmt.Sprint(partitions, " partitions"), func(b *testing.B) {
			framer, random := &statecodec.Framer{}, rand.New(rand.NewPCG(1, 1))
			w := New(Config{Memory: Memory{Bytes: func() int64 { return 8 << 30 }}, Log: slog.New(slog.DiscardHandler)})
			s, attached := w.state, []uint64{}
			s.Partitions = partitions
			must(b, s.applyEvent(catalog.Event{Applied: &catalog.Applied{Job: job}}))
			for i := range gateways {
				attached = append(attached, catalog.InSlot(uint64(i)<<7, i%catalog.MaxPartitions))
				must(b, s.applyEvent(catalog.Event{Invited: &catalog.Invitation{ID: attached[i], Name: fmt.Sprint("g", i)}}))
			}
			must(b, s.applyEvent(catalog.Event{Attached: attached, At: fixtureTime}))
			query, rounds := s.Views[1].Query, 0
			for ; b.Loop(); rounds++ {
				b.StopTimer()
				at, bundles := fixtureTime+int64(rounds)*window, make([]statecodec.Writer, gateways*partitions/200)
				for i, id := range attached {
					rows, partial := column.NewBatch(query.Source.Columns), operator.NewPartial(query)
					for ; rows.Len < devices; rows.Len++ {
						rows.Columns[0].AppendString(fmt.Sprintf("g%05d-d%02d", i, rows.Len))
						rows.Columns[1].AppendInt(at)
						rows.Columns[2].AppendFloat(float64(1800+random.IntN(800)) / 100)
					}
					segment := offload.Segment{SealedAt: at, Progress: []offload.Progress{{Query: 1, Watermark: at, Newest: at, Before: watermark.None}}}
					partial.Push(rows, nil)
					partial.Flush(1<<20, func(pane int64, b *column.Batch) {
						segment.Parts = append(segment.Parts, offload.Part{Query: 1, Cut: offload.Partials, Pane: pane, Rows: b.Encode()})
					})
					frame, err := segment.Encode(framer)
					must(b, err)
					bundle := &bundles[i/200*partitions+i%partitions]
					bundle.Bytes(intake.Input{Gateway: id, Envelope: offload.Envelope{After: offload.Position{Number: uint64(rounds)}, Frame: frame}}.Encode(framer))
					bundle.Bytes(nil)
				}
				b.StartTimer()
				for _, bundle := range bundles {
					arrivals, err := s.prepare(framer, intake.Input{Bundle: &intake.Bundle{First: true, Data: bundle.Data}}, nil)
					must(b, err)
					w.apply(streamlog.Record{Sequence: s.Input + 1}, at, arrivals)
				}
			}
			if len(s.Senders) != gateways || s.Rejects.Total() > 0 {
				b.Fatal(len(s.Senders), s.Rejects.Entries())
			}
			_, resident := s.Size()
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(rounds*gateways), "µs/segment")
			b.ReportMetric(float64(resident)/float64(rounds*gateways*devices/partitions), "B/group")
		})
	}
}
