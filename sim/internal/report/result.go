// Package report holds what a simulation found, and shows it: in a terminal, as JSON, and as a web page.
package report

import "time"

// Version is that of the JSON form.
const Version = 1

// Result is the outcome of one run. Times in it are seconds since the start of the data.
type Result struct {
	Version  int       `json:"version"`
	Scenario string    `json:"scenario"`
	About    string    `json:"about,omitempty"`
	Seed     uint64    `json:"seed"`
	Stores   string    `json:"stores"` // "memory" or "real"
	Start    time.Time `json:"start"`
	// Duration is how long data flowed. Healing is how long after that the results were final.
	Duration float64 `json:"duration_seconds"`
	Healing  float64 `json:"healing_seconds"`
	// Elapsed is real time.
	Elapsed float64 `json:"elapsed_seconds"`

	Passed   bool     `json:"passed"`
	Breaches []Breach `json:"breaches"`
	// Replay is the command that runs a failed scenario again.
	Replay string `json:"replay,omitempty"`
	// Notes are what the user should know, though no guarantee was broken.
	Notes []string `json:"notes"`

	Views    []View    `json:"views"`
	Gateways []Gateway `json:"gateways"`
	Faults   []Fault   `json:"faults"`
	// Times are those of the samples, in order but not evenly spaced. Every series is as long.
	Times []float64 `json:"times,omitempty"`
}

// Breach is a guarantee that did not hold.
type Breach struct {
	At float64 `json:"at_seconds"`
	// Guarantee is one of the constants below.
	Guarantee string `json:"guarantee"`
	// Detail may have several lines.
	Detail string `json:"detail"`
}

// The guarantees that a run checks.
const (
	CountedOnce  = "counted once"
	Completeness = "results say what they lack"
	WorksAlone   = "a gateway works alone"
	LossReported = "nothing is dropped silently"
	Serializable = "transactions are serializable"
	Bounded      = "everything is bounded"
	Progress     = "progress after healing"
	KeepsRunning = "no crash or hang"
)

// View is a materialized view, a local alert or a sink that the cloud writes, as it ended.
type View struct {
	Name  string `json:"name"`
	Alert bool   `json:"alert,omitempty"`
	Sink  bool   `json:"sink,omitempty"`
	// Judged is "exactly", "in bounds", "by totals" or "not", and Why gives the reason for all but the first.
	Judged string `json:"judged"`
	Why    string `json:"why,omitempty"`
	Rows   int    `json:"rows"`
	// Incomplete counts the rows whose _complete is false.
	Incomplete int `json:"incomplete"`
	// Columns and Sample are the view's last few rows, as text.
	Columns []string   `json:"columns,omitempty"`
	Sample  [][]string `json:"sample,omitempty"`
}

// Gateway is what one gateway did, and what that cost.
type Gateway struct {
	Name string `json:"name"`
	// Messages were published to its broker, which dropped BrokerDropped and held at most PeakBrokerQueue.
	Messages        int `json:"messages"`
	BrokerDropped   int `json:"broker_dropped"`
	PeakBrokerQueue int `json:"peak_broker_queue"`
	// LinkBytes are both directions', with all headers. ForwardBytes is an estimate of the same for
	// an MQTT bridge that sends every message over TLS on a perfect link.
	LinkBytes    int64 `json:"link_bytes"`
	ForwardBytes int64 `json:"forward_bytes"`
	// PeakDayBytes is the most in any 24 hours. LinkBudget is zero if there is none.
	PeakDayBytes int64 `json:"peak_day_bytes"`
	LinkBudget   int64 `json:"link_budget"`
	// PeakDiskBytes includes raw history, which gives way to a backlog.
	PeakDiskBytes    int64 `json:"peak_disk_bytes"`
	PeakBacklogBytes int64 `json:"peak_backlog_bytes"`
	DiskBudget       int64 `json:"disk_budget"`
	// Staleness is the age of the oldest message that the cloud lacks, over the samples.
	MedianStaleness float64 `json:"median_staleness_seconds"`
	PeakStaleness   float64 `json:"peak_staleness_seconds"`
	// OnlineStaleness is what nine in ten of the samples with a connection were within.
	OnlineStaleness float64 `json:"online_staleness_seconds"`
	Restarts        int     `json:"restarts"`
	// Rejects counts each kind that there was.
	Rejects map[string]uint64 `json:"rejects"`
	Series  *Series           `json:"series,omitempty"`
}

// Series are a gateway's figures at each of the result's Times.
type Series struct {
	// Link is "quic" or "tcp" while connected, "offline", or "stopped" while the process is down.
	Link []string `json:"link"`
	// Cut is that of its furthest offloaded view: "partials", "rows" or "raw".
	Cut          []string  `json:"cut"`
	BacklogBytes []int64   `json:"backlog_bytes"`
	DiskBytes    []int64   `json:"disk_bytes"`
	Staleness    []float64 `json:"staleness_seconds"`
	// LinkBytes and ForwardBytes are sums since the start.
	LinkBytes    []int64 `json:"link_bytes"`
	ForwardBytes []int64 `json:"forward_bytes"`
}

// Fault is one fault, as it struck. From equals To for an instant.
type Fault struct {
	Kind string  `json:"kind"`
	On   string  `json:"on"`
	From float64 `json:"from_seconds"`
	To   float64 `json:"to_seconds"`
	// Detail may say more, such as the step at which a crash came.
	Detail string `json:"detail,omitempty"`
}
