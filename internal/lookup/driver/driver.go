// Package driver defines a connector's side for lookup joins. It speaks of the engine's own data, so it is no promise to
// other modules.
package driver

import (
	"context"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
)

// Lookup is what every connectors.Lookup holds.
type Lookup struct {
	// This stays nil. Embedding is the only way to have the interface's unexported method.
	connectors.Lookup

	// Options lists what a table may set.
	Options []connectors.Option
	// Format, if set, is that of every record, and a table names none.
	Format string
	// NewFetcher does no I/O.
	NewFetcher func(connectors.Config, Request) (Fetcher, error)
}

// Of returns the definition of a connector's Lookup, which it must have.
func Of(c connectors.Connector) Lookup { return c.Lookup.(Lookup) }

// Request is what a Fetcher will be asked.
type Request struct {
	// Columns are the table's physical columns.
	Columns []column.Field
	// Keys are those of them that rows are fetched by. With none, the whole table is read.
	Keys []column.Field
}

// Fetcher reads rows of a table. It is not safe for concurrent use.
type Fetcher interface {
	// MaxKeys is how many keys one Fetch may have. If that is 1, its rows needn't repeat their key.
	MaxKeys() int
	// Fetch connects if need be, and passes on the rows of some keys, which are distinct and never
	// NULL. Other rows do no harm. keys is nil for the whole table. An error from each ends the
	// reading. No error repeats a secret, and after one the caller may try again.
	Fetch(ctx context.Context, keys *column.Batch, each func(Record) error) error
	Close()
}

// Record is a payload with rows of a lookup table. It is valid during the call that it is passed to.
type Record struct {
	Payload []byte
	// Cut says that the payload was too long, and that this is only its start.
	Cut bool
	// File and Line say where it is, if in a file. A file's records share its header.
	File string
	Line int
}
