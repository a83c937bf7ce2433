package sandbox_test

import (
	"testing"

	"github.com/blinklist/blinklist/internal/plugintest"
	"github.com/blinklist/blinklist/internal/sandbox"
)

func BenchmarkCalls(b *testing.B) {
	lpp, err := plugintest.Build("../../examples/lorawan/lpp")
	if err != nil {
		b.Fatal(err)
	}
	const frame, ones = "\x06\x08\x00\x00\x00\x03\x67\x01\x10\x05\x67\x00\xff", "\xff\xff\xff\xff\xff\xff\xff"
	guest, limits := plugintest.Guest(b, 1), sandbox.Limits{Steps: 10_000_000, Instances: 1}
	for _, c := range []struct {
		name          string
		wasm          []byte
		export, input string
		fails         bool
	}{
		{"least", sandbox.Echo(), "f0", "\x03\x01" + ones, false},
		{"multiply", guest, "scale", "\x03\x01" + ones, false},
		{"frame", lpp, "frame", frame, false},
		{"panic", guest, "scale", "\x03\xff" + ones, true},
		{"endless", guest, "scale", "\x03\xfe" + ones, true},
		{"start", lpp, "frame", frame, false},
	} {
		m, err := sandbox.Parse(c.wasm)
		if err != nil {
			b.Fatal(err)
		}
		for _, engine := range []string{"compiled", "interpreted"} {
			b.Run(c.name+"/"+engine, func(b *testing.B) {
				s, input := sandbox.New(m, 8<<20).Interpret(engine == "interpreted"), []byte(c.input)
				output, _ := s.Call(c.export, limits, input, nil)
				for b.Loop() {
					if c.name == "start" {
						s = sandbox.New(m, 8<<20).Interpret(engine == "interpreted")
					}
					if output, err = s.Call(c.export, limits, input, output); (err != nil) != c.fails {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
