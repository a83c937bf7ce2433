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
	// Cluster says that several nodes use it.
	Cluster bool

	mutex   sync.Mutex
	streams map[string]*memoryStream
	servers map[string]*answering
}

// Shared implements Log.
func (m *Memory) Shared() bool { return m.Cluster }

// Serve implements Log.
func (m *Memory) Serve(address string, answer Answerer) (stop func(), err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.servers == nil {
		m.servers = map[string]*answering{}
	}
	m.servers[address] = newAnswering(answer)
	return m.servers[address].stop, nil
}

// Call implements Log.
func (m *Memory) Call(ctx context.Context, address string, request []byte) ([]byte, error) {
	if err := checkRequest(request); err != nil {
		return nil, err
	}
	m.mutex.Lock()
	server := m.servers[address]
	m.mutex.Unlock()
	answered := make(chan []byte, 1)
	started := server != nil && server.start(func(serving context.Context) {
		serving, cancel := context.WithCancel(serving)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		if answer := server.answer(serving, slices.Clone(request)); serving.Err() == nil {
			answered <- answer
		}
		close(answered)
	})
	if started {
		if answer, ok := <-answered; ok {
			return answer, nil
		}
	}
	return nil, cmp.Or(context.Cause(ctx), ErrNoAnswer)
}

// Stream implements Log.
func (m *Memory) Stream(ctx context.Context, name string) (Stream, error) {
	return m.StreamAfter(ctx, name, 0)
}

// StreamAfter implements Restorable.
func (m *Memory) StreamAfter(_ context.Context, name string, sequence uint64) (Stream, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.streams == nil {
		m.streams = map[string]*memoryStream{}
	}
	if m.streams[name] == nil {
		m.streams[name] = &memoryStream{last: map[string]Record{}, sequence: sequence}
	}
	return m.streams[name], nil
}

// Backup returns a copy of the log as it is now.
func (m *Memory) Backup() *Memory {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	backup := &Memory{Cluster: m.Cluster, streams: map[string]*memoryStream{}}
	for name, s := range m.streams {
		s.mutex.Lock()
		backup.streams[name] = &memoryStream{records: slices.Clone(s.records), last: maps.Clone(s.last), sequence: s.sequence}
		s.mutex.Unlock()
	}
	return backup
}

type memoryStream struct {
	mutex    sync.Mutex
	records  []Record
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
	s.last[subject] = Record{s.sequence, subject, slices.Clone(data)}
	s.records = append(s.records, s.last[subject])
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

// from returns the first record at or after a sequence, or the zero Record.
func (s *memoryStream) from(sequence uint64, subject string) Record {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	i, _ := slices.BinarySearchFunc(s.records, sequence, func(r Record, n uint64) int { return cmp.Compare(r.Sequence, n) })
	for _, r := range s.records[i:] {
		if subject == AnySubject || r.Subject == subject {
			return r
		}
	}
	return Record{}
}

func (s *memoryStream) Get(_ context.Context, sequence uint64) (Record, error) {
	if record := s.from(sequence, AnySubject); record.Sequence == sequence && sequence > 0 {
		return record, nil
	}
	return Record{}, fmt.Errorf("record %d is not in the stream", sequence)
}

func (s *memoryStream) Follow(ctx context.Context, after uint64, each func(Record) error) error {
	for ctx.Err() == nil {
		var next Record
		if err := s.appended.Until(ctx, func() bool { next = s.from(after+1, AnySubject); return next.Sequence > 0 }); err != nil {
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
	trims := func(of string, r Record) bool { return (subject == AnySubject || of == subject) && r.Sequence < below }
	s.records = slices.DeleteFunc(s.records, func(r Record) bool { return trims(r.Subject, r) })
	maps.DeleteFunc(s.last, trims)
	return nil
}

func (s *memoryStream) Extent(context.Context) (Extent, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	extent := Extent{First: s.sequence + 1, Last: s.sequence, Subjects: uint64(len(s.last))}
	for _, r := range s.records {
		extent.First, extent.Bytes = min(extent.First, r.Sequence), extent.Bytes+uint64(len(r.Data))
	}
	return extent, nil
}

func (s *memoryStream) Subjects(context.Context) ([]string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Sorted(maps.Keys(s.last)), nil
}
