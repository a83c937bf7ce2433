package json

import (
	"bytes"
	"encoding/binary"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
)

// DecodeAlike implements codec.BatchDecoder. It takes objects with the keys of the last one,
// and goes through all of them for one key at a time, in loops that each do one thing.
func (d *decoder) DecodeAlike(messages []connectors.Message, into []*column.Vector) int {
	if d.root.members == 0 || len(d.parts) > 0 {
		return 0
	}
	before, c := length(into), cursors{messages, append(d.places[:0], make([]int, len(messages))...)}
	d.places = c.at
	for _, m := range d.root.layout[:d.root.members] {
		switch c.passKey(m.spelling); {
		case len(c.at) == 0:
		case m.child < 0:
			d.values(&c, nil, nil)
		case into[m.child].Len() > before: // a key comes twice
			c.keep(0)
		default:
			d.values(&c, &d.root.children[m.child], into[m.child])
		}
	}
	c.passEnd()
	for i, v := range into {
		for v.Truncate(min(v.Len(), before+len(c.at))); v.Len() < before+len(c.at); {
			v.AppendAbsent(d.root.children[i].declared)
		}
	}
	return len(c.at)
}

// values passes a value in each payload, and appends it to v unless that is nil.
func (d *decoder) values(c *cursors, n *node, v *column.Vector) {
	for i := 0; ; i++ {
		switch {
		case v == nil:
			i = c.passPlain(i)
		case n.asJSON:
		case v.Type.Kind == column.String:
			i = c.takeStrings(i, v)
		default:
			i = c.takeNumbers(i, v, &d.rules)
		}
		if i == len(c.at) {
			return
		}
		d.scanner, d.sawBad, d.badValue = scanner{data: c.messages[i].Payload, at: c.at[i], depth: 1}, false, nil
		if v == nil {
			d.skip()
		} else {
			d.value(n, v)
		}
		if c.at[i] = d.at; d.err != nil || d.sawBad {
			c.keep(i)
			return
		}
	}
}

// cursors are places in the payloads that are alike so far. The first that differs ends them.
type cursors struct {
	messages []connectors.Message
	at       []int
}

func (c *cursors) keep(count int) { c.at = c.at[:count] }

// passKey leaves each cursor on a byte.
func (c *cursors) passKey(key []byte) {
	messages, places := c.messages[:len(c.at)], c.at
	head, tail := ends(key)
	for i, at := range places {
		data, end := messages[i].Payload, at+len(key)
		if end >= len(data) {
			c.keep(i)
			return
		}
		if h, t := ends(data[at:end]); h != head || t != tail || len(key) > 16 && !bytes.Equal(data[at:end], key) {
			c.keep(i)
			return
		}
		places[i] = end
	}
}

// ends returns the first and last four bytes of a key, or eight if it has so many.
func ends(key []byte) (head, tail uint64) {
	if len(key) >= 8 {
		return binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[len(key)-8:])
	}
	return uint64(binary.LittleEndian.Uint32(key)), uint64(binary.LittleEndian.Uint32(key[len(key)-4:]))
}

func (c *cursors) passEnd() {
	for i, at := range c.at {
		if rest := c.messages[i].Payload[at:]; string(rest) != "}" && string(bytes.Trim(rest, " \t\r\n")) != "}" {
			c.keep(i)
			return
		}
	}
}

// The following go on from a cursor for as long as values are plain, and return where they stop.

func (c *cursors) passPlain(i int) int {
	for messages, places := c.messages[:len(c.at)], c.at; i < len(places); i++ {
		data, at := messages[i].Payload, places[i]
		var end int
		if data[at] == '"' {
			end = endOfPlainString(data, at)
		} else {
			end = endOfPlainNumber(data, at)
		}
		if end == at {
			break
		}
		places[i] = end
	}
	return i
}

func (c *cursors) takeStrings(i int, v *column.Vector) int {
	for messages, places := c.messages[:len(c.at)], c.at; i < len(places); i++ {
		data, at := messages[i].Payload, places[i]
		end := endOfPlainString(data, at)
		if end == at || data[at] != '"' {
			break
		}
		v.AppendBytes(data[at+1 : end-1])
		places[i] = end
	}
	return i
}

func (c *cursors) takeNumbers(i int, v *column.Vector, rules *column.TimeRules) int {
	for messages, places := c.messages[:len(c.at)], c.at; i < len(places); i++ {
		text := messages[i].Payload[places[i]:]
		length := v.AppendShortNumber(text, rules)
		if length == 0 {
			length = v.AppendQuotedTime(text, rules)
		}
		if length == 0 {
			break
		}
		places[i] += length
	}
	return i
}

func endOfDigits(data []byte, i int) int {
	for uint(i) < uint(len(data)) && isDigit(data[i]) {
		i++
	}
	return i
}

// endOfPlainString passes a string of ASCII with no escapes. For any other it returns the start.
func endOfPlainString(data []byte, start int) int {
	if end := start + 1 + column.PlainJSONPrefix(data[start+1:]); end < len(data) && data[end] == '"' {
		return end + 1
	}
	return start
}

// endOfPlainNumber passes digits with no leading zero, and their decimals. Otherwise it returns the start.
func endOfPlainNumber(data []byte, start int) int {
	end := endOfDigits(data, start)
	if end == start || data[start] == '0' && end > start+1 {
		return start
	}
	if end < len(data) && data[end] == '.' {
		end = endOfDigits(data, end+1)
	}
	if end == len(data) || data[end-1] == '.' || data[end]|0x20 == 'e' {
		return start
	}
	return end
}
