package edge

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/blinklist/blinklist/edge/internal/filelog"
	"github.com/blinklist/blinklist/internal/disk"
)

// keepAside copies a damaged file to where it can be looked at, in place of the last one of its
// kind, and says where that is.
func (g *Gateway) keepAside(path string) string {
	relative, _ := filepath.Rel(g.config.Dir, path) // path is always below Dir
	kind, _, _ := strings.Cut(relative, string(filepath.Separator))
	aside := filepath.Join(g.path(damagedDir), kind)
	data, err := g.host.Disk.Read(path, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Sprintf("the file is gone, or gave I/O errors and is now %s%s", path, filelog.Unreadable)
	}
	if err == nil {
		err = g.makeRoomAside(kind, int64(len(data)))
	}
	if err == nil {
		err = disk.Replace(g.host.Disk, aside, data)
	}
	if err != nil {
		return fmt.Sprintf("no copy of it could be kept (%v)", err)
	}
	return "a copy of the file is in " + aside
}

// makeRoomAside deletes the last copy of a kind, if a new one fits beside those of the other kinds.
func (g *Gateway) makeRoomAside(kind string, size int64) error {
	dir := g.path(damagedDir)
	if err := g.host.Disk.MkdirAll(dir); err != nil {
		return err
	}
	copies, err := g.host.Disk.List(dir)
	if err != nil {
		return err
	}
	for _, other := range copies {
		if strings.TrimSuffix(other.Name, ".new") != kind { // a crash may have left one unfinished
			size += other.Size
		}
	}
	if most := g.disk().forCopies(); size > most {
		return fmt.Errorf("%s may hold only %s of the disk budget", dir, humanize.IBytes(uint64(most)))
	}
	if err := g.host.Disk.Remove(filepath.Join(dir, kind)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// trimCopies deletes the copies that a larger disk budget had room for.
func (g *Gateway) trimCopies() {
	dir, room := g.path(damagedDir), g.disk().forCopies()
	copies, _ := g.host.Disk.List(dir) // the folder exists only after damage
	for _, kept := range copies {
		if kept.Size <= room {
			room -= kept.Size
			continue
		}
		path := filepath.Join(dir, kept.Name)
		g.log.Warn("deleting the copy of a damaged file, as the disk budget has no room for it", "path", path)
		if err := g.host.Disk.Remove(path); err != nil {
			g.log.Warn("the copy could not be deleted", "error", err)
		}
	}
}
