package sandbox

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

const preamble = "\x00asm\x01\x00\x00\x00"

// The sections of a module.
const (
	customSection = iota
	typeSection
	importSection
	functionSection
	tableSection
	memorySection
	globalSection
	exportSection
	startSection
	elementSection
	codeSection
	dataSection
	dataCountSection
)

// The kinds of import and export.
const (
	functionKind = iota
	tableKind
	memoryKind
	globalKind
)

// The types. A string of the first four is a list of parameters or results.
const (
	i32, i64, f32, f64 = "\x7f", "\x7e", "\x7d", "\x7c"

	functionType, functionReference, noResult = 0x60, 0x70, 0x40
)

type signature struct{ params, results string }

// reader keeps its first error and then sees no more data, so every loop ends and callers need not check.
type reader struct {
	data []byte
	err  error
}

func (r *reader) fail(format string, args ...any) {
	if r.data = nil; r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *reader) malformed() { r.fail("it is damaged or cut short") }

func (r *reader) lacks(feature string) {
	r.fail("it uses %s, which plug-ins can't; build it without that", feature)
}

func (r *reader) take(size uint32) (taken []byte) {
	if uint64(size) > uint64(len(r.data)) {
		r.malformed()
		return nil
	}
	taken, r.data = r.data[:size:size], r.data[size:]
	return taken
}

func (r *reader) byte() byte {
	if taken := r.take(1); taken != nil {
		return taken[0]
	}
	return 0
}

// digits returns a number in LEB128, of at most so many bytes, as it is written.
func (r *reader) digits(most int) []byte {
	last := slices.IndexFunc(r.data[:min(most, len(r.data))], func(b byte) bool { return b < 0x80 })
	if last < 0 {
		r.malformed()
	}
	return r.take(uint32(last + 1))
}

func (r *reader) u32() uint32 {
	value, _ := binary.Uvarint(r.digits(5))
	if value > math.MaxUint32 {
		r.malformed()
	}
	return uint32(value)
}

func (r *reader) signed(mostBytes int) (value int64) {
	digits := r.digits(mostBytes)
	for i, digit := range digits {
		value |= int64(digit&0x7f) << (7 * i)
	}
	spare := max(0, 64-7*len(digits))
	return value << spare >> spare
}

// index returns 0 for one that is out of range.
func (r *reader) index(count int) int {
	index := r.u32()
	if uint64(index) >= uint64(count) {
		r.malformed()
		return 0
	}
	return int(index)
}

func (r *reader) bytes() []byte { return r.take(r.u32()) }

// each reads a vector.
func (r *reader) each(most int, what string, element func()) {
	count := r.u32()
	if uint64(count) > uint64(most) {
		r.fail("it has more than %d %s; make it smaller", most, what)
	}
	for ; count > 0 && r.err == nil; count-- {
		element()
	}
}

func (r *reader) valueType() string {
	t := string(r.take(1))
	if t != i32 && t != i64 && t != f32 && t != f64 {
		r.lacks("SIMD or references as values")
	}
	return t
}

// code is bytes of a module in the making.
type code []byte

func (c code) op(bytes ...byte) code { return append(c, bytes...) }

func (c code) number(value int) code { return binary.AppendUvarint(c, uint64(value)) }

// with adds an instruction that has one index.
func (c code) with(op byte, index int) code { return c.op(op).number(index) }

func (c code) signed(value int64) code {
	for ; value < -0x40 || value >= 0x40; value >>= 7 {
		c = append(c, byte(value)|0x80)
	}
	return append(c, byte(value)&0x7f)
}

func (c code) constant(value int) code { return c.op(opI32Const).signed(int64(value)) }

// access adds a load or a store. An offset too large to write is out of bounds all the same.
func (c code) access(op byte, offset uint64) code {
	return binary.AppendUvarint(c.op(op, 0), min(offset, math.MaxUint32))
}

func (c code) text(text string) code { return append(c.number(len(text)), text...) }

// builder assembles a module.
type builder struct {
	sections [dataSection]struct {
		count   int
		entries code
	}
	types    map[signature]int
	imported map[[2]string]int
	// counts has how many there are of each kind. Imports must be added first.
	counts [globalKind + 1]int
}

func newBuilder() *builder {
	return &builder{types: map[signature]int{}, imported: map[[2]string]int{}}
}

func (b *builder) add(section int, entry code) {
	s := &b.sections[section]
	s.count, s.entries = s.count+1, append(s.entries, entry...)
}

func (b *builder) next(kind byte) int {
	b.counts[kind]++
	return b.counts[kind] - 1
}

func (b *builder) typeOf(s signature) int {
	index, known := b.types[s]
	if !known {
		index, b.types[s] = len(b.types), len(b.types)
		b.add(typeSection, code{functionType}.text(s.params).text(s.results))
	}
	return index
}

// use returns the index of an import, which it adds the first time.
func (b *builder) use(module, name string, kind byte, description ...byte) int {
	index, known := b.imported[[2]string{module, name}]
	if !known {
		index = b.next(kind)
		b.imported[[2]string{module, name}] = index
		b.add(importSection, code{}.text(module).text(name).op(kind).op(description...))
	}
	return index
}

func (b *builder) useFunction(module, name string, s signature) int {
	return b.use(module, name, functionKind, code{}.number(b.typeOf(s))...)
}

// define takes a function's locals and instructions.
func (b *builder) define(s signature, body code) int {
	b.add(functionSection, code{}.number(b.typeOf(s)))
	b.add(codeSection, code{}.number(len(body)).op(body...))
	return b.next(functionKind)
}

func (b *builder) export(name string, kind byte, index int) {
	b.add(exportSection, code{}.text(name).with(kind, index))
}

// place puts a function into the table.
func (b *builder) place(function, at int) {
	b.add(elementSection, code{0}.constant(at).op(opEnd, 1).number(function))
}

func (b *builder) build() []byte {
	module := code(preamble)
	for id, s := range b.sections {
		if count := (code{}).number(s.count); s.count > 0 {
			module = module.with(byte(id), len(count)+len(s.entries)).op(count...).op(s.entries...)
		}
	}
	return module
}
