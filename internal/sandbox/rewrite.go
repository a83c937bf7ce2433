package sandbox

import (
	"math"
	"slices"
	"strings"
)

const (
	// maxDepth keeps calls within wazero's interpreter, which allows 2,000 frames, of which each takes two. So
	// they overflow alike on every machine. A function counts once more for each frameBytes of code and locals.
	maxDepth, frameBytes = 900, 16 << 10
	maxNesting           = 20_000
	// scratchTypes are those of the locals that are added. The last holds an address.
	scratchTypes = i32 + i64 + f32 + f64 + i32
)

// rewriter makes a module of one function. That counts its steps, marks what it writes to, and computes the same
// NaNs on every processor. wazero validates the result, so only what guards the sandbox's own state is checked here.
//
// Steps are charged ahead, for a run of instructions that can be entered only at its start. Whether any are left is
// asked at the start of each function and loop, as nothing else repeats.
type rewriter struct {
	*builder
	reader
	layout
	module *Module
	locals int
	done   code
	// open has the blocks that have yet to end.
	open []block
	// joins counts the places where paths meet or part.
	joins int

	run       code
	runNumber int
	steps     int
	checks    bool
}

type block struct {
	op byte
	// run is the number of that in which it began.
	run int
}

// rewrite also says whether the function is too costly to compile to machine code.
func (m *Module) rewrite(index int, l layout) (wasm []byte, costly bool, err error) {
	body, s := m.functions[index].body, m.signatureOf(index)
	w := &rewriter{builder: newBuilder(), reader: reader{data: body}, layout: l, module: m, locals: len(s.params), open: []block{{op: opBlock}}}
	w.use(baseModule, memoryName, memoryKind, 0, 0)
	w.use(baseModule, tableName, tableKind, functionReference, 0, 0)
	w.declareLocals()

	depth := w.global(depthName, i32)
	w.done = w.done.with(opGlobalGet, depth).constant(1+(len(body)+8*w.locals)/frameBytes).op(opI32Add).with(opGlobalSet, depth)
	w.done = w.done.with(opGlobalGet, depth).constant(maxDepth).op(opI32Above, opIf, noResult)
	w.done = w.done.with(opCall, w.useFunction(hostModule, tooDeepName, signature{})).op(opEnd)

	for w.steps, w.checks = 1+w.locals, true; len(w.open) > 0 && w.err == nil; {
		w.instruction(w.byte())
	}
	if len(w.data) > 0 {
		w.malformed()
	}
	w.place(w.define(s, w.done), index)
	return w.build(), isCostly(len(body), w.locals, w.joins), w.err
}

func (w *rewriter) declareLocals() {
	var groups code
	count := len(scratchTypes)
	w.each(maxLocals, "locals in a function", func() {
		size := int(min(w.u32(), maxLocals+1))
		if w.locals += size; w.locals > maxLocals {
			w.fail("it has more than %d locals in a function; build it with optimisation", maxLocals)
		}
		groups, count = append(groups.number(size), w.valueType()...), count+1
	})
	w.done = code{}.number(count).op(groups...)
	for _, t := range []byte(scratchTypes) {
		w.done = w.done.op(1, t)
	}
}

func (w *rewriter) scratch(typ string) int { return w.locals + strings.Index(scratchTypes, typ) }

func (w *rewriter) global(name, typ string) int {
	return w.use(baseModule, name, globalKind, typ[0], 1)
}

func (w *rewriter) call(module, name string, s signature) {
	w.run = w.run.with(opCall, w.useFunction(module, name, s))
}

// endRun charges for the run in hand, and begins the next.
func (w *rewriter) endRun(checks bool) {
	if fuel := w.global(fuelName, i32); w.steps > 0 {
		w.done = w.done.with(opGlobalGet, fuel).constant(w.steps).op(opI32Sub).with(opGlobalSet, fuel)
		if w.checks {
			w.done = w.done.checkFuel(fuel, w.useFunction(hostModule, refuelName, signature{}))
		}
	} else {
		checks = checks || w.checks
	}
	w.done, w.run = w.done.op(w.run...), w.run[:0]
	w.runNumber, w.steps, w.checks = w.runNumber+1, 0, checks
}

func (w *rewriter) instruction(op byte) {
	if op != opEnd {
		w.steps++
	}
	switch {
	case op >= opFirstNumeric && op <= opLastNumeric:
		w.numeric(op)
	case op >= opI32Load && op <= opLastStore:
		w.access(op)
	case op >= opLocalGet && op <= opLocalTee:
		w.run = w.run.with(op, w.index(w.locals))
	case op >= opBlock && op <= opIf:
		w.begin(op)
	case op == opElse || op == opEnd:
		w.end(op)
	default:
		w.other(op)
	}
}

func (w *rewriter) begin(op byte) {
	w.run, w.joins = w.run.op(op), w.joins+1
	switch typ := w.signed(5); {
	case typ == noResult-0x80 || typ < 0 && typ >= int64(f64[0])-0x80:
		w.run = w.run.signed(typ)
	case typ >= 0 && typ < int64(len(w.module.types)):
		w.run = w.run.signed(int64(w.typeOf(w.module.types[typ])))
	default:
		w.lacks("SIMD or references as values")
	}
	if w.open = append(w.open, block{op, w.runNumber}); len(w.open) > maxNesting {
		w.fail("its blocks are nested more than %d deep; divide the function", maxNesting)
	}
	if op == opLoop {
		w.endRun(true)
	}
}

// end begins a run wherever a branch can land, and after a loop, whose turns would else each pay for what follows it.
// A plain `if` is charged with the run that it is in.
func (w *rewriter) end(op byte) {
	last := w.open[len(w.open)-1]
	if w.run = w.run.op(op); op == opEnd {
		w.open = w.open[:len(w.open)-1]
	}
	if last.op != opIf || last.run != w.runNumber {
		w.endRun(false)
	}
}

func (w *rewriter) numeric(op byte) {
	w.run = w.run.op(op)
	switch {
	case op >= opF32Ceil && op <= opF32Max || op == opF32Demote:
		w.settleNaN(f32, code{opF32Const, 0, 0, 0xc0, 0x7f}, opF32Equal)
	case op >= opF64Ceil && op <= opF64Max || op == opF64Promote:
		w.settleNaN(f64, code{opF64Const, 0, 0, 0, 0, 0, 0, 0xf8, 0x7f}, opF64Equal)
	}
}

func (w *rewriter) settleNaN(typ string, nan code, equal byte) {
	value := w.scratch(typ)
	w.run = w.run.with(opLocalTee, value).op(nan...).with(opLocalGet, value).with(opLocalGet, value).op(equal, opSelect)
}

// access marks a granule after the store, which has then shown that it exists. The bytes may lie in the next.
func (w *rewriter) access(op byte) {
	if alignment := w.u32(); alignment > 3 {
		w.lacks("several memories")
	}
	offset := uint64(w.u32())
	if op <= opLastLoad {
		w.run = w.run.access(op, offset+uint64(w.shift))
		return
	}
	value, address := w.scratch(storedTypes[op-opFirstStore:][:1]), w.locals+len(scratchTypes)-1
	w.run = w.run.with(opLocalSet, value).with(opLocalTee, address).with(opLocalGet, value).access(op, offset+uint64(w.shift))
	w.run = w.run.with(opLocalGet, address).constant(granuleBits).op(opI32ShiftDown).constant(1).access(opI32Store8, offset>>granuleBits)
}

func (w *rewriter) other(op byte) {
	switch m := w.module; op {
	case opUnreachable, opNop, opReturn, opDrop, opSelect:
		w.run = w.run.op(op)
	case opTypedSelect:
		w.each(1, "type in a select", func() { w.valueType() })
		w.run = w.run.op(opSelect)
	case opBr, opBrIf:
		w.run, w.joins = w.run.with(op, w.index(len(w.open))), w.joins+1
	case opBrTable:
		targets := w.index(math.MaxInt32)
		for w.run = w.run.with(op, targets); targets >= 0 && w.err == nil; targets-- {
			w.run = w.run.number(w.index(len(w.open)))
		}
	case opCall:
		if callee := w.index(len(m.functions)); w.err == nil {
			w.run = w.run.constant(callee)
			w.call(baseModule, enterName(m.functions[callee].typ), m.signatureOf(callee).entering())
		}
	case opCallIndirect:
		if typ, _ := w.index(len(m.types)), w.index(1); w.err == nil {
			w.call(baseModule, slotName, mapsNumber)
			w.call(baseModule, enterName(typ), m.types[typ].entering())
		}
	case opGlobalGet, opGlobalSet:
		if index := w.index(len(m.globals)); w.err == nil && (op == opGlobalGet || m.globals[index].mutable) {
			w.run = w.run.with(op, w.global(globalName(index), m.globals[index].typ))
		} else {
			w.malformed()
		}
	case opMemorySize:
		w.index(1)
		w.run = w.run.with(opGlobalGet, w.global(pagesName, i32))
	case opMemoryGrow:
		w.index(1)
		w.call(hostModule, growName, mapsNumber)
	case opI32Const:
		w.run = w.run.op(op).op(w.digits(5)...)
	case opI64Const:
		w.run = w.run.op(op).op(w.digits(10)...)
	case opF32Const, opF64Const:
		w.run = w.run.op(op).op(w.take(4 << (op - opF32Const))...)
	case opExtended:
		w.extended(w.u32())
	default:
		w.lacks(featureOf(op))
	}
}

func (w *rewriter) extended(op uint32) {
	switch {
	case op <= opLastSaturating:
		w.run = w.run.op(opExtended, byte(op))
	case op == opMemoryCopy:
		_, _ = w.index(1), w.index(1)
		w.call(baseModule, copyName, takesRange)
	case op == opMemoryFill:
		w.index(1)
		w.call(baseModule, fillName, takesRange)
	default:
		w.lacks("passive segments or a table that changes")
	}
}

func featureOf(op byte) string {
	switch {
	case op == opSIMD:
		return "SIMD"
	case op == opAtomic:
		return "threads"
	case slices.Contains([]byte{0x12, 0x13}, op):
		return "tail calls"
	}
	return "exceptions, references or another later feature"
}
