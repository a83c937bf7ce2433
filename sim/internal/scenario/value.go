package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/blinklist/blinklist/internal/spelling"
	"github.com/blinklist/blinklist/internal/sql"
)

// value is what a key holds. If the key is absent it has no node, and reads as the default.
type value struct {
	document *document
	name     string
	line     int
	node     *yaml.Node
}

func (v value) given() bool { return v.node != nil }

func (v value) empty() bool {
	return !v.given() || v.document.err != nil || v.node.ShortTag() == "!!null" && v.node.Kind == yaml.ScalarNode
}

func (v value) is(word string) bool {
	return v.given() && v.node.Kind == yaml.ScalarNode && v.node.Value == word
}

func (v value) fail(message, hint string) { v.document.fail(v.line, message, hint) }

func (v value) wrong(hint string) { v.fail(fmt.Sprintf("%s can't be %.80q", v.name, v.text()), hint) }

// text is a scalar as it was written, so that no, 1.10 and 007 stay what they are.
func (v value) text() string {
	switch {
	case !v.given():
	case v.node.Kind != yaml.ScalarNode:
		v.fail(v.name+" must be a single value", "if it is text that starts with { or [, put it in single quotes")
	case v.node.Value == "" && v.node.Style == 0:
		v.fail(v.name+" has no value", "give it one or remove it; text that starts with # needs quotes")
	default:
		return v.node.Value
	}
	return ""
}

// read takes the hint for a wrong value from parse's error.
func read[T any](v value, otherwise T, parse func(string) (T, error)) T {
	if !v.given() {
		return otherwise
	}
	parsed, err := parse(strings.TrimSpace(v.text()))
	if err != nil {
		v.wrong(err.Error())
		return otherwise
	}
	return parsed
}

func (v value) integer(otherwise, least, most int) int {
	return read(v, otherwise, func(text string) (int, error) {
		number, err := strconv.Atoi(text)
		if err != nil || number < least || number > most {
			return 0, fmt.Errorf("give a whole number from %d to %d", least, most)
		}
		return number, nil
	})
}

func (v value) duration(otherwise, least, most time.Duration) time.Duration {
	return read(v, otherwise, func(text string) (time.Duration, error) {
		duration, err := spelling.Duration(text)
		if err == nil && (duration < least || duration > most) {
			err = fmt.Errorf("give a duration from %s to %s", spelling.FormatDuration(least), spelling.FormatDuration(most))
		}
		return duration, err
	})
}

func (v value) share() float64 { return read(v, 0, spelling.Share) }

// oneOf returns one of the words, or "" if the key is absent.
func (v value) oneOf(words ...string) string {
	return read(v, "", func(text string) (string, error) {
		switch {
		case slices.Contains(words, text):
			return text, nil
		case sql.Suggest(text, words) != "":
			return "", errors.New(sql.Choices(text, "values", words))
		default:
			return "", errors.New("give one of " + strings.Join(words, ", "))
		}
	})
}
