package spelling

import (
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/offload"
)

func check[T comparable](t *testing.T, parse func(string) (T, error), read map[string]T, refused ...string) {
	t.Helper()
	for text, want := range read {
		if got, err := parse(text); err != nil || got != want {
			t.Errorf("%s gave %v, %v", text, got, err)
		}
	}
	for _, text := range refused {
		if got, err := parse(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func TestBareNumberIsNotTakenForManyCores(t *testing.T) {
	check(t, cores, map[string]float64{"50%": 0.5, "0.5": 0.5, "4": 4, "800%": 8}, "0", "-1", "NaN", "Inf%")
	if share, err := cores("50"); err == nil || !strings.Contains(err.Error(), "such as 50%") {
		t.Errorf("50 gave %v, %v", share, err)
	}
}

func TestShare(t *testing.T) {
	check(t, Share, map[string]float64{"0": 0, "2%": 0.02, "2 %": 0.02, "0.25": 0.25, "100%": 1}, "", "1", "20", "101%", "-1%", "NaN", "0,5%")
}

func TestRate(t *testing.T) {
	check(t, Rate, map[string]int64{"256kbit": 32_000, "1.5 Mbit/s": 187_500, "32kB": 32_000, "2MB/s": 2e6, "9600bps": 1200},
		"", "256", "256kb", "0kbit", "-1Mbit", "1e30MB", "kbit", "Inf")
}

func TestDuration(t *testing.T) {
	const year = 365 * 24 * time.Hour
	check(t, Duration, map[string]time.Duration{
		"0": 0, "1.5s": 1500 * time.Millisecond, "1d12h": 36 * time.Hour, "-56y": -56 * year, "+2d": 48 * time.Hour, "-5m": -5 * time.Minute,
	}, "", "5", "1 day", "1h1d", "300y")
}

func TestEachSettingHasItsField(t *testing.T) {
	texts := map[string]string{
		"memory": "32MiB", "disk": " 1GB", "link": "None", "cpu": "50%", "sync-interval": "1d", "keepalive": "5m", "when-full": "shed", "offload": "raw",
	}
	var got offload.Settings
	for _, setting := range Settings(&got) {
		if err := setting.Set(texts[setting.Name]); err != nil {
			t.Errorf("%s: %v", setting.Name, err)
		}
	}
	want := offload.Settings{
		MemoryBytes: 32 << 20, DiskBytes: 1e9, LinkBytes: offload.Unlimited, CPU: 0.5,
		SyncInterval: 24 * time.Hour, Keepalive: 5 * time.Minute, WhenFull: "shed", Offload: "raw",
	}
	if got != want {
		t.Errorf("got %+v", got)
	}
}
