package expr

import (
	"bytes"
	"fmt"

	"github.com/blinklist/blinklist/internal/column"
)

// appendSpelt adds the value that a SQL string spells. Unlike a payload's field, such a string is
// never an epoch time, nor an integer with an exponent.
func appendSpelt(out *column.Vector, text []byte) error {
	switch trimmed := bytes.Trim(text, " \t\r\n"); {
	case out.Type.IsInteger():
		return appendWhole(out, trimmed)
	case out.Type.Kind != column.Timestamp:
		return out.AppendParsed(text)
	case startsWithYear(trimmed) && out.AppendParsed(trimmed) == nil:
		return nil
	default:
		return fmt.Errorf("%s is not a valid %s: expected a time such as 2024-01-31 13:04:05%s", column.Quote(text), out.Type, epochAdvice(trimmed))
	}
}

// appendWhole drops a fraction, as Flink does.
func appendWhole(out *column.Vector, text []byte) error {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	digits := whole
	if len(whole) > 0 && (whole[0] == '+' || whole[0] == '-') {
		digits = whole[1:]
	}
	switch {
	case !allDigits(digits) || !allDigits(fraction) || len(digits)+len(fraction) == 0:
		return fmt.Errorf("%s is not a valid %s: expected digits, such as 42", column.Quote(text), out.Type)
	case len(digits) == 0:
		out.AppendInt(0)
		return nil
	default:
		return out.AppendParsed(whole)
	}
}

func allDigits(text []byte) bool { return len(bytes.TrimLeft(text, "0123456789")) == 0 }

func startsWithYear(text []byte) bool {
	return len(text) > 4 && allDigits(text[:4]) && (text[4] == '-' || text[4] == '/')
}

func epochAdvice(text []byte) string {
	if whole, _, _ := bytes.Cut(text, []byte(".")); len(whole) == 0 || !allDigits(whole) {
		return ""
	}
	return "; for an epoch number, use TO_TIMESTAMP_LTZ"
}
