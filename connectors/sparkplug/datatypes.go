package sparkplug

import "github.com/blinklist/blinklist/connectors/internal/wire"

// datatype is one of Sparkplug's numbers for the types of values.
type datatype uint32

const (
	typeUnknown datatype = 0
	typeDouble  datatype = 10
	typeBoolean datatype = 11
	typeString  datatype = 12
)

// family says how a datatype's values are sent.
type family int

const (
	unsupported family = iota
	signed
	unsigned
	moment // milliseconds since 1970
	floating
	boolean
	textual
	binaryData
	tabular
)

type layout struct {
	name   string
	family family
	// width is the bytes of a number.
	width   int
	isArray bool
}

var datatypes = [...]layout{
	1: {"Int8", signed, 1, false}, {"Int16", signed, 2, false}, {"Int32", signed, 4, false}, {"Int64", signed, 8, false},
	5: {"UInt8", unsigned, 1, false}, {"UInt16", unsigned, 2, false}, {"UInt32", unsigned, 4, false}, {"UInt64", unsigned, 8, false},
	9: {"Float", floating, 4, false}, {"Double", floating, 8, false}, {"Boolean", boolean, 0, false}, {"String", textual, 0, false},
	13: {"DateTime", moment, 8, false}, {"Text", textual, 0, false}, {"UUID", textual, 0, false}, {"DataSet", tabular, 0, false},
	17: {"Bytes", binaryData, 0, false}, {"File", binaryData, 0, false}, {name: "Template"}, {name: "PropertySet"}, {name: "PropertySetList"},
	22: {"Int8Array", signed, 1, true}, {"Int16Array", signed, 2, true}, {"Int32Array", signed, 4, true}, {"Int64Array", signed, 8, true},
	26: {"UInt8Array", unsigned, 1, true}, {"UInt16Array", unsigned, 2, true}, {"UInt32Array", unsigned, 4, true}, {"UInt64Array", unsigned, 8, true},
	30: {"FloatArray", floating, 4, true}, {"DoubleArray", floating, 8, true}, {"BooleanArray", boolean, 0, true},
	33: {"StringArray", textual, 0, true}, {"DateTimeArray", moment, 8, true},
}

func (t datatype) isKnown() bool { return t != typeUnknown && t < datatype(len(datatypes)) }

// evidentType returns the datatype of a value that needs none. An integer's sign depends on it.
func evidentType(f *wire.Field) datatype {
	switch f.Number {
	case floatValue, doubleValue:
		return typeDouble
	case booleanValue:
		return typeBoolean
	case stringValue:
		return typeString
	}
	return typeUnknown
}
