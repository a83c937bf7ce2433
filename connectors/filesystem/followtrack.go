package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/blinklist/blinklist/connectors"
)

const (
	maxFollowedFiles = 4096
	// copyWait is how long a rotation may take from copying a file to truncating it.
	copyWait = time.Minute
	// goneWait is how long a file's position is kept, in case it comes back.
	goneWait = time.Hour
)

// errChanged says that a file is not, or no longer, the one that was expected.
var errChanged = errors.New("a file changed while it was read")

// identity tells files apart at one moment.
type identity struct{ device, inode uint64 }

func (s *follower) open(l listed) (*os.File, error) {
	file, err := s.means.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errChanged
	} else if err != nil {
		return nil, unreadableFile(err)
	}
	if info, err := file.Stat(); err != nil || !os.SameFile(info, l.FileInfo) {
		_ = file.Close() // nothing was written
		return nil, cmp.Or(err, errChanged)
	}
	return file, nil
}

func (s *follower) markOf(l listed, end int64) (mark, error) {
	if end == 0 {
		return mark{}, nil
	}
	file, err := s.open(l)
	if err != nil {
		return mark{}, err
	}
	defer func() { _ = file.Close() }() // nothing was written
	return markAt(file, end)
}

// search is one poll's matching of positions to files.
type search struct {
	*follower
	claimed map[identity]bool
	trouble error
}

func (s *search) holds(l listed, marks ...mark) bool {
	for _, m := range marks {
		now, err := s.markOf(l, m.end)
		if err != nil && !errors.Is(err, errChanged) {
			s.trouble = cmp.Or(s.trouble, err)
		}
		if err != nil || now != m {
			return false
		}
	}
	return true
}

func (s *search) claim(f *followed, l listed) {
	if f.at != l.path || f.inode != l.identity().inode {
		f.at, f.inode = l.path, l.identity().inode
		s.touch(f)
	}
	f.found, f.size, s.claimed[l.identity()] = l.FileInfo, l.Size(), true
}

// locate finds each known file, wherever a rotation has put its lines, and returns the others of found.
func (s *follower) locate(ctx context.Context, found []listed) ([]listed, error) {
	search := search{follower: s, claimed: map[identity]bool{}}
	var lost []*followed
	for _, f := range s.files {
		if f.found = nil; !search.staysPut(f) {
			lost = append(lost, f)
		}
	}
	taken := func(l listed) bool { return search.claimed[l.identity()] }
	candidates, folders := slices.DeleteFunc(slices.Clone(found), taken), map[string]bool{}
	matched := len(candidates)
	for _, f := range lost {
		if folder := filepath.Dir(f.at); f.at != "" && !folders[folder] {
			candidates, folders[folder] = append(candidates, listSiblings(folder)...), true
		}
		if err := s.finish(ctx, f); !errors.Is(err, errChanged) {
			search.trouble = cmp.Or(search.trouble, err)
		}
	}
	for _, fits := range []func(*followed, listed) bool{search.isRenamed, search.isCopy, search.isShortCopy} {
		lost = slices.DeleteFunc(lost, func(f *followed) bool {
			for i, l := range slices.Backward(candidates) {
				if (f.at != "" || i < matched) && !taken(l) && fits(f, l) {
					search.claim(f, l)
					return true
				}
			}
			return false
		})
	}
	for _, f := range lost {
		if f.at != "" && search.trouble == nil {
			s.giveUp(f)
		}
	}
	return slices.DeleteFunc(candidates[:matched], taken), search.trouble
}

func (s *search) staysPut(f *followed) bool {
	info, err := os.Stat(f.at)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			s.trouble = cmp.Or(s.trouble, unreadableFile(err))
		}
		return false
	}
	l := listed{f.at, info}
	stays := !s.claimed[l.identity()] && (unchanged(f.read, info) || l.identity().inode == f.inode && s.holds(l, f.first, f.last))
	if stays {
		s.claim(f, l)
	}
	return stays
}

func unchanged(before, now fs.FileInfo) bool {
	return before != nil && os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

func (s *search) isRenamed(f *followed, l listed) bool {
	return l.identity().inode == f.inode && (f.first.end > 0 || namedAfter(l.path, f.name)) && s.holds(l, f.first, f.last)
}

func (s *search) isCopy(f *followed, l listed) bool {
	return (l.path == f.at || f.first.end > 0 && namedAfter(l.path, f.name)) && s.holds(l, f.first, f.last)
}

// isShortCopy finds the copy of a file that was read further before it was truncated, and moves to its end.
func (s *search) isShortCopy(f *followed, l listed) bool {
	if f.at == "" || f.first.end == 0 || l.path == f.at || l.Size() >= f.last.end || !namedAfter(l.path, f.name) || !s.holds(l, f.first) {
		return false
	}
	end, err := s.markOf(l, l.Size())
	if err == nil {
		f.last, f.read = end, nil
	}
	return err == nil
}

// giveUp takes a file for gone, and tells of the lines that may have gone with it.
func (s *follower) giveUp(f *followed) {
	_, err := os.Stat(f.at)
	replaced, gap := err == nil, ""
	switch finished := f.file != nil; {
	case f.refused:
	case replaced && !finished && f.at == f.name && f.last.end > 0:
		gap = fmt.Sprintf("%s was truncated or replaced, and is read from its start; any lines that it had after byte %d are missing. "+
			"Only append to it, and keep the last rotated file beside it, uncompressed", f.name, f.last.end)
	case f.size > f.last.end && (f.read == nil || f.size > f.read.Size()):
		gap = fmt.Sprintf("%s went before its last %d bytes were read; keep files for longer", f.name, f.size-f.last.end)
	case f.read != nil && f.read.Size() > f.last.end:
		gap = fmt.Sprintf("%s is gone, and its last %d bytes were not read, as no line break ended them", f.name, f.read.Size()-f.last.end)
	}
	f.close()
	if f.at, f.read, f.since = "", nil, time.Now(); replaced {
		s.drop(f)
	} else {
		s.touch(f)
	}
	s.report(nil, gap)
}

func (s *follower) dropGone() {
	for _, f := range slices.Clone(s.files) {
		if f.at == "" && (time.Since(f.since) >= goneWait || len(s.files) > maxFollowedFiles) {
			s.drop(f)
		}
	}
}

// admit starts on new files, oldest first.
func (s *follower) admit(fresh []listed) error {
	search, known, live := search{follower: s, claimed: map[identity]bool{}}, len(s.files), 0
	for _, f := range s.files {
		live += min(len(f.at), 1)
	}
	slices.SortStableFunc(fresh, func(a, b listed) int { return len(a.path) - len(b.path) }) // an original before its copy
	copies := map[string]time.Time{}
	var forbidden error
	for _, l := range fresh {
		if search.claimed[l.identity()] {
			continue
		}
		if err := s.means.Permit(connectors.IsFile(l.path)); err != nil {
			forbidden = cmp.Or(forbidden, err)
			continue
		}
		if slices.ContainsFunc(s.files, func(f *followed) bool { return search.mayBecomeCopy(f, l) }) {
			if copies[l.path] = cmp.Or(s.copies[l.path], time.Now()); time.Since(copies[l.path]) < copyWait {
				continue
			}
		}
		if live++; live > maxFollowedFiles {
			search.trouble = fmt.Errorf("%s has more than %d files, and the others wait; delete those that have been read", s.path, maxFollowedFiles)
			break
		}
		f := &followed{position: position{name: l.path}, size: l.Size()}
		s.files, f.at, f.inode, f.found, search.claimed[l.identity()] = append(s.files, f), l.path, l.identity().inode, l.FileInfo, true
	}
	s.copies = copies
	slices.SortStableFunc(s.files[known:], func(a, b *followed) int { return a.found.ModTime().Compare(b.found.ModTime()) })
	for _, f := range s.files[known:] {
		s.lastID++
		f.id = s.lastID
		s.touch(f)
	}
	return cmp.Or(search.trouble, forbidden)
}

// mayBecomeCopy reports whether l looks like a rotation's copy of a file that has yet to be truncated.
// The mark is tried last: if the truncation has just come, the copy is whole by then.
func (s *search) mayBecomeCopy(f *followed, l listed) bool {
	if f.found == nil || f.refused || !namedAfter(l.path, f.at) {
		return false
	}
	shared, err := s.markOf(listed{f.at, f.found}, min(l.Size(), f.found.Size()))
	return err == nil && f.found.Size() > 0 && s.holds(l, shared) || f.first.end > 0 && s.holds(l, f.first)
}
