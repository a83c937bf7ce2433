package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// MaxModuleBytes bounds a module's file.
const MaxModuleBytes = 8 << 20

// These bound what reading and compiling a module can cost.
const (
	maxTypes, maxValues             = 1000, 100
	maxImports, maxGlobals          = 100, 100
	maxFunctions, maxSlots          = 50_000, 100_000
	maxFunctionBytes, maxLocals     = 512 << 10, 10_000
	pageBytes, mostPages            = 64 << 10, MaxMemoryBytes / pageBytes
	initializer, commandEntry       = "_initialize", "_start"
	noFunction                  int = -1
)

// Module is a guest's code and data. It never changes, and shares the bytes that it was read from.
type Module struct {
	types     []signature
	functions []function // the imported ones first
	imports   int
	globals   []global
	// slots is the table: the function in each, or noFunction.
	slots   []int
	pages   int
	exports map[string]int
	start   int
	// data is the section, which may have a great many segments.
	data []byte
}

type function struct {
	typ  int
	body []byte
	host hostFunction // if it is imported
}

type global struct {
	typ     string
	mutable bool
	value   uint64
}

// Parse reads all but the functions' instructions.
func Parse(wasm []byte) (*Module, error) {
	switch {
	case len(wasm) > MaxModuleBytes:
		return nil, fmt.Errorf("it is larger than %d MiB; build it without debugging data, as with -ldflags=-s", MaxModuleBytes>>20)
	case !bytes.HasPrefix(wasm, []byte(preamble)):
		return nil, errors.New("it is not a WebAssembly module; build one, and no component, for wasip1 or for no system")
	}
	m, r := &Module{exports: map[string]int{}, start: noFunction}, &reader{data: wasm[len(preamble):]}
	var seen [256]bool
	for len(r.data) > 0 {
		id := r.byte()
		section := &reader{data: r.bytes()}
		if seen[id] && id != customSection {
			section.malformed()
		}
		seen[id] = true
		if m.readSection(id, section); len(section.data) > 0 {
			section.malformed()
		}
		if section.err != nil {
			r.fail("%w", section.err)
		}
	}
	if _, isCommand := m.exports[commandEntry]; isCommand {
		r.fail("it is a program, and not a library; in Go, build it with -buildmode=c-shared")
	}
	for _, entry := range m.initializers() {
		if m.signatureOf(entry) != (signature{}) {
			r.malformed()
		}
	}
	return m, r.err
}

func (m *Module) readSection(id byte, r *reader) {
	switch id {
	case customSection, dataCountSection:
		r.data = nil
	case typeSection:
		r.each(maxTypes, "types", func() { m.types = append(m.types, readSignature(r)) })
	case importSection:
		r.each(maxImports, "imports", func() { m.readImport(r) })
	case functionSection:
		r.each(maxFunctions, "functions", func() {
			if typ := r.index(len(m.types)); r.err == nil {
				m.functions = append(m.functions, function{typ: typ})
			}
		})
	case tableSection:
		r.each(1, "table", func() {
			if r.byte() != functionReference {
				r.lacks("a table of other things than functions")
			}
			m.slots = slices.Repeat([]int{noFunction}, readLimits(r, maxSlots, "slots in its table"))
		})
	case memorySection:
		r.each(1, "memory", func() { m.pages = readLimits(r, mostPages, "pages of memory") })
	case globalSection:
		r.each(maxGlobals, "globals", func() { m.globals = append(m.globals, global{r.valueType(), r.index(2) == 1, readConstant(r)}) })
	case exportSection:
		r.each(maxFunctions, "exports", func() {
			if name, kind := r.bytes(), r.byte(); kind != functionKind {
				r.u32()
			} else if index := r.index(len(m.functions)); r.err == nil {
				m.exports[string(name)] = index
			}
		})
	case startSection:
		if index := r.index(len(m.functions)); r.err == nil {
			m.start = index
		}
	case elementSection:
		r.each(maxSlots, "element segments", func() { m.readElements(r) })
	case codeSection:
		m.readBodies(r)
	case dataSection:
		m.data = r.data
		m.readData(r, func(int, []byte) {})
	default:
		r.lacks("exceptions, or another later feature")
	}
}

func readSignature(r *reader) (s signature) {
	if r.byte() != functionType {
		r.lacks("garbage-collected types")
	}
	r.each(maxValues, "parameters", func() { s.params += r.valueType() })
	r.each(maxValues, "results", func() { s.results += r.valueType() })
	return s
}

// readLimits returns the initial size. The plug-in's own limit takes the place of the greatest.
func readLimits(r *reader, most int, what string) int {
	flags, initial := r.byte(), r.u32()
	switch {
	case flags > 1:
		r.lacks("threads or 64-bit memory")
	case uint64(initial) > uint64(most):
		r.fail("it starts with more than %d %s; make it smaller", most, what)
		return 0
	case flags == 1:
		r.u32()
	}
	return min(int(initial&math.MaxInt32), most)
}

func readConstant(r *reader) (value uint64) {
	switch op := r.byte(); op {
	case opI32Const:
		value = uint64(uint32(r.signed(5)))
	case opI64Const:
		value = uint64(r.signed(10))
	case opF32Const, opF64Const:
		var bits [8]byte
		copy(bits[:], r.take(4<<(op-opF32Const)))
		value = binary.LittleEndian.Uint64(bits[:])
	default:
		r.lacks("dynamic linking")
	}
	if r.byte() != opEnd {
		r.lacks("computed constants")
	}
	return value
}

func (m *Module) readImport(r *reader) {
	module, name := string(r.bytes()), string(r.bytes())
	if r.byte() != functionKind {
		r.fail("it imports %.40q, which is no function; build it with a memory and a table of its own", name)
	}
	typ := r.index(len(m.types))
	if len(m.functions) > m.imports {
		r.malformed()
	}
	if r.err != nil {
		return
	}
	host, err := findImport(module, name, m.types[typ])
	if err != nil {
		r.fail("%w", err)
	}
	m.functions, m.imports = append(m.functions, function{typ: typ, host: host}), m.imports+1
}

func (m *Module) readElements(r *reader) {
	if r.u32() != 0 {
		r.lacks("a table that changes")
	}
	slot := readConstant(r)
	r.each(maxSlots, "slots in its table", func() {
		if slot++; slot == 0 || slot > uint64(len(m.slots)) {
			r.malformed()
			return
		}
		m.slots[slot-1] = r.index(len(m.functions))
	})
}

func (m *Module) readBodies(r *reader) {
	left := m.functions[m.imports:]
	r.each(maxFunctions, "functions", func() {
		body := r.bytes()
		switch {
		case len(body) > maxFunctionBytes:
			r.fail("one of its functions is larger than %d KiB; divide it, or have less inlined", maxFunctionBytes>>10)
		case len(left) == 0:
			r.malformed()
		default:
			left[0].body, left = body, left[1:]
		}
	})
}

func (m *Module) readData(r *reader, segment func(at int, data []byte)) {
	r.each(math.MaxInt32, "data segments", func() {
		if r.u32() != 0 {
			r.lacks("passive data, as for threads")
		}
		at, data := readConstant(r), r.bytes()
		if size := uint64(m.pages * pageBytes); at > size || uint64(len(data)) > size-at {
			r.malformed()
			return
		}
		segment(int(at), data)
	})
}

func (m *Module) signatureOf(function int) signature { return m.types[m.functions[function].typ] }

// initializers run once, before the first call.
func (m *Module) initializers() (functions []int) {
	if m.start != noFunction {
		functions = append(functions, m.start)
	}
	if index, exported := m.exports[initializer]; exported {
		functions = append(functions, index)
	}
	return functions
}

// Exports returns the names of the functions that can be called, in order.
func (m *Module) Exports() (names []string) {
	for name, index := range m.exports {
		if name != initializer && m.signatureOf(index) == (signature{}) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
