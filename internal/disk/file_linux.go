package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

const blockBytes, maxAheadBytes = 4 << 10, 128 << 10

// growingFile reserves blocks ahead of small appends. Each time that a file system allocates, it
// rewrites several blocks of its own, which wears a card more than a slow stream's data does.
// A reservation changes neither the size nor the content, and a failure only costs that wear.
type growingFile struct {
	*os.File
	written, reserved int64
}

func forAppending(file *os.File) File { return &growingFile{File: file} }

func (f *growingFile) Write(data []byte) (int, error) {
	// A crash leaves the reservation in place, so it keeps within the eighth that the disk budget spares.
	ahead := min(f.written/8, maxAheadBytes)
	if f.written += int64(len(data)); f.written > f.reserved && len(data) < blockBytes && ahead > blockBytes {
		f.reserved = f.written + ahead
		_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, f.written-int64(len(data)), int64(len(data))+ahead)
	}
	return f.File.Write(data)
}

func (f *growingFile) Truncate(size int64) error {
	f.written, f.reserved = size, 0
	return f.File.Truncate(size)
}

func (f *growingFile) Close() error {
	if info, err := f.Stat(); err == nil && f.reserved > info.Size() {
		_ = f.Truncate(info.Size())
	}
	return f.File.Close()
}
