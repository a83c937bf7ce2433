package column

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/blinklist/blinklist/statecodec"
)

// FuzzDecode reads any bytes as a batch of some of the kinds. Short batches are easier to keep
// whole, so mutations reach every kind's values.
func FuzzDecode(f *testing.F) {
	f.Add(randomBatch(3, everyKind, 3).Encode(), uint8(0), uint8(len(everyKind)))
	for i := range everyKind {
		f.Add(randomBatch(uint64(i), everyKind[i:i+1], 4).Encode(), uint8(i), uint8(1))
	}
	f.Fuzz(func(t *testing.T, data []byte, first, count uint8) {
		fields := everyKind[int(first)%len(everyKind):]
		fields = fields[:min(int(count), len(fields))]
		b, err := Decode(data, fields)
		if err != nil {
			if !errors.Is(err, statecodec.ErrCorrupt) {
				t.Fatalf("the error is not ErrCorrupt: %v", err)
			}
			return
		}
		if b.Len > len(data) || b.Size() > 16*len(data) {
			t.Fatalf("%d bytes gave %d rows in %d bytes", len(data), b.Len, b.Size())
		}
		copied := NewBatch(fields)
		copied.AppendAll(b)
		again, err := Decode(copied.Encode(), fields)
		if err != nil {
			t.Fatal(err)
		}
		for row := range b.Len {
			for i, v := range b.Columns {
				if got, want := again.Columns[i].AppendText(nil, row), v.AppendText(nil, row); !bytes.Equal(got, want) {
					t.Fatalf("%s is %s, and was %s", fields[i].Name, got, want)
				}
			}
			got, want := AppendJSONObject(nil, fields, again.Columns, row), AppendJSONObject(nil, fields, b.Columns, row)
			if !bytes.Equal(got, want) || again.Retracted(row) != b.Retracted(row) || !json.Valid(got) || !utf8.Valid(got) {
				t.Fatalf("row %d is %s, and was %s", row, got, want)
			}
		}
	})
}

// FuzzText reads any text as every scalar type. What is accepted must read back from its own
// spelling, and numbers and RFC 3339 times must be what the standard library makes of them.
func FuzzText(f *testing.F) {
	for _, seed := range []string{
		"true", "-128", " +9223372036854775807 ", "21.375", "-.5e-3", "99999999999999999999999999999999999.995", "3.4028236e38", "NaN", "杭州",
		"2024/2/29", "23:59:59,9999", "2024-03-31 02:30", "9999-12-31T23:59:59.999999999Z", "0001-01-01t00:00:00 -0130", "2024-01-31T13:04:05.25+08:00",
		"1700000000.123", "1700000000123456789", "20240102030405", "45000",
	} {
		f.Add(seed)
	}
	types := []Type{decimalType(5, 5), decimalType(18, 0), timestampType(0)}
	for _, field := range everyKind {
		types = append(types, field.Type)
	}
	rules := TimeRules{Unit: time.Millisecond, Zone: time.FixedZone("", -9000), Spreadsheet: true}
	f.Fuzz(func(t *testing.T, text string) {
		for _, typ := range types {
			v := NewVector(typ)
			err := v.AppendParsed([]byte(text))
			expectValueOrShortError(t, v, err)
			if want, known := libraryValue(typ, strings.Trim(text, " \t\r\n"), err == nil); known && (err != nil || want.Compare(0, v, 0) != 0) {
				t.Fatalf("%s %q is %v, %v; want %s", typ, text, v, err, want.AppendText(nil, 0))
			}
		}
		v := NewVector(timestampType(3))
		expectValueOrShortError(t, v, v.AppendTimestamp([]byte(text), rules))
	})
}

func expectValueOrShortError(t *testing.T, v *Vector, err error) {
	t.Helper()
	if err == nil {
		expectTextToReadBack(t, v, 0)
	} else if v.Size() > 0 || len(err.Error()) > 400 || !utf8.ValidString(err.Error()) {
		t.Fatalf("%s: %d bytes came with the error %q", v.Type, v.Size(), err)
	}
}

// libraryValue returns the standard library's reading of a text that a type has accepted, or must.
func libraryValue(t Type, text string, accepted bool) (v *Vector, known bool) {
	v = NewVector(t)
	switch {
	case t.Kind == Timestamp:
		at, err := time.Parse(time.RFC3339Nano, text)
		_, offset := at.Zone()
		inRange := at.UTC().Year() >= 1 && at.UTC().Year() <= 9999 && at.Year() >= 1 && max(offset, -offset) <= 18*3600
		v.AppendInt(at.Truncate(time.Duration(math.Pow10(9 - t.Precision))).UnixMicro())
		return v, err == nil && (accepted || inRange && at.Format(time.RFC3339Nano) == text)
	case !accepted || !t.IsNumber():
		return nil, false
	case t.Kind == Float || t.Kind == Double:
		value, _ := strconv.ParseFloat(text, floatBits(t.Kind))
		v.AppendFloat(value)
		return v, true
	}
	if at := strings.IndexAny(text, "eE"); at >= 0 && len(text)-at > 4 { // big would write out every zero
		return nil, false
	}
	exact, _ := new(big.Rat).SetString(text)
	unscaled, _ := new(big.Int).SetString(strings.Replace(exact.FloatString(t.Scale), ".", "", 1), 10)
	switch value, fits := fromBig(unscaled); {
	case t.Kind == Decimal && fits:
		v.AppendDecimal(value)
	case t.Kind != Decimal && exact.IsInt() && unscaled.IsInt64():
		v.AppendInt(unscaled.Int64())
	default:
		v.AppendNull() // which no text gives
	}
	return v, true
}

// FuzzShortNumbers holds the quick way of reading a number to the general one.
func FuzzShortNumbers(f *testing.F) {
	for _, text := range []string{
		"0", "-0", "-0.0", "21.37,", "127", "-128", "128}", "1.", "1e3", "01", "-", "0.1234567890123456", "999999999999999999", "9223372036854775808",
		"1700000000", "1700000000.1239", "1700000000.1234567", "1700000000123", "1700000000123.4", "1700000000123456", "-1700000000", "20240102030405",
	} {
		for choice := range uint8(5) {
			f.Add(text, choice, choice*choice)
		}
	}
	f.Fuzz(func(t *testing.T, text string, unit, precision uint8) {
		rules := TimeRules{Unit: []time.Duration{0, time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}[unit%5]}
		for _, kind := range []Kind{Boolean, TinyInt, SmallInt, Int, BigInt, Float, Double, Decimal, String, Date, Timestamp} {
			typ := Type{Kind: kind, Precision: int(precision % 7)}
			quick, general := NewVector(typ), NewVector(typ)
			length := quick.AppendShortNumber([]byte(text), &rules)
			if length == 0 && quick.Len() == 0 {
				continue
			}
			var err error
			if number := []byte(text[:length]); kind == Timestamp {
				err = general.AppendTimestamp(number, rules)
			} else {
				err = general.AppendParsed(number)
			}
			if err != nil || !json.Valid([]byte(text[:length])) || !bytes.Equal(quick.AppendExactKey(nil, 0), general.AppendExactKey(nil, 0)) {
				t.Fatalf("%q as %s: the quick way takes %d bytes for %s; the general one says %v", text, typ, length, quick.AppendText(nil, 0), err)
			}
		}
	})
}
