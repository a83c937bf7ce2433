package infer

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blinklist/blinklist/internal/sql"
)

const (
	maxDepth = 8
	// maxKeys is for one object, and maxShapes for all of a table's.
	maxKeys, maxShapes = 200, 500
	maxExamples        = 2048
	maxExampleBytes    = 64
)

// shape is all that has been seen in one place of the payloads.
type shape struct {
	name                     string
	scalars, objects, arrays int
	// quoted counts the scalars that were JSON strings.
	quoted int
	// textual says that the format has no JSON type.
	textual bool

	// examples has the least and the greatest scalar of each spelling. It is dropped once there is prose.
	examples map[string]*[2]string
	prose    bool

	fields  []*shape
	byName  map[string]*shape
	element *shape
	// open says that there is more here than fields and element show.
	open bool
}

func (s *shape) count() int { return s.scalars + s.objects + s.arrays }

func (s *shape) addScalar(text []byte) {
	s.scalars++
	if s.prose = s.prose || len(text) > maxExampleBytes || len(s.examples) == maxExamples; s.prose {
		s.examples = nil
		return
	}
	var buffer [2 * maxExampleBytes]byte
	key := appendSpelling(buffer[:0], text)
	switch ends := s.examples[string(key)]; {
	case ends == nil:
		if s.examples == nil {
			s.examples = map[string]*[2]string{}
		}
		s.examples[string(key)] = &[2]string{string(text), string(text)}
	case string(text) < ends[0]:
		ends[0] = string(text)
	case string(text) > ends[1]:
		ends[1] = string(text)
	}
}

// appendSpelling keeps of each run of digits only what can decide a type: its length, whether the
// first starts with a zero, and whether the second could be a month.
func appendSpelling(dst, text []byte) []byte {
	for runs := 0; len(text) > 0; {
		n := 0
		for n < len(text) && text[n]-'0' <= 9 {
			n++
		}
		switch {
		case n == 0:
			dst, text = append(dst, text[0]), text[1:]
			continue
		case runs == 0 && text[0] == '0', runs == 1 && n == 2 && string(text[:2]) > "12":
			dst = append(dst, '0', byte(n))
		default:
			dst = append(dst, '1', byte(n))
		}
		text, runs = text[n:], runs+1
	}
	return dst
}

func usableText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func usableName(name string) bool {
	return name != "" && len(name) <= sql.MaxNameBytes && usableText(name)
}

// observer adds valid JSON to shapes, of which it makes only so many.
type observer struct {
	tokens *json.Decoder
	shapes int
}

func (o *observer) observe(root *shape, text []byte) {
	o.tokens = json.NewDecoder(bytes.NewReader(text))
	o.tokens.UseNumber()
	o.value(root, 0)
}

func (o *observer) value(s *shape, depth int) {
	if s == nil {
		_ = o.tokens.Decode(new(json.RawMessage)) // the text is valid
		return
	}
	token, _ := o.tokens.Token() // likewise
	switch token := token.(type) {
	case string:
		s.quoted++
		s.addScalar([]byte(token))
	case json.Number:
		s.addScalar([]byte(token))
	case bool:
		s.addScalar(strconv.AppendBool(nil, token))
	case json.Delim:
		if token == '{' {
			s.objects++
		} else {
			s.arrays++
		}
		for o.tokens.More() {
			o.value(o.inner(s, token == '{', depth), depth+1)
		}
		_, _ = o.tokens.Token() // the closing bracket
	}
}

// inner returns the shape of the next member of s, or nil if it can't have one.
func (o *observer) inner(s *shape, keyed bool, depth int) *shape {
	inner, name := s.element, ""
	if keyed {
		token, _ := o.tokens.Token()
		name, _ = token.(string)
		inner = s.byName[name]
	}
	if inner != nil {
		return inner
	}
	if depth == maxDepth || o.shapes == maxShapes || keyed && (len(s.fields) == maxKeys || !usableName(name)) {
		s.open = true
		return nil
	}
	o.shapes++
	if inner = (&shape{name: name}); !keyed {
		s.element = inner
		return inner
	}
	if s.byName == nil {
		s.byName = map[string]*shape{}
	}
	s.fields, s.byName[name] = append(s.fields, inner), inner
	return inner
}

// keysVary holds for an object that is a map: one of many keys, most of which come only once.
func (s *shape) keysVary() bool {
	once := 0
	for _, f := range s.fields {
		if f.count() <= 1 {
			once++
		}
	}
	return s.objects >= 10 && len(s.fields) >= 10 && 2*once > len(s.fields)
}
