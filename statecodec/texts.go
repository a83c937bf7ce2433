package statecodec

import (
	"math"
	"strings"
)

// Texts is a column of strings: all their bytes, and where each ends.
type Texts struct {
	Bytes []byte
	Ends  []int32
}

// At returns a string, without copying it.
func (t Texts) At(i int) []byte {
	if i == 0 {
		return t.Bytes[:t.Ends[0]:t.Ends[0]]
	}
	return t.Bytes[t.Ends[i-1]:t.Ends[i]:t.Ends[i]]
}

// Texts writes each distinct string once and, if any repeats, each row's number among those.
// The numbers guide later columns.
func (w *ColumnWriter) Texts(t Texts) {
	var words []string
	numbers, known, all, start := make([]int64, len(t.Ends)), map[string]int64{}, string(t.Bytes), int32(0)
	for row, end := range t.Ends {
		word := all[start:end]
		number, seen := known[word]
		if !seen {
			number = int64(len(words))
			known[word], words = number, append(words, word)
		}
		numbers[row], start = number, end
	}
	w.Count(len(numbers) - len(words))
	if w.Words(words); len(words) < len(numbers) {
		w.Ints(numbers)
		w.Spend(int(start))
	}
}

// Texts reads n strings.
func (r *ColumnReader) Texts(n int) (t Texts) {
	repeats := int(min(r.Uint(), uint64(n)))
	words := r.Words(n - repeats)
	if repeats == 0 {
		return words
	}
	numbers, size := r.Ints(n), int64(0)
	for _, number := range numbers {
		if number < 0 || number >= int64(len(words.Ends)) {
			r.Fail("a string is not in its dictionary")
			return Texts{}
		}
		size += int64(len(words.At(int(number))))
	}
	if !r.spendText(size) {
		return Texts{}
	}
	t = Texts{make([]byte, 0, size), make([]int32, n)}
	for row, number := range numbers {
		t.Bytes = append(t.Bytes, words.At(int(number))...)
		t.Ends[row] = int32(len(t.Bytes))
	}
	return t
}

func (r *ColumnReader) spendText(size int64) bool {
	if size > math.MaxInt32 {
		r.Fail("a column's text is over 2 GiB")
	}
	return r.Spend(size)
}

// Words writes strings that seldom repeat: their lengths, how much of each start the one before has
// too, and the rest.
func (w *ColumnWriter) Words(words []string) {
	lengths, shared, previous := make([]int64, len(words)), make([]int64, len(words)), ""
	var rest strings.Builder
	for i, word := range words {
		same := 0
		for same < min(len(word), len(previous)) && word[same] == previous[same] {
			same++
		}
		lengths[i], shared[i], previous = int64(len(word)), int64(same), word
		rest.WriteString(word[same:])
		w.Spend(len(word))
	}
	w.Details(lengths)
	w.Details(shared)
	w.Data = append(w.Data, rest.String()...)
}

// Words reads n such strings.
func (r *ColumnReader) Words(n int) Texts {
	lengths, shared := r.Details(n), r.Details(n)
	size, previous := int64(0), int64(0)
	for i, same := range shared {
		if same < 0 || same > min(previous, lengths[i]) || lengths[i] > math.MaxInt32 {
			r.Fail("a string shares more than the one before has")
			break
		}
		size, previous = size+lengths[i], lengths[i]
	}
	if !r.spendText(size) {
		return Texts{}
	}
	t, start := Texts{make([]byte, 0, size), make([]int32, n)}, 0
	for i, same := range shared {
		next := len(t.Bytes)
		t.Bytes = append(append(t.Bytes, t.Bytes[start:start+int(same)]...), r.take(int(lengths[i]-same))...)
		if t.Ends[i], start = int32(len(t.Bytes)), next; r.err != nil {
			return Texts{}
		}
	}
	return t
}
