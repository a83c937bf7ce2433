package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	chunkSubject  = "chunks"
	commitSubject = "commits"
	chunkBytes    = 512 << 10
	// A new base is written once the changes outweigh the old one, or are this many.
	maxChanges    = 1000
	minRebaseSize = 4 << 20
)

var (
	chunkFormat  = statecodec.Format{Kind: 'K', Version: 1, MaxBytes: chunkBytes}
	commitFormat = statecodec.Format{Kind: 'R', Version: 1, MaxBytes: 16 << 20}
)

// commits stores a task's state in its own stream: immutable chunks, and then one record that
// names them, appended with a compare-and-set. Readers follow only those records, so a writer that
// has been overtaken changes nothing.
type commits struct {
	stream streamlog.Stream
	framer *statecodec.Framer

	sequence uint64 // of the last commit record
	record   commitRecord
}

// commitRecord lists a whole snapshot and the changes to it since.
type commitRecord struct {
	Layers []layer `json:"layers"`
}

type layer struct {
	Chunks []uint64 `json:"chunks"`
	Bytes  int64    `json:"bytes"`
}

func (c *commits) load(ctx context.Context) (statecodec.Snapshot, error) {
	state := statecodec.Snapshot{}
	last, err := c.stream.Last(ctx, commitSubject)
	if c.sequence, c.record = last.Sequence, (commitRecord{}); err != nil || last.Sequence == 0 {
		return state, err
	}
	data, _, err := c.framer.Read(last.Data, commitFormat)
	if err == nil {
		err = json.Unmarshal(data, &c.record)
	}
	if err != nil {
		return nil, fmt.Errorf("commit %d: %w", last.Sequence, err)
	}
	for _, layer := range c.record.Layers {
		whole := make([]byte, 0, layer.Bytes)
		for _, sequence := range layer.Chunks {
			chunk, err := c.stream.Get(ctx, sequence)
			if err == nil {
				data, _, err = c.framer.Read(chunk.Data, chunkFormat)
			}
			if err != nil {
				return nil, fmt.Errorf("state chunk %d: %w", sequence, err)
			}
			whole = append(whole, data...)
		}
		r := statecodec.NewReader(whole)
		if state.Apply(r.Snapshot()); r.Err() != nil {
			return nil, r.Err()
		}
	}
	return state, nil
}

// lastBytes returns what the last commit wrote.
func (c *commits) lastBytes() int64 {
	if len(c.record.Layers) == 0 {
		return 0
	}
	return c.record.Layers[len(c.record.Layers)-1].Bytes
}

// wantsBase reports whether the next save should hold everything.
func (c *commits) wantsBase() bool {
	if len(c.record.Layers) == 0 || len(c.record.Layers) > maxChanges {
		return true
	}
	changes := int64(0)
	for _, layer := range c.record.Layers[1:] {
		changes += layer.Bytes
	}
	return changes > max(c.record.Layers[0].Bytes, minRebaseSize)
}

func (c *commits) save(ctx context.Context, state statecodec.Snapshot, base bool) error {
	var w statecodec.Writer
	w.Snapshot(state)
	added := layer{Bytes: int64(len(w.Data))}
	for chunk := range slices.Chunk(w.Data, chunkBytes) {
		sequence, err := c.stream.Append(ctx, chunkSubject, c.framer.Append(nil, chunkFormat, chunk), streamlog.Anywhere)
		if err != nil {
			return err
		}
		added.Chunks = append(added.Chunks, sequence)
	}
	next := commitRecord{Layers: []layer{added}}
	if !base {
		next.Layers = append(slices.Clip(c.record.Layers), added)
	}
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	sequence, err := c.stream.Append(ctx, commitSubject, c.framer.Append(nil, commitFormat, data), c.sequence)
	if err == nil {
		c.sequence, c.record = sequence, next
	}
	return err
}

// trim deletes what the last commit doesn't name.
func (c *commits) trim(ctx context.Context) error {
	return errors.Join(c.stream.Trim(ctx, commitSubject, c.sequence), c.stream.Trim(ctx, chunkSubject, c.record.Layers[0].Chunks[0]))
}

// overtaken reports whether another writer has committed since this one loaded or saved.
func (c *commits) overtaken(ctx context.Context) (bool, error) {
	last, err := c.stream.Last(ctx, commitSubject)
	return last.Sequence != c.sequence, err
}
