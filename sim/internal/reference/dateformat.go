package reference

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

func dateFormat(args []*term) *term {
	pattern, _ := args[1].value.(string)
	if _, known := formatDate(time.Time{}, pattern); !known {
		return lacking("the pattern " + canonical(pattern))
	}
	return strict(varchar, []*term{asTime(args[0]), args[1]}, func(v []any) any {
		text, _ := formatDate(instant(v[0].(int64)), pattern)
		return text
	})
}

// formatDate follows a pattern in Java's letters, and reports whether it knew them all.
func formatDate(at time.Time, pattern string) (string, bool) {
	var text []byte
	for quoted := false; pattern != ""; {
		c, length := pattern[0], 1
		switch {
		case strings.HasPrefix(pattern, "''"):
			text, length = append(text, c), 2
		case c == '\'':
			quoted = !quoted
		case quoted || c > unicode.MaxASCII || !unicode.IsLetter(rune(c)):
			text = append(text, c)
		default:
			length = len(pattern) - len(strings.TrimLeft(pattern, pattern[:1]))
			letters := formatLetters(at, c, length)
			if letters == "" {
				return "", false
			}
			text = append(text, letters...)
		}
		pattern = pattern[length:]
	}
	return string(text), true
}

func formatLetters(at time.Time, letter byte, count int) string {
	var n int
	switch {
	case letter == 'E' && count < 4:
		return at.Weekday().String()[:3]
	case letter == 'E':
		return at.Weekday().String()
	case letter == 'M' && count == 3:
		return at.Month().String()[:3]
	case letter == 'M' && count > 3:
		return at.Month().String()
	case letter == 'a':
		return at.Format("PM")
	case letter == 'S' && count <= 9:
		return fmt.Sprintf("%09d", at.Nanosecond())[:count]
	case letter == 'y' && count == 2:
		n = at.Year() % 100
	case letter == 'h':
		n = (at.Hour()+11)%12 + 1
	default:
		i := strings.IndexByte("yMdDHms", letter)
		if i < 0 {
			return ""
		}
		n = []int{at.Year(), int(at.Month()), at.Day(), at.YearDay(), at.Hour(), at.Minute(), at.Second()}[i]
	}
	return fmt.Sprintf("%0*d", count, n)
}
