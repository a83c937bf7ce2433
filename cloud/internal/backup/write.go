package backup

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/cloud/internal/binaries"
	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/commits"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/modules"
	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/keyring"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

const catalogName, outputName = "catalog", "output"

// independent streams are copied whole, as they are after the catalog has been.
var independent = []string{"audit", "refusals"}

// Source is a node of a running cloud.
type Source struct {
	Guard   *Guard
	Catalog *catalog.Catalog
	Output  *outflow.Stream
	Framer  *statecodec.Framer
	Keys    *keyring.Ring
	Now     func() time.Time
	Release string
	// ID is random, and tells this backup's hold from others.
	ID uint64
}

// Write makes a backup of all that was confirmed before the call. If it fails once it has begun to write, the file says why.
func (s *Source) Write(ctx context.Context, to io.Writer) error {
	defer s.Guard.hold(ctx, s.ID)()
	c, err := s.awaitCut(ctx)
	if err != nil {
		return err
	}
	w := &writer{to: to, framer: s.Framer.AtRest(s.Keys), hash: xxhash.New()}
	if err := w.note(note{Begin: &c.Summary}); err != nil {
		return err
	}
	for _, step := range []func(context.Context, *cut, *writer) error{s.copyOutput, s.copyCommits, s.copyIntake, s.copyCatalog, s.copyModules, s.copyIndependent} {
		if err := step(ctx, c, w); err != nil {
			_ = w.note(note{Failed: fmt.Sprintf("%.2000s", err)}) // the writer itself may be the cause
			return err
		}
	}
	hash := w.hash.Sum64()
	return w.note(note{End: &hash})
}

func (s *Source) copyOutput(ctx context.Context, c *cut, w *writer) error {
	if err := w.begin(outputName, 0); err != nil {
		return err
	}
	for partition, commit := range c.commits {
		queues, err := worker.CommittedSinks(ctx, commit)
		for _, q := range queues {
			// Just after a growth, a commit also has the sinks of other partitions.
			if err == nil && catalog.PartitionOf(uint64(q.ID), c.Partitions) == partition {
				err = s.Output.Export(ctx, q, w.add)
			}
		}
		if err != nil {
			return failed(ctx, outputName, err)
		}
	}
	return nil
}

func (s *Source) copyCommits(ctx context.Context, c *cut, w *writer) error {
	for partition, commit := range c.commits {
		err := w.begin(commits.StreamName(partition), 0)
		if err == nil {
			err = commit.Export(ctx, w.add)
		}
		if err != nil {
			return failed(ctx, commits.StreamName(partition), err)
		}
	}
	return nil
}

// copyIntake keeps the sequences, which commits, bundles and marks refer to.
func (s *Source) copyIntake(ctx context.Context, c *cut, w *writer) error {
	for i := range c.intake {
		err := c.intake[i].copy(ctx, w, func(data []byte) error {
			in, err := intake.Decode(s.Framer, data)
			switch {
			case err != nil: // the restored views report it, as these do
			case in.Catalog > c.catalog.last:
				return fmt.Errorf("the catalog lacks event %d", in.Catalog)
			case in.Bundle != nil && i == 0 && uint(in.Bundle.Partition) < uint(len(c.intake)-1):
				// A partition's stream must have all that was passed on, or later records would take those sequences.
				from := &c.intake[1+in.Bundle.Partition]
				from.last = max(from.last, in.Bundle.Through)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) copyCatalog(ctx context.Context, c *cut, w *writer) error {
	return c.catalog.copy(ctx, w, func([]byte) error { return nil })
}

func (s *Source) copyModules(ctx context.Context, c *cut, w *writer) error {
	if len(c.modules) == 0 {
		return nil
	}
	stream, err := s.Guard.Stream(ctx, modules.StreamName)
	if err == nil {
		err = w.begin(modules.StreamName, 0)
	}
	for i := 0; i < len(c.modules) && err == nil; i++ {
		err = binaries.Records(ctx, stream, c.modules[i].Subject, c.modules[i].Size, func(data []byte) error {
			_, err := w.add(c.modules[i].Subject, data)
			return err
		})
	}
	return failed(ctx, modules.StreamName, err)
}

func (s *Source) copyIndependent(ctx context.Context, _ *cut, w *writer) error {
	for _, name := range independent {
		whole, err := s.whole(ctx, name)
		if err == nil && whole.last > 0 {
			err = whole.copy(ctx, w, func([]byte) error { return nil })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s span) copy(ctx context.Context, w *writer, look func(data []byte) error) error {
	err := w.begin(s.name, s.after)
	for err == nil && w.sequence < s.last {
		var next streamlog.Record
		if next, err = s.stream.Next(ctx, streamlog.AnySubject, w.sequence); err == nil && next.Sequence != w.sequence+1 {
			err = fmt.Errorf("record %d is gone", w.sequence+1)
		}
		if err == nil {
			err = look(next.Data)
		}
		if err == nil {
			_, err = w.add(next.Subject, next.Data)
		}
		if err == nil {
			err = context.Cause(ctx)
		}
	}
	return failed(ctx, s.name, err)
}

func failed(ctx context.Context, stream string, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("copying the stream %s: %w; try again, and if the same record fails, look in the cloud's log for damage to its store", stream, err)
}
