package column

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
)

func decimalType(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

func timestampType(precision int) Type { return Type{Kind: Timestamp, Precision: precision} }

func TestAppendParsed(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for _, c := range []struct {
		t       Type
		good    map[string]string
		refused []string
	}{
		{Type{Kind: Boolean}, map[string]string{"true": "TRUE", " False ": "FALSE", "1": "TRUE", "no": "FALSE"}, []string{"", "2", "maybe"}},
		{Type{Kind: TinyInt}, map[string]string{"127": "127", "-128": "-128", "+5": "5", "-0": "0"}, []string{"128", "-129"}},
		{Type{Kind: SmallInt}, map[string]string{"32767": "32767"}, []string{"32768"}},
		{
			Type{Kind: Int},
			map[string]string{"3.0": "3", "1e3": "1000", "1200e-2": "12", "0e99999999999": "0", "-2147483648": "-2147483648"},
			[]string{"3.5", "3.01", "1e-99999999999", "1e99999999999", "2147483648", "", "-", ".", "1e", "0x10", "1_0", "1 2"},
		},
		{
			Type{Kind: BigInt},
			map[string]string{"9007199254740993": "9007199254740993", "-9223372036854775808": "-9223372036854775808"},
			[]string{"9223372036854775808", "18446744073709551617", nines + "9"},
		},
		{Type{Kind: Float}, map[string]string{"0.1": "0.1", "16777217": "1.6777216E7"}, []string{"1e39"}},
		{
			Type{Kind: Double},
			map[string]string{
				"1": "1.0", "-0": "-0.0", ".5": "0.5", "1e10": "1.0E10", "9999999": "9999999.0", "0.001": "0.001",
				"0.00012": "1.2E-4", "NaN": "NaN", "-Infinity": "-Infinity",
			},
			[]string{"N", "", "1e999", "0x1p2", "3,5", "inf"},
		},
		{
			decimalType(5, 2),
			map[string]string{"1.005": "1.01", "-1.005": "-1.01", "1.00499": "1.00", "-0.004": "0.00", "5e-3": "0.01", "5e-4": "0.00", "999.994": "999.99"},
			[]string{"999.995", "1000", "1e400", "NaN"},
		},
		{decimalType(38, 0), map[string]string{nines: nines, "-000" + nines: "-" + nines}, []string{nines + ".5", nines + "9", "1e38"}},
		{Type{Kind: String}, map[string]string{" 杭州 ": " 杭州 ", "": ""}, []string{"K\xf6ln"}},
		{Type{Kind: Date}, map[string]string{"2024-02-29": "2024-02-29", "2024-1-2 23:00:00-05:00": "2024-01-02"}, []string{"2023-02-29", "19000"}},
		{Type{Kind: Time, Precision: 3}, map[string]string{"13:04:05.6789": "13:04:05.678", "3:04": "03:04:00.000"}, []string{"24:00:00", "13"}},
		{
			timestampType(6),
			map[string]string{
				"2021-01-02T09:09:44":            "2021-01-02 09:09:44.000000",
				"2021-01-02 09:09:44.123456789Z": "2021-01-02 09:09:44.123456",
				"2021-01-02T09:09:44.1+08:00":    "2021-01-02 01:09:44.100000",
				"2021/01/02 09:09:44,25 -0130":   "2021-01-02 10:39:44.250000",
				"0001-01-01":                     "0001-01-01 00:00:00.000000",
				"1631186545.04":                  "2021-09-09 11:22:25.040000",
				"1.63118654504e9":                "2021-09-09 11:22:25.040000",
				"1631186545040":                  "2021-09-09 11:22:25.040000",
				"1631186545040001":               "2021-09-09 11:22:25.040001",
				"1631186545040001999":            "2021-09-09 11:22:25.040001",
				"-0.0000001":                     "1969-12-31 23:59:59.999999",
			},
			[]string{
				"01/02/2024", "2024-01-02T", "2024-13-01", "2024-04-31", "2024-01-02 25:00:00", "2024-01-02 03:04:05 PST", "0000-01-01",
				"9999-12-31 23:00:00-05:00", "20240102030405", "1e30", "-99999999999", "",
			},
		},
		{timestampType(0), map[string]string{"1969-12-31 23:59:59.9": "1969-12-31 23:59:59"}, nil},
		{timestampType(9), map[string]string{"1.5": "1970-01-01 00:00:01.500000000"}, nil},
		{ArrayOf(Type{Kind: Int}), nil, []string{"[1]"}},
	} {
		for text, want := range c.good {
			v := NewVector(c.t)
			if err := v.AppendParsed([]byte(text)); err != nil {
				t.Errorf("%s %q: %v", c.t, text, err)
			} else if got := string(v.AppendText(nil, 0)); got != want {
				t.Errorf("%s %q = %s, want %s", c.t, text, got, want)
			}
		}
		for _, text := range c.refused {
			v := NewVector(c.t)
			err := v.AppendParsed([]byte(text))
			if err == nil || v.Size() != 0 || !strings.Contains(err.Error(), Quote([]byte(text))) {
				t.Errorf("%s %q: error %v with %d rows, want an error that names the value", c.t, text, err, v.Len())
			}
		}
	}
}

func TestParseErrorIsShort(t *testing.T) {
	err := NewVector(Type{Kind: TinyInt}).AppendParsed([]byte(strings.Repeat("州", 1000)))
	want := `"` + strings.Repeat("州", 13) + `…" is not a valid TINYINT: expected a whole number from -128 to 127`
	if err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestTimeRules(t *testing.T) {
	east := time.FixedZone("", 8*3600)
	for _, c := range []struct {
		rules      TimeRules
		text, want string
	}{
		{TimeRules{Zone: east}, "2024-01-02 08:00:00.5", "2024-01-02 00:00:00.500"},
		{TimeRules{Zone: east}, "2024-01-02", "2024-01-01 16:00:00.000"},
		{TimeRules{Zone: east}, "2024-01-02 08:00:00Z", "2024-01-02 08:00:00.000"},
		{TimeRules{Zone: east}, "0", "1970-01-01 00:00:00.000"},
		{TimeRules{Unit: time.Millisecond}, "1500", "1970-01-01 00:00:01.500"},
		{TimeRules{Unit: time.Millisecond}, "1700000000", "declared unit, milliseconds; it looks like seconds"},
		{TimeRules{Unit: time.Second}, "1700000000123", "declared unit, seconds; it looks like milliseconds"},
		{TimeRules{Unit: time.Second}, "1700000000123456789", "it looks like nanoseconds"},
	} {
		v := NewVector(timestampType(3))
		got := fmt.Sprint(v.AppendTimestamp([]byte(c.text), c.rules))
		if v.Len() > 0 {
			got = string(v.AppendText(nil, 0))
		}
		if !strings.HasSuffix(got, c.want) {
			t.Errorf("%q under %v = %s, want %s", c.text, c.rules, got, c.want)
		}
	}
}

func TestNumbersAgreeWithExactArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	digits := func(most int) string {
		text := make([]byte, 1+random.IntN(most))
		for i := range text {
			text[i] = "00001234567899"[random.IntN(14)]
		}
		return string(text)
	}
	for range 20000 {
		most := 2 + random.IntN(22)
		text := []string{"", "-"}[random.IntN(2)] + digits(most) + "." + digits(most)
		if random.IntN(2) == 0 {
			text += "e" + strconv.Itoa(random.IntN(60)-30)
		}
		double := NewVector(Type{Kind: Double})
		wantDouble, _ := strconv.ParseFloat(text, 64)
		if err := double.AppendParsed([]byte(text)); err != nil || math.Float64bits(double.Floats[0]) != math.Float64bits(wantDouble) {
			t.Fatalf("DOUBLE %s = %v, %v", text, double.Floats, err)
		}

		precision := 1 + random.IntN(38)
		decimal := NewVector(decimalType(precision, random.IntN(precision+1)))
		exact, _ := new(big.Rat).SetString(text)
		want := exact.FloatString(decimal.Type.Scale) // rounds halves away from zero
		unscaled, _ := new(big.Int).SetString(strings.Replace(want, ".", "", 1), 10)
		if unscaled.Sign() == 0 {
			want = strings.TrimPrefix(want, "-")
		}
		fits := len(new(big.Int).Abs(unscaled).String()) <= precision
		err := decimal.AppendParsed([]byte(text))
		if (err == nil) != fits || fits && string(decimal.AppendText(nil, 0)) != want {
			t.Fatalf("%s %s = %v, %v; want %s", decimal.Type, text, decimal.Decimals, err, want)
		}
	}
}

func TestTextRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		double, instant := NewVector(Type{Kind: Double}), NewVector(timestampType(6))
		double.AppendFloat(math.Float64frombits(random.Uint64()))
		instant.AppendInt(startOfYear1 + random.Int64N(startOfYear10000-startOfYear1))
		for _, v := range []*Vector{double, instant} {
			want := string(v.AppendText(nil, 0))
			for _, text := range []string{want, strings.Trim(string(v.AppendJSON(nil, 0)), `"`)} {
				if err := v.AppendParsed([]byte(text)); err != nil || string(v.AppendText(nil, v.Len()-1)) != want {
					t.Fatalf("%s doesn't read back as %s: %v", text, want, err)
				}
			}
		}
	}
}

func TestAppendParsedDoesNotAllocate(t *testing.T) {
	for text, typ := range map[string]Type{
		"-9007199254740993": {Kind: BigInt}, "21.37": {Kind: Double}, "1.25e-7": {Kind: Float}, "12.345": decimalType(38, 2),
		"Köln": {Kind: String}, "TRUE": {Kind: Boolean}, "1700000000123": timestampType(3), "2024-01-02T03:04:05+01:00": timestampType(3),
	} {
		v, input := NewVector(typ), []byte(text)
		if n := testing.AllocsPerRun(10, func() {
			if v.Truncate(0); v.AppendParsed(input) != nil {
				t.Fatalf("%s is refused", text)
			}
		}); n != 0 {
			t.Errorf("%s as %s takes %v allocations", text, typ, n)
		}
	}
}

func TestSpellings(t *testing.T) {
	parsed := func(typ Type, text string) *Vector {
		v := NewVector(typ)
		if err := v.AppendParsed([]byte(text)); err != nil {
			t.Fatal(err)
		}
		return v
	}
	interval := NewVector(Type{Kind: Interval})
	interval.AppendInt(-(day + 2*hour + second/2))
	row := NewVector(Type{Kind: Row, Fields: []Field{{`a"b`, ArrayOf(Type{Kind: Int})}, {"c", Type{Kind: String}}}})
	row.Children[0].Children[0].AppendInt(1)
	row.Children[0].Children[0].AppendNull()
	row.Children[0].AppendNested()
	row.Children[1].AppendString("x")
	row.AppendNested()
	for _, c := range []struct {
		v          *Vector
		text, json string
	}{
		{parsed(Type{Kind: Boolean}, "1"), "TRUE", "true"},
		{parsed(Type{Kind: Double}, "1e10"), "1.0E10", "10000000000.0"},
		{parsed(Type{Kind: Double}, "-1.5e300"), "-1.5E300", "-1.5e+300"},
		{parsed(Type{Kind: Double}, "Infinity"), "Infinity", `"Infinity"`},
		{parsed(Type{Kind: Float}, "0.1"), "0.1", "0.1"},
		{parsed(decimalType(10, 3), "-0.05"), "-0.050", "-0.050"},
		{parsed(Type{Kind: String}, "<é>\"\\\n\x1b"), "<é>\"\\\n\x1b", `"<é>\"\\\n\u001b"`},
		{parsed(Type{Kind: Date}, "2024-01-02"), "2024-01-02", `"2024-01-02"`},
		{parsed(timestampType(3), "2024-01-02 03:04:05.678"), "2024-01-02 03:04:05.678", `"2024-01-02T03:04:05.678Z"`},
		{interval, "-1 02:00:00.500", `"PT-93600.5S"`},
		{row, "([1, NULL], x)", `{"a\"b":[1,null],"c":"x"}`},
	} {
		if text, json := string(c.v.AppendText(nil, 0)), string(c.v.AppendJSON(nil, 0)); text != c.text || json != c.json {
			t.Errorf("%s is spelled %s and %s, want %s and %s", c.v.Type, text, json, c.text, c.json)
		}
	}
}

// Decode lets any double through as a FLOAT.
func TestFloatBeyond32BitsIsSpeltAsInfinity(t *testing.T) {
	v := NewVector(Type{Kind: Float})
	v.AppendFloat(-1e300)
	if got := string(v.AppendJSON(v.AppendText(nil, 0), 0)); got != `-Infinity"-Infinity"` {
		t.Error(got)
	}
}
