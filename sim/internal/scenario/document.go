package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/blinklist/blinklist/internal/sql"
)

const (
	maxFileBytes = 1 << 20
	// maxExpandedBytes bounds what aliases and merges may make of a file. A node counts as its text and nodeBytes.
	maxExpandedBytes = 32 << 20
	nodeBytes        = 16
	maxMergeDepth    = 16
)

// document is YAML that is being read. It keeps its first mistake, and from then on every list and
// mapping is empty, so readers go on without checking.
type document struct {
	file string
	// oneLine is for a flag's value, whose errors cite no line.
	oneLine  bool
	expanded int
	err      error
}

func (d *document) fail(line int, message, hint string) {
	if d.oneLine {
		line = 0
	}
	if d.err == nil {
		d.err = mistake(d.file, line, message, hint)
	}
}

// load returns the root, under the name that errors give it.
func (d *document) load(name string, text []byte) value {
	absent := value{document: d, name: name, line: 1}
	if len(text) > maxFileBytes {
		d.fail(0, fmt.Sprintf("%s is longer than %d MiB", name, maxFileBytes>>20), "use count for gateways and every for faults")
		return absent
	}
	var root, second yaml.Node
	loader, err := yaml.NewLoader(bytes.NewReader(text))
	if err == nil {
		err = loader.Load(&root)
	}
	if err == nil {
		err = loader.Load(&second)
	}
	switch {
	case err == nil:
		d.fail(second.Line, "a second YAML document starts here", "remove the ---, or give each scenario a file")
	case !errors.Is(err, io.EOF):
		d.failSyntax(err, text)
	case len(root.Content) > 0:
		return d.value(name, root.Content[0].Line, root.Content[0])
	}
	return absent
}

func (d *document) failSyntax(err error, text []byte) {
	hint := "indent with spaces, close every bracket and quote, and put text that holds { [ : or # in single quotes"
	if before, _, found := bytes.Cut(text, []byte("\u00a0")); found {
		hint = fmt.Sprintf("line %d has a no-break space, which YAML doesn't take for a space; if that isn't it, %s", lastLine(before), hint)
	}
	var syntax *yaml.LoadError
	if !errors.As(err, &syntax) {
		d.fail(0, "this is not YAML: "+err.Error(), hint)
		return
	}
	message := "this is not YAML: " + syntax.Message
	switch begins := syntax.ContextMark.Line; {
	case syntax.Stage == yaml.ReaderStage:
		d.fail(lastLine(text[:min(syntax.Mark.Index, len(text))]), message, "save it as plain text, in UTF-8")
	case begins > 0 && begins != syntax.Mark.Line:
		d.fail(syntax.Mark.Line, fmt.Sprintf("%s, %s from line %d", message, syntax.ContextMsg, begins), hint)
	default:
		d.fail(syntax.Mark.Line, message, hint)
	}
}

func lastLine(text []byte) int { return 1 + bytes.Count(text, []byte("\n")) }

// value follows an alias, and counts what is read.
func (d *document) value(name string, line int, node *yaml.Node) value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if d.expanded += nodeBytes + len(name) + len(node.Value); d.expanded > maxExpandedBytes {
		d.fail(line, fmt.Sprintf("aliases make the scenario longer than %d MiB", maxExpandedBytes>>20), "use count for gateways and every for faults")
	}
	return value{document: d, name: name, line: line, node: node}
}

// list takes a lone item for a list of one.
func (v value) list() []value {
	switch {
	case v.empty():
		return nil
	case v.node.Kind != yaml.SequenceNode:
		return []value{v}
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.document.value(v.name, node.Line, node)
	}
	return items
}

// mapping is a YAML mapping, with what it merges.
type mapping struct {
	value
	// entries are in the file's order, and named by their keys.
	entries []value
}

func (v value) mapping() mapping {
	m := mapping{value: v}
	m.merge(v, map[string]bool{}, 0)
	if v.document.err != nil {
		m.entries = nil
	}
	return m
}

// merge adds the entries of from whose keys aren't taken, and then those that it merges itself.
func (m *mapping) merge(from value, taken map[string]bool, depth int) {
	switch {
	case from.empty():
		return
	case from.node.Kind != yaml.MappingNode:
		from.fail(from.name+" must have keys and values", "write them as {key: value, key: value}, or one on each line")
		return
	case depth > maxMergeDepth:
		from.fail(fmt.Sprintf("merges are nested more than %d deep", maxMergeDepth), "don't merge an anchor into itself")
		return
	}
	var merged []value
	lines := map[string]int{}
	for pair := range slices.Chunk(from.node.Content, 2) {
		key := m.document.value("a key", pair[0].Line, pair[0])
		entry := m.document.value(key.text(), key.line, pair[1])
		switch first, repeated := lines[entry.name]; {
		case m.document.err != nil:
			return
		case repeated:
			key.fail(fmt.Sprintf("the key %.40q was already given on line %d", entry.name, first), "remove one, or start a new entry of a list with a dash")
		case key.node.ShortTag() == "!!merge":
			merged = entry.list()
		case !taken[entry.name]:
			m.entries = append(m.entries, entry)
		}
		lines[entry.name], taken[entry.name] = key.line, true
	}
	for _, other := range merged {
		m.merge(other, taken, depth+1)
	}
}

// only refuses unknown keys.
func (m mapping) only(keys ...string) mapping {
	for _, entry := range m.entries {
		if slices.Contains(keys, entry.name) {
			continue
		}
		hint := "the keys are " + strings.Join(keys, ", ")
		if strings.Contains(entry.name, ":") {
			hint = "put a space after the colon"
		} else if sql.Suggest(entry.name, keys) != "" {
			hint = sql.Choices(entry.name, "keys", keys)
		}
		entry.fail(fmt.Sprintf("unknown key %.40q", entry.name), hint)
		break
	}
	return m
}

// get returns a key's value, which may be absent.
func (m mapping) get(key string) value {
	for _, entry := range m.entries {
		if entry.name == key {
			return entry
		}
	}
	return value{document: m.document, name: key, line: m.line}
}

// need is get for a key that must be there.
func (m mapping) need(key, example string) value {
	v := m.get(key)
	if !v.given() {
		m.fail("the key "+key+" is missing", fmt.Sprintf("add it, as in `%s: %s`", key, example))
	}
	return v
}

// refuse is for known keys that don't belong here.
func (m mapping) refuse(where, hint string, keys ...string) {
	for _, key := range keys {
		if v := m.get(key); v.given() {
			v.fail(fmt.Sprintf("the key %s doesn't go with %s", key, where), hint)
		}
	}
}
