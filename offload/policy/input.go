package policy

import (
	"time"

	"github.com/blinklist/blinklist/offload"
)

// Input is everything that a decision rests on.
//
// In tables and queries, CPU figures are cores and byte figures are bytes a second. Each is at the
// present message rate, for the cuts that are not in force too. A negative one is not measured yet.
type Input struct {
	Now      time.Duration // monotonic
	Tables   []Table
	Host     Host
	Link     Link
	Budgets  Budgets
	DiskUsed int64 // by the backlog
}

// Table is a source, with the queries whose work goes to the cloud when it is raw.
type Table struct {
	ID         uint64
	Name       string
	Raw        bool
	MustDecode bool // a local alert or priority view reads it, so raw saves no decoding
	Pinned     bool // it may not move to or from raw
	DecodeCPU  float64
	RawCPU     float64 // for packing the messages, which can cost more than decoding them
	RawBytes   float64
	Queries    []Query
}

// Query is the gateway's part of a query.
type Query struct {
	ID            uint64 // not 0
	Name          string
	Cut           offload.Cut // Partials or Rows: its own cut, in force whenever the table isn't raw
	Pinned        bool        // its own cut may not change; only Table.Pinned keeps its table from raw
	PartialsCPU   float64
	RowsCPU       float64
	PartialsBytes float64
	RowsBytes     float64
	StateBytes    int64
	Spilling      bool // its state hits the memory bound before the sync interval ends
}

// Host is the machine, as the gateway's process finds it.
type Host struct {
	Cores   float64 // that the process may use
	Used    float64 // cores that it used lately
	Spare   float64 // cores that it could have had on top
	Waiting float64 // cores' worth of time that its threads were runnable but not running

	MemoryLimit, MemoryFree int64   // 0 if unknown
	DiskFree                int64   // -1 if unknown
	Celsius, CelsiusLimit   float64 // 0 if unknown
}

// Link is the way to the cloud.
type Link struct {
	Up        bool
	Rate      float64 // the bytes a second that it can carry; 0 if unknown
	UsedToday int64   // bytes in the last 24 hours
	Backlog   int64   // bytes that wait for it
}

// Budgets are the user's limits. Zero means none.
type Budgets struct {
	MemoryBytes int64
	DiskBytes   int64
	LinkBytes   int64   // in any 24 hours; the last tenth is kept for priority queries
	CPU         float64 // cores
}

// Move is a change of cut.
type Move struct {
	Table uint64
	Query uint64 // 0 for a table's move to or from raw
	// To is Partials for a table that leaves raw, which puts each query's own cut in force.
	To     offload.Cut
	Reason string // one sentence, with the figures
}
