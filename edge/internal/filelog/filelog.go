// Package filelog is an append-only log of numbered, checksummed records in a folder of files.
// A commit is one write and one fsync, and deleting frees space even on a full disk.
//
// A file is named after its first record's number. Each record is a frame that holds
//
//	number: uvarint | further numbers that it takes: uvarint | ends a commit: bool | data
//
// A file is never written to again after a restart or an error. The next file starts at the
// first number that was not committed, and so hides any unfinished tail of the one before.
// A file that replaces others is named after its first and last numbers, and hides those between.
package filelog

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/statecodec"
)

const minRecordBytes = 15

// Unreadable ends the name of a file that was put out of the log for its I/O errors.
const Unreadable = ".unreadable"

// Config describes a log.
type Config struct {
	FS     disk.FS
	Dir    string
	Format statecodec.Format
	Framer *statecodec.Framer
	// FileBytes is the size past which a new file is started.
	FileBytes int64
	// Stop, once closed, ends any wait for an I/O error to pass.
	Stop <-chan struct{}
}

// Log serves one writer, one trimmer, one replacer and any number of readers at a time.
type Log struct {
	Config
	active          disk.File
	activeFirst     uint64
	record, encoded []byte
	// abandoned names the last file that a reader has put out of the log.
	abandoned atomic.Uint64

	mutex sync.Mutex
	files []file
	size  int64
	next  uint64
	// replaced files are deleted once the file that hides them is durable.
	replaced []file
}

// Tail is an unfinished or damaged end that Open found.
type Tail struct {
	Path  string
	Bytes int
}

// Open reads only the newest file. Numbers start at 1.
func Open(config Config) (*Log, Tail, error) {
	l := &Log{Config: config, next: 1}
	if err := l.FS.MkdirAll(l.Dir); err != nil {
		return nil, Tail{}, err
	}
	entries, err := l.FS.List(l.Dir)
	if err != nil {
		return nil, Tail{}, err
	}
	if l.adopt(entries); len(l.files) == 0 {
		return l, Tail{}, nil
	}
	newest := l.files[len(l.files)-1]
	l.next = newest.first
	// What a killed process wrote may be only in the page cache, and is about to be relied on.
	path := l.path(newest)
	if err := errors.Join(l.FS.Sync(path), l.FS.Sync(l.Dir), l.Settle()); err != nil {
		return nil, Tail{}, err
	}
	data, err := l.read(newest, 0)
	if errors.Is(err, fs.ErrNotExist) {
		// Its records can't be counted, so skip as many numbers as it had room for.
		l.next += uint64(newest.size) / minRecordBytes
		return l, Tail{}, l.roll()
	}
	tail := Tail{path, len(data)}
	for len(data) > 0 && err == nil {
		// Numbers only rise. A lower one is from a deleted file, whose blocks a power cut has left here.
		var found parsed
		if found, data, err = l.parse(data); found.endsCommit && found.Number >= l.next {
			l.next, tail.Bytes = found.Number+found.Span, len(data)
		}
	}
	return l, tail, err
}

// Next returns the number that the next record will have.
func (l *Log) Next() uint64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.next
}

// Size returns the bytes that the log takes on disk.
func (l *Log) Size() int64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.size
}

// SkipTo makes sure that numbers below next, which are known to have been used, are not used again.
// It must come before the first Append.
func (l *Log) SkipTo(next uint64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.next = max(l.next, next)
}

// Append commits records durably: after a crash, all are there or none. After an error the same
// records may be appended again.
func (l *Log) Append(records ...[]byte) error { return l.append(records, false) }

// AppendTwice commits a record and then a copy of it, with one fsync. Either counts without the
// other, so damage to one can't pass for a write that never finished.
func (l *Log) AppendTwice(record []byte) error { return l.append([][]byte{record, record}, true) }

func (l *Log) append(records [][]byte, eachCommits bool) error {
	next := l.Next()
	l.encoded = l.encoded[:0]
	for i, data := range records {
		l.record = appendRecord(l.record[:0], next+uint64(i), 1, eachCommits || i == len(records)-1, data)
		l.encoded = l.Framer.Append(l.encoded, l.Format, l.record)
	}
	if l.active == nil || l.activeFirst == l.abandoned.Load() {
		if err := l.roll(); err != nil {
			return err
		}
	}
	_, err := l.active.Write(l.encoded)
	if err == nil {
		err = l.active.Sync()
	}
	l.mutex.Lock()
	last := &l.files[len(l.files)-1]
	if err == nil {
		last.size += int64(len(l.encoded))
		l.size += int64(len(l.encoded))
		l.next += uint64(len(records))
	}
	size := last.size
	l.mutex.Unlock()
	if cap(l.encoded) > 1<<20 {
		l.record, l.encoded = nil, nil
	}
	if err != nil {
		// After a failed fsync the kernel may show pages that it will never write.
		_ = l.active.Truncate(size)
	}
	if err != nil || size >= l.FileBytes {
		l.Close()
	}
	return err
}

func appendRecord(to []byte, number, span uint64, endsCommit bool, data []byte) []byte {
	w := statecodec.Writer{Data: to}
	w.Uint(number)
	w.Uint(span - 1)
	w.Bool(endsCommit)
	return append(w.Data, data...)
}

// roll starts a new file.
func (l *Log) roll() error {
	l.Close()
	next := l.Next()
	created, err := l.FS.Create(l.path(file{first: next}))
	if err != nil {
		return err
	}
	l.mutex.Lock()
	l.setFiles(append(slices.DeleteFunc(l.files, func(f file) bool { return f.first == next }), file{first: next}))
	l.mutex.Unlock()
	l.active, l.activeFirst = created, next
	if err := l.FS.Sync(l.Dir); err != nil {
		l.Close()
		return err
	}
	return nil
}

// Close lets go of the active file. All that was committed is already durable.
func (l *Log) Close() {
	if l.active != nil {
		_ = l.active.Close()
		l.active = nil
	}
}

// Split returns the files and bytes that Trim would delete, and the bytes that it would leave.
func (l *Log) Split(below uint64) (files int, bytes, rest int64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for ; l.endsBelow(files, below); files++ {
		bytes += l.files[files].size
	}
	return files, bytes, l.size - bytes
}

// endsBelow reports whether a file holds neither the newest record nor any from a number on. The mutex is held.
func (l *Log) endsBelow(i int, number uint64) bool {
	return i+1 < len(l.files) && l.files[i+1].first <= min(number, l.next-1)
}

// Trim deletes the files that hold only records below a number. The newest record always stays.
func (l *Log) Trim(below uint64) error {
	for {
		l.mutex.Lock()
		if !l.endsBelow(0, below) {
			l.mutex.Unlock()
			return nil
		}
		oldest := l.files[0]
		l.files, l.size = l.files[1:], l.size-oldest.size
		l.mutex.Unlock()
		if err := l.remove(oldest); err != nil {
			return err
		}
	}
}
