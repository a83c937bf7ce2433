// Command guest has plug-ins that work, and that misbehave for some values.
package main

import (
	"errors"
	"math/rand/v2"
	"os"
	"strconv"
	"time"
	"unsafe"

	"github.com/blinklist/blinklist/plugin"
)

// setting is changed in the built module.
var setting = "the factor is 1"

var (
	calls int64
	kept  [][]byte
)

func recurse(n int64) int64 { return recurse(n+1) + 1 }

func scaled(v int64) (int64, error) {
	switch calls++; v {
	case -1:
		panic("unlucky")
	case -2:
		for {
			calls++
		}
	case -3:
		for {
			kept = append(kept, make([]byte, 1<<20))
		}
	case -4:
		return recurse(0), nil
	case -5:
		return 0, errors.New("no such \xff reading")
	case -6:
		os.Exit(3)
	}
	return v * int64(setting[len(setting)-1]-'0') * calls, nil
}

//go:wasmexport scale
func scale() {
	plugin.Run(func(args []plugin.Value) (any, error) { return scaled(args[0].Int()) })
}

// decode reads a number in decimal.
//
//go:wasmexport decode
func decode() {
	plugin.Run(func(args []plugin.Value) (any, error) {
		v, err := strconv.ParseInt(args[0].Text(), 10, 64)
		if err == nil {
			v, err = scaled(v)
		}
		return plugin.Row{{Name: "v", Value: v}, {Name: "from", Value: args[1]}}, err
	})
}

//go:wasmexport mean
func mean() {
	plugin.Run(func(args []plugin.Value) (any, error) {
		v, err := scaled(args[0].Int())
		return plugin.Row{{Name: "n", Value: 1}, {Name: "sum", Value: v}}, err
	})
}

//go:wasmexport mean_merge
func meanMerge() {
	plugin.Run(func(args []plugin.Value) (any, error) {
		add := func(field string) int64 { return args[0].Field(field).Int() + args[1].Field(field).Int() }
		if add("sum") > 1e12 {
			return nil, errors.New("too much")
		}
		return plugin.Row{{Name: "n", Value: add("n")}, {Name: "sum", Value: add("sum")}}, nil
	})
}

//go:wasmexport mean_result
func meanResult() {
	plugin.Run(func(args []plugin.Value) (any, error) {
		return float64(args[0].Field("sum").Int()) / float64(args[0].Field("n").Int()), nil
	})
}

//go:wasmexport echo
func echo() { plugin.Run(func(args []plugin.Value) (any, error) { return args[0], nil }) }

// joined keeps all of its bytes, in no order.
//
//go:wasmexport joined
func joined() { echo() }

//go:wasmexport joined_merge
func joinedMerge() {
	plugin.Run(func(args []plugin.Value) (any, error) { return append(args[0].Bytes(), args[1].Bytes()...), nil })
}

//go:wasmexport joined_result
func joinedResult() {
	plugin.Run(func(args []plugin.Value) (any, error) { return len(args[0].Bytes()), nil })
}

//go:wasmimport blinklist_v1 read
func read(into unsafe.Pointer, size uint32) uint32

//go:wasmimport blinklist_v1 write
func write(from unsafe.Pointer, size uint32)

// verbatim writes the bytes of its first argument, or too many if there are none.
//
//go:wasmexport verbatim
func verbatim() {
	input := make([]byte, 1<<20+8)
	read(unsafe.Pointer(&input[0]), uint32(len(input)))
	size := *(*uint32)(unsafe.Pointer(&input[1]))
	if size == 0 {
		size = 1<<20 + 1
	}
	write(unsafe.Pointer(&input[5]), size)
}

// outside tells what it can see of the machine.
//
//go:wasmexport outside
func outside() {
	plugin.Run(func([]plugin.Value) (any, error) {
		_, err := os.ReadFile("/etc/hostname")
		time.Sleep(time.Microsecond)
		return plugin.Row{
			{Name: "file", Value: err == nil}, {Name: "variables", Value: len(os.Environ()) + len(os.Args)},
			{Name: "now", Value: plugin.Time(time.Now().UnixMicro())}, {Name: "random", Value: rand.Int64()},
		}, nil
	})
}

// bare panics with nothing to recover it.
//
//go:wasmexport bare
func bare() { panic("with no net") }

func main() {}
