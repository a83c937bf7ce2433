package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// program writes random functions that are valid, and that mostly end with no trap.
type program struct {
	*rand.Rand
	code
	// Function only calls those after it.
	function, functions int
}

func (p *program) address() {
	switch p.IntN(200) {
	case 0:
		p.code = p.constant(2*pageBytes - p.IntN(5000))
	default: // near the end of a granule
		p.code = p.constant(p.IntN(100)*granuleBytes + granuleBytes - p.IntN(12))
	}
}

func (p *program) offset() uint64 {
	return uint64(p.IntN(3)*granuleBytes + p.IntN(2)*(granuleBytes-p.IntN(9)))
}

func (p *program) value(depth int) {
	switch choice := p.IntN(6); {
	case depth == 0 || choice == 0:
		p.code = p.constant(int(int32(p.Uint32())))
	case choice == 1:
		p.code = p.op(opLocalGet, 0)
	case choice == 2:
		p.code = p.op(opGlobalGet, 0)
	case choice == 3:
		p.address()
		p.code = p.access([]byte{opI32Load, 0x2c, 0x2f}[p.IntN(3)], p.offset())
	case choice == 4:
		p.value(depth - 1)
		p.code = p.op(opIf, i32[0])
		p.statements(depth - 1)
		p.value(depth - 1)
		p.code = p.op(opElse)
		p.value(depth - 1)
		p.code = p.op(opEnd)
	default:
		p.value(depth - 1)
		p.value(depth - 1)
		p.code = p.op([]byte{opI32Add, opI32Sub, opI32Or, opI32LessThan, opI32ShiftDown}[p.IntN(5)])
	}
}

func (p *program) store(depth int) {
	const extend, asF32, asF64 = 0xac, 0xbe, 0xbf
	which := p.IntN(len(storedTypes))
	p.address()
	p.value(depth)
	conversion := map[string]code{i64: {extend}, f32: {asF32}, f64: {extend, asF64}}[storedTypes[which:][:1]]
	p.code = p.op(conversion...).access(opFirstStore+byte(which), p.offset())
}

func (p *program) statements(depth int) {
	for range 1 + p.IntN(4) {
		switch choice, callee := p.IntN(9), p.function+1+p.IntN(2); {
		case depth == 0 || choice < 2:
			p.store(depth)
		case choice == 2:
			p.value(depth)
			p.code = p.op([]byte{opLocalSet, opGlobalSet}[p.IntN(2)], 0)
		case choice == 3:
			p.address()
			p.address()
			p.code = p.constant(p.IntN(3000)).op([]code{{opExtended, opMemoryCopy, 0, 0}, {opExtended, opMemoryFill, 0}}[p.IntN(2)]...)
		case choice == 4 && callee < p.functions:
			p.code = p.with(opCall, firstBody+callee)
		case choice == 5 && callee < p.functions:
			p.code = p.constant(callee).op(opCallIndirect, 0, 0)
		case choice == 6: // the function's loops share one counter, so they all end
			p.code = p.op(opLoop, noResult)
			p.statements(depth - 1)
			p.code = p.op(opLocalGet, 1, opI32Const, 1, opI32Add, opLocalTee, 1, opI32Const, 3, opI32LessThan, opBrIf, 0, opEnd)
		default:
			p.code = p.op(opBlock, noResult, opBlock, noResult)
			p.value(depth - 1)
			p.code = p.op(opI32Const, 31, opI32ShiftDown, opBrTable, 1, 0, 1, opEnd)
			p.statements(depth - 1)
			p.code = p.op(opEnd)
		}
	}
}

// plainly runs a module as it is, and returns its memory.
func plainly(t *testing.T, wasm []byte) (memory []byte, trap error) {
	ctx, runtime := context.Background(), newRuntime(true)
	_, err := runtime.NewHostModuleBuilder(abiModule).
		NewFunctionBuilder().WithFunc(func(_, _ uint32) uint32 { return 0 }).Export("read").
		NewFunctionBuilder().WithFunc(func(_, _ uint32) {}).Export("write").
		NewFunctionBuilder().WithFunc(func(_, _ uint32) {}).Export("fail").Instantiate(ctx)
	if err != nil {
		t.Fatal(err)
	}
	m, err := runtime.Instantiate(ctx, wasm)
	if err != nil {
		t.Fatal(err)
	}
	_, trap = m.ExportedFunction("f0").Call(ctx)
	memory, _ = m.Memory().Read(0, m.Memory().Size())
	return memory, trap
}

// outcome runs a function, and checks that it can be undone.
func outcome(t *testing.T, s *Sandbox, function int, steps int64) (memory []byte, summary string) {
	i, err := newInstance(s.module, s.layout, s.image, s.interprets)
	if err != nil {
		t.Fatal(err)
	}
	err = i.run(function, steps)
	memory, summary = bytes.Clone(i.memory), fmt.Sprint(err, " ", i.stepsLeft(), " ", string(i.output))
	if i.restore(); !bytes.Equal(i.snapshot().memory, s.image.memory) || bytes.IndexByte(i.marks, 1) >= 0 {
		t.Fatal("the memory was not put back")
	}
	return memory, summary
}

func FuzzRewrittenCodeDoesTheSame(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		p := &program{Rand: rand.New(rand.NewPCG(seed, 1)), functions: 3}
		var bodies []code
		for ; p.function < p.functions; p.function++ {
			p.statements(3)
			bodies, p.code = append(bodies, p.code), nil
		}
		wasm := assemble(bodies...)
		want, trap := plainly(t, wasm)
		m, err := Parse(wasm)
		if err != nil {
			t.Fatal(err)
		}
		var summaries []string
		for _, interprets := range []bool{false, true} {
			s := New(m, 2*pageBytes)
			if s.interprets = interprets; s.Start() != nil {
				t.Fatal(s.Start())
			}
			got, summary := outcome(t, s, firstBody, 1e9)
			if !bytes.Equal(got, want) || (trap != nil) != strings.Contains(summary, "trapped") {
				t.Fatalf("interpreted %t: the memory or the trap differs: %s, and plainly %v", interprets, summary, trap)
			}
			_, short := outcome(t, s, firstBody, 300)
			summaries = append(summaries, summary+short)
		}
		if summaries[0] != summaries[1] {
			t.Fatalf("the engines differ: %q", summaries)
		}
	})
}

// Whatever the bytes, a module is refused, or else each of its calls ends and can be undone.
func FuzzAnyModule(f *testing.F) {
	for seed := range uint64(5) {
		p := &program{Rand: rand.New(rand.NewPCG(seed, 2))}
		p.statements(1)
		f.Add(assemble(p.code, code{}.write(1000, 8)))
	}
	f.Fuzz(func(t *testing.T, wasm []byte) {
		m, err := Parse(wasm)
		if err != nil || m.Validate() != nil || m.initializers() != nil { // those may take long
			return
		}
		s := New(m, 2*pageBytes)
		if s.interprets = true; s.Start() == nil {
			for _, name := range m.Exports() {
				outcome(t, s, m.exports[name], 10_000)
			}
		}
	})
}
