package filesink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/blinklist/blinklist/internal/disk"
)

const draftPrefix = ".blinklist-draft-"

// directory writes each file as a hidden draft, and then renames it. All drafts lie in the base folder, and are locked while
// their writer lives, so that the next writer can find and remove what a crash has left.
type directory struct {
	base  string
	swept bool
}

func (d *directory) prepare(context.Context) error {
	if err := os.MkdirAll(d.base, 0o777); err != nil {
		return d.explain(err)
	}
	for above, _ := filepath.Abs(d.base); above != filepath.Dir(above); {
		above = filepath.Dir(above)
		_ = disk.OS{}.Sync(above) // one that can't be read was not made by us
	}
	if !d.swept {
		d.sweep()
		d.swept = true
	}
	return nil
}

// sweep leaves what it can't remove, as that harms no reader.
func (d *directory) sweep() {
	entries, _ := os.ReadDir(d.base)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), draftPrefix) {
			continue
		}
		if draft, err := os.OpenFile(filepath.Join(d.base, entry.Name()), os.O_WRONLY, 0); err == nil {
			if syscall.Flock(int(draft.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
				_ = os.Remove(draft.Name())
			}
			_ = draft.Close()
		}
	}
}

func (d *directory) put(_ context.Context, name string, data []byte) error {
	folder := filepath.Dir(name)
	err := os.MkdirAll(folder, 0o777)
	if _, missing := os.Stat(name); err == nil && missing != nil {
		err = d.create(name, data)
	}
	// An earlier try may have made any of these folders, or the file, and then crashed.
	for ; err == nil; folder = filepath.Dir(folder) {
		if err = (disk.OS{}).Sync(folder); folder == d.base || folder == filepath.Dir(folder) {
			break
		}
	}
	return d.explain(err)
}

func (d *directory) create(name string, data []byte) error {
	draft, err := d.newDraft()
	if err != nil {
		return err
	}
	defer func() { _ = draft.Close() }() // after the rename, as it unlocks; Sync has reported any loss
	if _, err = draft.Write(data); err == nil {
		err = draft.Sync()
	}
	if err == nil {
		err = os.Rename(draft.Name(), name)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
	}
	return err
}

func (d *directory) newDraft() (*os.File, error) {
	for {
		draft, err := os.OpenFile(filepath.Join(d.base, draftPrefix+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return nil, err
		}
		_ = syscall.Flock(int(draft.Fd()), syscall.LOCK_EX) // where there are no locks, nothing is swept either
		if _, err := os.Stat(draft.Name()); !errors.Is(err, fs.ErrNotExist) {
			return draft, nil
		}
		_ = draft.Close() // another writer swept it before it was locked
	}
}

func (d *directory) explain(err error) error {
	switch {
	case errors.Is(err, syscall.ENOTDIR), errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%w; 'path' names a folder for the sink's files, so move what is in the way, or choose another", err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w; let this process write to %s, or choose another 'path'", err, d.base)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w; make room in %s, as the sink deletes no files", err, d.base)
	case errors.Is(err, syscall.EXDEV):
		return fmt.Errorf("%w; all the folders below %s must be on its file system", err, d.base)
	}
	return err
}

func (d *directory) close() {}
