package hostmetrics

import (
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/disk"
	"github.com/shirou/gopsutil/v3/load"
	"github.com/shirou/gopsutil/v3/mem"
	"github.com/shirou/gopsutil/v3/net"

	"github.com/blinklist/blinklist/internal/gauge"
)

var columns = []string{
	"hostname", "uptime_seconds", "cpu_count", "cpu_percent", "cpu_iowait_percent", "load1", "load5", "load15",
	"memory_total_bytes", "memory_available_bytes", "memory_percent", "swap_used_bytes",
	"disk_total_bytes", "disk_free_bytes", "disk_percent",
	"network_received_bytes", "network_sent_bytes", "network_errors", "temperature_celsius",
}

// row has values by column. What can't be read is absent, and so NULL.
type row map[string]any

func (r row) setPercent(name string, part, whole float64) {
	if whole > 0 {
		r[name] = math.Round(1000*min(1, max(0, part/whole))) / 10
	}
}

// machine keeps the counters of the last row.
type machine struct {
	diskPath   string
	interfaces []string // nil for all but loopback
	gauge      *gauge.Gauge
	times      cpu.TimesStat
	traffic    map[string]net.IOCountersStat
}

func newMachine(diskPath string, interfaces []string) *machine {
	return &machine{diskPath: diskPath, interfaces: interfaces, gauge: gauge.New(diskPath)}
}

// check leaves the interfaces alone, as a modem's comes and goes.
func (m *machine) check() error {
	if _, err := os.Stat(m.diskPath); err != nil {
		return fmt.Errorf("%w; set 'disk.path' to a folder on the disk to measure", err)
	}
	return nil
}

func (m *machine) measure() row {
	r := row{}
	if name, err := os.Hostname(); err == nil {
		r["hostname"] = name
	}
	if _, since := gauge.Boot(); since > 0 {
		r["uptime_seconds"] = int64(since / time.Second)
	}
	if count, err := cpu.Counts(true); err == nil {
		r["cpu_count"] = count
	}
	if times, err := cpu.Times(false); err == nil && len(times) == 1 {
		m.noteTimes(r, times[0])
	}
	if average, err := load.Avg(); err == nil {
		r["load1"], r["load5"], r["load15"] = average.Load1, average.Load5, average.Load15
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		r["memory_total_bytes"], r["memory_available_bytes"], r["swap_used_bytes"] = memory.Total, memory.Available, memory.SwapTotal-memory.SwapFree
		r.setPercent("memory_percent", float64(memory.Total)-float64(memory.Available), float64(memory.Total))
	}
	if usage, err := disk.Usage(m.diskPath); err == nil {
		r["disk_total_bytes"], r["disk_free_bytes"] = usage.Total, usage.Free
		r.setPercent("disk_percent", float64(usage.Used), float64(usage.Used+usage.Free)) // as df has it
	}
	if counters, err := net.IOCounters(true); err == nil {
		m.noteTraffic(r, counters)
	}
	if celsius := m.gauge.Read().Celsius; celsius != 0 {
		r["temperature_celsius"] = celsius
	}
	return r
}

func (m *machine) noteTimes(r row, now cpu.TimesStat) {
	working := func(t cpu.TimesStat) float64 { return t.User + t.Nice + t.System + t.Irq + t.Softirq + t.Steal }
	busy, waiting := working(now)-working(m.times), now.Iowait-m.times.Iowait
	all := busy + waiting + now.Idle - m.times.Idle
	r.setPercent("cpu_percent", busy, all)
	r.setPercent("cpu_iowait_percent", waiting, all)
	m.times = now
}

func (m *machine) noteTraffic(r row, counters []net.IOCountersStat) {
	before := m.traffic
	m.traffic = map[string]net.IOCountersStat{}
	var received, sent, failed uint64
	for _, now := range counters {
		if slices.Contains(m.interfaces, now.Name) || len(m.interfaces) == 0 && now.Name != "lo" && now.Name != "lo0" {
			last := before[now.Name]
			m.traffic[now.Name] = now
			received, sent = received+growth(last.BytesRecv, now.BytesRecv), sent+growth(last.BytesSent, now.BytesSent)
			failed += growth(last.Errin+last.Errout, now.Errin+now.Errout)
		}
	}
	if before != nil && len(m.traffic) > 0 {
		r["network_received_bytes"], r["network_sent_bytes"], r["network_errors"] = received, sent, failed
	}
}

// growth takes a counter that has fallen for one that has begun anew, as when a modem reconnects.
func growth(before, now uint64) uint64 {
	if now < before {
		return now
	}
	return now - before
}
