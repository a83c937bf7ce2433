package filelog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/internal/disk"
)

// unfinishedName is that of a replacing file until it is whole.
const unfinishedName = "replacement.new"

type file struct {
	first uint64
	last  uint64 // zero unless it replaces other files
	size  int64  // of its committed part, for the active file
}

func (l *Log) path(f file) string {
	if f.last > 0 {
		return filepath.Join(l.Dir, fmt.Sprintf("%020d-%020d.log", f.first, f.last))
	}
	return filepath.Join(l.Dir, fmt.Sprintf("%020d.log", f.first))
}

// adopt sorts a folder's files into those that count and those that have been replaced.
func (l *Log) adopt(entries []disk.Entry) {
	var found, shown []file
	for _, entry := range entries {
		if entry.Name == unfinishedName {
			_ = l.FS.Remove(filepath.Join(l.Dir, entry.Name)) // it only takes space
		}
		name, isLog := strings.CutSuffix(entry.Name, ".log")
		from, to, _ := strings.Cut(name, "-")
		if first, err := strconv.ParseUint(from, 10, 64); isLog && err == nil {
			last, _ := strconv.ParseUint(to, 10, 64)
			found = append(found, file{first, last, entry.Size})
		}
	}
	slices.SortFunc(found, func(a, b file) int { return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.last, a.last)) })
	for _, f := range found {
		if len(shown) > 0 && f.first <= shown[len(shown)-1].last {
			l.replaced = append(l.replaced, f)
		} else {
			shown = append(shown, f)
		}
	}
	l.setFiles(shown)
}

func (l *Log) setFiles(files []file) {
	l.files, l.size = files, 0
	for _, f := range files {
		l.size += f.size
	}
}

func (l *Log) remove(f file) error {
	if err := l.FS.Remove(l.path(f)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Extent is a file, which holds the records with First <= number < Next.
type Extent struct {
	First, Next uint64
	Bytes       int64
}

// Extents returns the files, oldest first. The last may still grow.
func (l *Log) Extents() []Extent {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	extents := make([]Extent, len(l.files))
	for i, f := range l.files {
		if extents[i] = (Extent{f.first, l.next, f.size}); i > 0 {
			extents[i-1].Next = f.first
		}
	}
	return extents
}

// holder returns the index of the file that should hold a number, or -1. The mutex is held.
func (l *Log) holder(number uint64) int {
	i, found := slices.BinarySearchFunc(l.files, number, func(f file, n uint64) int { return cmp.Compare(f.first, n) })
	if found {
		return i
	}
	return i - 1
}

// First returns the number of the oldest record, or Next if there is none.
func (l *Log) First() uint64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.files) == 0 {
		return l.next
	}
	return l.files[0].first
}

// SizeFrom returns about the bytes of the records from a number on. It takes those of one file to be alike.
func (l *Log) SizeFrom(number uint64) int64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	size := l.size
	for i := 0; i < len(l.files) && l.files[i].first < number; i++ {
		f, next := l.files[i], l.next
		if i+1 < len(l.files) {
			next = l.files[i+1].first
		}
		size -= int64(float64(f.size) * min(1, float64(number-f.first)/float64(max(1, next-f.first))))
	}
	return size
}

// FileEnd returns the first number that is neither in a record's file nor before it.
func (l *Log) FileEnd(number uint64) uint64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if following := l.holder(number) + 1; following < len(l.files) {
		return l.files[following].first
	}
	return l.next
}

// Replace puts records in the place of whole files, which hold the numbers from first to below
// next and don't include the newest. The last record takes the numbers that are left over.
// After a crash the log has either the old records or the new. Which, is certain only once Replace
// or a later Settle has returned nil.
func (l *Log) Replace(first, next uint64, records [][]byte) error {
	if len(records) == 0 || uint64(len(records)) > next-first {
		return fmt.Errorf("%d records can't take the numbers %d to %d", len(records), first, next-1)
	}
	if err := l.Settle(); err != nil {
		return err
	}
	var encoded []byte
	for i, data := range records {
		number, span, last := first+uint64(i), uint64(1), i == len(records)-1
		if last {
			span = next - number
		}
		encoded = l.Framer.Append(encoded, l.Format, appendRecord(nil, number, span, last, data))
	}
	made, unfinished := file{first, next - 1, int64(len(encoded))}, filepath.Join(l.Dir, unfinishedName)
	created, err := l.FS.Create(unfinished)
	if err != nil {
		return err
	}
	_, err = created.Write(encoded)
	if err = errors.Join(err, created.Sync(), created.Close()); err == nil {
		err = l.FS.Rename(unfinished, l.path(made))
	}
	if err != nil {
		_ = l.FS.Remove(unfinished)
		return err
	}
	l.mutex.Lock()
	from, to := l.holder(first), l.holder(next)
	l.replaced = slices.Clone(l.files[from:to])
	l.setFiles(slices.Replace(l.files, from, to, made))
	l.mutex.Unlock()
	return l.Settle()
}

// Settle finishes a Replace that failed or was interrupted. It must not run beside one.
func (l *Log) Settle() error {
	if len(l.replaced) == 0 {
		return nil
	}
	if err := l.FS.Sync(l.Dir); err != nil {
		return err
	}
	for _, old := range l.replaced {
		l.mutex.Lock()
		overwritten := slices.ContainsFunc(l.files, func(f file) bool { return f.first == old.first && f.last == old.last })
		l.mutex.Unlock()
		if !overwritten {
			_ = l.remove(old) // it is hidden, and the next Open tries again
		}
	}
	_ = l.FS.Sync(l.Dir) // or a power cut could bring them back after the file that hides them is trimmed
	l.replaced = nil
	return nil
}

// Clear deletes every record, durably. It needs no free space.
func (l *Log) Clear() error {
	l.Close()
	l.mutex.Lock()
	files := slices.Clone(l.files)
	l.mutex.Unlock()
	for _, f := range files {
		if err := l.remove(f); err != nil {
			return err
		}
	}
	l.mutex.Lock()
	l.setFiles(nil)
	l.mutex.Unlock()
	return l.FS.Sync(l.Dir)
}
