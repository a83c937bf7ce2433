package sandbox

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

// stepsAtOnce is how many a guest is given at a time. Go can't interrupt compiled code, so it must come back often.
const stepsAtOnce = 1 << 18

// image is a guest between two calls.
type image struct {
	// memory leaves out the zeros at its end.
	memory []byte
	// globals ends with the size of the memory in pages.
	globals []uint64
	clock   int64
}

// instance runs one call at a time, each from its image.
type instance struct {
	layout
	module     *Module
	image      *image
	runtime    wazero.Runtime
	interprets bool
	enter      api.Function
	marks      []byte
	memory     []byte
	globals    []api.MutableGlobal
	// fuel has the steps that the guest has been given, and reserve the call's others.
	fuel, depth, pages api.MutableGlobal
	reserve            int64

	// These are of the call in hand.
	steps, reported        int64
	input, output, printed []byte
	stopped                error
	progress               func()
	stack                  [1]uint64
}

// newRuntime interprets where wazero can't compile, or may not run what it has compiled.
func newRuntime(interprets bool) wazero.Runtime {
	config := wazero.NewRuntimeConfig()
	if interprets {
		config = wazero.NewRuntimeConfigInterpreter()
	}
	return wazero.NewRuntimeWithConfig(context.Background(), config.WithDebugInfoEnabled(false))
}

// newInstance returns one that needs no closing: all that it holds is freed with it.
func newInstance(m *Module, l layout, from *image, interprets bool) (*instance, error) {
	i := &instance{layout: l, module: m, image: from, runtime: newRuntime(interprets), interprets: interprets}
	if err := i.addHost(); err != nil {
		return nil, err
	}
	base, err := i.instantiate(m.base(l), baseModule)
	if err != nil {
		return nil, err
	}
	all, _ := base.Memory().Read(0, uint32(l.shift+l.limit)) // that is its size
	i.enter, i.marks, i.memory = base.ExportedFunction(callName), all[:l.slots], all[l.shift:]
	for slot, function := range m.slots {
		binary.LittleEndian.PutUint32(all[l.slots+4*slot:], uint32(function))
	}
	global := func(name string) api.MutableGlobal { return base.ExportedGlobal(name).(api.MutableGlobal) }
	i.fuel, i.depth, i.pages = global(fuelName), global(depthName), global(pagesName)
	for index := range m.globals {
		i.globals = append(i.globals, global(globalName(index)))
	}
	i.globals = append(i.globals, i.pages)
	copy(i.memory, from.memory)
	i.restore()
	return i, nil
}

func (i *instance) instantiate(wasm []byte, name string) (api.Module, error) {
	return i.runtime.InstantiateWithConfig(context.Background(), wasm, wazero.NewModuleConfig().WithName(name).WithStartFunctions())
}

func (i *instance) addHost() error {
	host := i.runtime.NewHostModuleBuilder(hostModule)
	add := func(name string, s signature, f hostFunction) {
		host.NewFunctionBuilder().WithGoFunction(api.GoFunc(func(_ context.Context, stack []uint64) {
			for at := range len(s.params) {
				if s.params[at] == i32[0] { // the upper half may hold anything
					stack[at] = uint64(uint32(stack[at]))
				}
			}
			if result := f(i, stack); s.results != "" {
				stack[0] = uint64(result)
			}
		}), []api.ValueType(s.params), []api.ValueType(s.results)).Export(name)
	}
	add(loadName, takesNumber, (*instance).load)
	add(growName, mapsNumber, (*instance).grow)
	add(refuelName, signature{}, func(i *instance, _ []uint64) uint32 { i.charge(0); return 0 })
	add(tooDeepName, signature{}, func(i *instance, _ []uint64) uint32 { i.stop("its calls are nested too deep"); return 0 })
	for index, f := range i.module.functions[:i.module.imports] {
		add(strconv.Itoa(index), i.module.signatureOf(index), func(i *instance, args []uint64) uint32 {
			i.charge(hostSteps)
			return f.host(i, args)
		})
	}
	_, err := host.Instantiate(context.Background())
	return err
}

// load compiles a function. It costs no steps, as which call comes first to need it depends on the others.
func (i *instance) load(args []uint64) uint32 {
	wasm, costly, err := i.module.rewrite(int(args[0]), i.layout)
	if costly && !i.interprets {
		i.stop("%w", errCostly)
	}
	if err == nil {
		_, err = i.instantiate(wasm, "")
	}
	if err != nil {
		i.stop("its function %d can't be compiled: %v", args[0], err)
	}
	return 0
}

// grow stops a guest that is over its limit at once: its runtime would only take long to say the same.
func (i *instance) grow(args []uint64) uint32 {
	i.charge(hostSteps)
	pages := uint64(uint32(i.pages.Get()))
	if (pages+args[0])*pageBytes > uint64(i.limit) {
		i.stop("it needs more than its %s of memory; raise 'wasm.memory'", humanize.IBytes(uint64(i.limit)))
	}
	i.pages.Set(pages + args[0])
	return uint32(pages)
}

func (i *instance) stepsLeft() int64 { return i.reserve + int64(int32(i.fuel.Get())) }

func (i *instance) clock() int64 { return i.image.clock + i.steps - i.stepsLeft() }

func (i *instance) give(steps int64) {
	i.reserve = max(0, steps-stepsAtOnce)
	i.fuel.Set(uint64(steps - i.reserve))
}

func (i *instance) charge(steps int64) {
	left := i.stepsLeft() - steps
	if left < 0 {
		i.stop("it ran for more than %d steps", i.steps)
	}
	if i.progress != nil && i.reported-left >= stepsAtOnce {
		i.reported = left
		i.progress()
	}
	i.give(left)
}

// stop ends the call, from a host function.
func (i *instance) stop(format string, args ...any) {
	i.stopped = fmt.Errorf(format, args...)
	panic(i.stopped)
}

func (i *instance) readable(at, size uint64) []byte {
	if at+size > uint64(i.limit) {
		i.stop("it passed bytes that are outside its memory")
	}
	i.charge(int64(1 + size>>stepBits))
	return i.memory[at:][:size]
}

func (i *instance) writable(at, size uint64) []byte {
	bytes := i.readable(at, size)
	for granule := at >> granuleBits; granule <= (at+size)>>granuleBits; granule++ {
		i.marks[granule] = 1
	}
	return bytes
}

// run calls a function, and leaves the guest as that has.
func (i *instance) run(function int, steps int64) error {
	i.steps, i.reported, i.printed, i.stopped, i.stack[0] = steps, steps, i.printed[:0], nil, uint64(function)
	i.give(steps)
	i.depth.Set(0)
	err := i.enter.CallWithStack(context.Background(), i.stack[:])
	if err == nil {
		return nil
	} else if errors.Is(i.stopped, errCostly) {
		return errCostly
	}
	reason, _, _ := strings.Cut(err.Error(), "\n")
	if reason = "it trapped: " + strings.TrimPrefix(reason, "wasm error: "); i.stopped != nil {
		reason = i.stopped.Error()
	}
	if printed, _, _ := strings.Cut(strings.TrimSpace(string(i.printed)), "\n\n"); printed != "" { // a stack trace follows
		reason += ", after: " + strings.Join(strings.Fields(printed), " ")
	}
	return errors.New(strings.ToValidUTF8(reason, "?"))
}

// restore undoes all that a call has done.
func (i *instance) restore() {
	// An address and an offset are rounded down apart, and a store has up to 8 bytes.
	const reach = 2*granuleBytes + 8
	for granule, done := 0, 0; ; granule++ {
		skipped := bytes.IndexByte(i.marks[granule:], 1)
		if skipped < 0 {
			break
		}
		granule += skipped
		i.marks[granule] = 0
		start := max(done, granule*granuleBytes)
		done = min(granule*granuleBytes+reach, i.limit)
		copied := copy(i.memory[start:done], i.image.memory[min(start, len(i.image.memory)):])
		clear(i.memory[start+copied : done])
	}
	for index, g := range i.globals {
		g.Set(i.image.globals[index])
	}
}

func (i *instance) snapshot() *image {
	taken := &image{memory: bytes.Clone(bytes.TrimRight(i.memory, "\x00")), clock: i.clock()}
	for _, g := range i.globals {
		taken.globals = append(taken.globals, g.Get())
	}
	return taken
}
