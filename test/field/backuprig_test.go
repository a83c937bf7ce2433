package field

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/internal/streamlog"
)

// download is a backup that is being made. Each of its writes first calls pace.
type download struct {
	bytes.Buffer
	pace func()
	done chan error
}

func (d *download) Write(data []byte) (int, error) {
	d.pace()
	return d.Buffer.Write(data)
}

func (f *fleet) beginBackup(pace func()) *download {
	d, node := &download{pace: pace, done: make(chan error, 1)}, f.cloud
	go func() { d.done <- node.Backup(context.WithValue(f.t.Context(), inBackup{}, true), d) }()
	return d
}

func unhurried() {}

// inBackup is a key in the context of beginBackup's.
type inBackup struct{}

// slowBackups restarts the cloud, so that much happens between a backup's looks at the streams.
func (f *fleet) slowBackups(pause time.Duration) {
	f.stopCloud(false)
	f.startCloudOn(&hookedLog{f.store, func(ctx context.Context, _ string) error {
		if ctx.Value(inBackup{}) != nil {
			time.Sleep(pause)
		}
		return nil
	}})
}

// stallBackup returns one that has chosen its records, and copies none until resume is called.
func (f *fleet) stallBackup() (_ *download, resume func()) {
	gate, open := context.WithCancel(f.t.Context())
	d := f.beginBackup(func() { <-gate.Done() })
	f.pass(2 * time.Second)
	return d, open
}

func (f *fleet) backup() []byte {
	f.t.Helper()
	var file bytes.Buffer
	f.must(f.cloud.Backup(f.t.Context(), &file))
	return file.Bytes()
}

func (f *fleet) restoreInto(store streamlog.Log, file []byte) error {
	machine := f.machine()
	config := cloud.Config{Dir: "/cloud", Host: machine, Store: store, EncryptionKeyFile: f.keyFile(machine.Disk, f.cloudKeys)}
	_, err := cloud.Restore(f.t.Context(), config, bytes.NewReader(file))
	return err
}

// restoreFile replaces the cloud with one from a file.
func (f *fleet) restoreFile(file []byte) {
	f.t.Helper()
	f.stopCloud(true)
	f.store = &streamlog.Memory{}
	f.must(f.restoreInto(f.store, file))
	f.startCloud()
}

func (f *fleet) extent(name string) streamlog.Extent {
	f.t.Helper()
	stream, err := f.store.Stream(f.t.Context(), name)
	f.must(err)
	extent, err := stream.Extent(f.t.Context())
	f.must(err)
	return extent
}

// counting has gateways that read 1, 2, 3 and so on between them.
type counting struct {
	*fleet
	gateways []*gateway
	last     int
}

var countingJob = "SET 'sync.interval' = '100 ms';" + countAndSum + forwarded

func (f *fleet) startCounting(gateways int) *counting {
	c := &counting{fleet: f}
	for i := range gateways {
		c.gateways = append(c.gateways, f.join(fmt.Sprint("g", i)))
	}
	return c
}

func (c *counting) run(rounds int) {
	for range rounds {
		for _, g := range c.gateways {
			c.last++
			g.measure(c.last)
		}
		c.pass(150 * time.Millisecond)
	}
}

func (c *counting) runUntil(d *download) {
	c.t.Helper()
	for len(d.done) == 0 {
		c.run(1)
	}
	c.must(<-d.done)
}

// restoreExactly empties the sink's table too, so that it shows all that the restored cloud writes. That must
// be each later row once, and of the earlier ones at least those that it lacked when the backup was finished.
func (c *counting) restoreExactly(file []byte, delivered []string) {
	c.t.Helper()
	c.stopCloud(true)
	c.destination.with("forwarded", func(t *destinationTable) { t.appended, t.positions, t.down = nil, map[string]int64{}, false })
	c.restoreFile(file)
	c.run(3)
	for _, g := range c.gateways {
		g.awaitResent(totals, fmt.Sprintf("%d,%d", c.last, c.last*(c.last+1)/2))
	}
	c.await("SELECT waiting_rows, delivered_rows FROM _sinks", fmt.Sprint("0,", c.last))
	written := map[string]bool{}
	for _, row := range c.destination.rows("forwarded") {
		if written[row] {
			c.t.Fatalf("the restored cloud has written %s twice", row)
		}
		written[row] = true
	}
	for _, row := range delivered {
		written[row] = true
	}
	if len(written) != c.last {
		c.t.Fatalf("the table has %d of %d rows", len(written), c.last)
	}
}

func withOneAndFourPartitions(t *testing.T, job string, test func(*testing.T, *fleet)) {
	for _, count := range []int{1, 4} {
		t.Run(strconv.Itoa(count), func(t *testing.T) {
			simulate(t, job, func(t *testing.T, f *fleet) {
				f.must(f.cloud.SetPartitions(t.Context(), count))
				test(t, f)
			})
		})
	}
}

// hookedLog calls before ahead of some operations on its streams.
type hookedLog struct {
	*streamlog.Memory
	before func(ctx context.Context, operation string) error
}

type hookedStream struct {
	streamlog.Stream
	log *hookedLog
}

func (l *hookedLog) Stream(ctx context.Context, name string) (streamlog.Stream, error) {
	return l.StreamAfter(ctx, name, 0)
}

func (l *hookedLog) StreamAfter(ctx context.Context, name string, sequence uint64) (streamlog.Stream, error) {
	stream, err := l.Memory.StreamAfter(ctx, name, sequence)
	return hookedStream{stream, l}, err
}

func (s hookedStream) Append(ctx context.Context, subject string, data []byte, after uint64) (uint64, error) {
	if err := s.log.before(ctx, "append"); err != nil {
		return 0, err
	}
	return s.Stream.Append(ctx, subject, data, after)
}

func (s hookedStream) Extent(ctx context.Context) (streamlog.Extent, error) {
	if err := s.log.before(ctx, "extent"); err != nil {
		return streamlog.Extent{}, err
	}
	return s.Stream.Extent(ctx)
}
