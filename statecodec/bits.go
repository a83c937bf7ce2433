package statecodec

import (
	"encoding/binary"
	"math/bits"
)

// Small numbers are written in an exponential-Golomb code, from each byte's lowest bit on:
//
//	as many zeros as the number has bits above its lowest k | 1 | its bits, but for a leading one above those k
//
// So a number below 2^k takes k+1 bits, and an outlier costs twice its excess.

// bestOrder returns the k, below 64, at which numbers take the fewest bits.
func bestOrder(numbers []uint64) (order int) {
	var lengths [65]int64
	longest := 0
	for _, number := range numbers {
		length := bits.Len64(number)
		lengths[length], longest = lengths[length]+1, max(longest, length)
	}
	for k, least := 0, int64(-1); k <= min(longest, 63); k++ {
		total := int64(0)
		for length, count := range lengths[:longest+1] {
			total += count * int64(k+max(1, 2*(length-k)))
		}
		if least < 0 || total < least {
			order, least = k, total
		}
	}
	return order
}

type bitWriter struct {
	data    []byte
	pending uint64
	count   int // below 64
}

// put writes a value that is no wider than width, which is at most 64.
func (w *bitWriter) put(value uint64, width int) {
	w.pending |= value << w.count
	if w.count += width; w.count >= 64 {
		w.data, w.count = binary.LittleEndian.AppendUint64(w.data, w.pending), w.count-64
		w.pending = value >> (width - w.count)
	}
}

// small writes the order, and then the numbers up to a whole byte.
func (w *Writer) small(numbers []uint64) {
	order := bestOrder(numbers)
	w.Count(order)
	out := bitWriter{data: w.Data}
	for _, number := range numbers {
		excess := bits.Len64(number >> order)
		width := order + max(0, excess-1)
		out.put(0, excess)
		out.put(number&(1<<width-1)<<1|1, width+1)
	}
	w.Data = binary.LittleEndian.AppendUint64(out.data, out.pending)[:len(out.data)+(out.count+7)/8]
}

type bitReader struct {
	data []byte
	at   uint64
}

// peek returns the next 57 bits or more. Past the end they are zeros.
func (r *bitReader) peek() uint64 {
	rest := r.data[min(r.at/8, uint64(len(r.data))):]
	if len(rest) < 8 {
		var last [8]byte
		copy(last[:], rest)
		rest = last[:]
	}
	return binary.LittleEndian.Uint64(rest) >> (r.at % 8)
}

func (r *bitReader) take(width int) uint64 {
	if width > 56 {
		low := r.take(32)
		return low | r.take(width-32)<<32
	}
	value := r.peek() & (1<<width - 1)
	r.at += uint64(width)
	return value
}

// zeros passes the next one, and returns how many zeros came before it. It stops counting above 64.
func (r *bitReader) zeros() (count int) {
	for ; r.peek()<<32 == 0 && count <= 64; count += 32 {
		r.at += 32
	}
	last := bits.TrailingZeros64(r.peek())
	r.at += uint64(last + 1)
	return count + last
}

// small fills numbers with what Writer.small wrote.
func (r *Reader) small(numbers []int64) {
	order, in := int(min(r.Uint(), 64)), bitReader{data: r.data}
	for i := range numbers {
		excess := in.zeros()
		if order > 63 || order+excess > 64 {
			r.Fail("a packed number is too long")
			return
		}
		number := in.take(order + max(0, excess-1))
		if excess > 0 {
			number |= 1 << (order + excess - 1)
		}
		numbers[i] = int64(number)
	}
	r.take(int(min((in.at+7)/8, uint64(len(r.data))+1)))
}
