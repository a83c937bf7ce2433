package backup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/commits"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wake"
)

// growthPatience is how long new partitions may take to get their first commits.
const growthPatience = 5 * time.Minute

var errGrowing = errors.New("the partitions are still growing; try again once `blinklist cluster status` shows that all tasks run")

// cut says which records a backup has. There is no snapshot of all streams, so each is looked at after those
// whose records rest on its own. The result is a state that the cloud could have crashed in.
type cut struct {
	Summary
	commits []*commits.Store
	// intake has the main stream, and then any partitions'.
	intake  []span
	catalog span
	// modules are those that the catalog then lists.
	modules []catalog.Module
}

// span is a stream's records with after < sequence <= last.
type span struct {
	name        string
	stream      streamlog.Stream
	after, last uint64
}

func (s *Source) awaitCut(ctx context.Context) (*cut, error) {
	for began := time.Now(); ; {
		c, err := s.cut(ctx)
		if !errors.Is(err, errGrowing) || time.Since(began) > growthPatience || !wake.After(ctx, time.Second) {
			return c, err
		}
	}
}

func (s *Source) cut(ctx context.Context) (*cut, error) {
	if err := s.Catalog.CatchUp(ctx); err != nil {
		return nil, err
	}
	partitions := s.Catalog.Partitions()
	c := &cut{Summary: Summary{Made: s.Now().UTC(), Release: s.Release, Partitions: partitions}, commits: make([]*commits.Store, partitions)}
	// The starts come first. Any later trim then shows as a missing record, and no earlier one has taken what the rest needs.
	for partition := intake.Main; partition == intake.Main || partitions > 1 && partition < partitions; partition++ {
		whole, err := s.whole(ctx, intake.StreamName(partition))
		if err != nil {
			return nil, err
		}
		c.intake = append(c.intake, whole)
	}
	// A partition's first commit follows that of the one that it came from, which must not replay what both then have.
	for partition := range slices.Backward(c.commits) {
		commit, err := commits.Open(ctx, s.Guard, partition, s.Framer)
		if err != nil {
			return nil, err
		}
		if c.commits[partition] = commit; partition > 0 && !commit.Exists() {
			return nil, errGrowing
		}
	}
	// The main stream ends last. A lane comes to a partition only once it has left its old one and that is in the main
	// stream, so no lane is cut after its move in one stream and before it in another.
	for i := range slices.Backward(c.intake) {
		extent, err := c.intake[i].stream.Extent(ctx)
		if err != nil {
			return nil, err
		}
		c.intake[i].last = extent.Last
	}
	for _, commit := range c.commits {
		if main := c.intake[0]; commit.Input() < main.after || commit.Input() > main.last {
			return nil, errors.New("a commit does not fit the intake stream; try again once every JetStream server is in touch with the others")
		}
	}
	return c, s.cutCatalog(ctx, c)
}

func (s *Source) cutCatalog(ctx context.Context, c *cut) (err error) {
	c.catalog.name = catalogName
	if c.catalog.stream, err = s.Guard.Stream(ctx, catalogName); err == nil {
		err = s.Catalog.CatchUp(ctx)
	}
	s.Catalog.Read(func(fleet *catalog.State) {
		c.modules = fleet.ListModules()
		if c.catalog.last, c.Gateways, c.Jobs = fleet.Sequence, len(fleet.Named), len(fleet.Jobs); err == nil && fleet.Partitions != c.Partitions {
			err = errGrowing
		}
	})
	return err
}

func (s *Source) whole(ctx context.Context, name string) (span, error) {
	stream, err := s.Guard.Stream(ctx, name)
	if err != nil {
		return span{}, err
	}
	extent, err := stream.Extent(ctx)
	return span{name, stream, extent.First - 1, extent.Last}, err
}
