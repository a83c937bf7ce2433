package sandbox

// Interpret is for the benchmarks, whose modules are built by a package that imports this one.
func (s *Sandbox) Interpret(interprets bool) *Sandbox {
	s.interprets = interprets
	return s
}

// Echo returns a module whose f0 gives back its input of 9 bytes.
func Echo() []byte {
	return assemble(code{}.constant(0).constant(9).with(opCall, readIndex).op(opDrop).write(0, 9))
}
