package csv

import (
	"bytes"

	"github.com/blinklist/blinklist/connectors/internal/dialect"
)

var totalLabels = bytes.Split([]byte("total,totals,grand total,subtotal,sum,average,summe,gesamt,gesamtergebnis,totale,totaal,"+
	"total général,итого,合计,总计,合計"), []byte(","))

// summaryKind says what a record seems to be, if it is something that people add below their data.
// fits says that it has the width of a row.
func summaryKind(r *dialect.Records, fits bool) string {
	at := 0
	for len(bytes.TrimSpace(r.Cell(at))) == 0 { // the record isn't blank
		at++
	}
	label := bytes.TrimSpace(r.Cell(at))
	switch {
	case dialect.StartsAsNumber(label):
	case isTotalLabel(label) && onlyNumbers(r, at+1):
		return "a totals row"
	case r.Filled() == 1 && (!fits || r.Width() > 1 && isSentence(label)):
		return "a note"
	}
	return ""
}

func isTotalLabel(text []byte) bool {
	text = bytes.TrimSuffix(text, []byte(":"))
	for _, label := range totalLabels {
		if len(label) == len(text) && bytes.EqualFold(label, text) {
			return true
		}
	}
	return false
}

// onlyNumbers reports whether the cells from one on have a number, and nothing else.
func onlyNumbers(r *dialect.Records, from int) bool {
	for i := from; i < r.Width(); i++ {
		if !dialect.StartsAsNumber(r.Cell(i)) && !dialect.MeansMissing(r.Cell(i)) {
			return false
		}
	}
	return r.Filled() > from
}

func isSentence(text []byte) bool {
	return text[0] == '*' || bytes.Contains(text, []byte(": ")) || bytes.Count(text, []byte(" ")) >= 2
}
