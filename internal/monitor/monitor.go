// Package monitor serves what both processes show to their supervisors: /readyz and /metrics.
package monitor

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics takes the figures of one scrape. Labels come as name, value, name, value.
type Metrics struct{ out chan<- prometheus.Metric }

// Counter reports a figure that only rises.
func (m Metrics) Counter(name, help string, value float64, labels ...string) {
	m.add(prometheus.CounterValue, name, help, value, labels)
}

// Gauge reports a figure that rises and falls.
func (m Metrics) Gauge(name, help string, value float64, labels ...string) {
	m.add(prometheus.GaugeValue, name, help, value, labels)
}

// Flag reports a gauge that is 1 or 0.
func (m Metrics) Flag(name, help string, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	m.Gauge(name, help, value, labels...)
}

func (m Metrics) add(kind prometheus.ValueType, name, help string, value float64, pairs []string) {
	labels := prometheus.Labels{}
	for i := 0; i+1 < len(pairs); i += 2 {
		labels[pairs[i]] = pairs[i+1]
	}
	description := prometheus.NewDesc(name, help, nil, labels)
	metric, err := prometheus.NewConstMetric(description, kind, value)
	if err != nil {
		metric = prometheus.NewInvalidMetric(description, err)
	}
	m.out <- metric
}

type collector func(Metrics)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(Metrics{out}) }

// Readiness answers 200 when notReady returns "", and otherwise 503 with its reason.
func Readiness(notReady func() string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if reason := notReady(); reason != "" {
			http.Error(w, reason, http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	})
}

// Custom holds the metrics of users' Go functions, which belong to the process as those do.
var Custom = prometheus.NewRegistry()

// Scrape serves the Go runtime's and the process's metrics, the custom ones, and those that collect reports.
func Scrape(collect func(Metrics)) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(collect), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(prometheus.Gatherers{registry, Custom}, promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: 4})
}

// serverLog keeps what any stranger can cause, such as a failed handshake, from filling the log.
type serverLog struct{}

func (serverLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); strings.Contains(text, "panic") || strings.Contains(text, "Accept error") {
		slog.Error(text)
	} else {
		slog.Debug(text)
	}
	return len(line), nil
}

// Serve answers HTTP requests until the returned function is called, which lets running ones finish.
func Serve(listener net.Listener, handler http.Handler) (stop func()) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10, HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute, WriteByteTimeout: 5 * time.Minute},
		ErrorLog: log.New(serverLog{}, "", 0),
	}
	go func() { _ = server.Serve(listener) }() // it returns only once stopped
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}
}
