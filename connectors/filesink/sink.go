package filesink

import (
	"context"
	"fmt"
	"path"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blinklist/blinklist/connectors"
)

const filesAtOnce = 8

// store is where files go.
type store interface {
	// prepare comes before the puts of each write.
	prepare(ctx context.Context) error
	// put makes a file appear whole and durably, or finds it there. Several may run at once.
	put(ctx context.Context, name string, data []byte) error
	// close lets go of connections, until the next prepare.
	close()
}

// sink makes one file for each folder that a write has rows for. It keeps no position: see nameOf.
type sink struct {
	layout     layout
	format     format
	store      store
	wait       time.Duration
	bytes      int
	maxFolders int

	mutex sync.Mutex
	// written has the files of a write that has yet to succeed. They are not put again, as a reader may have taken them.
	written map[string]bool
}

// Gather implements connectors.Gatherer.
func (s *sink) Gather() (time.Duration, int) { return s.wait, s.bytes }

func (s *sink) Write(ctx context.Context, rows []connectors.Row) ([]connectors.Refusal, error) {
	folders, rowsIn := s.divide(rows)
	if len(folders) > s.maxFolders {
		return nil, fmt.Errorf("the %d rows of one write would go to %d folders: name columns with fewer values in 'path', "+
			"or raise '%s' from %d", len(rows), len(folders), foldersOption, s.maxFolders)
	}
	if err := s.store.prepare(ctx); err != nil {
		return nil, err
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(filesAtOnce)
	for _, folder := range folders {
		group.Go(func() error { return s.writeFile(running, folder, rowsIn[folder]) })
	}
	if err := group.Wait(); err != nil {
		s.store.close()
		return nil, err
	}
	clear(s.written)
	return nil, nil
}

func (s *sink) divide(rows []connectors.Row) (folders []string, rowsIn map[string][]*connectors.Row) {
	rowsIn = map[string][]*connectors.Row{}
	for i := range rows {
		folder := s.layout.folder.Expand(rows[i].Values, escape)
		if rowsIn[folder] == nil {
			folders = append(folders, folder)
		}
		rowsIn[folder] = append(rowsIn[folder], &rows[i])
	}
	return folders, rowsIn
}

func (s *sink) writeFile(ctx context.Context, folder string, rows []*connectors.Row) error {
	name := path.Join(folder, nameOf(rows)+s.format.extension)
	s.mutex.Lock()
	done := s.written[name]
	s.mutex.Unlock()
	if done || ctx.Err() != nil {
		return ctx.Err()
	}
	data, err := s.format.encode(rows)
	if err == nil {
		err = s.store.put(ctx, name, data)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.written[name] = err == nil
	return err
}

func (s *sink) Close() error {
	s.store.close()
	return nil
}
