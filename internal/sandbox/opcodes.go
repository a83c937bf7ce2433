package sandbox

// The instructions that are looked into or written here. Those of a range lie between its first and last.
const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opTypedSelect  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opI32Load      = 0x28
	opLastLoad     = 0x35
	opFirstStore   = 0x36
	opI32Store8    = 0x3a
	opLastStore    = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = 0x45
	opI32LessThan  = 0x48
	opI32Above     = 0x4b
	opI32NotBelow  = 0x4f
	opF32Equal     = 0x5b
	opF64Equal     = 0x61
	opI32Add       = 0x6a
	opI32Sub       = 0x6b
	opI32Or        = 0x72
	opI32ShiftLeft = 0x74
	opI32ShiftDown = 0x76
	opF32Ceil      = 0x8d
	opF32Max       = 0x97
	opF64Ceil      = 0x9b
	opF64Max       = 0xa5
	opF32Demote    = 0xb6
	opF64Promote   = 0xbb
	opLastNumeric  = 0xc4
	opIsNull       = 0xd1
	opExtended     = 0xfc
	opSIMD         = 0xfd
	opAtomic       = 0xfe
)

// These follow opExtended.
const (
	opLastSaturating = 7
	opMemoryCopy     = 10
	opMemoryFill     = 11
)

// storedTypes has the operand of each store.
const storedTypes = i32 + i64 + f32 + f64 + i32 + i32 + i64 + i64 + i64
