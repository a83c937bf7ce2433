package protobuf

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/blinklist/blinklist/connectors/internal/wire"
	"github.com/blinklist/blinklist/internal/column"
)

// The seconds of the years 0001 to 9999.
const firstSecond, lastSecond = -62_135_596_800, 253_402_300_799

// addScalar appends a value to a vector whose type fits. With an error it adds nothing.
func (d *decoder) addScalar(s *slot, f *wire.Field, to *column.Vector) error {
	switch s.kind {
	case kindDouble:
		return addFloat(math.Float64frombits(f.Bits), to)
	case kindFloat:
		return addFloat(float64(math.Float32frombits(uint32(f.Bits))), to)
	case kindBool:
		to.AppendBool(f.Bits != 0)
	case kindString:
		return to.AppendReading(f.Bytes, d.rules)
	case kindBytes:
		d.text = base64.StdEncoding.AppendEncode(d.text[:0], f.Bytes)
		to.AppendBytes(d.text)
	default:
		return d.addInteger(s, f.Bits, to)
	}
	return nil
}

func addFloat(value float64, to *column.Vector) error {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return column.NotFinite(fmt.Append(nil, value))
	}
	to.AppendFloat(value)
	return nil
}

func (d *decoder) addInteger(s *slot, bits uint64, to *column.Vector) error {
	value := int64(bits)
	switch s.kind {
	case kindInt32, kindSfixed32, kindEnum:
		value = int64(int32(bits))
	case kindUint32, kindFixed32:
		value = int64(uint32(bits))
	case kindSint32:
		value = protowire.DecodeZigZag(uint64(uint32(bits)))
	case kindSint64:
		value = protowire.DecodeZigZag(bits)
	case kindUint64, kindFixed64:
		if value < 0 {
			return to.AppendReading(strconv.AppendUint(d.text[:0], bits, 10), d.rules)
		}
	}
	if to.Type.Kind == column.BigInt || to.Type.Kind == column.Int && value == int64(int32(value)) {
		to.AppendInt(value)
		return nil
	} else if name, known := s.names[int32(value)]; known {
		to.AppendString(name)
		return nil
	}
	// Other types take its digits by the rules of every format.
	d.text = strconv.AppendInt(d.text[:0], value, 10)
	return to.AppendReading(d.text, d.rules)
}

// unwrap returns a wrapper's value, which is zero if it was left out.
func unwrap(data []byte, wanted protowire.Type) (value wire.Field, err error) {
	r := wire.Reader{Rest: data}
	for r.Next() {
		if r.Is(1, wanted) {
			value = r.Field
		} else if r.Number == 1 {
			return value, errMistyped
		}
	}
	return value, r.Err
}

func addTimestamp(data []byte, to *column.Vector) error {
	var seconds, nanos int64
	r := wire.Reader{Rest: data}
	for r.Next() {
		if r.Is(1, protowire.VarintType) {
			seconds = int64(r.Bits)
		} else if r.Is(2, protowire.VarintType) {
			nanos = int64(int32(r.Bits))
		} else if r.Number <= 2 {
			return errMistyped
		}
	}
	if r.Err != nil {
		return r.Err
	} else if seconds < firstSecond || seconds > lastSecond || nanos < 0 || nanos >= 1e9 {
		return fmt.Errorf("%d seconds and %d nanoseconds are no time in the years 0001 to 9999", seconds, nanos)
	}
	micros, unit := nanos/1000, int64(math.Pow10(max(0, 6-to.Type.Precision)))
	to.AppendInt(seconds*1e6 + micros - micros%unit)
	return nil
}
