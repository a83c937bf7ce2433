package plugins

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// maxValues bounds what a short output can become, as a NULL row has a slot for each of its fields.
const maxValues = expr.MaxValueBytes

const day = int64(24 * time.Hour / time.Microsecond)

type result struct {
	Output
	values int
}

// readResult appends a module's output. With an error it appends nothing.
func readResult(output []byte, into *column.Vector) error {
	r, row := result{Output: Output{Data: output}}, into.Len()
	err := r.read(r.Value(), into)
	if r.malformed || err == nil {
		err = r.Err()
	}
	if err != nil {
		into.Truncate(row)
	}
	return err
}

func (r *result) read(t Token, into *column.Vector) error {
	switch kind := into.Type.Kind; {
	case t.Tag == Null:
		into.AppendNull()
	case t.Tag == Array && kind == column.Array:
		return r.readArray(into)
	case t.Tag == Row && kind == column.Row:
		return r.readRow(into)
	case (t.Tag == False || t.Tag == True) && kind == column.Boolean:
		into.AppendBool(t.Tag == True)
	case t.Tag == Int && kind == column.BigInt:
		into.AppendInt(t.Int)
	case t.Tag == Int && into.Type.IsNumber():
		return into.AppendParsed(strconv.AppendInt(make([]byte, 0, 20), t.Int, 10))
	case t.Tag == Float && kind == column.Double:
		into.AppendFloat(t.Float)
	case t.Tag == Float && kind == column.Float:
		if math.Abs(t.Float) > math.MaxFloat32 && !math.IsInf(t.Float, 0) {
			return fmt.Errorf("it gave %g, which is out of the range of FLOAT", t.Float)
		}
		into.AppendFloat(float64(float32(t.Float)))
	case t.Tag == Float && kind == column.Decimal:
		return into.AppendParsed(strconv.AppendFloat(nil, t.Float, 'g', -1, 64))
	case t.Tag == Text && (kind == column.String || kind == column.Decimal):
		return into.AppendParsed(t.Bytes)
	case t.Tag == Bytes && kind == column.String:
		into.AppendString(base64.StdEncoding.EncodeToString(t.Bytes))
	case t.Tag == Time && (kind == column.Timestamp || kind == column.Date || kind == column.Time):
		return appendTime(t.Int, into)
	default:
		return fmt.Errorf("it gave %s where %.100s is declared", tagNames[t.Tag], into.Type)
	}
	return nil
}

func appendTime(value int64, into *column.Vector) error {
	if into.Type.Kind == column.Time && (value < 0 || value >= day) {
		return errors.New("it gave a time that is not within a day")
	}
	err := into.AppendInstant(value)
	if err == nil && into.Type.Kind == column.Date {
		into.Ints[into.Len()-1] = value - (value%day+day)%day
	}
	return err
}

func (r *result) readArray(into *column.Vector) error {
	elements := into.Children[0]
	for t, size := r.Next(), expr.TypeSize(elements.Type); t.Tag != End; t = r.Next() {
		if r.values += size; r.values > maxValues {
			return fmt.Errorf("its result has more than %d values", maxValues)
		}
		if err := r.read(t, elements); err != nil {
			return err
		}
	}
	into.AppendNested()
	return nil
}

func (r *result) readRow(into *column.Vector) error {
	row := into.Len()
	for name, more := r.Name(); more; name, more = r.Name() {
		i := slices.IndexFunc(into.Type.Fields, func(f column.Field) bool { return f.Name == string(name) })
		if t := r.Value(); i < 0 {
			r.skip(t)
		} else if into.Children[i].Len() > row {
			return fmt.Errorf("it gave the field %s twice", name)
		} else if err := r.read(t, into.Children[i]); err != nil {
			return fmt.Errorf("in the field %s, %w", name, err)
		}
	}
	for _, child := range into.Children {
		if child.Len() == row {
			child.AppendNull()
		}
	}
	into.AppendNested()
	return nil
}
