package scenario

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/internal/spelling"
	"github.com/blinklist/blinklist/internal/sql"
)

type profiles map[string]netsim.Conditions

const (
	defaultProfile = "lte"
	kbit           = 1000 / 8
	mbit           = 1000 * kbit
)

// builtIn has typical figures, not measured ones. docs/scenarios.md lists them.
var builtIn = profiles{
	"perfect": {},
	"lte": {
		Delay: 35 * time.Millisecond, Jitter: 15 * time.Millisecond, RateUp: 5 * mbit, RateDown: 20 * mbit,
		Loss: 0.002, MTU: 1428, NATTimeout: 2 * time.Minute,
	},
	"nb-iot": {
		Delay: 800 * time.Millisecond, Jitter: 400 * time.Millisecond, RateUp: 30 * kbit, RateDown: 24 * kbit,
		Loss: 0.01, Burst: 2, MTU: 1358, NATTimeout: time.Minute,
	},
	"satellite": {
		Delay: 300 * time.Millisecond, Jitter: 30 * time.Millisecond, RateUp: 512 * kbit, RateDown: 2 * mbit,
		Loss: 0.005, Burst: 3, MTU: 1400, NATTimeout: 3 * time.Minute,
	},
	"plant-wifi": {
		Delay: 5 * time.Millisecond, Jitter: 20 * time.Millisecond, RateUp: 10 * mbit, RateDown: 10 * mbit,
		Loss: 0.02, Burst: 8, Reorder: 0.001, Duplicate: 0.001, MTU: 1500,
	},
}

// ParseLink reads a link from a flag: a built-in profile's name, or a mapping on one line.
func ParseLink(spec string) (netsim.Conditions, error) {
	v := loadFlag("link", spec)
	if !v.given() {
		v.fail("no link is given", "name a profile, or give figures such as {like: lte, loss: 5%}")
	}
	return builtIn.conditions(v), v.document.err
}

// loadFlag reads one line of YAML, in which a mapping may lack its braces.
func loadFlag(flag, text string) value {
	d := &document{file: fmt.Sprintf("--%s %.80q", flag, text), oneLine: true}
	if text = strings.TrimSpace(text); strings.Contains(text, ":") && !strings.HasPrefix(text, "{") {
		text = "{" + text + "}"
	}
	return d.load(flag, []byte(text))
}

// readProfiles adds the user's to the built-in ones. Each may be like any before it.
func readProfiles(v value) profiles {
	all := maps.Clone(builtIn)
	for _, entry := range v.mapping().entries {
		all[entry.name] = all.conditions(entry)
	}
	return all
}

func (p profiles) conditions(v value) netsim.Conditions {
	var conditions netsim.Conditions
	p.change(v)(&conditions)
	return conditions
}

func (p profiles) named(v value) netsim.Conditions {
	conditions, known := p[v.text()]
	if !known && v.document.err == nil {
		v.fail(fmt.Sprintf("there is no link profile %.40q", v.text()), sql.Choices(v.text(), "profiles", slices.Sorted(maps.Keys(p))))
	}
	return conditions
}

// change reads a profile's name or a mapping, as what it does to a link's figures.
func (p profiles) change(v value) func(*netsim.Conditions) {
	if v.given() && v.node.Kind == yaml.ScalarNode {
		profile := p.named(v)
		return func(c *netsim.Conditions) { *c = profile }
	}
	m := v.mapping().only("like", "delay", "jitter", "rate", "rate-up", "rate-down", "loss", "burst", "reorder", "duplicate", "mtu", "nat-timeout", "udp", "tcp")
	type link = netsim.Conditions
	// The order matters: like comes under all else, and rate under rate-up and rate-down.
	changes := []func(*link){
		figure(m.get("like"), p.named, func(c *link) *link { return c }),
		figure(m.get("delay"), readDelay, func(c *link) *time.Duration { return &c.Delay }),
		figure(m.get("jitter"), readDelay, func(c *link) *time.Duration { return &c.Jitter }),
		figure(m.get("rate"), readRate, func(c *link) *int64 { return &c.RateUp }),
		figure(m.get("rate"), readRate, func(c *link) *int64 { return &c.RateDown }),
		figure(m.get("rate-up"), readRate, func(c *link) *int64 { return &c.RateUp }),
		figure(m.get("rate-down"), readRate, func(c *link) *int64 { return &c.RateDown }),
		figure(m.get("loss"), value.share, func(c *link) *float64 { return &c.Loss }),
		figure(m.get("burst"), readBurst, func(c *link) *float64 { return &c.Burst }),
		figure(m.get("reorder"), value.share, func(c *link) *float64 { return &c.Reorder }),
		figure(m.get("duplicate"), value.share, func(c *link) *float64 { return &c.Duplicate }),
		figure(m.get("mtu"), readMTU, func(c *link) *int { return &c.MTU }),
		figure(m.get("nat-timeout"), readNATTimeout, func(c *link) *time.Duration { return &c.NATTimeout }),
		figure(m.get("udp"), readBlocked, func(c *link) *bool { return &c.NoUDP }),
		figure(m.get("tcp"), readBlocked, func(c *link) *bool { return &c.NoTCP }),
	}
	return func(c *link) {
		for _, change := range changes {
			change(c)
		}
	}
}

// figure reads v now, and returns what sets it later. An absent one changes nothing.
func figure[T any](v value, read func(value) T, field func(*netsim.Conditions) *T) func(*netsim.Conditions) {
	if !v.given() {
		return func(*netsim.Conditions) {}
	}
	figure := read(v)
	return func(c *netsim.Conditions) { *field(c) = figure }
}

// none lifts a limit that a profile has.
const none = "none"

func readDelay(v value) time.Duration { return v.duration(0, 0, time.Minute) }

func readBlocked(v value) bool { return v.oneOf("blocked", "open") == "blocked" }

func readRate(v value) int64 {
	if v.is(none) {
		return 0
	}
	return read(v, 0, spelling.Rate)
}

func readMTU(v value) int {
	if v.is(none) {
		return 0
	}
	return v.integer(0, 296, 65535)
}

func readNATTimeout(v value) time.Duration {
	if v.is(none) {
		return 0
	}
	return v.duration(0, time.Second, MaxDuration)
}

func readBurst(v value) float64 {
	return read(v, 0, func(text string) (float64, error) {
		packets, ok := parseNumber(text)
		if !ok || packets < 1 || packets > 1000 {
			return 0, errors.New("give the mean number of packets that are lost in a row, from 1 to 1000")
		}
		return packets, nil
	})
}
