package json

import (
	"bytes"
	"fmt"

	"github.com/blinklist/blinklist/internal/column"
)

// maxDepth is how many objects and arrays may enclose one another. It bounds the stack.
const maxDepth = 64

// scanner walks JSON text and validates all that it passes. A failure keeps its first cause and
// moves to the end of the data, where every loop stops, so callers check err only once.
type scanner struct {
	data  []byte
	at    int
	depth int
	err   error
}

func (s *scanner) fail(cause string) {
	if s.err == nil {
		s.err = fmt.Errorf("invalid JSON at byte %d: %s", s.at, cause)
	}
	s.at = len(s.data)
}

func (s *scanner) expected(what string) {
	switch {
	case s.err != nil:
	case s.at == len(s.data):
		s.fail("the payload ends where " + what + " should follow")
	default:
		s.fail("expected " + what + ", found " + column.Quote(s.data[s.at:]))
	}
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || !isSpace(c) {
			return c
		}
	}
	return 0
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// enter passes the bracket that peek returned, and reports whether an item follows.
func (s *scanner) enter(closing byte) bool {
	if s.depth == maxDepth {
		s.fail(fmt.Sprintf("objects and arrays are nested more than %d deep", maxDepth))
		return false
	}
	s.at++
	if s.peek() == closing {
		s.at++
		return false
	}
	s.depth++
	return true
}

// next passes what follows an item, and reports whether there is another.
func (s *scanner) next(closing byte) bool {
	switch s.peek() {
	case ',':
		s.at++
		return true
	case closing:
		s.at++
		s.depth--
	default:
		s.expected("',' or '" + string(closing) + "'")
	}
	return false
}

// key passes a member's name and its colon.
func (s *scanner) key() (text []byte, escaped bool) {
	if s.peek() != '"' {
		s.expected("a name in double quotes")
		return nil, false
	}
	text, escaped = s.quoted()
	if s.peek() != ':' {
		s.expected("':'")
		return nil, false
	}
	s.at++
	return text, escaped
}

// quoted passes the string that peek found, and returns what is between its quotes.
func (s *scanner) quoted() (text []byte, escaped bool) {
	data, start := s.data, s.at+1
	for i := start; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			s.at = i + 1
			return data[start:i], escaped
		case c == '\\':
			size := escapeSize(data[i:])
			if size == 0 {
				s.at = i
				s.expected(`an escape such as \\, \n or \u00e9`)
				return nil, false
			}
			i, escaped = i+size-1, true
		case c < ' ':
			s.at = i
			s.fail(fmt.Sprintf("a string holds the control character %q, which must be escaped", c))
			return nil, false
		}
	}
	s.at = len(data)
	s.expected("a closing quote")
	return nil, false
}

// tokenKind says what a value without quotes or brackets is.
type tokenKind int

const (
	invalid tokenKind = iota
	plain             // a number, true or false
	null
	notFinite
)

// token passes a value without quotes or brackets.
func (s *scanner) token() (tokenKind, []byte) {
	data, start := s.data, s.at
	end := start
	if end < len(data) && data[end] == '-' {
		end++
	}
	if end < len(data) && isDigit(data[end]) {
		s.number(end)
		return plain, data[start:s.at]
	}
	for end < len(data) && (data[end]|0x20)-'a' < 26 {
		end++
	}
	kind := wordKind(data[start:end])
	if kind == invalid {
		s.expected("a value")
		return invalid, nil
	}
	s.at = end
	return kind, data[start:end]
}

// wordKind also knows what Python, C and Arduino print for a failed reading. That is not JSON,
// but the rest of such a message is good.
func wordKind(word []byte) tokenKind {
	switch string(word) {
	case "true", "false":
		return plain
	case "null":
		return null
	}
	switch string(bytes.TrimPrefix(word, []byte("-"))) {
	case "NaN", "nan", "NAN", "Infinity", "inf", "Inf", "INF", "ovf":
		return notFinite
	}
	return invalid
}

// number passes a number whose first digit is at i.
func (s *scanner) number(i int) {
	data := s.data
	if data[i] == '0' {
		i++
	} else {
		i = s.digits(i)
	}
	if i < len(data) && data[i] == '.' {
		i = s.digits(i + 1)
	}
	if i < len(data) && data[i]|0x20 == 'e' {
		if i++; i < len(data) && (data[i] == '+' || data[i] == '-') {
			i++
		}
		i = s.digits(i)
	}
	s.at = i
}

// digits returns where the digits that must start at i end.
func (s *scanner) digits(i int) int {
	end := endOfDigits(s.data, i)
	if end == i {
		s.at = i
		s.expected("a digit")
		return len(s.data)
	}
	return end
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// skip passes any value.
func (s *scanner) skip() {
	switch s.peek() {
	case '"':
		s.quoted()
	case '{':
		for more := s.enter('}'); more; more = s.next('}') {
			s.key()
			s.skip()
		}
	case '[':
		for more := s.enter(']'); more; more = s.next(']') {
			s.skip()
		}
	default:
		s.token()
	}
}
