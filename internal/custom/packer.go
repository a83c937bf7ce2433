package custom

import (
	"reflect"
	"unicode/utf8"
	"unsafe"

	"github.com/blinklist/blinklist/internal/column"
)

// packer moves the values of one Go type to and from what column.Pack makes of its columns. It is for one goroutine.
type packer struct {
	*codec
	// plain has every field of a type that needs no vectors, which are several times slower.
	plain []plainField
	// whole holds one value, and spread are its columns.
	whole  *column.Vector
	spread []*column.Vector
}

type plainField struct {
	kind   reflect.Kind
	offset uintptr
}

func newPacker(c *codec) *packer {
	p, fields := &packer{codec: c, whole: column.NewVector(c.sql)}, c.fields
	if p.spread = p.whole.Children; fields == nil {
		p.spread, fields = []*column.Vector{p.whole}, []field{{codec: c}}
	}
	for _, f := range fields {
		for _, kind := range []reflect.Kind{reflect.Int64, reflect.Int32, reflect.String} {
			if f.codec == plainCodecs[kind] {
				p.plain = append(p.plain, plainField{kind, f.offset})
			}
		}
	}
	if len(p.plain) < len(fields) {
		p.plain = nil
	}
	return p
}

// pack appends a value. As a key, it has one form for 0.0 and -0.0.
func (p *packer) pack(dst []byte, from unsafe.Pointer, asKey bool) ([]byte, error) {
	if p.plain == nil {
		defer p.whole.Truncate(0)
		switch err := p.write(p.whole, from); {
		case err != nil:
			return dst, err
		case asKey:
			return column.AppendRowKey(dst, p.spread, 0), nil
		default:
			return column.Pack(dst, p.spread, 0), nil
		}
	}
	for _, f := range p.plain {
		switch at := unsafe.Add(from, f.offset); f.kind {
		case reflect.Int64:
			dst = column.AppendIntKey(append(dst, 1), *(*int64)(at))
		case reflect.Int32:
			dst = column.AppendIntKey(append(dst, 1), int64(*(*int32)(at)))
		default:
			text := *(*string)(at)
			if !utf8.ValidString(text) {
				return dst, errNotText
			}
			dst = append(column.AppendIntKey(append(dst, 1), int64(len(text))), text...)
		}
	}
	return dst, nil
}

// unpack fills a zero value, which then shares no memory with packed.
func (p *packer) unpack(packed []byte, to unsafe.Pointer) error {
	if p.plain == nil {
		defer p.whole.Truncate(0)
		for _, v := range p.spread {
			packed = v.AppendFromKey(packed)
		}
		return p.readColumns(p.spread, 0, to)
	}
	for _, f := range p.plain {
		number, null := int64(0), packed[0] == 0
		if packed = packed[1:]; !null {
			number, packed = column.CutIntKey(packed)
		}
		switch at := unsafe.Add(to, f.offset); f.kind {
		case reflect.Int64:
			*(*int64)(at) = number
		case reflect.Int32:
			*(*int32)(at) = int32(number)
		default:
			*(*string)(at), packed = string(packed[:number]), packed[number:]
		}
	}
	return nil
}
