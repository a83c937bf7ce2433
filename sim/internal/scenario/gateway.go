package scenario

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/internal/spelling"
	"github.com/blinklist/blinklist/offload"
)

const (
	maxGateways = 1000
	maxSources  = 32
	maxEnv      = 64
	// everyGateway is the target of a fault that names none.
	everyGateway = "all"
)

// The cloud's rules for an invitation, checked here so that a mistake has its line.
const (
	maxLabels     = 32
	maxLabelBytes = 256
	nameHint      = "use 1 to 64 letters, digits, '_', '-' and '.', starting with a letter or digit"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

func (p *parser) readGateways(list value) {
	p.targets = map[string][]string{}
	for _, entry := range list.list() {
		entry.name = "a gateway"
		p.readGateway(entry.mapping().only("name", "count", "labels", "env", "link", "settings", "data"))
	}
	if len(p.Gateways) == 0 {
		list.fail("the scenario has no gateways", "add one, as in `- name: ship`")
	}
}

func (p *parser) readGateway(m mapping) {
	names := p.readNames(m)
	gateway := Gateway{
		Line: m.line, Labels: readLabels(m.get("labels")), Env: readTexts(m.get("env").mapping(), maxEnv),
		Settings: readSettings(m.get("settings")), Link: p.profiles[defaultProfile],
	}
	if link := m.get("link"); link.given() {
		gateway.Link = p.profiles.conditions(link)
	}
	data := m.get("data").list()
	if len(data) > maxSources {
		m.get("data").fail(fmt.Sprintf("a gateway can have at most %d entries of data", maxSources), "let one stand for many with devices, or replay a folder")
	}
	var sources []sourceEntry
	for _, entry := range data {
		sources = append(sources, p.readSource(entry))
	}
	for _, name := range names {
		if m.document.err != nil {
			return
		}
		g := gateway
		g.Name, g.Labels, g.Env = name, maps.Clone(g.Labels), maps.Clone(g.Env)
		for _, source := range sources {
			g.Data = append(g.Data, p.sourceOf(name, source))
		}
		p.Gateways = append(p.Gateways, g)
	}
}

// readNames returns the names of an entry's gateways, and makes them and the entry targets.
func (p *parser) readNames(m mapping) []string {
	v := m.need("name", "ship")
	entry := v.text()
	claim := func(name string, gateways ...string) {
		switch {
		case name == Cloud || name == everyGateway:
			v.fail(fmt.Sprintf("%q can't name a gateway, as it has a meaning in a fault's `on`", name), "choose another name")
		case !validName.MatchString(name):
			v.fail(fmt.Sprintf("%.80q can't name a gateway", name), nameHint)
		case p.targets[name] != nil:
			v.fail("the name "+name+" is already taken", "give each gateway and each entry a name of its own")
		}
		p.targets[name] = gateways
	}
	count := m.get("count").integer(0, 1, maxGateways)
	if len(p.Gateways)+max(count, 1) > maxGateways {
		m.fail(fmt.Sprintf("a scenario can have at most %d gateways", maxGateways), "lower a count")
	}
	if m.document.err != nil {
		return nil
	}
	names := []string{entry}
	if count > 0 {
		names = make([]string, count)
		for i := range names {
			names[i] = fmt.Sprintf("%s-%0*d", entry, len(strconv.Itoa(count)), i+1)
			claim(names[i], names[i])
		}
	}
	claim(entry, names...)
	p.targets[everyGateway] = append(p.targets[everyGateway], names...)
	return names
}

func readTexts(m mapping, most int) map[string]string {
	if len(m.entries) > most {
		m.fail(fmt.Sprintf("%s can have at most %d keys", m.name, most), "keep those that the job reads")
	}
	texts := map[string]string{}
	for _, entry := range m.entries {
		texts[entry.name] = entry.text()
	}
	return texts
}

func readLabels(v value) map[string]string {
	m := v.mapping()
	for _, label := range m.entries {
		if !validName.MatchString(label.name) {
			label.fail(fmt.Sprintf("%.80q can't name a label", label.name), nameHint)
		}
		if len(label.text()) > maxLabelBytes {
			label.wrong(fmt.Sprintf("give at most %d bytes", maxLabelBytes))
		}
	}
	return readTexts(m, maxLabels)
}

func readSettings(v value) offload.Settings {
	var settings offload.Settings
	known := spelling.Settings(&settings)
	var names []string
	for _, setting := range known {
		names = append(names, setting.Name)
	}
	for _, entry := range v.mapping().only(names...).entries {
		i := slices.Index(names, entry.name)
		if i < 0 {
			break
		}
		err := known[i].Set(entry.text())
		if err == nil {
			err = settings.Check()
		}
		if err != nil {
			// Check speaks of flags.
			entry.wrong(strings.NewReplacer("give --"+entry.name+" ", "give ", "--", "").Replace(err.Error()))
		}
	}
	return settings
}
