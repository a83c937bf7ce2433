package secret

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// minBytes spares short texts, which are bound to be in messages by chance, and would be given away by their gaps.
const minBytes = 4

// keyBytes tells a key in a URL from an ordinary path or parameter, such as "api/v1/write".
const keyBytes = 16

var (
	userInfo  = regexp.MustCompile(`(?:^|//)([^/:@]*)(?::([^/@]*))?@`)
	parameter = regexp.MustCompile(`[?&]([^=&]*)=([^&]*)`)
	quoted    = regexp.MustCompile(`(?i)(?:password|secret|token)\s*=\s*"((?:[^"\\]|\\.)*)"`)
)

// Scrubber takes one table's secrets out of what a library or a server says. It is safe for concurrent use.
type Scrubber struct{ *strings.Replacer }

// NewScrubber takes a table's options as they were written, and with their variables filled in.
func NewScrubber(written, filled map[string]string) Scrubber {
	standIns := map[string]string{}
	add := func(text, standIn string) {
		if text = strings.TrimSpace(text); len(text) >= minBytes {
			for _, spelled := range spellings(text) {
				standIns[spelled] = standIn
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(filled)) {
		for _, piece := range pieces(name, filled[name]) {
			add(piece, Mask)
		}
	}
	if password := filled["password"]; password != "" {
		add(basic(filled["username"], password), Mask)
	}
	for _, name := range slices.Sorted(maps.Keys(filled)) {
		for reference, value := range variablesOf(written[name], filled[name]) {
			add(value, reference)
		}
	}
	var pairs []string
	for _, text := range slices.SortedFunc(maps.Keys(standIns), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		if len(text) >= minBytes {
			pairs = append(pairs, text, standIns[text])
		}
	}
	return Scrubber{strings.NewReplacer(pairs...)}
}

// pieces returns the secret parts of a value, and those parts of them that may be repeated alone.
func pieces(name, value string) (all []string) {
	found := spans(name, value)
	if found == nil || Redact(name, value) == value {
		return nil
	}
	for _, s := range found {
		if hidden := value[s.start:s.end]; hidden == value || len(hidden) >= keyBytes {
			all = append(all, hidden)
		}
	}
	if kind, credentials, spaced := strings.Cut(value, " "); spaced && !strings.ContainsAny(kind, ".-") { // as in "Bearer x"
		all = append(all, credentials)
	}
	for _, match := range userInfo.FindAllStringSubmatch(value, -1) {
		all = append(all, cmp.Or(match[2], match[1]), basic(unescaped(match[1]), unescaped(match[2])))
	}
	for _, match := range parameter.FindAllStringSubmatch(value, -1) {
		if secretName.MatchString(match[1]) || len(match[2]) >= keyBytes {
			all = append(all, match[2])
		}
	}
	for _, match := range quoted.FindAllStringSubmatch(value, -1) {
		all = append(all, match[1])
	}
	return all
}

func basic(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func spellings(text string) []string {
	escaped := strconv.Quote(text)
	return []string{text, escaped[1 : len(escaped)-1], unescaped(text), url.QueryEscape(text), url.PathEscape(text)}
}

// variablesOf yields each ${NAME} of an option with the value that it was given.
func variablesOf(written, filled string) func(yield func(reference, value string) bool) {
	return func(yield func(string, string) bool) {
		references, between := Variable.FindAllString(written, -1), strings.Split(Variable.ReplaceAllLiteralString(written, "\x00"), "\x00")
		rest, fits := strings.CutPrefix(filled, between[0])
		for i := 0; i < len(references) && fits; i++ {
			var value string
			if i == len(references)-1 {
				value, fits = strings.CutSuffix(rest, between[i+1])
			} else {
				value, rest, fits = strings.Cut(rest, between[i+1])
			}
			if fits && !yield(references[i], value) {
				return
			}
		}
	}
}

// Error returns err itself unless its text has a secret. errors.Is sees through what it returns.
func (s Scrubber) Error(err error) error {
	if err == nil || s.Replace(err.Error()) == err.Error() {
		return err
	}
	return scrubbed{s.Replace(err.Error()), err}
}

type scrubbed struct {
	text  string
	cause error
}

func (s scrubbed) Error() string { return s.text }
func (s scrubbed) Unwrap() error { return s.cause }
