// Package plugin is for writing Blinklist's WebAssembly plug-ins in Go: functions, aggregates and payload decoders.
// docs/plugins.md tells how a job declares them.
//
//	//go:wasmexport fahrenheit
//	func fahrenheit() {
//		plugin.Run(func(args []plugin.Value) (any, error) { return args[0].Float()*1.8 + 32, nil })
//	}
//
//	func main() {}
//
// Build it with GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared. Every call starts from the memory that the
// packages' initialisation has left, so prepare tables there, and expect nothing to last from one call to the next.
package plugin

import (
	"runtime"
	"strconv"
)

// Func is the body of an export. An error, or a panic, rejects the row with its text. The result is nil for NULL, or a
// bool, an integer, a float, a string, a []byte, a Time, a Value, a Row, or a slice of any, Row, Value, int64, float64
// or string.
type Func func(args []Value) (any, error)

// Run calls f with the call's arguments, and hands back its result. It works only in a plug-in.
func Run(f Func) {
	output, reason := call(f, input())
	if reason != "" {
		fail(reason)
	} else {
		write(output)
	}
}

func call(f Func, input []byte) (output []byte, reason string) {
	defer func() {
		if cause := recover(); cause != nil {
			reason = "panic" + panicPlace() + ": " + describe(cause)
		}
	}()
	args := make([]Value, 0, 4)
	for len(input) > 0 {
		var arg Value
		arg, input = cut(input)
		args = append(args, arg)
	}
	result, err := f(args)
	if err != nil {
		return nil, describe(err)
	}
	return appendValue(make([]byte, 0, 256), result), ""
}

func describe(cause any) (text string) {
	switch c := cause.(type) {
	case error:
		text = c.Error()
	case string:
		text = c
	case interface{ String() string }:
		text = c.String()
	}
	if text == "" {
		return "no reason was given"
	}
	return text
}

// panicPlace passes over the runtime's functions and this package's.
func panicPlace() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if name := frame.Function; !hasPrefix(name, "runtime.") && !hasPrefix(name, "internal/") && !hasPrefix(name, ownPrefix) {
			file := len(frame.File)
			for file > 0 && frame.File[file-1] != '/' {
				file--
			}
			return " at " + frame.File[file:] + ":" + strconv.Itoa(frame.Line)
		}
	}
	return ""
}

const ownPrefix = "github.com/blinklist/blinklist/plugin."

// hasPrefix spares a module the tables that package strings brings along.
func hasPrefix(text, prefix string) bool {
	return len(text) >= len(prefix) && text[:len(prefix)] == prefix
}
