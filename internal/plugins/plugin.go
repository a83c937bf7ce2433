// Package plugins gives the exports of WebAssembly modules the form of the engine's functions, aggregates and
// decoders. docs/plugins.md describes them. It does no I/O.
//
// A job's text names each module by its hash, so a plan is made without them. Whoever is to run the plan binds them.
package plugins

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/sandbox"
	"github.com/blinklist/blinklist/internal/sql"
)

// Plugin is one declaration of a job's: a function, or a table's decoder.
type Plugin struct {
	Settings
	// Meaning is the same for two that can take each other's place: they have one Name, and the same types.
	Meaning string
	// Function is its form for the planner, unless it is a decoder.
	Function *custom.Function
	// Progress, if set before any call, is that of each one's sandbox.Limits.
	Progress func()

	exports []string
	blame   func(message, hint string) error
	bound   atomic.Pointer[binding]
}

type binding struct {
	module  *Module // is held, so that it stays shared
	sandbox *sandbox.Sandbox
	limits  sandbox.Limits
}

var errUnbound = errors.New("its module has been deleted, as no version of a job had needed it for a week")

// NewDecoder returns a table's. blame makes an error at the declaration.
func NewDecoder(s Settings, blame func(message, hint string) error) *Plugin {
	return &Plugin{Settings: s, Meaning: "decoder " + s.Name, exports: []string{s.export()}, blame: blame}
}

// Refuse returns an error at the declaration. What follows a semicolon in the cause is the hint.
func (p *Plugin) Refuse(cause error) error {
	message, hint, _ := strings.Cut(cause.Error(), "; ")
	return p.blame(fmt.Sprintf("the module %.200s can't be used: %s", p.Path, message), cmp.Or(hint, "mend it, and build it again"))
}

// Bind has it run a module, with so many calls at once. It runs nothing yet.
func (p *Plugin) Bind(m *Module, instances int) {
	box, _ := m.sandboxes.get(p.MemoryBytes, func() (*sandbox.Sandbox, error) { return sandbox.New(m.parsed, p.MemoryBytes), nil })
	p.bound.Store(&binding{m, box, sandbox.Limits{Steps: p.Steps, Instances: instances}})
}

// Follow has it run what another of the same Meaning does, from its next call on.
func (p *Plugin) Follow(other *Plugin) { p.bound.Store(other.bound.Load()) }

// FollowFirst has each of a plan's plug-ins follow the first with its Meaning. So where a version is on trial, its
// modules stand in for those in force, which take no memory.
func FollowFirst(all []*Plugin) {
	for _, p := range all {
		p.Follow(all[slices.IndexFunc(all, func(first *Plugin) bool { return first.Meaning == p.Meaning })])
	}
}

// Start says why a plug-in that is bound could give no row, if it couldn't.
func (p *Plugin) Start() error {
	b := p.bound.Load()
	exported := b.module.parsed.Exports()
	for _, name := range p.exports {
		if !slices.Contains(exported, name) {
			hint := "export it, as with //go:wasmexport " + name
			if len(exported) > 0 {
				hint = sql.Choices(name, "exports", exported)
			}
			return p.Refuse(fmt.Errorf("it exports no function %s without parameters and results; %s", name, hint))
		}
	}
	if err := b.sandbox.Start(); err != nil {
		return p.Refuse(err)
	}
	return nil
}

// Try binds a module that is new here, checks all of its code, and starts it.
func (p *Plugin) Try(m *Module) error {
	if err := m.validate(); err != nil {
		return p.Refuse(err)
	}
	p.Bind(m, sandbox.MaxInstances)
	return p.Start()
}

// Call runs its first export. The output has the spare buffer's memory.
func (p *Plugin) Call(input, spare []byte) (output []byte, err error) {
	return p.call(p.exports[0], input, spare)
}

func (p *Plugin) call(export string, input, spare []byte) ([]byte, error) {
	b := p.bound.Load()
	if b == nil {
		return spare[:0], errUnbound
	}
	limits := b.limits
	limits.Progress = p.Progress
	return b.sandbox.Call(export, limits, input, spare)
}

// Hashes returns those of the plug-ins' modules, once each and in order.
func Hashes(all []*Plugin) (hashes []string) {
	for _, p := range all {
		hashes = append(hashes, p.Hash)
	}
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

// LeastBudget returns the memory that a gateway must have for some plug-ins, which are bound. They may take half: for each
// sandbox its memory, the module, the image that the memory is put back from, and the code that rows commonly reach. For a
// moment they may take the rest, to ready a function.
func LeastBudget(all []*Plugin) int64 {
	const timesTheModule = 4
	var held, loading int64
	counted := map[*sandbox.Sandbox]bool{}
	for _, p := range all {
		if b := p.bound.Load(); !counted[b.sandbox] {
			counted[b.sandbox], held = true, held+int64(p.MemoryBytes+timesTheModule*b.module.Size)
			loading = max(loading, b.module.parsed.LoadingBytes())
		}
	}
	return (held + max(held, loading) + 1<<20 - 1) >> 20 << 20
}
