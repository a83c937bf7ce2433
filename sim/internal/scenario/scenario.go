// Package scenario reads what a simulation is to do: a job, a fleet, its data, and a timeline of faults.
package scenario

import (
	"time"

	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/offload"
)

// Version is that of the file format.
const Version = 1

// Scenario is a checked scenario, with its defaults filled in.
type Scenario struct {
	// Name is the file's, without its extension. About says what it shows.
	Name, About string
	Seed        uint64
	// Script is the job that it starts with, whose file names the job.
	Script
	// Changes are in the order of their times.
	Changes []Change
	// Start is the true time at which the data begins. It is zero if the file leaves it open.
	Start time.Time
	// Duration is how long data flows and faults last. It is zero if replayed files decide it.
	Duration time.Duration
	// RealStores asks for bbolt and JetStream in place of their stand-ins in memory.
	RealStores bool
	// Partitions is how many the cloud starts with.
	Partitions int
	Tables     []Table
	Gateways   []Gateway
	// Faults are in the order of their starts.
	Faults []Fault

	// Path is the file's, as errors cite it.
	Path string
}

// Script is a job's text. JobFile is what its errors cite.
type Script struct {
	JobFile, Job string
	// Modules are those that it names.
	Modules plugins.Files

	inline inlineJob
}

// Gateway is one gateway, with its broker and its link.
type Gateway struct {
	// Line is that of its entry.
	Line        int
	Name        string
	Labels, Env map[string]string
	Settings    offload.Settings
	Link        netsim.Conditions
	Data        []Source
}

// Cloud is the target of a fault that strikes no gateway.
const Cloud = "cloud"

// Kind is what a fault does. Its values are those of the key `do`.
type Kind string

// The kinds of fault.
const (
	Partition Kind = "partition"
	Flap      Kind = "flap"
	Degrade   Kind = "degrade"
	Rebind    Kind = "rebind"

	Stop     Kind = "stop"
	Crash    Kind = "crash"
	PowerCut Kind = "power-cut"

	DiskFull   Kind = "disk-full"
	FsyncFails Kind = "fsync-fails"
	FlipBit    Kind = "flip-bit"

	ClockStep Kind = "clock-step"

	BrokerDown    Kind = "broker-down"
	Redeliver     Kind = "redeliver"
	BrokerForgets Kind = "broker-forgets"

	MoveCut Kind = "move-cut"
	Starve  Kind = "starve"

	Grow Kind = "grow"

	TableDown  Kind = "table-down"
	TableHangs Kind = "table-hangs"

	SinkDown       Kind = "sink-down"
	SinkUnanswered Kind = "sink-unanswered"
)

// Fault is one fault on one gateway, or on the cloud. An entry of the file may give many.
type Fault struct {
	// Line is that of its entry.
	Line int
	Kind Kind
	// On is a gateway's name, or Cloud.
	On string
	// At counts from the start of the data. For is Forever if it lasts to the end, and zero if it is an instant.
	At, For time.Duration

	// Direction, with Partition and Flap, is "up", "down", or "" for both.
	Direction string
	// Period, with Flap, is one turn of down and then up, in equal halves.
	Period time.Duration
	// Change, with Degrade, lays the figures that the entry gives over a link's.
	Change func(*netsim.Conditions)
	// Step, with Crash and PowerCut, if above zero, delays it to that durable step from At on.
	// Odd steps come just before a write, and even ones just after.
	Step int
	// In, with a Step or FlipBit, is the part of the storage that is meant, or "" for any.
	In string
	// By is a ClockStep's size.
	By time.Duration
	// To, with MoveCut, is "auto" or the name of a cut.
	To string
	// Partitions, with Grow, is how many the cloud is to have.
	Partitions int
	// Table, with the faults of lookup tables and sinks, is such a table's name, or "" for all.
	Table string
}

// Forever is the length of a fault that ends only with the data.
const Forever = 100 * 365 * 24 * time.Hour

// MaxDuration is the longest that a scenario may last.
const MaxDuration = 366 * 24 * time.Hour

// SinksPart stands for the destinations that the cloud writes to.
const SinksPart = "sinks"

// The values of Fault.In. The cloud's "intake" and "state" take in those of every partition.
var (
	GatewayParts = []string{"journal", "outbox", "offered", "checkpoint", "documents"}
	CloudParts   = []string{"intake", "state", "catalog", "prefixes", "output", SinksPart, "cluster"}
)
