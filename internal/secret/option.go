// Package secret keeps what a table's options must not give away out of job texts, errors and logs.
// It goes by the options' names and the values' shapes, so it also holds for connectors that it has never seen.
package secret

import (
	"regexp"
	"strings"
)

// Mask stands for whatever is hidden.
const Mask = "***"

var (
	// Variable matches a ${NAME}.
	Variable = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

	secretName = regexp.MustCompile(`(?i)pass(w|phrase|$)|pwd|secret|token|credential|jaas|authorization|cookie|dsn|connection.?string|key$|headers?\.`)
	// These only look like secrets.
	plainName   = regexp.MustCompile(`(?i)^[^.]*-file$|^gateway\.key$|cache-missing-key$`)
	addressName = regexp.MustCompile(`(?i)ur[li]s?$|hosts?$|endpoints?$|servers?$`)

	scheme = regexp.MustCompile(`^\s*([A-Za-z][A-Za-z0-9+.:-]*)://`)
	// path finds a slash that is not of a list's next URL.
	path = regexp.MustCompile(`[^:/](/)[^/]`)
)

// Redact returns an option's value without its secrets. Each ${NAME} stays, as it gives nothing away.
func Redact(name, value string) string {
	var shown strings.Builder
	copied := 0
	for _, s := range spans(name, value) {
		shown.WriteString(value[copied:s.start])
		hidden, from := value[s.start:s.end], 0
		for _, reference := range append(Variable.FindAllStringIndex(hidden, -1), []int{len(hidden), len(hidden)}) {
			if reference[0] > from {
				shown.WriteString(Mask)
			}
			shown.WriteString(hidden[reference[0]:reference[1]])
			from = reference[1]
		}
		copied = s.end
	}
	return shown.String() + value[copied:]
}

type span struct{ start, end int }

// spans returns the secret parts of a value, in order.
func spans(name, value string) []span {
	switch {
	case secretName.MatchString(name) && !plainName.MatchString(name):
		return []span{{0, len(value)}}
	case addressName.MatchString(name) || strings.Contains(value, "://"):
		return addressSpans(value)
	}
	return nil
}

// addressSpans finds the user, the password and the query. Over HTTP the path is secret too, as that of a chat's webhook
// is. It parses nothing, since a password that is not escaped must be hidden as well.
func addressSpans(value string) (found []span) {
	start, web := 0, true
	if match := scheme.FindStringSubmatch(value); match != nil {
		start, web = len(match[0]), strings.HasPrefix(strings.ToLower(match[1]), "http")
	}
	tail := len(value)
	if i := strings.IndexAny(value[start:], "?#"); i >= 0 {
		tail = start + i + 1
	}
	if match := path.FindStringSubmatchIndex(value[start:]); web && match != nil {
		tail = min(tail, start+match[3])
	}
	switch at := strings.LastIndexByte(value, '@'); {
	case at >= tail:
		return []span{{start, len(value)}}
	case at >= start:
		found = append(found, span{start, at})
	}
	if tail < len(value) {
		found = append(found, span{tail, len(value)})
	}
	return found
}
