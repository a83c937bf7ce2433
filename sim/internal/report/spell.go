package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/width"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

var timeUnits = []struct {
	name    string
	seconds int64
}{{"d", day}, {"h", hour}, {"min", minute}, {"s", 1}}

// span spells a length of time in at most two units.
func span(seconds float64) string {
	grain := 1.0
	switch {
	case seconds >= day:
		grain = hour
	case seconds >= hour:
		grain = minute
	case seconds < 1:
		grain = 0.001
	case seconds < 10:
		grain = 0.1
	}
	return moment(math.Round(seconds/grain) * grain)
}

// moment spells a time since the start, to the second, or in the first minute to the millisecond.
func moment(seconds float64) string {
	if seconds < minute {
		return strconv.FormatFloat(math.Round(seconds*1000)/1000, 'f', -1, 64) + " s"
	}
	var parts []string
	left := int64(math.Round(seconds))
	for _, unit := range timeUnits {
		if left >= unit.seconds {
			parts = append(parts, fmt.Sprintf("%d %s", left/unit.seconds, unit.name))
			left %= unit.seconds
		}
	}
	return strings.Join(parts, " ")
}

// A link's bytes are in powers of ten, as carriers sell them, and a disk's in powers of two.
func linkSize(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }
func diskSize(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// against spells bytes beside their budget, if there is one.
func against(size func(int64) string, bytes, budget int64) string {
	switch {
	case budget <= 0:
		return size(bytes)
	case bytes > budget:
		return size(bytes) + " OVER " + size(budget)
	}
	return size(bytes) + " of " + size(budget)
}

func percent(part, whole int64) string {
	if whole <= 0 {
		return "-"
	}
	switch share := 100 * float64(part) / float64(whole); {
	case share == 0 || share >= 9.95:
		return fmt.Sprintf("%.0f%%", share)
	case share < 0.1:
		return "<0.1%"
	default:
		return fmt.Sprintf("%.1f%%", share)
	}
}

func number[N int | int64 | uint64](n N) string { return humanize.Comma(int64(n)) }

func counted[N int | int64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch"):
		noun += "es"
	default:
		noun += "s"
	}
	return number(n) + " " + noun
}

// byKind lists counts in the order of their kinds' names.
func byKind(counts map[string]uint64) string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, number(counts[kind])+" "+kind)
	}
	return strings.Join(parts, ", ")
}

// visible spells out whatever has no glyph, so that text can't drive a terminal or reorder a line.
func visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// cutAt splits text where it could first take more than so many cells of a terminal.
func cutAt(text string, cells int) (head, rest string) {
	for i, r := range text {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			cells--
		}
		if cells--; cells < 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// clip makes text visible, and no wider than so many cells.
func clip(text string, cells int) string {
	head, rest := cutAt(visible(text), cells)
	if rest == "" {
		return head
	}
	head, _ = cutAt(head, cells-3)
	return head + "..."
}

// clipLines returns text's first lines, each clipped, and then says how many it left out.
func clipLines(text string, most, cells int) []string {
	lines, more := first(strings.Split(strings.TrimRight(text, "\n"), "\n"), most)
	for i, line := range lines {
		lines[i] = clip(strings.ReplaceAll(line, "\t", "  "), cells)
	}
	if more > 0 {
		lines = append(lines, "and "+counted(more, "more line"))
	}
	return lines
}

// first returns up to most items, and how many follow them.
func first[T any](items []T, most int) (kept []T, more int) {
	kept = items[:min(len(items), most)]
	return kept, len(items) - len(kept)
}
