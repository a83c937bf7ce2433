package infer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/connectors"
)

// group is topics whose payloads have one shape.
type group struct {
	format string
	// filter is the one that they came by, and keys what their payloads have.
	filter   string
	keys     map[string]bool
	topics   []*topic
	messages int
}

func levels(name string) []string { return strings.Split(name, "/") }

func matches(filter, name string) bool {
	want, have := levels(filter), levels(name)
	for i, level := range want {
		if level == "#" {
			return true
		}
		if i == len(have) || level != "+" && level != have[i] {
			return false
		}
	}
	return len(want) == len(have)
}

// groups returns the busiest first.
func (r Request) groups(topics []*topic) (groups []*group) {
	slices.SortFunc(topics, func(a, b *topic) int { return strings.Compare(a.name, b.name) })
	for _, t := range topics {
		own := &group{format: r.formatOf(t.name, t.payloads)}
		own.keys = r.keysOf(own.format, t.payloads)
		if i := slices.IndexFunc(r.Filters, func(filter string) bool { return matches(filter, t.name) }); i >= 0 {
			own.filter = r.Filters[i]
		}
		if i := slices.IndexFunc(groups, func(g *group) bool { return g.takes(own, t) }); i >= 0 {
			maps.Copy(groups[i].keys, own.keys)
			own = groups[i]
		} else {
			groups = append(groups, own)
		}
		own.topics, own.messages = append(own.topics, t), own.messages+len(t.payloads)
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return b.messages - a.messages })
	return groups
}

// takes holds if most of the keys of either are the other's too, as devices leave some out.
func (g *group) takes(other *group, t *topic) bool {
	if g.format != other.format || g.filter != other.filter {
		return false
	}
	shared := 0
	for key := range other.keys {
		if g.keys[key] {
			shared++
		}
	}
	return g.format == sparkplugFormat || len(levels(g.topics[0].name)) == len(levels(t.name)) &&
		(3*shared >= 2*min(len(g.keys), len(other.keys)))
}

func (g *group) feed(options connectors.Options) *feed {
	var payloads [][]byte
	for _, t := range g.topics {
		payloads = append(payloads, t.payloads...)
	}
	f := feedOf(payloads)
	f.options, f.live, f.first = options, true, firstOf(payloads)
	return f
}

// place gives a table its name, its filters, and a column for each level that varies.
func (g *group) place(t *table, all []*topic) {
	t.about = fmt.Sprintf("From %d message(s) on %d topic(s), such as %.100q.", g.messages, len(g.topics), g.topics[0].name)
	if g.format == sparkplugFormat {
		t.name, t.options["topic"] = "metrics", sparkplugFilters(g.topics)
		return
	}
	others := slices.DeleteFunc(slices.Clone(all), func(t *topic) bool { return slices.Contains(g.topics, t) })
	t.options["topic"] = strings.Join(g.filters(g.topics, others), ";")
	var varying []string
	for i, level := range g.pattern(g.topics, true) {
		if level != "+" {
			t.name += " " + level
			continue
		}
		name := t.add(fmt.Sprintf("topic_%d", i), fmt.Sprintf("STRING METADATA FROM 'topic.%d'", i), fmt.Sprintf("such as %.40q", levels(g.topics[0].name)[i]))
		varying = append(varying, name)
	}
	if strings.HasPrefix(g.format, "senml") {
		t.keys = append(varying, t.keys...)
	} else if len(varying) > 0 {
		t.keys = varying
	}
}

// pattern has + at the levels where topics differ and, if wide, where the user's filter has one.
func (g *group) pattern(topics []*topic, wide bool) []string {
	pattern, asked := levels(topics[0].name), levels(g.filter)
	for i := range pattern {
		if wide && i < len(asked) && asked[i] == "+" || len(byLevel(topics, i)) > 1 {
			pattern[i] = "+"
		}
	}
	return pattern
}

func byLevel(topics []*topic, level int) map[string][]*topic {
	parts := map[string][]*topic{}
	for _, t := range topics {
		text := levels(t.name)[level]
		parts[text] = append(parts[text], t)
	}
	return parts
}

// filters returns few filters that match some topics and none of the others. No two of them overlap.
func (g *group) filters(topics, others []*topic) (filters []string) {
	for _, wide := range []bool{len(topics) == len(g.topics), false} {
		filter := strings.Join(g.pattern(topics, wide), "/")
		if !slices.ContainsFunc(others, func(t *topic) bool { return matches(filter, t.name) }) {
			return []string{filter}
		}
	}
	var fewest map[string][]*topic
	for level := range levels(topics[0].name) {
		if parts := byLevel(topics, level); len(parts) > 1 && (fewest == nil || len(parts) <= len(fewest)) {
			fewest = parts
		}
	}
	for _, text := range slices.Sorted(maps.Keys(fewest)) {
		filters = append(filters, g.filters(fewest[text], others)...)
	}
	return filters
}

// sparkplugFilters takes whole groups, as data can't be read without the births.
// Where the user has set the format, topics may be of any kind.
func sparkplugFilters(topics []*topic) string {
	topics = slices.DeleteFunc(slices.Clone(topics), func(t *topic) bool { return !strings.HasPrefix(t.name, sparkplugPrefix) })
	if len(topics) == 0 {
		return sparkplugPrefix + "#"
	}
	var filters []string
	for _, name := range slices.Sorted(maps.Keys(byLevel(topics, 1))) {
		filters = append(filters, sparkplugPrefix+name+"/#")
	}
	return strings.Join(filters, ";")
}
