package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/blinklist/blinklist/offload"
)

// Selector picks the gateways that have its name, if it has one, and all of its labels.
type Selector struct {
	Gateway string            `json:"gateway,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
}

// Equal reports whether two selectors are written alike.
func (s Selector) Equal(other Selector) bool {
	return s.Gateway == other.Gateway && maps.Equal(s.Labels, other.Labels)
}

// Matches reports whether the selector picks a gateway.
func (s Selector) Matches(gateway Gateway) bool {
	for name, want := range s.Labels {
		if value, present := gateway.Labels[name]; !present || value != want {
			return false
		}
	}
	return s.Gateway == "" || s.Gateway == gateway.Name
}

func (s Selector) compare(other Selector) int {
	named := func(s Selector) int { return min(len(s.Gateway), 1) }
	return cmp.Or(cmp.Compare(named(s), named(other)), cmp.Compare(len(s.Labels), len(other.Labels)))
}

// Rule gives settings to the gateways that it selects.
type Rule struct {
	Selector
	Settings offload.Settings `json:"settings"`
	At       int64            `json:"-"`
}

// Unset takes settings, by name, from the rules with a selector.
type Unset struct {
	Selector
	Names []string `json:"names"`
}

// Setting is one setting, as its flag is written.
type Setting struct{ Name, Value string }

func (s Setting) String() string { return s.Name + "=" + s.Value }

type settingField struct {
	name string
	// spell returns "" for a field that is not set.
	spell func() string
	clear func()
}

func fieldOf[T comparable](name string, value *T, spell func(T) string) settingField {
	var zero T
	return settingField{name, func() string {
		if *value == zero {
			return ""
		}
		return spell(*value)
	}, func() { *value = zero }}
}

func fieldsOf(s *offload.Settings) []settingField {
	text := func(value string) string { return value }
	return []settingField{
		fieldOf("memory", &s.MemoryBytes, spellSize), fieldOf("disk", &s.DiskBytes, spellSize),
		fieldOf("link", &s.LinkBytes, spellSize), fieldOf("cpu", &s.CPU, spellShare),
		fieldOf("sync-interval", &s.SyncInterval, time.Duration.String), fieldOf("keepalive", &s.Keepalive, time.Duration.String),
		fieldOf("when-full", &s.WhenFull, text), fieldOf("offload", &s.Offload, text),
	}
}

// spellSize uses the unit that the size was most likely given in.
func spellSize(bytes int64) string {
	if bytes == offload.Unlimited {
		return "none"
	}
	for _, text := range []string{humanize.IBytes(uint64(bytes)), humanize.Bytes(uint64(bytes))} {
		if back, _ := humanize.ParseBytes(text); back == uint64(bytes) {
			return strings.ReplaceAll(strings.Replace(text, ".0 ", "", 1), " ", "")
		}
	}
	return strconv.FormatInt(bytes, 10) + "B"
}

func spellShare(cores float64) string {
	if cores == offload.Unlimited {
		return "none"
	}
	return strconv.FormatFloat(cores*100, 'f', -1, 32) + "%"
}

// SettingNames returns the name of every setting.
func SettingNames() (names []string) {
	for _, field := range fieldsOf(&offload.Settings{}) {
		names = append(names, field.name)
	}
	return names
}

// Spell lists the settings that are set.
func Spell(s offload.Settings) (set []Setting) {
	for _, field := range fieldsOf(&s) {
		if value := field.spell(); value != "" {
			set = append(set, Setting{field.name, value})
		}
	}
	return set
}

// SettingsFor returns what the rules give a gateway.
func (s *State) SettingsFor(gateway Gateway) (settings offload.Settings) {
	for _, rule := range s.Rules {
		if rule.Matches(gateway) {
			settings = rule.Settings.Over(settings)
		}
	}
	return settings
}

// set keeps a selector's earlier settings in their own rule, so that they win no tie they had lost.
func (s *State) set(rule Rule, at int64) {
	var names []string
	for _, setting := range Spell(rule.Settings) {
		names = append(names, setting.Name)
	}
	s.unset(Unset{rule.Selector, names})
	rule.At = at
	s.Rules = append(s.Rules, rule)
	slices.SortStableFunc(s.Rules, func(a, b Rule) int { return a.compare(b.Selector) })
}

func (s *State) unset(u Unset) {
	for i := range s.Rules {
		if !s.Rules[i].Equal(u.Selector) {
			continue
		}
		for _, field := range fieldsOf(&s.Rules[i].Settings) {
			if slices.Contains(u.Names, field.name) {
				field.clear()
			}
		}
	}
	s.Rules = slices.DeleteFunc(s.Rules, func(rule Rule) bool { return rule.Settings == offload.Settings{} })
}
