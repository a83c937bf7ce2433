// Package disk is the gateway's view of its files: the real ones, or a stand-in in memory that can
// lose power and fill up.
package disk

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// FS is a file system. A new name, a rename or a removal is durable once its folder is synced.
type FS interface {
	MkdirAll(dir string) error
	// List returns a folder's files in the order of their names.
	List(dir string) ([]Entry, error)
	// Read returns a file's bytes from offset on.
	Read(path string, offset int64) ([]byte, error)
	// Create makes an empty file, in place of any other of that name.
	Create(path string) (File, error)
	// Sync makes a file or a folder durable.
	Sync(path string) error
	Rename(from, to string) error
	Remove(path string) error
	// Lock keeps other processes out of a folder until the result is closed.
	Lock(dir string) (io.Closer, error)
}

// Entry is a file in a folder.
type Entry struct {
	Name string
	Size int64
}

// File is open for appending.
type File interface {
	io.WriteCloser
	Sync() error
	Truncate(size int64) error
}

// Replace writes a whole file, such that a power cut leaves either the old one or the new.
func Replace(fs FS, path string, data []byte) error {
	return ReplaceWith(fs, path, func(to io.Writer) error {
		_, err := to.Write(data)
		return err
	})
}

// ReplaceWith is Replace for a file that is too large to hold.
func ReplaceWith(fs FS, path string, write func(io.Writer) error) error {
	file, err := fs.Create(path + ".new")
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := fs.Rename(path+".new", path); err != nil {
		return err
	}
	return fs.Sync(filepath.Dir(path))
}

// OS is the real file system. What it creates is for its owner only.
type OS struct{}

// MkdirAll implements FS.
func (o OS) MkdirAll(dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return o.Sync(filepath.Dir(filepath.Clean(dir)))
}

// List implements FS.
func (OS) List(dir string) ([]Entry, error) {
	found, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, entry := range found {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			entries = append(entries, Entry{entry.Name(), info.Size()})
		}
	}
	return entries, nil
}

// Read implements FS.
func (OS) Read(path string, offset int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, max(0, info.Size()-offset))
	n, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// Create implements FS.
func (OS) Create(path string) (File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	return forAppending(file), nil
}

// Sync implements FS.
func (OS) Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Rename implements FS.
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements FS.
func (OS) Remove(path string) error { return os.Remove(path) }

// Lock implements FS. It locks the folder itself, which needs no free space.
func (OS) Lock(dir string) (io.Closer, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("%s is in use by another process; stop it, or choose another --data folder (%w)", dir, err)
	}
	return file, nil
}
