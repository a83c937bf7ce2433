package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"
)

// readAt reads a file that this poll has found.
func (s *follower) readAt(ctx context.Context, f *followed) error {
	if unchanged(f.read, f.found) {
		if !f.warned && f.last.end < f.read.Size() && time.Since(f.since) >= unfinishedLineWait {
			f.warned = true
			s.log.Warn("a file's last line is not read until a line break ends it, outside any quotes", "file", f.at, "offset", f.last.end)
		}
		return nil
	}
	file, err := s.open(listed{f.at, f.found})
	if err != nil {
		return err
	}
	f.close()
	f.file = file
	return s.readTo(ctx, f, f.found)
}

// finish reads the rest of a file that is no longer under its name, if it is still open and has not been truncated.
func (s *follower) finish(ctx context.Context, f *followed) error {
	if f.file == nil || f.refused {
		return nil
	}
	info, err := f.file.Stat()
	if err == nil {
		err = checkMarks(f.file, f.first, f.last)
	}
	if err == nil {
		err = s.readTo(ctx, f, info)
	}
	if err != nil {
		f.close()
	}
	return err
}

// readTo reports a file's whole lines, as far as it went at some moment.
func (s *follower) readTo(ctx context.Context, f *followed, info fs.FileInfo) error {
	if f.last.end == 0 && !isText(f.file) {
		return s.refuse(f, info)
	}
	if info.Size() > f.last.end && s.lasting {
		// After a power cut, a position beyond the file's end would pass for a truncation.
		_ = f.file.Sync() // a file system that can't has nothing to write
	}
	for f.last.end < info.Size() {
		next, err := s.lines.cut(ctx, s.table, f.file, f.position, info.Size())
		if err == nil { // only now, as a truncation may have come meanwhile
			err = checkMarks(f.file, f.first, f.last)
		}
		if err != nil {
			return err
		}
		if next == f.position {
			break
		}
		f.position = next
		s.touch(f)
		s.report(s.lines.batch.Records, "")
	}
	f.read, f.since, f.warned = info, time.Now(), false
	return nil
}

func isText(file *os.File) bool {
	var buffer [8]byte
	n, err := file.ReadAt(buffer[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return true // the error shows again when the file is read for good
	}
	start := string(buffer[:n])
	for _, kind := range unreadable {
		if strings.HasPrefix(start, kind.magic) {
			return false
		}
	}
	return !strings.HasPrefix(start, "\xff\xfe") && !strings.HasPrefix(start, "\xfe\xff")
}

func (s *follower) refuse(f *followed, info fs.FileInfo) error {
	start, err := markAt(f.file, min(info.Size(), markBytes))
	if err != nil {
		return err
	}
	f.first, f.last, f.refused = start, start, true
	f.close()
	s.touch(f)
	s.report(nil, fmt.Sprintf("%s is not read: it is compressed, binary or UTF-16, and only plain text can be followed. "+
		"Unpack or convert it, or narrow 'path' to leave it out", f.name))
	return nil
}
