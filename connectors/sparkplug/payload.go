package sparkplug

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/blinklist/blinklist/connectors/internal/wire"
	"github.com/blinklist/blinklist/internal/column"
)

// The numbers of fields in sparkplug_b.proto.
const (
	payloadTimestamp, payloadMetrics, payloadSeq = 1, 2, 3

	metricName, metricAlias, metricTimestamp, metricDatatype = 1, 2, 3, 4
	metricHistorical, metricTransient, metricNull            = 5, 6, 7
	metricProperties                                         = 9

	intValue, longValue, floatValue, doubleValue, booleanValue = 10, 11, 12, 13, 14
	stringValue, bytesValue, dataSetValue, templateValue       = 15, 16, 17, 18

	templateMetrics, templateIsDefinition = 2, 5
	propertyKeys, propertyValues          = 1, 2
	propertyInt, propertyLong             = 3, 4
)

const (
	varint    = protowire.VarintType
	delimited = protowire.BytesType
)

// optional is a number that may be absent.
type optional struct {
	value uint64
	set   bool
}

func some(value uint64) optional { return optional{value, true} }

// payload points into a message's bytes.
type payload struct {
	time, seq optional
	// metrics has each template instance before its members, and no template's definition.
	metrics []metric
}

type metric struct {
	// parent is the index of the template instance that it is a member of, or -1.
	parent int
	definition
	alias, time, quality        optional
	historical, transient, null bool
	value                       wire.Field
}

// definition is what a birth says of a metric, and later messages may leave out.
type definition struct {
	name     []byte
	datatype datatype
}

func (m *metric) isInstance() bool { return m.value.Is(templateValue, delimited) }

func (p *payload) reset() { *p = payload{metrics: p.metrics[:0]} }

func (p *payload) parse(data []byte) error {
	p.reset()
	r := wire.Reader{Rest: data}
	for r.Err == nil && r.Next() {
		switch {
		case r.Is(payloadTimestamp, varint):
			p.time = some(r.Bits)
		case r.Is(payloadSeq, varint):
			p.seq = some(r.Bits)
		case r.Is(payloadMetrics, delimited):
			r.Err = p.addMetric(r.Bytes, -1, 0)
		}
	}
	return r.Err
}

func (p *payload) addMetric(data []byte, parent, depth int) error {
	m, r := metric{parent: parent}, wire.Reader{Rest: data}
	if parent >= 0 {
		of := &p.metrics[parent]
		m.time, m.quality, m.historical, m.transient = of.time, of.quality, of.historical, of.transient
	}
	for r.Err == nil && r.Next() {
		switch {
		case r.Number >= intValue && r.Number <= templateValue:
			m.value = r.Field
		case r.Is(metricAlias, varint):
			m.alias = some(r.Bits)
		case r.Is(metricTimestamp, varint):
			m.time = some(r.Bits)
		case r.Is(metricName, delimited):
			m.name = r.Bytes
		case r.Is(metricDatatype, varint):
			m.datatype = datatype(r.Bits)
		case r.Is(metricHistorical, varint):
			m.historical = r.Bits != 0
		case r.Is(metricTransient, varint):
			m.transient = r.Bits != 0
		case r.Is(metricNull, varint):
			m.null = r.Bits != 0
		case r.Is(metricProperties, delimited):
			r.Err = m.findQuality(r.Bytes)
		}
	}
	switch {
	case r.Err != nil:
		return r.Err
	case len(m.name) > maxNameBytes:
		return longName(m.name)
	case !utf8.Valid(m.name):
		return fmt.Errorf("the name %s is not UTF-8", column.Quote(m.name))
	case len(p.metrics) == maxMetrics:
		return fmt.Errorf("it has more than %d metrics; send fewer in each", maxMetrics)
	}
	if p.metrics = append(p.metrics, m); m.isInstance() {
		return p.addMembers(m.value.Bytes, depth+1)
	}
	return nil
}

func longName(name []byte) error {
	return fmt.Errorf("the name %s has more than %d bytes", column.Quote(name), maxNameBytes)
}

// addMembers adds those of the last metric, or takes that back if it only defines a template.
func (p *payload) addMembers(template []byte, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("its templates nest more than %d deep", maxDepth)
	}
	parent, defines, r := len(p.metrics)-1, false, wire.Reader{Rest: template}
	for r.Err == nil && r.Next() {
		if r.Is(templateMetrics, delimited) {
			r.Err = p.addMetric(r.Bytes, parent, depth)
		} else if r.Is(templateIsDefinition, varint) {
			defines = r.Bits != 0
		}
	}
	if defines {
		p.metrics = p.metrics[:parent]
	}
	return r.Err
}

// findQuality reads a property set, which is a list of keys and a list of values.
func (m *metric) findQuality(properties []byte) error {
	keys, values := wire.Reader{Rest: properties}, wire.Reader{Rest: properties}
	for advance(&keys, propertyKeys) && advance(&values, propertyValues) {
		if string(keys.Bytes) != "Quality" {
			continue
		}
		r := wire.Reader{Rest: values.Bytes}
		for r.Next() {
			if r.Is(propertyInt, varint) || r.Is(propertyLong, varint) {
				m.quality = some(uint64(int32(r.Bits)))
			}
		}
		return r.Err
	}
	if keys.Err != nil {
		return keys.Err
	}
	return values.Err
}

// advance moves to the next string or message with a number.
func advance(r *wire.Reader, number protowire.Number) bool {
	for r.Next() {
		if r.Is(number, delimited) {
			return true
		}
	}
	return false
}

// bdSeq returns the number that ties a node's death to its birth.
func (p *payload) bdSeq() optional {
	i := slices.IndexFunc(p.metrics, func(m metric) bool {
		return m.parent < 0 && string(m.name) == "bdSeq" && (m.value.Is(longValue, varint) || m.value.Is(intValue, varint))
	})
	if i < 0 {
		return optional{}
	}
	return some(p.metrics[i].value.Bits)
}

// parseState reads a host application's state as one metric that is named after it.
func (p *payload) parseState(host, data []byte) error {
	var state struct {
		Online    *bool
		Timestamp *uint64
	}
	if text := string(data); text == "ONLINE" || text == "OFFLINE" { // before Sparkplug 3.0
		state.Online = new(text == "ONLINE")
	} else if json.Unmarshal(data, &state) != nil || state.Online == nil {
		return errors.New(`a STATE message must be like {"online": true, "timestamp": 1700000000000}`)
	}
	if p.reset(); state.Timestamp != nil {
		p.time = some(*state.Timestamp)
	}
	online := wire.Field{Number: booleanValue, Type: varint, Bits: protowire.EncodeBool(*state.Online)}
	p.metrics = append(p.metrics, metric{parent: -1, definition: definition{host, typeBoolean}, value: online})
	return nil
}
