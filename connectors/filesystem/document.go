package filesystem

import (
	"bytes"
	"errors"
	"io"
)

// isDocument tells, by a file's start, JSON that is spread over lines or is one long array from
// JSON Lines. A first line that is merely damaged is the latter.
func isDocument(start []byte, whole bool) bool {
	start = bytes.TrimSpace(start)
	if len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return false
	}
	end := bytes.IndexAny(start, "\r\n")
	if end < 0 {
		return start[0] == '[' && !whole
	}
	line, next := bytes.TrimSpace(start[:end]), bytes.TrimLeft(start[end:], "\r\n")
	switch last := line[len(line)-1]; {
	case line[0] == '[':
		return last != ']'
	case last == ',':
		return next[0] != '{' || bytes.HasSuffix(line, []byte("},"))
	default:
		return last == '{' || last == '[' || bytes.TrimSpace(next)[0] == ','
	}
}

// nextValue reads the next object of a document, or the next element of an array at its top.
// It finds only where the value ends; the decoder checks it.
func (s *splitter) nextValue() (found bool, err error) {
	depth, inString, escaped := 0, false, false
	for s.begin(); ; {
		c, err := s.readByte()
		if errors.Is(err, io.EOF) && (depth > 0 || inString || s.inArray) {
			return false, errors.New("the JSON that starts here is cut short: a bracket or quote is never closed")
		} else if err != nil {
			err = endError(err, recordStart)
			return s.size > 0 && err == nil, err
		}
		switch {
		case inString:
			inString, escaped = escaped || c != '"', !escaped && c == '\\'
		case depth == 0 && (c <= ' ' || c == ',' || c == ']' && s.inArray || c == '[' && !s.inArray):
			if c == '[' || c == ']' {
				s.inArray = c == '['
			}
			if s.size > 0 {
				return true, nil
			}
			s.begin()
			continue
		case c == '"':
			inString = true
		case c == '{' || c == '[':
			depth++
		case depth > 0 && (c == '}' || c == ']'):
			if depth--; depth == 0 {
				return true, s.keep(c)
			}
		}
		if err := s.keep(c); err != nil {
			return false, err
		}
	}
}
