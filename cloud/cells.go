package cloud

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/rejects"
)

// The types of the system tables' columns. In those tables, a text, a time or a number that is not there is NULL.
var (
	textType  = column.Type{Kind: column.String}
	textsType = column.ArrayOf(textType)
	countType = column.Type{Kind: column.BigInt}
	timeType  = column.Type{Kind: column.Timestamp}
	shareType = column.Type{Kind: column.Double}
)

func spellLabels(labels map[string]string) (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, name+"="+labels[name])
	}
	return pairs
}

func appendText(v *column.Vector, text string) {
	if text == "" {
		v.AppendNull()
	} else {
		v.AppendString(text)
	}
}

func appendCount(v *column.Vector, count int64) {
	if count == 0 {
		v.AppendNull()
	} else {
		v.AppendInt(count)
	}
}

func appendTime(v *column.Vector, at int64) {
	if at == 0 {
		v.AppendNull()
	} else {
		v.AppendInt(at - at%int64(math.Pow10(6-v.Type.Precision)))
	}
}

func appendTexts(v *column.Vector, texts []string) {
	for _, text := range texts {
		v.Children[0].AppendString(text)
	}
	v.AppendNested()
}

// spellProblem returns an error on one line, or "" for nil. One at a table's definition has its cause in the hint.
func spellProblem(err error) string {
	if err == nil {
		return ""
	}
	message, rest, _ := strings.Cut(err.Error(), "\n")
	if _, hint, found := strings.Cut(rest, "\nhint:"); found {
		rest = hint
	}
	return rejects.Text(strings.TrimSuffix(message+"; "+strings.Join(strings.Fields(rest), " "), "; "))
}
