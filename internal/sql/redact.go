package sql

import (
	"regexp"
	"strings"

	"github.com/blinklist/blinklist/internal/secret"
)

var (
	commentedOption = regexp.MustCompile(`'([\w.-]+)'(\s*=[\s-]*)'((?:[^']|'')*)('|$)`)
	commentedURL    = regexp.MustCompile(`[A-Za-z][A-Za-z0-9+.:-]*://[^\s']+`)
)

// Redact returns a job's text without the secrets in its options, including options and URLs in comments.
// Of a text that doesn't parse it shows nothing, as a lost quote hides which part is an option.
func Redact(text string) string {
	s := NewSource("", text)
	if _, err := Parse(s); err != nil {
		return "-- This text is not shown: it has a mistake, so its secrets can't be found.\n"
	}
	var shown strings.Builder
	copied := 0
	for i, t := range s.tokens {
		shown.WriteString(redactComments(s.text[copied:t.at]))
		if copied = t.end; i >= 2 && t.kind == stringToken && s.tokens[i-1].is("=") && s.tokens[i-2].kind == stringToken {
			shown.WriteString("'" + strings.ReplaceAll(secret.Redact(s.tokens[i-2].text, t.text), "'", "''") + "'")
		} else {
			shown.WriteString(s.text[t.at:t.end])
		}
	}
	return shown.String() + redactComments(s.text[copied:])
}

func redactComments(blanks string) string {
	blanks = commentedOption.ReplaceAllStringFunc(blanks, func(option string) string {
		parts := commentedOption.FindStringSubmatch(option)
		return "'" + parts[1] + "'" + parts[2] + "'" + secret.Redact(parts[1], parts[3]) + parts[4]
	})
	return commentedURL.ReplaceAllStringFunc(blanks, func(url string) string { return secret.Redact("url", url) })
}
