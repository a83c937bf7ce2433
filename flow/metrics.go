package flow

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/blinklist/blinklist/internal/monitor"
)

// Metrics returns where to register metrics that a gateway's or cloud's /metrics then shows,
// with flow_ before their names.
func Metrics() prometheus.Registerer {
	return prometheus.WrapRegistererWithPrefix("flow_", monitor.Custom)
}
