package filelog

import (
	"cmp"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/blinklist/blinklist/internal/keyring"
	"github.com/blinklist/blinklist/statecodec"
)

// Record is one record or, if Missing is above zero, a run of them that can't be read.
type Record struct {
	Number uint64
	// Span is how many numbers it takes: one, unless it replaces other records.
	Span    uint64
	Data    []byte
	Missing uint64
	// Path is the file that should hold the missing records. It is empty if they were trimmed.
	Path string
}

type parsed struct {
	Record
	endsCommit bool
}

// parse returns the record that data starts with, or a zero one where it skips damage.
func (l *Log) parse(data []byte) (found parsed, rest []byte, err error) {
	payload, size, err := l.Framer.Read(data, l.Format)
	// The keys were checked before the log was opened. A frame under another is from a deleted file, whose blocks a power cut has left here.
	if errors.Is(err, statecodec.ErrCorrupt) || errors.Is(err, keyring.ErrKey) {
		return parsed{}, data[statecodec.SkipDamage(data):], nil
	} else if err != nil {
		return parsed{}, nil, err
	}
	r := statecodec.NewReader(payload)
	found.Number, found.Span, found.endsCommit = r.Uint(), r.Uint()+1, r.Bool()
	if r.Err() != nil || found.Number+found.Span <= found.Number {
		return parsed{}, data[size:], nil
	}
	found.Data = payload[len(payload)-r.Left():]
	return found, data[size:], nil
}

// read waits about a minute for an I/O error to pass. Then it puts the file out of the log for good,
// so that records which were reported missing never come back, and the bad block stays taken.
func (l *Log) read(f file, offset int64) ([]byte, error) {
	const longestPause = 32 * time.Second
	path := l.path(f)
	for pause := time.Second; ; pause *= 2 {
		if data, err := l.FS.Read(path, offset); !errors.Is(err, syscall.EIO) {
			return data, err
		}
		if pause > longestPause {
			l.abandoned.Store(f.first)
			return nil, cmp.Or(l.FS.Rename(path, path+Unreadable), l.FS.Sync(l.Dir), fs.ErrNotExist)
		}
		select {
		case <-time.After(pause):
		case <-l.Stop:
			return nil, syscall.EIO
		}
	}
}

// Reader walks the log's committed records, and sees those that are appended meanwhile.
// It must not be in files while they are replaced.
type Reader struct {
	log  *Log
	next uint64
	read func(f file, offset int64) ([]byte, error)

	// unread is the rest of a stretch of one file, which ends at offset and below the number limit.
	unread []byte
	file   file
	offset int64
	limit  uint64
}

// Reader returns a reader whose first record takes the given number.
func (l *Log) Reader(from uint64) *Reader { return &Reader{log: l, next: max(from, 1), read: l.read} }

// Glance returns a reader that nothing depends on. It returns an I/O error at once, and gives up no file for it.
func (l *Log) Glance(from uint64) *Reader {
	r := l.Reader(from)
	r.read = func(f file, offset int64) ([]byte, error) { return l.FS.Read(l.path(f), offset) }
	return r
}

// Next returns the next record, or false at the log's end.
func (r *Reader) Next() (Record, bool, error) {
	if r.next >= r.limit {
		if more, err := r.fill(); !more || err != nil {
			return Record{}, false, err
		}
	}
	for len(r.unread) > 0 {
		found, rest, err := r.log.parse(r.unread)
		if err != nil {
			return Record{}, false, err
		}
		if found.Number > r.next {
			return r.missing(min(found.Number, r.limit)), true, nil
		}
		if r.unread = rest; r.next < found.Number+found.Span {
			r.next = found.Number + found.Span
			return found.Record, true, nil
		}
	}
	return r.missing(r.limit), true, nil
}

func (r *Reader) missing(until uint64) Record {
	record := Record{Number: r.next, Missing: until - r.next}
	if r.file.first > 0 {
		record.Path = r.log.path(r.file)
	}
	r.next = until
	return record
}

// fill reads the stretch that holds r.next.
func (r *Reader) fill() (more bool, err error) {
	l := r.log
	l.mutex.Lock()
	following := l.holder(r.next) + 1
	holder, limit := file{}, l.next
	if following > 0 {
		holder = l.files[following-1]
	}
	if following < len(l.files) {
		limit = l.files[following].first
	}
	l.mutex.Unlock()
	if r.next >= limit {
		return false, nil
	}
	if holder.first != r.file.first || holder.last > 0 {
		r.file, r.offset = holder, 0
	}
	var data []byte
	if holder.first > 0 {
		// A file that is gone is missing records like any other damage.
		if data, err = r.read(holder, r.offset); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	r.unread, r.offset, r.limit = data[:min(int64(len(data)), max(0, holder.size-r.offset))], holder.size, limit
	return true, nil
}
