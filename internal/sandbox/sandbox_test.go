package sandbox

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"weak"
)

// The functions of an assembled module: its imports, and then its bodies.
const readIndex, writeIndex, failIndex, firstBody = 0, 1, 2, 3

var usual = Limits{Steps: 100_000, Instances: 1}

// assemble returns a module of two pages, with one global, and a table of its functions. Those are exported as f0, f1 and so on.
// Each has two locals of i32 and one of i64.
func assemble(bodies ...code) []byte {
	b := newBuilder()
	b.typeOf(signature{})
	b.useFunction(abiModule, "read", signature{i32 + i32, i32})
	b.useFunction(abiModule, "write", signature{i32 + i32, ""})
	b.useFunction(abiModule, "fail", signature{i32 + i32, ""})
	b.add(tableSection, code{functionReference, 0}.number(len(bodies)+1))
	b.add(memorySection, code{0, 2})
	b.export(memoryName, memoryKind, 0)
	b.add(globalSection, code{i32[0], 1}.constant(7).op(opEnd))
	for i, body := range bodies {
		index := b.define(signature{}, code{2, 2, i32[0], 1, i64[0]}.op(body...).op(opEnd))
		b.export(fmt.Sprint("f", i), functionKind, index)
		b.place(index, i)
	}
	data := code{1, 0}.constant(1000).op(opEnd).text("some bytes that lie across two granules")
	return code(b.build()).op(dataSection).text(string(data))
}

func (c code) write(at, size int) code { return c.constant(at).constant(size).with(opCall, writeIndex) }

// onBothEngines runs a test with wazero's compiler, where that works, and with its interpreter.
func onBothEngines(t *testing.T, wasm []byte, test func(*testing.T, *Sandbox)) {
	m, err := Parse(wasm)
	if err == nil {
		err = m.Validate()
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, interprets := range []bool{false, true} {
		s := New(m, 4*pageBytes)
		s.interprets = interprets
		t.Run(fmt.Sprint("interprets=", interprets), func(t *testing.T) { test(t, s) })
	}
}

func TestFailuresHaveOneReasonOnBothEnginesAndLeaveNoTrace(t *testing.T) {
	const outOfBounds, steps = "it trapped: out of bounds memory access", "it ran for more than 100000 steps"
	forever := func(body code) code { return code{opLoop, noResult}.op(body...).op(opBr, 0, opEnd) }
	bulk := func(to, from, size int, op ...byte) code {
		return code{}.constant(to).constant(from).constant(size).op(opExtended).op(op...)
	}
	cases := []struct {
		body code
		want string
	}{
		{code{opCall, firstBody}, "its calls are nested too deep"},
		{code{opI32Const, 1, opCallIndirect, 0, 0}, "its calls are nested too deep"},
		{code{opUnreachable}, "it trapped: unreachable"},
		{forever(nil), steps},
		{forever(bulk(0, 1, 4*pageBytes, opMemoryFill, 0)), steps},
		{forever(code{opI32Const, 0, opIf, noResult, opBlock, noResult, opEnd, opEnd}), steps},
		{forever(code{}.write(0, 0)), steps},
		{code{}.constant(1).constant(0).op(0x6d, opDrop), "it trapped: integer divide by zero"},
		{code{}.constant(4*pageBytes-3).access(opI32Load, 0).op(opDrop), outOfBounds},
		// None of these may wrap around to the marks or the table.
		{code{}.constant(-1).constant(1).access(opI32Store8, 0), outOfBounds},
		{code{}.constant(1).constant(1).access(opI32Store8, 1<<32-1), outOfBounds},
		{bulk(-pageBytes, 1, 8, opMemoryFill, 0), outOfBounds},
		{bulk(0, -pageBytes, 8, opMemoryCopy, 0, 0), outOfBounds},
		{bulk(4*pageBytes-7, 0, 8, opMemoryCopy, 0, 0), outOfBounds},
		{code{}.constant(-1).op(opCallIndirect, 0, 0), "it trapped: invalid table access"},
		{code{}.constant(2).op(opI32Const, 0, opI32Const, 0, opI32Const, 2, opCallIndirect, 2, 0, opDrop), "it trapped: indirect call type mismatch"},
		{code{}.constant(3).op(opMemoryGrow, 0, opDrop), "it needs more than its 256 KiB of memory; raise 'wasm.memory'"},
		{code{}.constant(-1).op(opMemoryGrow, 0, opDrop), "it needs more than its 256 KiB of memory; raise 'wasm.memory'"},
		{code{}.write(-1, 2), "it passed bytes that are outside its memory"},
		{code{}.constant(1000).constant(10).with(opCall, failIndex), "some bytes"},
	}
	// Each first spoils the data, the global and the size of the memory, which the last function shows.
	spoil := code{}.constant(1020).constant(-1).access(opFirstStore, 2).op(opI32Const, 9, opGlobalSet, 0)
	var bodies []code
	for i, c := range cases {
		if bodies = append(bodies, code{}.op(spoil...).op(c.body...)); i >= 2 {
			bodies[i] = code{opI32Const, 1, opMemoryGrow, 0, opDrop}.op(bodies[i]...)
		}
	}
	show := code{opI32Const, 0, opGlobalGet, 0}.access(opI32Store8, 0).op(opI32Const, 1, opMemorySize, 0).access(opI32Store8, 0).write(0, 2).write(1020, 6)
	onBothEngines(t, assemble(append(bodies, show)...), func(t *testing.T, s *Sandbox) {
		for i, c := range cases {
			if _, err := s.Call(fmt.Sprint("f", i), usual, nil, nil); fmt.Sprint(err) != c.want {
				t.Errorf("case %d: %v, want %s", i, err, c.want)
			}
			if shown, err := s.Call(fmt.Sprint("f", len(cases)), usual, nil, nil); string(shown) != "\x07\x02across" {
				t.Fatalf("after case %d: %q, %v", i, shown, err)
			}
		}
	})
}

func TestTheLimitOnStepsIsExact(t *testing.T) {
	// Each turn is 5 steps. With 4 for the call and its locals, and 3 before the loop, that is more than one portion.
	const turns, needed = 100_000, 7 + 5*100_000
	countDown := code{}.constant(turns).op(opLocalSet, 0, opLoop, noResult, opLocalGet, 0, opI32Const, 1, opI32Sub, opLocalTee, 0, opBrIf, 0, opEnd)
	onBothEngines(t, assemble(countDown), func(t *testing.T, s *Sandbox) {
		for steps, passes := range map[int64]bool{needed - 1: false, needed: true} {
			if _, err := s.Call("f0", Limits{Steps: steps, Instances: 1}, nil, nil); (err == nil) != passes {
				t.Errorf("with %d steps: %v", steps, err)
			}
		}
	})
}

func TestALoopsTurnsDoNotPayForWhatFollowsIt(t *testing.T) {
	body := code{}.constant(1000).op(opLocalSet, 0, opLoop, noResult, opLocalGet, 0, opI32Const, 1, opI32Sub, opLocalTee, 0, opBrIf, 0, opEnd)
	onBothEngines(t, assemble(body.op(bytes.Repeat([]byte{opNop}, 1000)...)), func(t *testing.T, s *Sandbox) {
		if _, err := s.Call("f0", Limits{Steps: 6007, Instances: 1}, nil, nil); err != nil {
			t.Error(err)
		}
	})
}

func TestALongCallShowsProgress(t *testing.T) {
	// The second never uses up a portion of steps, as each call of the host fills that again.
	spin, ask := code{opLoop, noResult, opBr, 0, opEnd}, code{opLoop, noResult}.write(0, 0).op(opBr, 0, opEnd)
	onBothEngines(t, assemble(spin, ask), func(t *testing.T, s *Sandbox) {
		for _, export := range []string{"f0", "f1"} {
			shown := 0
			if _, err := s.Call(export, Limits{Steps: 5*stepsAtOnce + 1000, Instances: 1, Progress: func() { shown++ }}, nil, nil); err == nil || shown != 6 {
				t.Errorf("%s showed progress %d times: %v", export, shown, err)
			}
		}
	})
}

func TestAFunctionThatIsCostlyToCompileIsInterpreted(t *testing.T) {
	large := code(bytes.Repeat([]byte{opNop}, 40<<10))
	branching := code{1}.number(1000).op(i32[0]).op(bytes.Repeat([]byte{opBlock, noResult, opLocalGet, 0, opBrIf, 0, opEnd}, 200)...).op(opEnd)
	for _, body := range []code{code{0}.op(large...).op(opEnd), branching} {
		// The call that meets it has already written, and changed its memory.
		first := code{}.write(1000, 4).constant(1000).constant(0).access(opFirstStore, 0).with(opCall, firstBody+1).write(1004, 6)
		m, err := Parse(assemble(first, nil, code{}.write(1000, 4)))
		if err != nil {
			t.Fatal(err)
		}
		m.functions[firstBody+1].body = body
		s := New(m, 4*pageBytes)
		for i, c := range []struct {
			export, want string
			interprets   bool
		}{{"f2", "some", false}, {"f0", "some bytes", true}, {"f2", "some", true}} {
			if output, err := s.Call(c.export, usual, nil, nil); string(output) != c.want || err != nil || s.seats[0].interprets != c.interprets {
				t.Errorf("call %d gave %q, %v; interpreted: %t", i, output, err, s.seats[0].interprets)
			}
		}
	}
}

func TestNaNsHaveOneForm(t *testing.T) {
	const f64Div, f32Sqrt, f64Store, f32Store = 0xa3, 0x91, 0x39, 0x38
	zero := code{opF64Const, 8: 0}
	body := code{opI32Const, 0}.op(zero...).op(zero...).op(f64Div).access(f64Store, 0)
	body = body.op(opI32Const, 8, opF32Const, 0, 0, 0x80, 0xbf, f32Sqrt).access(f32Store, 0).write(0, 12)
	onBothEngines(t, assemble(body), func(t *testing.T, s *Sandbox) {
		if output, err := s.Call("f0", usual, nil, nil); fmt.Sprintf("%x", output) != "000000000000f87f0000c07f" {
			t.Errorf("%x, %v", output, err)
		}
	})
}

func TestManyCallersShareFewInstances(t *testing.T) {
	echo := code{opI32Const, 0}.constant(5000).constant(8).with(opCall, readIndex).op(opDrop, opDrop).write(5000, 8)
	onBothEngines(t, assemble(echo), func(t *testing.T, s *Sandbox) {
		var callers sync.WaitGroup
		for caller := range uint64(8) {
			callers.Go(func() {
				for i := range uint64(200) {
					input := binary.LittleEndian.AppendUint64(nil, caller<<32+i)
					if output, err := s.Call("f0", Limits{Steps: 1000, Instances: 2}, input, nil); !bytes.Equal(output, input) {
						t.Errorf("%x for %x, %v", output, input, err)
					}
				}
			})
		}
		if callers.Wait(); s.seats[2].instance != nil {
			t.Error("there is a third instance")
		}
	})
}

func TestAnInstanceIsFreedWithItsSandbox(t *testing.T) {
	m, _ := Parse(assemble(code{}.write(0, 1)))
	s := New(m, 1<<20)
	if _, err := s.Call("f0", usual, nil, nil); err != nil {
		t.Fatal(err)
	}
	memory := weak.Make(&s.seats[0].memory[0])
	for range 5 { // finalizers take a cycle each
		runtime.GC()
	}
	if memory.Value() != nil {
		t.Error("its memory is still held")
	}
}

func TestModulesThatAreRefused(t *testing.T) {
	valid := assemble(nil)
	importing := func(module, name string, s signature) []byte {
		b := newBuilder()
		b.useFunction(module, name, s)
		return b.build()
	}
	for want, wasm := range map[string][]byte{
		"it is not a WebAssembly module":          []byte("\x7fELF"),
		"it is larger than 8 MiB":                 make([]byte, MaxModuleBytes+1),
		"it is damaged or cut short":              valid[:len(valid)-1],
		`the interface "blinklist_v2"`:            importing("blinklist_v2", "read", signature{}),
		`it imports "abort" from "env"`:           importing("env", "abort", signature{}),
		`it imports "write" from "blinklist_v1"`:  importing(abiModule, "write", takesNumber),
		"build it with -buildmode=c-shared":       bytes.Replace(valid, []byte("\x06memory\x02\x00"), []byte("\x06_start\x00\x03"), 1),
		"it uses SIMD":                            assemble(code{opSIMD, 0}),
		"a table that changes":                    assemble(code{opExtended, 17, 0}),
		"its function 3 is not valid":             assemble(code{opI32Add}),
		"functions is larger than 512 KiB":        assemble(bytes.Repeat([]byte{opNop}, maxFunctionBytes)),
		"nested more than 20000 deep":             assemble(bytes.Repeat([]byte{opBlock, noResult}, maxNesting)),
		"damaged":                                 assemble(code{opI32Const, 0, opGlobalSet, 1}), // which might be the fuel
		"cut short":                               assemble(code{opI32Const, 0, opLocalSet, 3}),  // which is the sandbox's
		"it starts with 128 KiB of memory, and m": valid,
	} {
		m, err := Parse(wasm)
		if err == nil {
			err = m.Validate()
		}
		if err == nil {
			err = New(m, pageBytes).Start()
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}
