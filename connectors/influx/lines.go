package influx

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/connectors/internal/tojson"
	"github.com/blinklist/blinklist/internal/column"
)

// lines turns a payload into a JSON array with an object for each line:
//
//	measurement[,tag=value...] field=value[,field=value...] [timestamp]
//
// A failure keeps its first cause and moves to the end of the data, where every loop stops.
type lines struct {
	text []byte
	// stamps has the place of each line's timestamp, which is empty if there is none.
	stamps []span

	data      []byte
	at        int
	err       error
	unescaped []byte
}

type span struct{ start, end int }

func (l *lines) convert(payload []byte) error {
	l.data, l.at, l.err, l.text, l.stamps = payload, 0, nil, append(l.text[:0], '['), l.stamps[:0]
	if len(payload) == 0 {
		return errors.New("the payload is empty")
	}
	for l.pass(" \t\r\n"); l.at < len(payload); l.pass(" \t\r\n") {
		if l.accept('#') {
			l.until("\n")
		} else {
			l.line()
		}
	}
	l.text = append(l.text, ']')
	return l.err
}

func (l *lines) expected(what string) {
	if l.err == nil {
		found := "the end of the line"
		if rest, _, _ := bytes.Cut(l.data[l.at:], []byte("\n")); len(rest) > 0 {
			found = column.Quote(rest)
		}
		l.err = fmt.Errorf("invalid line protocol in line %d: expected %s, found %s", 1+bytes.Count(l.data[:l.at], []byte("\n")), what, found)
	}
	l.at = len(l.data)
}

func (l *lines) sees(set string) bool {
	return l.at < len(l.data) && strings.IndexByte(set, l.data[l.at]) >= 0
}

func (l *lines) accept(c byte) bool {
	if l.at == len(l.data) || l.data[l.at] != c {
		return false
	}
	l.at++
	return true
}

func (l *lines) pass(set string) {
	for l.sees(set) {
		l.at++
	}
}

func (l *lines) until(set string) []byte {
	start := l.at
	for l.at < len(l.data) && !l.sees(set) {
		l.at++
	}
	return l.data[start:l.at]
}

func (l *lines) line() {
	if len(l.stamps) > 0 {
		l.text = append(l.text, ',')
	}
	l.text = append(l.text, `{"_measurement":`...)
	l.name("a measurement", ", \r\n")
	for l.accept(',') {
		l.key("a tag")
		l.name("a tag's value", ", \r\n")
	}
	l.pass(" ")
	for more := true; more; more = l.accept(',') {
		l.key("a field")
		l.value()
	}
	l.text = append(l.text, '}')
	l.stamp()
}

// escaped adds a string that ends at one of stops. A backslash is itself, unless one of escapes follows.
func (l *lines) escaped(stops, escapes string) {
	for l.unescaped = l.unescaped[:0]; l.at < len(l.data) && !l.sees(stops); {
		c := l.data[l.at]
		if l.at++; c == '\\' && l.sees(escapes) {
			c = l.data[l.at]
			l.at++
		}
		l.unescaped = append(l.unescaped, c)
	}
	l.text = column.AppendJSONString(l.text, l.unescaped)
}

func (l *lines) name(what, stops string) {
	if l.escaped(stops, ",= "); len(l.unescaped) == 0 {
		l.expected(what)
	}
}

func (l *lines) key(what string) {
	start := l.at
	l.text = append(l.text, ',')
	if l.name(what, ",= \r\n"); l.err == nil && !l.accept('=') {
		l.at = start
		l.expected(what + " as key=value")
	}
	l.text = append(l.text, ':')
}

func (l *lines) value() {
	if l.accept('"') {
		if l.escaped(`"`, `"\`); !l.accept('"') {
			l.expected("a closing quote")
		}
		return
	}
	switch word := l.until(", \r\n"); string(word) {
	case "t", "T", "true", "True", "TRUE":
		l.text = append(l.text, "true"...)
	case "f", "F", "false", "False", "FALSE":
		l.text = append(l.text, "false"...)
	default:
		if !l.number(word) {
			l.at -= len(word)
			l.expected("a number, a boolean or a string in double quotes")
		}
	}
}

// number also takes nan and inf, which then cost only their value.
func (l *lines) number(word []byte) bool {
	if digits, is := bytes.CutSuffix(word, []byte("i")); is {
		n, err := strconv.ParseInt(string(digits), 10, 64)
		l.text = strconv.AppendInt(l.text, n, 10)
		return err == nil
	}
	if digits, is := bytes.CutSuffix(word, []byte("u")); is {
		n, err := strconv.ParseUint(string(digits), 10, 64)
		l.text = strconv.AppendUint(l.text, n, 10)
		return err == nil
	}
	x, err := strconv.ParseFloat(string(word), 64)
	l.text = tojson.AppendFloat(l.text, x)
	return err == nil && !bytes.ContainsAny(word, "xX_")
}

func (l *lines) stamp() {
	valueEnd := l.at
	l.pass(" ")
	stamp := span{l.at, l.at}
	if l.at > valueEnd {
		l.accept('-')
		l.pass("0123456789")
		stamp.end = l.at
	}
	if l.pass(" \t\r"); l.at < len(l.data) && !l.accept('\n') {
		l.at = stamp.start
		l.expected("a timestamp in digits, or the end of the line")
	}
	l.stamps = append(l.stamps, stamp)
}
