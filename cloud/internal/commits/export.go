package commits

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

// Exists reports whether there is a commit.
func (c *Store) Exists() bool { return c.sequence > 0 }

// Export gives add the records of a new stream that holds the commit alone. add returns the sequence that each will have there.
func (c *Store) Export(ctx context.Context, add func(subject string, data []byte) (uint64, error)) error {
	if !c.Exists() {
		return nil
	}
	exported := c.record
	exported.Layers = nil
	for _, l := range c.record.Layers {
		l.Chunks = slices.Clone(l.Chunks)
		for i, named := range l.Chunks {
			frame, err := c.fetch(ctx, named)
			if err == nil {
				_, _, err = c.framer.Read(frame, chunkFormat)
			}
			if err != nil {
				return fmt.Errorf("state chunk %d: %w", named.Sequence, err)
			}
			if l.Chunks[i].Sequence, err = add(chunkSubject, frame); err != nil {
				return err
			}
		}
		exported.Layers = append(exported.Layers, l)
	}
	data, _ := json.Marshal(exported) // integers only
	_, err := add(commitSubject, c.framer.Append(nil, commitFormat, data))
	return err
}
