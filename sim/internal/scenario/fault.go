package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/sql"
	"github.com/blinklist/blinklist/offload"
)

const (
	maxFaults = 100_000
	maxStep   = 1_000_000
	// defaultDown is how long a process that ends stays down.
	defaultDown = 5 * time.Second
	// relayRepeats is how long a relay's fault is repeated if it doesn't say.
	relayRepeats = 24 * time.Hour
)

// kindRule says what a kind of fault takes.
type kindRule struct {
	kind Kind
	// length is the default of `for`, or zero for an instant.
	length time.Duration
	// keys are those beside commonKeys.
	keys    []string
	onCloud bool
}

var (
	commonKeys = []string{"do", "at", "on", "every", "until"}
	kindKeys   = []string{"for", "direction", "period", "link", "step", "in", "by", "to", "table"}
	linkKinds  = []Kind{Partition, Flap, Degrade, Rebind}
	// tableKinds strike only the cloud, as nothing else reads a lookup table.
	tableKinds = []Kind{TableDown, TableHangs}
	sinkKinds  = []Kind{SinkDown, SinkUnanswered}

	kindRules = []kindRule{
		{Partition, Forever, []string{"for", "direction"}, false},
		{Flap, Forever, []string{"for", "direction", "period"}, false},
		{Degrade, Forever, []string{"for", "link"}, false},
		{Rebind, 0, nil, false},
		{Stop, defaultDown, []string{"for"}, true},
		{Crash, defaultDown, []string{"for", "step", "in"}, true},
		{PowerCut, defaultDown, []string{"for", "step", "in"}, true},
		{DiskFull, Forever, []string{"for"}, true},
		{FsyncFails, Forever, []string{"for"}, true},
		{FlipBit, 0, []string{"in"}, false},
		{ClockStep, Forever, []string{"for", "by"}, true},
		{BrokerDown, Forever, []string{"for"}, false},
		{Redeliver, Forever, []string{"for"}, false},
		{BrokerForgets, 0, nil, false},
		{MoveCut, 0, []string{"to"}, false},
		{Starve, Forever, []string{"for"}, false},
		{Grow, 0, []string{"to"}, true},
		{TableDown, Forever, []string{"for", "table"}, true},
		{TableHangs, Forever, []string{"for", "table"}, true},
		{SinkDown, Forever, []string{"for", "table"}, true},
		{SinkUnanswered, Forever, []string{"for", "table"}, true},
	}
)

func kindsWhere(wanted func(kindRule) bool) []string {
	var kinds []string
	for _, rule := range kindRules {
		if wanted(rule) {
			kinds = append(kinds, string(rule.kind))
		}
	}
	return kinds
}

// ParseLinkFaults reads faults of one link from flags, each a mapping on one line. They have no On.
func ParseLinkFaults(entries []string) ([]Fault, error) {
	var faults []Fault
	for _, entry := range entries {
		m := faultKeys(loadFlag("fault", entry))
		m.refuse("a relay", "a relay is one link, so remove it", "on")
		m.need("do", string(Partition)).oneOf(texts(linkKinds)...)
		fault, _ := readFault(m, builtIn)
		faults = appendRepeats(faults, m, fault, []string{""}, m.get("until").duration(fault.At+relayRepeats, 0, MaxDuration))
		if m.document.err != nil {
			return nil, m.document.err
		}
	}
	sortByStart(faults)
	return faults, nil
}

// CheckFaults refuses a fault or a change that starts after the end. Parse does so itself, unless replayed files decide the end.
func (s *Scenario) CheckFaults(end time.Duration) error {
	started := map[int]bool{}
	for _, fault := range s.Faults {
		if fault.At > end && !started[fault.Line] {
			message, hint := afterEnd("this fault", fault.At, end)
			return s.Error(fault.Line, message, hint)
		}
		started[fault.Line] = true
	}
	for _, change := range s.Changes {
		if change.At > end {
			message, hint := afterEnd("this change", change.At, end)
			return s.Error(change.Line, message, hint)
		}
	}
	return nil
}

func (p *parser) readFaults(list value) {
	for _, entry := range list.list() {
		m := faultKeys(entry)
		fault, rule := readFault(m, p.profiles)
		targets := p.readTargets(m.get("on"), rule)
		fault.In = readPart(m.get("in"), targets)
		until := m.get("until").duration(p.Duration, 0, MaxDuration)
		switch {
		case fault.By.Abs() > time.Hour && slices.Contains(targets, Cloud):
			m.get("by").wrong("every window goes by the cloud's clock, so step that by 1h at most")
		case fault.Kind == Grow && fault.Partitions <= p.Partitions:
			m.get("to").wrong(fmt.Sprintf("give more partitions than the %d that the cloud starts with", p.Partitions))
		case p.Duration == 0 && m.get("every").given() && !m.get("until").given():
			m.fail("this fault is repeated with no end", "add until, or give the scenario a duration")
		case p.Duration > 0 && fault.At > p.Duration:
			m.get("at").fail(afterEnd("this fault", fault.At, p.Duration))
		case p.Duration > 0:
			until = min(until, p.Duration)
		}
		p.Faults = appendRepeats(p.Faults, m, fault, targets, until)
	}
	sortByStart(p.Faults)
}

func sortByStart(faults []Fault) {
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
}

func faultKeys(v value) mapping {
	v.name = "a fault"
	return v.mapping().only(slices.Concat(commonKeys, kindKeys)...)
}

// readFault reads what doesn't depend on an entry's targets and repeats.
func readFault(m mapping, links profiles) (Fault, kindRule) {
	kinds := kindsWhere(func(kindRule) bool { return true })
	i := slices.Index(kinds, m.need("do", string(Partition)).oneOf(kinds...))
	if i < 0 {
		return Fault{}, kindRule{}
	}
	rule := kindRules[i]
	for _, key := range kindKeys {
		if m.get(key).given() && !slices.Contains(rule.keys, key) {
			takers := kindsWhere(func(r kindRule) bool { return slices.Contains(r.keys, key) })
			m.refuse(string(rule.kind), "remove it; it is for "+strings.Join(takers, ", "), key)
		}
	}
	fault := Fault{
		Line: m.line, Kind: rule.kind, At: m.get("at").duration(0, 0, MaxDuration), For: Forever,
		Direction: strings.TrimPrefix(m.get("direction").oneOf("up", "down", "both"), "both"),
		Step:      m.get("step").integer(0, 1, maxStep),
		Table:     m.get("table").text(),
	}
	if length := m.get("for"); !length.is("forever") {
		fault.For = length.duration(rule.length, time.Millisecond, MaxDuration)
	}
	switch rule.kind {
	case Flap:
		fault.Period = m.get("period").duration(time.Minute, 100*time.Millisecond, MaxDuration)
	case Degrade:
		fault.Change = links.change(m.need("link", "{loss: 20%}"))
	case Crash, PowerCut:
		if fault.Step == 0 {
			m.refuse("a "+string(rule.kind)+" at no step", "add one, as in `step: 1`", "in")
		}
	case ClockStep:
		if fault.By = m.need("by", "-2h").duration(0, -maxShift, maxShift); fault.By == 0 {
			m.get("by").wrong("give a step such as 10m, -2h or -56y")
		}
	case MoveCut:
		fault.To = m.need("to", "raw").oneOf("auto", offload.Partials.String(), offload.Rows.String(), offload.Raw.String())
	case Grow:
		fault.Partitions = readPartitions(m.need("to", "4"))
	}
	return fault, rule
}

// IsOfTables reports whether the fault strikes lookup tables.
func (f Fault) IsOfTables() bool { return slices.Contains(tableKinds, f.Kind) }

// IsOfSinks reports whether the fault strikes the destinations that the cloud writes to.
func (f Fault) IsOfSinks() bool { return slices.Contains(sinkKinds, f.Kind) }

// readTargets returns gateways' names and Cloud, each once.
func (p *parser) readTargets(on value, rule kindRule) []string {
	if slices.Contains(rule.keys, "table") {
		if on.given() && !on.is(Cloud) {
			on.fail("only the cloud reads lookup tables and writes to such sinks", "remove on, and name the table as in `table: owners`")
		}
		return []string{Cloud}
	}
	if rule.kind == Grow {
		if on.given() && !on.is(Cloud) {
			on.fail("only the cloud has partitions to grow", "remove on")
		}
		return []string{Cloud}
	}
	if !on.given() {
		return p.targets[everyGateway]
	}
	var targets []string
	named := map[string]bool{}
	for _, item := range on.list() {
		name := item.text()
		meant := p.targets[name]
		switch {
		case named[name] || on.document.err != nil:
			continue
		case name == Cloud && !rule.onCloud:
			item.fail(string(rule.kind)+" can't strike the cloud",
				"put it on gateways; the cloud takes "+strings.Join(kindsWhere(func(r kindRule) bool { return r.onCloud }), ", "))
		case name == Cloud:
			meant = []string{Cloud}
		case meant == nil:
			item.fail(fmt.Sprintf("there is no gateway %.80q", name), sql.Choices(name, "targets", append(slices.Sorted(maps.Keys(p.targets)), Cloud)))
		}
		for _, target := range meant {
			if !named[target] {
				targets, named[target] = append(targets, target), true
			}
		}
		named[name] = true
	}
	if len(targets) == 0 {
		on.fail("on names nothing", "name a gateway or the cloud, or remove it for every gateway")
	}
	return targets
}

func readPart(in value, targets []string) string {
	if !slices.Contains(targets, Cloud) {
		return in.oneOf(GatewayParts...)
	}
	if in.given() && len(targets) > 1 {
		in.fail("the cloud and gateways have no part of their storage in common", "give each an entry of its own")
	}
	return in.oneOf(CloudParts...)
}

// appendRepeats adds a fault for each target, at its start and then at each `every` before until.
func appendRepeats(faults []Fault, m mapping, fault Fault, targets []string, until time.Duration) []Fault {
	every := m.get("every").duration(0, time.Millisecond, MaxDuration)
	repeats := int64(1)
	switch {
	case every == 0:
		m.refuse("a fault that comes once", "give its length with for, or repeat it with every", "until")
	case fault.For == Forever:
		m.get("every").fail("a fault that never ends can't be repeated", "give its length, as in `for: 5m`")
	case m.get("until").duration(Forever, 0, MaxDuration) <= fault.At:
		m.get("until").wrong("give a time after at; both count from the start")
	default:
		repeats = max(1, int64((until-fault.At+every-1)/every))
	}
	if int64(len(faults))+repeats*int64(len(targets)) > maxFaults {
		m.fail(fmt.Sprintf("there are more than %d faults, counting each target and repeat", maxFaults),
			"repeat it less often, on fewer gateways or until sooner; a flap counts once")
	}
	if m.document.err != nil {
		return nil
	}
	for range repeats {
		for _, fault.On = range targets {
			faults = append(faults, fault)
		}
		fault.At += every
	}
	return faults
}
