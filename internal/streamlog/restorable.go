package streamlog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// Restorable is a Log with what a restore needs, and a running cloud does not.
type Restorable interface {
	Log
	// Names lists the streams, in order.
	Names(ctx context.Context) ([]string, error)
	// Remove deletes a stream, if it is there.
	Remove(ctx context.Context, name string) error
	// StreamAfter is Stream, but one that it makes numbers its records from after a sequence.
	StreamAfter(ctx context.Context, name string, sequence uint64) (Stream, error)
}

// Names implements Restorable. One answer has room for far more streams than a cloud makes.
func (j *JetStream) Names(ctx context.Context) (names []string, err error) {
	type list struct{ Streams []string }
	answer, err := persist(ctx, j, quickly, func(ctx context.Context) (list, error) {
		return ask[list](ctx, j, "STREAM.NAMES", server.JSApiStreamNamesRequest{Subject: "blinklist.>"})
	})
	if err != nil {
		return nil, fmt.Errorf("listing the JetStream streams: %w", err)
	}
	for _, name := range answer.Streams {
		if name, ours := strings.CutPrefix(name, namePrefix); ours {
			names = append(names, strings.ToLower(name))
		}
	}
	slices.Sort(names)
	return names, nil
}

// Remove implements Restorable.
func (j *JetStream) Remove(ctx context.Context, name string) error {
	s := &natsStream{log: j, name: namePrefix + strings.ToUpper(name)}
	j.opened.Delete(s.name)
	_, err := persist(ctx, j, slowly, func(ctx context.Context) (struct{}, error) {
		_, err := ask[struct{}](ctx, j, "STREAM.DELETE."+s.name, nil)
		if refused(err, server.JSStreamNotFoundErr) {
			err = nil
		}
		return struct{}{}, err
	})
	return s.failed("deleting", err)
}

// Names implements Restorable.
func (m *Memory) Names(context.Context) ([]string, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.Sorted(maps.Keys(m.streams)), nil
}

// Remove implements Restorable.
func (m *Memory) Remove(_ context.Context, name string) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	delete(m.streams, name)
	return nil
}
