package statecodec

import (
	"encoding/binary"
	"fmt"
)

// Writer appends values to Data.
type Writer struct{ Data []byte }

// Uint writes a uvarint.
func (w *Writer) Uint(v uint64) { w.Data = binary.AppendUvarint(w.Data, v) }

// Int writes a zigzag varint.
func (w *Writer) Int(v int64) { w.Data = binary.AppendVarint(w.Data, v) }

// Fixed writes eight bytes, little-endian: the shorter form for hashes.
func (w *Writer) Fixed(v uint64) { w.Data = binary.LittleEndian.AppendUint64(w.Data, v) }

// Count writes a length.
func (w *Writer) Count(n int) { w.Uint(uint64(n)) }

// Bool writes one byte.
func (w *Writer) Bool(v bool) {
	if v {
		w.Uint(1)
	} else {
		w.Uint(0)
	}
}

// Bytes writes a length and the bytes.
func (w *Writer) Bytes(v []byte) {
	w.Count(len(v))
	w.Data = append(w.Data, v...)
}

// Text writes a length and the string.
func (w *Writer) Text(v string) {
	w.Count(len(v))
	w.Data = append(w.Data, v...)
}

// Reader reads what a Writer wrote. After a failure every method returns zero and Err reports
// the first cause, so a decoder checks once, at its end.
type Reader struct {
	data []byte
	err  error
}

// NewReader reads from data, and hands out slices of it.
func NewReader(data []byte) *Reader { return &Reader{data: data} }

// Err returns the first failure, which wraps ErrCorrupt.
func (r *Reader) Err() error { return r.err }

// Left returns the number of unread bytes.
func (r *Reader) Left() int { return len(r.data) }

// Fail records that the data breaks its format.
func (r *Reader) Fail(why string) {
	if r.err == nil {
		r.err = fmt.Errorf("%w: %s", ErrCorrupt, why)
	}
	r.data = nil
}

// Uint reads a uvarint.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.data)
	if n <= 0 {
		r.Fail("a number is cut short")
		return 0
	}
	r.data = r.data[n:]
	return v
}

// Int reads a zigzag varint.
func (r *Reader) Int() int64 { return unzigzag(r.Uint()) }

// Fixed reads eight bytes.
func (r *Reader) Fixed() uint64 {
	if b := r.take(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// Count reads the number of items that follow. Each takes at least a byte, so a forged count
// can't make the caller allocate much more than the data's own size.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.data)) {
		r.Fail("a length is larger than the data")
		return 0
	}
	return int(n)
}

// Bool reads one byte.
func (r *Reader) Bool() bool { return r.Uint() != 0 }

// Bytes reads a length and returns that many bytes, without copying them.
func (r *Reader) Bytes() []byte { return r.take(r.Count()) }

// Text reads a length and a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

func (r *Reader) take(n int) []byte {
	if n > len(r.data) {
		r.Fail("the data is cut short")
		return nil
	}
	b := r.data[:n:n]
	r.data = r.data[n:]
	return b
}
