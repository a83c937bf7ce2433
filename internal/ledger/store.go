package ledger

import (
	"hash/maphash"
	"unsafe"
)

// cell is one row, in one cache line unless it is long. Finding a row is most of a transaction's cost, and keyed.Store
// takes five misses of the cache for it, and three times the memory.
type cell struct {
	// The packed key and value are in short, one after the other, or else in long.
	long *[]byte
	// copied is, within a batch, its place among its group's copies, from 1.
	copied int32
	// usedAt is in minutes.
	usedAt uint32
	// keyBytes is zero in a free cell.
	keyBytes   uint16
	shortBytes uint8
	changed    bool
	// unsaved says that it is in its store's list of that name.
	unsaved bool
	short   [43]byte
}

func (c *cell) data() []byte {
	if c.long != nil {
		return *c.long
	}
	return c.short[:c.shortBytes]
}

func (c *cell) key() []byte { return c.data()[:c.keyBytes] }

// value is empty while a batch holds the place of a row that doesn't exist.
func (c *cell) value() []byte { return c.data()[c.keyBytes:] }

func (c *cell) longBytes() int {
	if c.long == nil {
		return 0
	}
	return cap(*c.long) + int(unsafe.Sizeof(*c.long))
}

// fill may be given the cell's own key.
func (c *cell) fill(key, value []byte) {
	switch size := len(key) + len(value); {
	case size <= len(c.short):
		copy(c.short[copy(c.short[:], key):], value)
		c.long, c.shortBytes = nil, uint8(size)
	case c.long != nil && size <= cap(*c.long) && size > cap(*c.long)/4:
		*c.long = append((*c.long)[:len(key)], value...)
	default:
		c.long = new(append(append(make([]byte, 0, size+size/8), key...), value...))
	}
	c.keyBytes = uint16(len(key))
}

const pageCells = 32

// seed keeps senders from choosing keys that collide. Nothing that is stored or shown depends on it.
var seed = maphash.MakeSeed()

func hashOf(key []byte) uint32 { return uint32(maphash.Bytes(seed, key)) }

// store is the rows of one key group that are in memory. A cell never moves.
type store struct {
	// There is a power of two of slots, and at most half are in use. Each is looked for from where its hash says, on.
	slots []slot
	pages []*[pageCells]cell
	// Of the cells below made, those in free are not in use.
	made      uint32
	free      []uint32
	longBytes int
}

// slot has a cell's number plus one, or zero.
type slot struct{ hash, cell uint32 }

func (s *store) cell(number uint32) *cell { return &s.pages[number/pageCells][number%pageCells] }

func (s *store) size() int {
	return cap(s.slots)*int(unsafe.Sizeof(slot{})) + len(s.pages)*pageCells*int(unsafe.Sizeof(cell{})) + s.longBytes
}

// probe returns the place of the slot that has a key, or of the free one where it belongs. There must be slots.
func (s *store) probe(key []byte, hash uint32) (place uint32) {
	mask := uint32(len(s.slots) - 1)
	for place = hash & mask; s.slots[place].cell != 0; place = (place + 1) & mask {
		if at := s.slots[place]; at.hash == hash && string(s.cell(at.cell-1).key()) == string(key) {
			break
		}
	}
	return place
}

// likeliest returns the first slot where a key is looked for.
func (s *store) likeliest(hash uint32) slot {
	if len(s.slots) == 0 {
		return slot{}
	}
	return s.slots[hash&uint32(len(s.slots)-1)]
}

// find returns nil if there is no such key.
func (s *store) find(key []byte, hash uint32) *cell {
	if len(s.slots) == 0 {
		return nil
	}
	if place := s.probe(key, hash); s.slots[place].cell != 0 {
		return s.cell(s.slots[place].cell - 1)
	}
	return nil
}

// add takes a key that it lacks.
func (s *store) add(key, value []byte) *cell {
	if len(s.free) == 0 {
		if s.made%pageCells == 0 {
			s.pages = append(s.pages, new([pageCells]cell))
		}
		if s.free, s.made = append(s.free, s.made), s.made+1; 2*int(s.made) > len(s.slots) {
			s.grow()
		}
	}
	number, hash := s.free[len(s.free)-1], hashOf(key)
	place, c := s.probe(key, hash), s.cell(number)
	c.fill(key, value)
	s.slots[place], s.free, s.longBytes = slot{hash, number + 1}, s.free[:len(s.free)-1], s.longBytes+c.longBytes()
	return c
}

func (s *store) grow() {
	old := s.slots
	s.slots = make([]slot, max(8, 2*len(old)))
	mask := uint32(len(s.slots) - 1)
	for _, at := range old {
		place := at.hash & mask
		for at.cell != 0 && s.slots[place].cell != 0 {
			place = (place + 1) & mask
		}
		if at.cell != 0 {
			s.slots[place] = at
		}
	}
}

// remove closes the gap with each later slot that would no longer be found.
func (s *store) remove(c *cell) {
	gap := s.probe(c.key(), hashOf(c.key()))
	s.free, s.longBytes = append(s.free, s.slots[gap].cell-1), s.longBytes-c.longBytes()
	*c = cell{unsaved: c.unsaved}
	mask := uint32(len(s.slots) - 1)
	for place := (gap + 1) & mask; s.slots[place].cell != 0; place = (place + 1) & mask {
		if (place-s.slots[place].hash)&mask >= (place-gap)&mask {
			s.slots[gap], gap = s.slots[place], place
		}
	}
	s.slots[gap] = slot{}
}

// cells yields those in use.
func (s *store) cells(yield func(*cell) bool) {
	for number := range s.made {
		if c := s.cell(number); c.keyBytes > 0 && !yield(c) {
			return
		}
	}
}
