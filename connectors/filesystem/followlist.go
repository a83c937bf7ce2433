package filesystem

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// listed is a regular file, as it was when it was looked at.
type listed struct {
	path string
	fs.FileInfo
}

// listFollowed returns the files that a path names, oldest first, and those that it could find even with
// an error. A file may be absent, as it is during a rotation, but its folder may not.
func listFollowed(path string) ([]listed, error) {
	var l listing
	info, err := os.Stat(path)
	switch wild := strings.IndexAny(path, "*?["); {
	case err == nil && !info.IsDir() && !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is a pipe or a device, and only regular files can be followed", path)
	case err != nil && wild >= 0:
		matches, _ := filepath.Glob(path) // the pattern has been checked
		for _, match := range matches {
			if hidden(match) <= hidden(path) {
				l.add(match, true)
			}
		}
		path = path[:wild+1]
	default:
		l.add(path, true)
	}
	if len(l.files) == 0 && l.err == nil {
		if _, err := os.ReadDir(filepath.Dir(path)); err != nil {
			return nil, fmt.Errorf("%w; make that folder, or set 'path' to where the files will be", err)
		}
	}
	return l.byAge(), l.err
}

// listSiblings returns the files of one folder, oldest first.
func listSiblings(folder string) []listed {
	var l listing
	l.addEntries(folder, false)
	return l.byAge()
}

type listing struct {
	files []listed
	err   error
}

func (l *listing) add(path string, deep bool) {
	switch info, err := os.Stat(path); {
	case err != nil:
		l.note(err)
	case info.Mode().IsRegular():
		l.files = append(l.files, listed{path, info})
	case info.IsDir() && deep:
		l.addEntries(path, deep)
	}
}

// addEntries follows no link to a folder, which may lead in a circle.
func (l *listing) addEntries(folder string, deep bool) {
	entries, err := os.ReadDir(folder)
	l.note(err)
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") && name != "lost+found" {
			l.add(filepath.Join(folder, name), deep && entry.IsDir())
		}
	}
}

func (l *listing) note(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.err = cmp.Or(l.err, unreadableFile(err))
	}
}

func (l *listing) byAge() []listed {
	slices.SortStableFunc(l.files, func(a, b listed) int { return a.ModTime().Compare(b.ModTime()) })
	return l.files
}

func unreadableFile(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; let this process's user read it, or narrow 'path'", err)
	}
	return err
}

// namedAfter reports whether path is original, or is named as its rotated copies are: app.log.1 or app-1.log for app.log.
func namedAfter(path, original string) bool {
	rest, found := strings.CutPrefix(path, strings.TrimSuffix(original, filepath.Ext(original)))
	return path == original || found && strings.IndexAny(rest, "._-") == 0 && !strings.ContainsRune(rest, filepath.Separator)
}
