package column

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/blinklist/blinklist/statecodec"
)

var everyKind = []Field{
	{"flag", Type{Kind: Boolean}},
	{"id", Type{Kind: BigInt}},
	{"value", Type{Kind: Double}},
	{"fee", decimalType(38, 2)},
	{"name", Type{Kind: String}},
	{"at", timestampType(6)},
	{"grid", ArrayOf(ArrayOf(Type{Kind: String}))},
	{"scans", ArrayOf(Type{Kind: Row, Fields: []Field{{"gate", Type{Kind: Int}}, {"loads", ArrayOf(Type{Kind: Double})}}})},
	{"nothing", Type{Kind: Null}},
	{"level", Type{Kind: TinyInt}},
	{"port", Type{Kind: SmallInt}},
	{"ratio", Type{Kind: Float}},
	{"day", Type{Kind: Date}},
	{"clock", Type{Kind: Time, Precision: 3}},
	{"wait", Type{Kind: Interval}},
}

func oneOf[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

// between is often at an end of its range.
func between(random *rand.Rand, least, most int64) int64 {
	return oneOf(random, least, most, 0, min(most, max(least, int64(random.Uint64())>>random.IntN(64))), least+int64(random.Uint64N(uint64(most-least))))
}

// appendRandom adds a value that is within the range of its type.
func appendRandom(random *rand.Rand, v *Vector) {
	if random.IntN(5) == 0 || v.Type.Kind == Null {
		v.AppendNull()
		return
	}
	switch t := v.Type; t.Kind {
	case Boolean:
		v.AppendBool(random.IntN(2) == 0)
	case TinyInt, SmallInt, Int, BigInt:
		v.AppendInt(between(random, -largestInteger(t.Kind)-1, largestInteger(t.Kind)))
	case Float:
		v.AppendFloat(float64(oneOf(random, 21.37, math.MaxFloat32, -math.SmallestNonzeroFloat32, math.Float32frombits(random.Uint32()))))
	case Double:
		v.AppendFloat(oneOf(random, 21.37, 0, math.Copysign(0, -1), math.Inf(-1), math.NaN(), math.MaxFloat64, math.SmallestNonzeroFloat64,
			random.NormFloat64(), math.Float64frombits(random.Uint64())))
	case Decimal:
		largest := powersOfTen[maxDigits].Add(Int128Of(-1))
		v.AppendDecimal(oneOf(random, largest, largest.Neg(), Int128{Lo: 1 << 63}, randomInt128(random), randomInt128(random)))
	case String:
		v.AppendString(oneOf(random, "", "a", "ab", "b", "\x00", "杭州", strings.Repeat("x", 240)))
	case Date:
		v.AppendInt(day * between(random, startOfYear1/day, startOfYear10000/day-1))
	case Time:
		v.AppendInt(cutToPrecision(between(random, 0, day-1), t.Precision))
	case Timestamp:
		v.AppendInt(cutToPrecision(between(random, startOfYear1, startOfYear10000-1), t.Precision))
	case Array:
		for range random.IntN(4) {
			appendRandom(random, v.Children[0])
		}
		v.AppendNested()
	case Row:
		for _, child := range v.Children {
			appendRandom(random, child)
		}
		v.AppendNested()
	default:
		v.AppendInt(between(random, math.MinInt64, math.MaxInt64))
	}
}

func randomBatch(seed uint64, fields []Field, rows int) *Batch {
	random, b := rand.New(rand.NewPCG(seed, 0)), NewBatch(fields)
	for b.Len = 0; b.Len < rows; b.Len++ {
		for _, v := range b.Columns {
			appendRandom(random, v)
		}
		if seed%2 == 1 {
			b.Retracts = append(b.Retracts, b.Len%3 == 0)
		}
	}
	return b
}

var sameBits = cmp.Comparer(func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) })

func TestBatchRoundTrip(t *testing.T) {
	for seed := range uint64(40) {
		for _, fields := range [][]Field{everyKind, nil} {
			want := randomBatch(seed, fields, int(seed))
			data := want.Encode()
			got, err := Decode(data, fields)
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			clear(data) // the result must not share it
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), sameBits); diff != "" {
				t.Fatalf("seed %d: %s", seed, diff)
			}
		}
	}
}

func TestDecodeRefusesDamage(t *testing.T) {
	data := randomBatch(1, everyKind, 6).Encode()
	for size := range data {
		if _, err := Decode(data[:size], everyKind); !errors.Is(err, statecodec.ErrCorrupt) {
			t.Errorf("cut to %d bytes: %v", size, err)
		}
	}
	if _, err := Decode(data, everyKind[:3]); !errors.Is(err, statecodec.ErrCorrupt) {
		t.Errorf("with too few fields: %v", err)
	}
	fields := []Field{{"name", Type{Kind: String}}}
	b := NewBatch(fields)
	b.Columns[0].AppendString("\xff")
	b.Len = 1
	if _, err := Decode(b.Encode(), fields); !errors.Is(err, statecodec.ErrCorrupt) {
		t.Errorf("with invalid UTF-8: %v", err)
	}
}
