package streamlog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/blinklist/blinklist/internal/wake"
)

// Memory is a Log for simulations. Its zero value is empty.
type Memory struct {
	mutex   sync.Mutex
	streams map[string]*memoryStream
}

// Stream implements Log.
func (m *Memory) Stream(_ context.Context, name string) (Stream, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.streams == nil {
		m.streams = map[string]*memoryStream{}
	}
	if m.streams[name] == nil {
		m.streams[name] = &memoryStream{last: map[string]Record{}}
	}
	return m.streams[name], nil
}

// Backup returns a copy of the log as it is now.
func (m *Memory) Backup() *Memory {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	backup := &Memory{streams: map[string]*memoryStream{}}
	for name, s := range m.streams {
		s.mutex.Lock()
		backup.streams[name] = &memoryStream{records: slices.Clone(s.records), last: maps.Clone(s.last), sequence: s.sequence}
		s.mutex.Unlock()
	}
	return backup
}

type memoryRecord struct {
	Record
	subject string
}

type memoryStream struct {
	mutex    sync.Mutex
	records  []memoryRecord
	last     map[string]Record
	sequence uint64
	appended wake.Signal
}

func (s *memoryStream) Append(ctx context.Context, subject string, data []byte, after uint64) (uint64, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if after != Anywhere && after != s.last[subject].Sequence {
		return 0, ErrConflict
	}
	s.sequence++
	s.last[subject] = Record{s.sequence, slices.Clone(data)}
	s.records = append(s.records, memoryRecord{s.last[subject], subject})
	s.appended.Raise()
	return s.sequence, nil
}

func (s *memoryStream) Last(_ context.Context, subject string) (Record, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.last[subject], nil
}

func (s *memoryStream) Next(_ context.Context, subject string, after uint64) (Record, error) {
	return s.from(after+1, subject), nil
}

// from returns the first record at or after a sequence, or the zero Record. An empty subject stands for any.
func (s *memoryStream) from(sequence uint64, subject string) Record {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	i, _ := slices.BinarySearchFunc(s.records, sequence, func(r memoryRecord, n uint64) int { return cmp.Compare(r.Sequence, n) })
	for _, r := range s.records[i:] {
		if subject == "" || r.subject == subject {
			return r.Record
		}
	}
	return Record{}
}

func (s *memoryStream) Get(_ context.Context, sequence uint64) (Record, error) {
	if record := s.from(sequence, ""); record.Sequence == sequence {
		return record, nil
	}
	return Record{}, fmt.Errorf("record %d is not in the stream", sequence)
}

func (s *memoryStream) Follow(ctx context.Context, after uint64, each func(Record) error) error {
	for ctx.Err() == nil {
		var next Record
		if err := s.appended.Until(ctx, func() bool { next = s.from(after+1, ""); return next.Sequence > 0 }); err != nil {
			return err
		}
		if err := each(next); err != nil {
			return err
		}
		after = next.Sequence
	}
	return ctx.Err()
}

func (s *memoryStream) Trim(_ context.Context, subject string, below uint64) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.records = slices.DeleteFunc(s.records, func(r memoryRecord) bool { return r.subject == subject && r.Sequence < below })
	if s.last[subject].Sequence < below {
		delete(s.last, subject)
	}
	return nil
}
