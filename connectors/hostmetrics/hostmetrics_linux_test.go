package hostmetrics

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/connectortest"
)

func TestSuite(t *testing.T) {
	connectortest.TestSource(t, Connector().Source, func(*testing.T) connectortest.Sender {
		return connectortest.Sender{Config: connectors.Config{Options: connectors.Options{"interval": "100 ms"}}, Lossy: true}
	})
}

func TestRowHasWhatHappenedSinceTheLast(t *testing.T) {
	proc := t.TempDir()
	t.Setenv("HOST_PROC", proc)
	measure := func(m *machine, times, devices string) row {
		for name, text := range map[string]string{
			"stat": "cpu  " + times + " 0 0 0 0 0\n", "net/dev": "title\ntitle\n" + devices, "loadavg": "0.50 1.00 2.00 1/100 7\n",
			"meminfo": "MemTotal: 1000 kB\nMemAvailable: 250 kB\nSwapTotal: 10 kB\nSwapFree: 6 kB\n",
		} {
			path := filepath.Join(proc, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		return m.measure()
	}
	device := func(name string, received, sent int) string {
		return fmt.Sprintf("%s: %d 0 1 0 0 0 0 0 %d 0 0 0 0 0 0 0\n", name, received, sent)
	}
	for interfaces, traffic := range map[string][2]uint64{"": {37, 23}, "wwan0": {7, 3}} {
		m := newMachine(proc, strings.Fields(interfaces))
		measure(m, "100 0 100 700 100", device("lo", 0, 0)+device("eth0", 100, 100)+device("wwan0", 900, 900))
		got := measure(m, "120 0 110 760 110", device("lo", 999, 999)+device("eth0", 130, 120)+device("wwan0", 7, 3))
		for name, want := range (row{
			"cpu_percent": 30.0, "cpu_iowait_percent": 10.0, "load5": 1.0, "memory_percent": 75.0, "swap_used_bytes": uint64(4096),
			"network_received_bytes": traffic[0], "network_sent_bytes": traffic[1], "network_errors": uint64(0),
		}) {
			if got[name] != want {
				t.Errorf("%s is %v, want %v", name, got[name], want)
			}
		}
		got["temperature_celsius"] = nil // not every machine has a sensor
		if names := slices.Sorted(maps.Keys(got)); !slices.Equal(names, slices.Sorted(slices.Values(columns))) {
			t.Errorf("the row has %v", names)
		}
	}
}
