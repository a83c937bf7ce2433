package sandbox

import "errors"

// What wazero takes, for a moment, to ready a function: for each byte of it, and for each local at each place where paths
// meet. A table of a few hundred entries in Go's source is one function of 250 KiB.
const (
	interpreterBytesPerByte = 256
	compilerBytesPerByte    = 1024
	compilerBytesPerJoin    = 100
	// mostCompilerBytes is all that a function may take. A guest that reaches a costlier one is interpreted from then on.
	mostCompilerBytes = 32 << 20
)

var errCostly = errors.New("a function is too costly to compile")

func isCostly(bytes, locals, joins int) bool {
	return max(int64(bytes)*compilerBytesPerByte, int64(locals)*int64(joins)*compilerBytesPerJoin) > mostCompilerBytes
}

// LoadingBytes returns about what the largest function takes, for a moment, when it is first called.
func (m *Module) LoadingBytes() int64 {
	var largest int64
	for _, f := range m.functions {
		largest = max(largest, int64(len(f.body)))
	}
	return max(largest*interpreterBytesPerByte, min(largest*compilerBytesPerByte, mostCompilerBytes))
}
