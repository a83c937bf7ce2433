package offload

// MaxVitalsNames bounds each of the maps in Vitals.
const MaxVitalsNames = 64

// Vitals are a gateway's figures, for people to watch. Rates are averages since the ones before.
type Vitals struct {
	UptimeSeconds int64 `json:"up"`
	// MilliCores and MemoryBytes are the process's, and zero where they can't be measured.
	MilliCores   int64 `json:"cpu,omitempty"`
	MemoryBytes  int64 `json:"memory,omitempty"`
	MemoryBudget int64 `json:"memory_budget"`
	// BacklogBytes may grow to BacklogRoom, and without a link would by HourlyBytes.
	BacklogBytes int64 `json:"backlog,omitempty"`
	BacklogRoom  int64 `json:"room"`
	HourlyBytes  int64 `json:"hourly,omitempty"`
	// ReceivedBytes are the topics and payloads of its sources, and LinkBytes the link's both ways, since its start.
	ReceivedBytes int64 `json:"received,omitempty"`
	LinkBytes     int64 `json:"link"`
	// Stalled says that it takes no messages, as its disk budget is full.
	Stalled bool `json:"stalled,omitempty"`
	// Rates has messages a second by job.table, and States bytes by job.query. Zeros are left out.
	Rates  map[string]float32 `json:"rates,omitempty"`
	States map[string]int64   `json:"states,omitempty"`
}
