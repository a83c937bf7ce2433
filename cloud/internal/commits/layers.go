package commits

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

// layer is keys and values, each with its length before it, cut into chunks. So neither writing nor
// reading one holds more than a chunk and a value. An empty value deletes its key.
type layer struct {
	Chunks []chunk `json:"chunks"`
	Bytes  int64   `json:"bytes"`
}

type chunk struct {
	Sequence uint64 `json:"at"`
	// Hash is that of the record, and names it in a Cache. One that is too small to cache has none.
	Hash uint64 `json:"hash,omitempty"`
}

// layerWriter stores a full chunk while the next is filled. It keeps its first error, and then does nothing.
type layerWriter struct {
	*Store
	ctx     context.Context
	pending statecodec.Writer
	// layer and err belong to the goroutine in storing, while there is one.
	storing sync.WaitGroup
	layer   layer
	err     error
}

func (w *layerWriter) put(key string, value []byte) {
	w.pending.Text(key)
	w.pending.Bytes(value)
	for len(w.pending.Data) >= chunkBytes {
		data := w.pending.Data[:chunkBytes]
		w.pending.Data = w.pending.Data[chunkBytes:]
		w.storing.Wait()
		w.storing.Go(func() { w.store(data) })
	}
}

// finish returns once all is stored.
func (w *layerWriter) finish() error {
	w.storing.Wait()
	w.store(w.pending.Data)
	return w.err
}

func (w *layerWriter) store(data []byte) {
	if w.err != nil || len(data) == 0 {
		return
	}
	var added chunk
	frame := w.framer.Append(nil, chunkFormat, data)
	if added.Sequence, w.err = w.stream.Append(w.ctx, chunkSubject, frame, streamlog.Anywhere); len(data) >= minCachedBytes {
		added.Hash = xxhash.Sum64(frame)
		w.Cache.put(added, frame)
	}
	w.layer.Chunks, w.layer.Bytes = append(w.layer.Chunks, added), w.layer.Bytes+int64(len(data))
}

// fetch returns a chunk's frame, and leaves it in the cache.
func (c *Store) fetch(ctx context.Context, wanted chunk) ([]byte, error) {
	if frame := c.Cache.get(wanted); frame != nil {
		return frame, nil
	}
	record, err := c.stream.Get(ctx, wanted.Sequence)
	if err == nil {
		c.Cache.put(wanted, record.Data)
	}
	return record.Data, err
}

// chunkReader reads a layer's chunks as one run of bytes.
type chunkReader struct {
	*Store
	ctx    context.Context
	chunks []chunk
	data   []byte
}

func (r *chunkReader) Read(into []byte) (int, error) {
	for ; len(r.data) == 0; r.chunks = r.chunks[1:] {
		if len(r.chunks) == 0 {
			return 0, fmt.Errorf("%w: the stored state is cut short", statecodec.ErrCorrupt)
		}
		frame, err := r.fetch(r.ctx, r.chunks[0])
		if err == nil {
			r.data, _, err = r.framer.Read(frame, chunkFormat)
		}
		if err != nil {
			return 0, fmt.Errorf("state chunk %d: %w", r.chunks[0].Sequence, err)
		}
	}
	n := copy(into, r.data)
	r.data = r.data[n:]
	return n, nil
}

func (c *Store) readLayer(ctx context.Context, l layer, each func(key string, value []byte) error) error {
	from, left := bufio.NewReader(&chunkReader{Store: c, ctx: ctx, chunks: l.Chunks}), l.Bytes
	field := func() ([]byte, error) {
		length, err := binary.ReadUvarint(from)
		if left -= int64(len(binary.AppendUvarint(nil, length))); err == nil && (left < 0 || length > uint64(left)) {
			err = fmt.Errorf("%w: a length is larger than the stored state", statecodec.ErrCorrupt)
		}
		if err != nil {
			return nil, err
		}
		data := make([]byte, length)
		_, err = io.ReadFull(from, data)
		left -= int64(length)
		return data, err
	}
	for left > 0 {
		key, err := field()
		if err != nil {
			return err
		}
		value, err := field()
		if err == nil {
			err = each(string(key), value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
