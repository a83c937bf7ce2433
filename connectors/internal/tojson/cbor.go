package tojson

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/blinklist/blinklist/internal/column"
)

// maxDepth is how many maps, arrays and tags may enclose one another. It bounds the stack.
const maxDepth = 64

// maxElements bounds those of all arrays together. Each can be one byte, and become a wide row.
const maxElements = 1 << 16

// The major types of RFC 8949, which are the top three bits of an item's first byte.
const (
	unsigned = iota
	negative
	byteString
	textString
	array
	pairs
	tag
	simple
)

// An item whose low five bits are indefinite has parts up to the byte stop.
const indefinite, stop = 31, 0xff

// CBOR turns payloads into JSON text, which is at most nine times as long, but for Labels. A failure
// keeps its first cause and moves to the end of the data, where every loop stops.
type CBOR struct {
	// Labels names some of the keys that are integers. The others are named by their digits.
	Labels map[string]string

	data         []byte
	at, depth    int
	elements     int
	err          error
	text, chunks []byte
}

// head is the start of an item. Its argument is a value, a length or a tag's number.
type head struct {
	major, info byte
	argument    uint64
}

// Convert returns text that is valid until the next call.
func (c *CBOR) Convert(payload []byte) ([]byte, error) {
	if len(payload) == 0 {
		return nil, errors.New("the payload is empty")
	}
	c.data, c.at, c.depth, c.elements, c.err, c.text = payload, 0, 0, 0, nil, c.text[:0]
	if c.item(c.head()); c.at < len(payload) {
		c.fail("more follows the first item")
	}
	if c.err != nil && (payload[0] == '{' || payload[0] == '[') {
		return nil, errors.New("the payload looks like JSON, not CBOR; check the table's format")
	}
	return c.text, c.err
}

func (c *CBOR) fail(cause string) {
	if c.err == nil {
		c.err = fmt.Errorf("invalid CBOR at byte %d: %s", c.at, cause)
	}
	c.at = len(c.data)
}

func (c *CBOR) take(count uint64) []byte {
	if count > uint64(len(c.data)-c.at) {
		c.fail("the payload ends within an item")
		return nil
	}
	c.at += int(count)
	return c.data[c.at-int(count) : c.at]
}

func (c *CBOR) head() (h head) {
	if first := c.take(1); first != nil {
		h.major, h.info = first[0]>>5, first[0]&31
	}
	switch {
	case h.info < 24:
		h.argument = uint64(h.info)
	case h.info < 28:
		for _, b := range c.take(1 << (h.info - 24)) {
			h.argument = h.argument<<8 | uint64(b)
		}
	case h.info != indefinite || h.major < byteString || h.major > pairs:
		c.at--
		c.fail(fmt.Sprintf("no item starts with %#02x", c.data[c.at]))
		return head{}
	}
	return h
}

// more reports whether an item of which so many parts were read has another.
func (c *CBOR) more(h head, parts uint64) bool {
	if h.info != indefinite {
		return c.err == nil && parts < h.argument
	}
	if c.at < len(c.data) && c.data[c.at] == stop {
		c.at++
		return false
	}
	return c.err == nil
}

func (c *CBOR) item(h head) {
	switch h.major {
	case unsigned, negative:
		c.integer(h)
	case byteString:
		c.text = append(base64.RawURLEncoding.AppendEncode(append(c.text, '"'), c.content(h)), '"')
	case textString:
		c.text = column.AppendJSONString(c.text, c.content(h))
	case simple:
		c.simple(h)
	default:
		if c.depth++; c.depth > maxDepth {
			c.fail(fmt.Sprintf("maps, arrays and tags are nested more than %d deep", maxDepth))
		} else if h.major == tag {
			c.tagged(h.argument, c.head())
		} else {
			c.container(h)
		}
		c.depth--
	}
}

func (c *CBOR) integer(h head) {
	switch {
	case h.major == unsigned:
		c.text = strconv.AppendUint(c.text, h.argument, 10)
	case h.argument == math.MaxUint64:
		c.text = append(c.text, "-18446744073709551616"...)
	default:
		c.text = strconv.AppendUint(append(c.text, '-'), h.argument+1, 10)
	}
}

// content returns a string's bytes, which are valid until the next call.
func (c *CBOR) content(h head) []byte {
	if h.info != indefinite {
		return c.take(h.argument)
	}
	for c.chunks = c.chunks[:0]; c.more(h, 0); {
		chunk := c.head()
		if chunk.major != h.major || chunk.info == indefinite {
			c.fail("a string in chunks holds something else")
		}
		c.chunks = append(c.chunks, c.take(chunk.argument)...)
	}
	return c.chunks
}

func (c *CBOR) container(h head) {
	brackets := "[]"
	if h.major == pairs {
		brackets = "{}"
	}
	c.text = append(c.text, brackets[0])
	for i := uint64(0); c.more(h, i); i++ {
		if i > 0 {
			c.text = append(c.text, ',')
		}
		if h.major == pairs {
			c.key(c.head())
		} else if c.elements++; c.elements > maxElements {
			c.fail(fmt.Sprintf("arrays have more than %d elements together", maxElements))
		}
		c.item(c.head())
	}
	c.text = append(c.text, brackets[1])
}

func (c *CBOR) key(h head) {
	switch h.major {
	case unsigned, negative:
		c.text = append(c.text, '"')
		start := len(c.text)
		c.integer(h)
		if label, named := c.Labels[string(c.text[start:])]; named {
			c.text = append(c.text[:start], label...)
		}
		c.text = append(c.text, '"')
	case byteString, textString:
		c.item(h)
	default:
		c.fail("a key is neither a string nor an integer")
	}
	c.text = append(c.text, ':')
}
