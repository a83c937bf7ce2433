package offload

import "github.com/cespare/xxhash/v2"

// Table is what goes with jobs beside their text: one version of a lookup table that gateways hold whole, or a
// packed WebAssembly module.
type Table struct {
	ID uint64 `json:"id"`
	// Version is the hash of Data, and Size its length.
	Version uint64 `json:"version"`
	Size    int    `json:"size"`
	// Data is left out on the link, where pieces bring what the gateway lacks of it.
	Data []byte `json:"data,omitempty"`
}

// ModuleID returns the ID of the Table that is one of a Job's Modules.
func ModuleID(hash string) uint64 { return xxhash.Sum64String(hash) }

// TablePiece is the next bytes of a Table that the last Jobs named.
type TablePiece struct {
	Version uint64 `json:"version"`
	Offset  int    `json:"offset"`
	Data    []byte `json:"data"`
}

// TableRoom lets the cloud go on with the tables of the Jobs with a Revision, until the gateway has so many Bytes of those
// that are Coming. A gateway with a link budget is sent no piece without it, so that they never take what is kept for alarms.
type TableRoom struct {
	Revision string `json:"revision"`
	Bytes    int64  `json:"bytes"`
}
