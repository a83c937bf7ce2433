package sandbox

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	// abiModule is what a guest imports from. Its name has the version of docs/plugins.md's interface.
	abiModule, abiPrefix = "blinklist_v1", "blinklist_v"
	wasiModule           = "wasi_snapshot_preview1"

	// MaxOutputBytes bounds what one call writes.
	MaxOutputBytes = 1 << 20
	maxReasonBytes = 300
	// hostSteps is about what it takes to leave the guest and come back.
	hostSteps = 100

	badDescriptor, notImplemented = 8, 52
	standardError                 = 2
)

// hostFunction returns its one result, if it has one.
type hostFunction func(i *instance, args []uint64) uint32

func findImport(module, name string, s signature) (hostFunction, error) {
	var f hostFunction
	var want signature
	switch {
	case module == abiModule:
		f, want = abiFunction(name)
	case module == wasiModule:
		f, want = wasiFunction(name, s)
	case strings.HasPrefix(module, abiPrefix):
		return nil, fmt.Errorf("it is written for the interface %.40q, and this release has %s; upgrade it", module, abiModule)
	}
	if f == nil || s != want {
		return nil, fmt.Errorf("it imports %.40q from %.40q, which is not there with those types; a plug-in has only %s and %s", name, module, abiModule, wasiModule)
	}
	return f, nil
}

func abiFunction(name string) (hostFunction, signature) {
	switch name {
	case "read":
		return func(i *instance, args []uint64) uint32 {
			copy(i.writable(args[0], min(args[1], uint64(len(i.input)))), i.input)
			return uint32(len(i.input))
		}, signature{i32 + i32, i32}
	case "write":
		return func(i *instance, args []uint64) uint32 {
			if uint64(len(i.output))+args[1] > MaxOutputBytes {
				i.stop("its result is larger than %d MiB", MaxOutputBytes>>20)
			}
			i.output = append(i.output, i.readable(args[0], args[1])...)
			return 0
		}, signature{i32 + i32, ""}
	case "fail":
		return func(i *instance, args []uint64) uint32 {
			i.printed = nil
			i.stop("%s", i.readable(args[0], min(args[1], maxReasonBytes)))
			return 0
		}, signature{i32 + i32, ""}
	}
	return nil, signature{}
}

// wasiFunction gives languages' runtimes what they need to start: a system with nothing in it.
func wasiFunction(name string, asked signature) (hostFunction, signature) {
	switch name {
	case "args_sizes_get", "environ_sizes_get":
		return func(i *instance, args []uint64) uint32 {
			clear(i.writable(args[0], 4))
			clear(i.writable(args[1], 4))
			return 0
		}, signature{i32 + i32, i32}
	case "clock_time_get": // a nanosecond passes with each step
		return func(i *instance, args []uint64) uint32 {
			binary.LittleEndian.PutUint64(i.writable(args[2], 8), uint64(i.clock()))
			return 0
		}, signature{i32 + i64 + i32, i32}
	case "random_get":
		return func(i *instance, args []uint64) uint32 {
			random, into := rand.NewPCG(uint64(i.clock()), 0), i.writable(args[0], args[1])
			for at := range into {
				into[at] = byte(random.Uint64())
			}
			i.charge(int64(len(into)))
			return 0
		}, signature{i32 + i32, i32}
	case "poll_oneoff":
		return func(i *instance, args []uint64) uint32 {
			clear(i.writable(args[3], 4))
			return 0
		}, signature{i32 + i32 + i32 + i32, i32}
	case "fd_write":
		return keepPrinted, signature{i32 + i32 + i32 + i32, i32}
	case "proc_exit":
		return func(i *instance, args []uint64) uint32 {
			i.stop("it exited with status %d", args[0])
			return 0
		}, takesNumber
	}
	status := uint32(notImplemented)
	if name == "args_get" || name == "environ_get" || name == "sched_yield" {
		status = 0
	} else if strings.HasPrefix(name, "fd_") || strings.HasPrefix(name, "path_") || strings.HasPrefix(name, "sock_") {
		status = badDescriptor
	}
	return func(*instance, []uint64) uint32 { return status }, signature{asked.params, i32}
}

// keepPrinted keeps the start of standard error, where a runtime says why it gives up.
func keepPrinted(i *instance, args []uint64) uint32 {
	if args[0] > standardError {
		return badDescriptor
	}
	var written uint32
	for parts := i.readable(args[1], 8*args[2]); len(parts) > 0; parts = parts[8:] {
		text := i.readable(uint64(binary.LittleEndian.Uint32(parts)), uint64(binary.LittleEndian.Uint32(parts[4:])))
		if written += uint32(len(text)); args[0] == standardError {
			i.printed = append(i.printed, text[:min(len(text), maxReasonBytes-len(i.printed))]...)
		}
	}
	binary.LittleEndian.PutUint32(i.writable(args[3], 4), written)
	return 0
}
