package confine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// processes shows the gateway's own environment, memory and open files.
const processes = "/proc"

func parseFileRule(entry string) (string, error) {
	if _, err := filepath.Match(entry, ""); err != nil || !filepath.IsAbs(entry) || strings.Contains(entry, "**") {
		return "", fmt.Errorf("write absolute paths of files or folders, which may have *, ? and [a-z], with commas between, or %s", nothing)
	}
	return entry, nil
}

// permitFile judges where a path leads. Its error has only the name that the job knows.
func (g *Guard) permitFile(name, path string) error {
	way := wayTo(resolve(path))
	if slices.Contains(way, processes) || slices.ContainsFunc(g.private, func(private string) bool { return leadsThrough(way, private) }) {
		return fmt.Errorf("no job may read %s, as it is the gateway's own; name other files", name)
	}
	if !g.files.allows(func(rule string) bool {
		rule = resolve(rule) // each time, as disks are mounted and links are changed
		return slices.ContainsFunc(way, func(step string) bool {
			matched, _ := filepath.Match(rule, step)
			return matched || rule == step
		})
	}) {
		return g.files.refusal("read " + name)
	}
	return nil
}

// leadsThrough also knows a file by its identity, which a hard link or a second mount shares.
func leadsThrough(way []string, path string) bool {
	if wanted, err := os.Stat(path); err == nil && slices.ContainsFunc(way, func(step string) bool {
		found, err := os.Stat(step)
		return err == nil && os.SameFile(found, wanted)
	}) {
		return true
	}
	return slices.Contains(way, resolve(path))
}

// wayTo returns a path and all the folders above it.
func wayTo(path string) (way []string) {
	for way = append(way, path); path != filepath.Dir(path); way = append(way, path) {
		path = filepath.Dir(path)
	}
	return way
}

// resolve returns an absolute path with no links in the part of it that exists. It must not be cleaned
// first, as a .. after a link leads to the parent of the link's target.
func resolve(path string) string {
	if !filepath.IsAbs(path) {
		here, _ := os.Getwd() // without one, no relative path can be opened
		path = here + "/" + path
	}
	for known := path; ; {
		if resolved, err := filepath.EvalSymlinks(cmp.Or(known, "/")); err == nil || known == "" {
			return filepath.Join(resolved, path[len(known):])
		}
		known = known[:strings.LastIndexByte(known, '/')]
	}
}

// Open implements connectors.Guard.
func (g *Guard) Open(path string) (*os.File, error) {
	if err := g.permitFile(path, path); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0) // a pipe must not hold it up
	if err != nil {
		return nil, err
	}
	if err := g.permitOpened(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// permitOpened looks again, as a link may have been changed since the first look.
func (g *Guard) permitOpened(file *os.File) error {
	name := file.Name()
	opened, err := file.Stat()
	if err != nil {
		return err
	}
	if !opened.Mode().IsRegular() {
		return fmt.Errorf("%s is a folder, a pipe or a device, and jobs read only regular files", name)
	}
	if runtime.GOOS == "linux" {
		if path, err := os.Readlink(fmt.Sprintf("%s/self/fd/%d", processes, file.Fd())); err == nil {
			return g.permitFile(name, strings.TrimSuffix(path, " (deleted)"))
		}
	}
	path := resolve(name)
	if found, err := os.Lstat(path); err != nil || !os.SameFile(found, opened) {
		return fmt.Errorf("%s was replaced while it was opened: %w", name, os.ErrNotExist)
	}
	return g.permitFile(name, path)
}
