package sandbox

import "strconv"

// A guest never runs as the module that it came as. Its memory and globals are in a base module, and each of its
// functions becomes a module of its own when it is first called. The memory is:
//
//	| a mark for each granule that has been written to | the guest's table, 4 bytes a slot | the guest's memory |
//
// The guest's addresses are all shifted, so it can't reach the first two. All that it may ever have is there from the
// start, as a memory can't shrink again.
type layout struct{ slots, shift, limit int }

const (
	granuleBits  = 10
	granuleBytes = 1 << granuleBits
	// stepBits makes a step of 8 bytes that are copied or filled.
	stepBits = 3
)

func newLayout(m *Module, memoryBytes int) layout {
	slots := memoryBytes/granuleBytes + 8
	return layout{slots: slots, shift: (slots + 4*len(m.slots) + pageBytes) / pageBytes * pageBytes, limit: memoryBytes}
}

// What the host and the base module export.
const (
	hostModule, loadName, refuelName, growName, tooDeepName = "host", "load", "refuel", "grow", "too deep"

	baseModule, memoryName, tableName, copyName, fillName, slotName = "base", "memory", "table", "copy", "fill", "slot"
	fuelName, depthName, pagesName, callName                        = "fuel", "depth", "pages", "call"
)

var (
	takesNumber = signature{i32, ""}
	mapsNumber  = signature{i32, i32}
	takesRange  = signature{i32 + i32 + i32, ""}
)

func globalName(index int) string { return "global " + strconv.Itoa(index) }
func enterName(typ int) string    { return "enter " + strconv.Itoa(typ) }

// entering is the signature by which a function is called: its number follows its arguments.
func (s signature) entering() signature { return signature{s.params + i32, s.results} }

type baseBuilder struct {
	*builder
	layout
	load, refuel, fuel, depth int
}

// base returns the base module. The host sets its globals and fills its memory.
func (m *Module) base(l layout) []byte {
	b := &baseBuilder{builder: newBuilder(), layout: l}
	b.load, b.refuel = b.useFunction(hostModule, loadName, takesNumber), b.useFunction(hostModule, refuelName, signature{})
	for i := range m.imports {
		b.place(b.useFunction(hostModule, strconv.Itoa(i), m.signatureOf(i)), i)
	}
	b.add(tableSection, code{functionReference, 0}.number(len(m.functions)))
	b.export(tableName, tableKind, 0)
	pages := (l.shift + l.limit) / pageBytes
	b.add(memorySection, code{1}.number(pages).number(pages))
	b.export(memoryName, memoryKind, 0)

	b.fuel, b.depth = b.global(fuelName, i32), b.global(depthName, i32)
	b.global(pagesName, i32)
	for i, g := range m.globals {
		b.global(globalName(i), g.typ)
	}
	for i, s := range m.types {
		b.function(enterName(i), s.entering(), b.enter(s))
	}
	b.function(callName, takesNumber, b.enter(signature{}))
	b.function(slotName, mapsNumber, b.slot(len(m.slots)))
	b.function(copyName, takesRange, b.bulk(opMemoryCopy))
	b.function(fillName, takesRange, b.bulk(opMemoryFill))
	return b.build()
}

func (b *baseBuilder) function(name string, s signature, body code) {
	b.export(name, functionKind, b.define(s, body.op(opEnd)))
}

func (b *baseBuilder) global(name, typ string) int {
	zero := map[string]code{i32: {opI32Const, 0}, i64: {opI64Const, 0}, f32: {opF32Const, 4: 0}, f64: {opF64Const, 8: 0}}
	b.add(globalSection, code(typ).op(1).op(zero[typ]...).op(opEnd))
	index := b.next(globalKind)
	b.export(name, globalKind, index)
	return index
}

// enter calls a function by its number, once that is compiled, and undoes what it adds to the depth.
func (b *baseBuilder) enter(s signature) code {
	number, depth := len(s.params), len(s.params)+1
	c := code{1, 1, i32[0]}
	c = c.with(opLocalGet, number).op(opTableGet, 0, opIsNull, opIf, noResult).with(opLocalGet, number).with(opCall, b.load).op(opEnd)
	c = c.with(opGlobalGet, b.depth).with(opLocalSet, depth)
	for i := range number + 1 {
		c = c.with(opLocalGet, i)
	}
	return c.with(opCallIndirect, b.typeOf(s)).op(0).with(opLocalGet, depth).with(opGlobalSet, b.depth)
}

// slot returns the number of the function in a slot of the guest's table. Entering noFunction traps.
func (b *baseBuilder) slot(count int) code {
	c := code{0, opLocalGet, 0}.constant(count).op(opI32NotBelow, opIf, noResult).constant(noFunction).op(opReturn, opEnd)
	return c.op(opLocalGet, 0).constant(2).op(opI32ShiftLeft).access(opI32Load, uint64(b.slots))
}

// bulk is memory.copy or memory.fill, charged by its size.
func (b *baseBuilder) bulk(op byte) code {
	const to, from, size = 0, 1, 2
	// With neither a start nor the size over the limit, no sum overflows, and the instruction itself checks the ends.
	c := code{0, opLocalGet, to}.constant(b.limit).op(opI32Above, opLocalGet, size).constant(b.limit).op(opI32Above, opI32Or)
	if op == opMemoryCopy {
		c = c.op(opLocalGet, from).constant(b.limit).op(opI32Above, opI32Or)
	}
	c = c.op(opIf, noResult).constant(-1).access(opI32Load, 0).op(opDrop, opEnd)

	c = c.with(opGlobalGet, b.fuel).op(opLocalGet, size).constant(stepBits).op(opI32ShiftDown, opI32Sub).with(opGlobalSet, b.fuel)
	c = c.checkFuel(b.fuel, b.refuel).op(opLocalGet, to).constant(b.shift).op(opI32Add, opLocalGet, from)
	if op == opMemoryCopy {
		c = c.constant(b.shift).op(opI32Add, opLocalGet, size, opExtended, op, 0, 0)
	} else {
		c = c.op(opLocalGet, size, opExtended, op, 0)
	}

	c = c.op(opLocalGet, to).constant(granuleBits).op(opI32ShiftDown).constant(1)
	return c.op(opLocalGet, size).constant(granuleBits).op(opI32ShiftDown).constant(1).op(opI32Add, opExtended, opMemoryFill, 0)
}

func (c code) checkFuel(fuel, refuel int) code {
	return c.with(opGlobalGet, fuel).constant(0).op(opI32LessThan, opIf, noResult).with(opCall, refuel).op(opEnd)
}
