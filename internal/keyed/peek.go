package keyed

// Peek is Find, but brings nothing back to memory. So it may run wherever Each may.
func (s *Store[V, P]) Peek(key string) *Entry[V] {
	e := s.entries[key]
	if e == nil {
		if data := s.cold.get(key); data != nil {
			e, _ = s.decode(key, data) // the shelter checks what it holds
		}
	}
	return e
}
