package scenario

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/internal/sql"
)

// Template is text with placeholders.
type Template []Part

// Placeholder is the word after the "<".
type Placeholder string

// The kinds of part.
const (
	Literal     Placeholder = ""
	GatewayName Placeholder = "gateway"
	Device      Placeholder = "device"
	Count       Placeholder = "count"
	Time        Placeholder = "time"
	Millis      Placeholder = "millis"
	Seconds     Placeholder = "seconds"
	Int         Placeholder = "int"
	Number      Placeholder = "number"
	Walk        Placeholder = "walk"
	Pick        Placeholder = "pick"
	Noise       Placeholder = "noise"
	Field       Placeholder = "field"
)

// generated are the placeholders of a source with no file.
var generated = []Placeholder{GatewayName, Device, Count, Time, Millis, Seconds, Int, Number, Walk, Pick, Noise}

const (
	maxPlaceholders = 1000
	maxDecimals     = 15
	maxNumber       = 1e18
)

// Part is a stretch of text, or one placeholder.
type Part struct {
	Kind Placeholder
	// Text is a Literal's, or the name of a Field.
	Text string
	// Least and Most bound an Int, and may both come. Most is also the length of Noise.
	Least, Most int64
	// Low and High bound a Number or a Walk, which moves by up to Step at a time.
	Low, High, Step float64
	Decimals        int
	Choices         []string
}

// Fill returns the text for a gateway. It asks other for each placeholder but <gateway>.
func (t Template) Fill(gateway string, other func(Part) string) string {
	var text strings.Builder
	for _, part := range t {
		switch part.Kind {
		case Literal:
			text.WriteString(part.Text)
		case GatewayName:
			text.WriteString(gateway)
		default:
			text.WriteString(other(part))
		}
	}
	return text.String()
}

func (v value) template(allowed ...Placeholder) Template {
	const literalHint = `for a plain "<", write "<<"`
	var t Template
	placeholders := 0
	for rest := v.text(); rest != "" && v.document.err == nil; {
		literal, after, found := strings.Cut(rest, "<")
		if strings.HasPrefix(after, "<") {
			t, rest = append(t, Part{Text: literal + "<"}), after[1:]
			continue
		}
		if literal != "" {
			t = append(t, Part{Text: literal})
		}
		if !found {
			break
		}
		inside, after, closed := strings.Cut(after, ">")
		words := strings.Fields(inside)
		switch placeholders++; {
		case !closed || len(words) == 0 || strings.Contains(inside, "<"):
			v.fail(fmt.Sprintf("%s has a placeholder that is empty or never closed, at %.40q", v.name, rest[len(literal):]), `end it with ">"; `+literalHint)
		case !slices.Contains(allowed, Placeholder(words[0])):
			v.fail(fmt.Sprintf("%s can't have the placeholder %.40q", v.name, words[0]), sql.Choices(words[0], "placeholders here", texts(allowed))+" ("+literalHint+")")
		case placeholders > maxPlaceholders:
			v.fail(fmt.Sprintf("%s has more than %d placeholders", v.name, maxPlaceholders), "use fewer")
		default:
			part := Part{Kind: Placeholder(words[0])}
			if form, ok := part.take(words[1:]); !ok {
				v.fail(fmt.Sprintf("%s can't have %.60q", v.name, "<"+inside+">"), "write "+form)
			}
			t = append(t, part)
		}
		rest = after
	}
	return t
}

func texts[T ~string](words []T) []string {
	all := make([]string, len(words))
	for i, word := range words {
		all[i] = string(word)
	}
	return all
}

// take reads a placeholder's arguments. form says how they are written.
func (p *Part) take(args []string) (form string, ok bool) {
	switch p.Kind {
	case Int:
		return "<int LO HI>, with whole numbers and the lower first, as in <int 0 100>", len(args) == 2 && p.takeIntegers(args)
	case Number:
		p.Decimals, ok = 2, p.takeBounds(args)
		if len(args) == 3 {
			decimals, err := strconv.Atoi(args[2])
			p.Decimals, ok = decimals, ok && err == nil && decimals >= 0 && decimals <= maxDecimals
		}
		return fmt.Sprintf("<number LO HI [DECIMALS]>, with the lower first and up to %d decimals, as in <number 0 9.5 1>", maxDecimals), ok
	case Walk:
		ok = p.takeBounds(args)
		p.Step = (p.High - p.Low) / 50
		if ok && len(args) == 3 {
			p.Step, ok = parseNumber(args[2])
			ok = ok && p.Step > 0
		}
		// Enough decimals to show a step.
		if p.Decimals = 2; p.Step > 0 {
			p.Decimals = min(max(2, int(math.Ceil(-math.Log10(p.Step)))), maxDecimals)
		}
		return "<walk LO HI [STEP]>, with the lower first and a step above zero, as in <walk 60 90 0.5>", ok
	case Pick:
		p.Choices = args
		return "<pick A B …>, as in <pick idle run>", len(args) > 0
	case Noise:
		const most = 1 << 16
		ok = len(args) == 1 && p.takeIntegers([]string{"1", args[0]}) && p.Most <= most
		return fmt.Sprintf("<noise LENGTH>, with 1 to %d letters, as in <noise 200>", most), ok
	case Field:
		p.Text = strings.Join(args, " ")
		return "<field NAME>, as in <field station>", len(args) > 0
	default:
		return "<" + string(p.Kind) + ">, with nothing more", len(args) == 0
	}
}

func (p *Part) takeIntegers(args []string) bool {
	least, errLeast := strconv.ParseInt(args[0], 10, 64)
	most, errMost := strconv.ParseInt(args[1], 10, 64)
	p.Least, p.Most = least, most
	return errLeast == nil && errMost == nil && least <= most
}

func (p *Part) takeBounds(args []string) bool {
	if len(args) != 2 && len(args) != 3 {
		return false
	}
	low, okLow := parseNumber(args[0])
	high, okHigh := parseNumber(args[1])
	p.Low, p.High = low, high
	return okLow && okHigh && low <= high
}

func parseNumber(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && math.Abs(number) <= maxNumber
}
