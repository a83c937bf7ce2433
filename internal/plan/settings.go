package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/sql"
)

const (
	day             = 24 * time.Hour
	longestDuration = 36500 * day
	rememberedKeys  = "primary-key.remembered"
	ledgerSchedule  = "ledger.schedule"
	ledgerPriority  = "ledger.priority"
)

// Settings are what a job's SET statements say, or their defaults.
type Settings struct {
	SyncInterval time.Duration
	IdleTimeout  time.Duration // 0 means that a source is never idle
	Retention    time.Duration
	ViewTTL      time.Duration // never below Retention
	MaxWait      time.Duration // 0 means for ever
	// StateTTL is how long a key with no window outlives its last change. 0 means for ever.
	StateTTL time.Duration
	// KeyedLateness is how far behind its gateway's watermark a row may be for a Local graph.
	KeyedLateness time.Duration
	// RememberedKeys is how many of a table's newest primary keys a repeat is compared with.
	RememberedKeys int
	// SerialLedger runs one transaction at a time. PriorityLedger is for all of its streams, as two lanes have no order.
	SerialLedger, PriorityLedger bool
}

func settingsOf(source *sql.Source, sets []*sql.Set) (Settings, error) {
	s := Settings{SyncInterval: 5 * time.Second, IdleTimeout: 10 * time.Second, Retention: 7 * day, KeyedLateness: time.Minute, RememberedKeys: 100_000}
	fields := map[string]*time.Duration{
		"sync.interval": &s.SyncInterval, "table.exec.source.idle-timeout": &s.IdleTimeout,
		"retention": &s.Retention, "view.ttl": &s.ViewTTL, "max-wait": &s.MaxWait, "table.exec.state.ttl": &s.StateTTL,
		"gateway.key.lateness": &s.KeyedLateness,
	}
	switches := map[string]struct {
		field   *bool
		off, on string
	}{ledgerSchedule: {&s.SerialLedger, "parallel", "serial"}, ledgerPriority: {&s.PriorityLedger, "false", "true"}}
	given := map[string]sql.Position{}
	for _, set := range sets {
		key := set.Key.Text
		if fields[key] == nil && key != rememberedKeys && switches[key].field == nil {
			return s, source.Error(set.Key.At, fmt.Sprintf("there is no setting %.60q", key),
				sql.Choices(key, "settings", append(slices.Sorted(maps.Keys(fields)), rememberedKeys, ledgerSchedule, ledgerPriority, labelSetting+"<name>")))
		}
		if _, again := given[key]; again {
			return s, source.Error(set.Key.At, key+" is set twice", "a setting holds for the whole job: remove one of them")
		}
		if given[key] = set.Value.At; key == rememberedKeys {
			var err error
			if s.RememberedKeys, err = strconv.Atoi(set.Value.Text); err != nil || s.RememberedKeys < 1000 || s.RememberedKeys > 10_000_000 {
				return s, source.Error(set.Value.At, key+" is not a number from 1000 to 10000000", "each key takes about 32 bytes of a gateway's memory")
			}
			continue
		}
		if choice, is := switches[key]; is {
			if *choice.field = set.Value.Text == choice.on; !*choice.field && set.Value.Text != choice.off {
				return s, source.Error(set.Value.At, fmt.Sprintf("%s can't be %.60q", key, set.Value.Text), fmt.Sprintf("write '%s' or '%s'", choice.off, choice.on))
			}
			continue
		}
		value, ok := ParseDuration(set.Value.Text)
		if !ok {
			return s, source.Error(set.Value.At, key+" is not a duration of up to 100 years",
				"write a whole number and a unit, such as '500 ms', '5 s', '10 min', '2 h' or '7 d'")
		}
		*fields[key] = value
	}
	if s.SyncInterval < 100*time.Millisecond {
		return s, source.Error(given["sync.interval"], "sync.interval is below 100 ms", "write '100 ms' or more; a number with no unit is in milliseconds")
	}
	if at, set := given["view.ttl"]; !set {
		s.ViewTTL = max(90*day, s.Retention)
	} else if s.ViewTTL < s.Retention {
		return s, source.Error(at, "view.ttl is below the retention, "+spell(s.Retention.Microseconds()),
			"a row is kept for as long as it can be revised: raise view.ttl, or lower 'retention'")
	}
	return s, nil
}

var durationUnits = []struct {
	length time.Duration
	names  string
}{
	{day, "d day days"},
	{time.Hour, "h hour hours"},
	{time.Minute, "min m mins minute minutes"},
	{time.Second, "s sec secs second seconds"},
	{time.Millisecond, "ms milli millis millisecond milliseconds"},
	{time.Microsecond, "µs us micro micros microsecond microseconds"},
	{time.Nanosecond, "ns nano nanos nanosecond nanoseconds"},
}

var (
	plainDuration = regexp.MustCompile(`^(\d+)\s*(\S*)$`)
	// isoDuration has a group for each of the first four durationUnits.
	isoDuration = regexp.MustCompile(`^p(?:(\d+)d)?(?:t(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?)?$`)
)

// ParseDuration reads a duration as Flink spells it, such as 10 min or PT10M.
func ParseDuration(text string) (time.Duration, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	if match := plainDuration.FindStringSubmatch(text); match != nil {
		for _, unit := range durationUnits {
			if slices.Contains(strings.Fields(unit.names), match[2]) || match[2] == "" && unit.length == time.Millisecond {
				return times(match[1], unit.length)
			}
		}
	}
	match := isoDuration.FindStringSubmatch(text)
	if match == nil || strings.Join(match[1:], "") == "" {
		return 0, false
	}
	var total time.Duration
	for i, count := range match[1:] {
		part, ok := times("0"+count, durationUnits[i].length)
		if total += part; !ok || total > longestDuration {
			return 0, false
		}
	}
	return total, true
}

func times(count string, unit time.Duration) (time.Duration, bool) {
	n, err := strconv.ParseInt(count, 10, 64)
	return time.Duration(n) * unit, err == nil && n <= int64(longestDuration/unit)
}

// spell writes microseconds in the largest unit that divides them.
func spell(microseconds int64) string {
	units := durationUnits
	for microseconds%units[0].length.Microseconds() != 0 {
		units = units[1:]
	}
	return fmt.Sprintf("%d %s", microseconds/units[0].length.Microseconds(), strings.Fields(units[0].names)[0])
}
