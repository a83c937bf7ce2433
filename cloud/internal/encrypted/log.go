// Package encrypted is the one place where the cloud's log is encrypted. Above it nothing knows of keys, and below it,
// in NATS, there are only streams, subjects and sizes to see.
package encrypted

import (
	"context"
	"errors"
	"fmt"

	"github.com/blinklist/blinklist/internal/keyring"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

// wrapperFormat holds a record, a call or an answer, which is a frame itself.
var wrapperFormat = statecodec.Format{Kind: 'e', Version: 1, MaxBytes: 1 << 30, Plain: true}

// Wrap returns data as it is stored. That is data itself if that is empty, or if there is no current key.
func Wrap(framer *statecodec.Framer, data []byte) []byte {
	if len(data) == 0 || framer.Keys().Current() == keyring.None {
		return data
	}
	return framer.Append(make([]byte, 0, len(data)+2*keyring.Overhead), wrapperFormat, data)
}

// Unwrap undoes Wrap. It passes damage on, for whoever reads the data to find as it would without encryption.
func Unwrap(framer *statecodec.Framer, stored []byte) ([]byte, error) {
	if !wrapperFormat.Starts(stored) {
		lacking := framer.Keys().Require(keyring.None)
		if lacking == nil {
			return stored, nil
		}
		if _, _, damage := statecodec.KeyOf(stored); damage != nil {
			return stored, nil
		}
		return nil, lacking // or anybody who can write to the store could make themselves an admin
	}
	data, _, err := framer.Read(stored, wrapperFormat)
	if errors.Is(err, statecodec.ErrCorrupt) {
		return stored, nil
	}
	return data, err
}

// Log wraps all that it is given, and unwraps all that it returns.
type Log struct {
	streamlog.Log
	// Framer is one for what is at rest.
	Framer *statecodec.Framer
	// Stop is told of a record that this node can't open. The node must not go on, or it might take that for lost.
	Stop func(error)
}

// Stream implements streamlog.Log.
func (l *Log) Stream(ctx context.Context, name string) (streamlog.Stream, error) {
	plain, err := l.Log.Stream(ctx, name)
	return &stream{plain, name, l}, err
}

// Serve implements streamlog.Log. A call that can't be opened gets an empty answer.
func (l *Log) Serve(address string, answer streamlog.Answerer) (stop func(), err error) {
	return l.Log.Serve(address, func(ctx context.Context, request []byte) []byte {
		request, err := Unwrap(l.Framer, request)
		if err != nil {
			return nil
		}
		return Wrap(l.Framer, answer(ctx, request))
	})
}

// Call implements streamlog.Log.
func (l *Log) Call(ctx context.Context, address string, request []byte) ([]byte, error) {
	answer, err := l.Log.Call(ctx, address, Wrap(l.Framer, request))
	if err != nil {
		return nil, err
	} else if len(answer) == 0 {
		return nil, fmt.Errorf("%w: its key file lacks %s, which this node writes with", keyring.ErrKey, l.Framer.Keys().Current())
	}
	return Unwrap(l.Framer, answer)
}

type stream struct {
	streamlog.Stream
	name string
	log  *Log
}

func (s *stream) open(record streamlog.Record, err error) (streamlog.Record, error) {
	if err != nil {
		return record, err
	}
	if record.Data, err = Unwrap(s.log.Framer, record.Data); err != nil {
		err = fmt.Errorf("record %d of the stream %s: %w", record.Sequence, s.name, err)
		s.log.Stop(err)
		return streamlog.Record{}, err
	}
	return record, nil
}

func (s *stream) Append(ctx context.Context, subject string, data []byte, after uint64) (uint64, error) {
	return s.Stream.Append(ctx, subject, Wrap(s.log.Framer, data), after)
}

func (s *stream) Last(ctx context.Context, subject string) (streamlog.Record, error) {
	return s.open(s.Stream.Last(ctx, subject))
}

func (s *stream) Next(ctx context.Context, subject string, after uint64) (streamlog.Record, error) {
	return s.open(s.Stream.Next(ctx, subject, after))
}

func (s *stream) Get(ctx context.Context, sequence uint64) (streamlog.Record, error) {
	return s.open(s.Stream.Get(ctx, sequence))
}

func (s *stream) Follow(ctx context.Context, after uint64, each func(streamlog.Record) error) error {
	return s.Stream.Follow(ctx, after, func(record streamlog.Record) error {
		record, err := s.open(record, nil)
		if err != nil {
			return err
		}
		return each(record)
	})
}
