// Package sandbox runs the functions of a WebAssembly module so that each call's outcome, a failure included, depends
// on nothing but the module, its limits and that call's input.
//
// wazero has neither fuel nor a way back to an earlier state, and takes forty times a module's size to interpret it. So
// each function is rewritten, when it is first called, to count its steps and to mark the memory that it writes to. After
// every call that memory is put back as the module's initialisation left it.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"
)

const (
	// MaxMemoryBytes is the most that a guest can be given.
	MaxMemoryBytes = 256 << 20
	// MaxInstances is the most calls of one Sandbox that can run at once.
	MaxInstances = 4

	startSteps = 100_000_000
	// Go's runtime refuses a clock that says zero.
	firstNanosecond = 1e9
)

// Sandbox is a module with a limit on its memory. It is safe for concurrent use, and takes no memory until it is started.
type Sandbox struct {
	layout
	module     *Module
	interprets bool

	started sync.Once
	image   *image
	failure error
	seats   [MaxInstances]seat
}

type seat struct {
	sync.Mutex
	*instance
}

// New rounds the memory down to whole pages.
func New(m *Module, memoryBytes int) *Sandbox {
	return &Sandbox{module: m, layout: newLayout(m, min(memoryBytes, MaxMemoryBytes)/pageBytes*pageBytes)}
}

// Validate checks every function, which a Sandbox does only when it first calls one. It holds one at a time.
func (m *Module) Validate() error {
	ctx, runtime, l := context.Background(), newRuntime(true), newLayout(m, pageBytes)
	for index := m.imports; index < len(m.functions); index++ {
		wasm, _, err := m.rewrite(index, l)
		if err != nil {
			return err
		}
		compiled, err := runtime.CompileModule(ctx, wasm)
		if err != nil {
			return fmt.Errorf("its function %d is not valid: %.300w", index, err)
		}
		_ = compiled.Close(ctx) // it can't fail
	}
	return nil
}

// Start runs the module's initialisation, unless that has been done.
func (s *Sandbox) Start() error {
	s.started.Do(func() { s.image, s.failure = s.initialize() })
	return s.failure
}

// initialize has an instance of its own, since most of the code that it runs is never needed again. For code that runs
// once, the interpreter takes less time and far less memory.
func (s *Sandbox) initialize() (*image, error) {
	m, first := s.module, &image{clock: firstNanosecond}
	if size := m.pages * pageBytes; size > s.limit {
		return nil, fmt.Errorf("it starts with %s of memory, and may have %s; raise 'wasm.memory'", humanize.IBytes(uint64(size)), humanize.IBytes(uint64(s.limit)))
	}
	for _, g := range m.globals {
		first.globals = append(first.globals, g.value)
	}
	first.globals = append(first.globals, uint64(m.pages))
	i, err := newInstance(m, s.layout, first, true)
	if err != nil {
		return nil, err
	}
	m.readData(&reader{data: m.data}, func(at int, data []byte) { copy(i.memory[at:], data) })
	for _, function := range m.initializers() {
		if err := i.run(function, startSteps); err != nil {
			return nil, fmt.Errorf("as it started, %w", err)
		}
	}
	return i.snapshot(), nil
}

// Limits are those of one call.
type Limits struct {
	Steps int64
	// Instances is how many it may choose from. With all of them busy, it waits.
	Instances int
	// Progress, if set, is called now and then while it runs long, and at its end.
	Progress func()
}

// Call runs one of the module's Exports, and returns what that has written, in the memory of a spare buffer.
func (s *Sandbox) Call(export string, limits Limits, input, spare []byte) (output []byte, err error) {
	function, exported := s.module.exports[export]
	if !exported {
		return spare[:0], fmt.Errorf("it exports no function %s", export)
	}
	if err := s.Start(); err != nil {
		return spare[:0], err
	}
	seat := s.takeSeat(limits.Instances)
	defer seat.Unlock()
	if limits.Progress != nil {
		defer limits.Progress()
	}
	for interprets := s.interprets; ; interprets, seat.instance = true, nil {
		if seat.instance == nil {
			if seat.instance, err = newInstance(s.module, s.layout, s.image, interprets); err != nil {
				return spare[:0], err
			}
		}
		seat.input, seat.output, seat.progress = input, spare[:0], limits.Progress
		err = seat.run(function, limits.Steps)
		seat.restore()
		output, seat.input, seat.output, seat.progress = seat.output, nil, nil, nil
		if !errors.Is(err, errCostly) { // else it begins again, which no one can tell
			return output, err
		}
	}
}

func (s *Sandbox) takeSeat(among int) *seat {
	for i := range min(among, MaxInstances) {
		if s.seats[i].TryLock() {
			return &s.seats[i]
		}
	}
	s.seats[0].Lock()
	return &s.seats[0]
}
