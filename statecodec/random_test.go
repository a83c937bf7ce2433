package statecodec

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// codec is one pair of a Writer's and a Reader's methods.
type codec struct {
	// write writes a random value, and returns a test of whether a reader gives it back.
	write func(*rand.Rand, *Writer) (readsBack func(*Reader) bool)
	// copy writes what it reads, and returns the same test.
	copy func(*Reader, *Writer) (readsBack func(*Reader) bool)
}

func codecOf[T any](draw func(*rand.Rand) T, write func(*Writer, T), read func(*Reader) T, equal func(a, b T) bool) codec {
	put := func(w *Writer, value T) func(*Reader) bool {
		write(w, value)
		return func(r *Reader) bool { return equal(read(r), value) }
	}
	return codec{
		write: func(random *rand.Rand, w *Writer) func(*Reader) bool { return put(w, draw(random)) },
		copy:  func(r *Reader, w *Writer) func(*Reader) bool { return put(w, read(r)) },
	}
}

var codecs = []codec{
	codecOf(randomUint, (*Writer).Uint, (*Reader).Uint, same),
	codecOf(randomUint, (*Writer).Fixed, (*Reader).Fixed, same),
	codecOf(randomInt, (*Writer).Int, (*Reader).Int, same),
	codecOf(randomBool, (*Writer).Bool, (*Reader).Bool, same),
	codecOf(randomBytes, (*Writer).Bytes, (*Reader).Bytes, bytes.Equal),
	codecOf(func(random *rand.Rand) string { return string(randomBytes(random)) }, (*Writer).Text, (*Reader).Text, same),
	codecOf(randomTable, writeTable, readTable, sameTable),
	codecOf(randomSnapshot, (*Writer).Snapshot, (*Reader).Snapshot, sameSnapshot),
}

// table has columns of each kind, which guide one another.
type table struct {
	texts  Texts
	ints   [3][]int64
	floats []float64
	flags  []bool
}

func randomTable(random *rand.Rand) (t table) {
	t.floats = randomFloats(random)
	words, wild := several(randomBytes)(random), random.IntN(3) == 0
	words = append(words, nil)
	step, level := randomInt(random), map[int]int64{}
	for range t.floats {
		word := random.IntN(len(words))
		t.texts.Bytes = append(append(t.texts.Bytes, "start"[:word%6]...), words[word][:min(len(words[word]), 8)]...)
		t.texts.Ends, t.flags = append(t.texts.Ends, int32(len(t.texts.Bytes))), append(t.flags, wild && randomBool(random))
		level[word] += step * random.Int64N(3)
		row := [3]int64{level[word], level[word] * int64(word), int64(word) + random.Int64N(2)}
		for i, value := range row {
			if wild && random.IntN(4) == 0 {
				value = randomInt(random)
			}
			t.ints[i] = append(t.ints[i], value)
		}
	}
	return t
}

func writeTable(w *Writer, t table) {
	var c ColumnWriter
	c.Count(len(t.flags))
	c.Texts(t.texts)
	for _, ints := range t.ints {
		c.Ints(ints)
	}
	c.Floats(t.floats)
	c.Flags(t.flags, len(t.flags))
	w.Bytes(c.Finish())
}

func readTable(r *Reader) table {
	c := NewColumnReader(r.Bytes())
	n := c.Length()
	t := table{c.Texts(n), [3][]int64{c.Ints(n), c.Ints(n), c.Ints(n)}, c.Floats(n), c.Flags(n)}
	if err := c.Finish(); err != nil {
		r.Fail(err.Error())
		return table{}
	}
	return t
}

func sameTable(a, b table) bool {
	return bytes.Equal(a.texts.Bytes, b.texts.Bytes) && slices.Equal(a.texts.Ends, b.texts.Ends) &&
		slices.EqualFunc(a.ints[:], b.ints[:], slices.Equal) && sameFloats(a.floats, b.floats) && slices.Equal(a.flags, b.flags)
}

func sameFloats(a, b []float64) bool {
	return slices.EqualFunc(a, b, func(x, y float64) bool { return math.Float64bits(x) == math.Float64bits(y) })
}

func same[T comparable](a, b T) bool { return a == b }

func sameSnapshot(a, b Snapshot) bool { return maps.EqualFunc(a, b, bytes.Equal) }

func several[T any](draw func(*rand.Rand) T) func(*rand.Rand) []T {
	return func(random *rand.Rand) []T {
		values := make([]T, random.IntN(1<<random.IntN(9)))
		for i := range values {
			values[i] = draw(random)
		}
		return values
	}
}

// randomUint is often next to a power of two, where a varint changes its length or its sign.
func randomUint(random *rand.Rand) uint64 {
	if randomBool(random) {
		return 1<<random.IntN(65) + random.Uint64N(3) - 1
	}
	return random.Uint64() >> random.IntN(64)
}

func randomInt(random *rand.Rand) int64 { return int64(randomUint(random)) * (1 - 2*random.Int64N(2)) }

func randomBool(random *rand.Rand) bool { return random.IntN(2) == 0 }

var randomBytes = several(func(random *rand.Rand) byte { return byte(random.Uint32()) })

// randomFloats gives readings of one scale, among which there may be one of any bits.
func randomFloats(random *rand.Rand) []float64 {
	scale := math.Pow10(random.IntN(8))
	values := several(func(random *rand.Rand) float64 { return float64(randomInt(random)>>20) / scale })(random)
	if len(values) > 0 && randomBool(random) {
		values[random.IntN(len(values))] = math.Float64frombits(uint64(randomInt(random)))
	}
	return values
}

// randomSnapshot draws from few keys and values, so that two snapshots share some.
func randomSnapshot(random *rand.Rand) Snapshot {
	s := Snapshot{}
	for range random.IntN(12) {
		s[fmt.Sprint("key/", random.IntN(10))] = bytes.Repeat([]byte{byte(random.IntN(2))}, 1+random.IntN(2))
	}
	return s
}

func TestRandomValuesRoundTripThroughAFrame(t *testing.T) {
	var framer Framer
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var w Writer
		var written []func(*Reader) bool
		for range 1 + random.IntN(8) {
			written = append(written, codecs[random.IntN(len(codecs))].write(random, &w))
		}
		payload, _, err := framer.Read(framer.Append(nil, testFormat, w.Data), testFormat)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		whole, cut := NewReader(payload), NewReader(payload[:random.IntN(len(payload))])
		for i, readsBack := range written {
			if readsBack(cut); !readsBack(whole) {
				t.Fatalf("seed %d: value %d has changed", seed, i)
			}
		}
		if whole.Err() != nil || whole.Left() != 0 || !errors.Is(cut.Err(), ErrCorrupt) {
			t.Fatalf("seed %d: %v with %d bytes left; when cut short, %v", seed, whole.Err(), whole.Left(), cut.Err())
		}
	}
}

func TestStoredChangesRebuildEachSnapshot(t *testing.T) {
	random, stored := rand.New(rand.NewPCG(1, 2)), Snapshot{}
	var digest Digest
	for step := range 2000 {
		want := randomSnapshot(random)
		var change Snapshot
		change, digest = want.Since(digest)
		for key, value := range change {
			if bytes.Equal(value, stored[key]) {
				t.Fatalf("step %d: the change repeats %s", step, key)
			}
		}
		var w Writer
		w.Snapshot(change)
		if stored.Apply(NewReader(w.Data).Snapshot()); !sameSnapshot(stored, want) {
			t.Fatalf("step %d: got %v, want %v", step, stored, want)
		}
	}
}
