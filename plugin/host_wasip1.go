package plugin

import "unsafe"

//go:wasmimport blinklist_v1 read
//go:noescape
func hostRead(into unsafe.Pointer, size uint32) uint32

//go:wasmimport blinklist_v1 write
//go:noescape
func hostWrite(from unsafe.Pointer, size uint32)

//go:wasmimport blinklist_v1 fail
//go:noescape
func hostFail(from unsafe.Pointer, size uint32)

// usualInput saves most calls an allocation, and a second trip to the host.
var usualInput [4 << 10]byte

func input() []byte {
	size := hostRead(unsafe.Pointer(&usualInput), uint32(len(usualInput)))
	if int(size) <= len(usualInput) {
		return usualInput[:size]
	}
	large := make([]byte, size)
	hostRead(unsafe.Pointer(&large[0]), size)
	return large
}

func write(output []byte) { hostWrite(unsafe.Pointer(unsafe.SliceData(output)), uint32(len(output))) }

func fail(reason string) { hostFail(unsafe.Pointer(unsafe.StringData(reason)), uint32(len(reason))) }

// Whatever Go's runtime sets up on demand, it would set up in every call. So this has it ready a larger stack, and a
// span of memory for each size of small object.
func init() {
	useStack(0)
	for size := 16; size <= 2<<10; size += max(8, size/128*8) {
		warmBytes, warmPointers = make([]byte, size), make([]*byte, size/8)
	}
	warmBytes, warmPointers = make([]byte, 1), make([]*byte, 1)
}

var (
	warmBytes    []byte
	warmPointers []*byte
)

//go:noinline
func useStack(at int) byte {
	var frame [8 << 10]byte
	frame[at] = 1
	return frame[at/2]
}
