package binaries

import (
	"context"
	"errors"

	"github.com/blinklist/blinklist/internal/streamlog"
)

// ErrGone says that the stream lacks some of a binary.
var ErrGone = errors.New("a binary is gone")

// Records passes on those of a binary, in order. It needs no sequences, which a backup doesn't keep.
func Records(ctx context.Context, stream streamlog.Stream, subject string, size int, each func(data []byte) error) error {
	var after uint64
	for left := size; left > 0; left -= chunkBytes {
		record, err := stream.Next(ctx, subject, after)
		if after = record.Sequence; err == nil && after == 0 {
			err = ErrGone
		}
		if err == nil {
			err = each(record.Data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ReadAll returns a whole binary, or nil.
func (s *Store) ReadAll(ctx context.Context, subject string, size int) ([]byte, error) {
	whole := make([]byte, 0, size)
	err := Records(ctx, s.Stream, subject, size, func(data []byte) error {
		chunk, _, err := s.Framer.Read(data, chunkFormat)
		whole = append(whole, chunk...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return whole, nil
}
