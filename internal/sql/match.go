package sql

import "strings"

// maxRepeats bounds the numbers in a pattern's quantifier.
const maxRepeats = 10_000

// Match is MATCH_RECOGNIZE.
type Match struct {
	Data        *From
	PartitionBy []*Expr
	OrderBy     []Ordering
	Measures    []Item
	AllRows     bool // ALL ROWS PER MATCH
	Timeouts    bool // WITH TIMEOUT ROWS
	Skip        Skip
	Pattern     *Pattern
	Within      *Expr
	Subsets     []Subset
	// Define has each variable's condition, with the variable as its Alias.
	Define []Item
}

// Skip is AFTER MATCH SKIP.
type Skip struct {
	To       SkipTo
	Variable Name // with SkipToFirst and SkipToLast
}

// SkipTo says where the search goes on after a match.
type SkipTo int

// The forms of AFTER MATCH SKIP. The first is the default, as in Flink.
const (
	SkipToNextRow SkipTo = iota
	SkipPastLastRow
	SkipToFirst
	SkipToLast
)

// Subset names the union of some variables.
type Subset struct {
	Name      Name
	Variables []Name
}

// Pattern is a Variable, or Parts that follow each other, or Parts that are Alternatives.
// Parentheses that change nothing leave no trace.
type Pattern struct {
	At           Position
	Variable     string
	Parts        []*Pattern
	Alternatives bool
	// It repeats from Least to Most times. Most is -1 where there is no bound.
	Least, Most int
	Reluctant   bool
}

const matchHint = "write MATCH_RECOGNIZE (PARTITION BY keys ORDER BY time MEASURES value AS name ONE ROW PER MATCH " +
	"AFTER MATCH SKIP PAST LAST ROW PATTERN (A B+ C) WITHIN interval DEFINE A AS condition), in that order"

func (p *parser) match(data *From) *Match {
	m := &Match{Data: data}
	p.take()
	if p.expect("(", matchHint); p.accept("PARTITION", "BY") {
		for _, key := range p.expressions() {
			m.PartitionBy = append(m.PartitionBy, untupled(key)...)
		}
	}
	p.expect("ORDER", matchHint)
	m.OrderBy = p.orderings()
	for more := p.accept("MEASURES"); more; more = p.accept(",") {
		value := p.matchExpression()
		p.expect("AS", "name each measure: MEASURES A.price AS first_price")
		m.Measures = append(m.Measures, Item{value, p.name("the measure's name")})
	}
	p.rowsPerMatch(m)
	if p.accept("AFTER") {
		m.Skip = p.skip()
	}
	p.expect("PATTERN", matchHint)
	p.expect("(", "write PATTERN (A B+ C)")
	if m.Pattern = p.alternatives(); p.accept("WITHIN") {
		m.Within = p.sum()
	}
	for more := p.accept("SUBSET"); more; more = p.accept(",") {
		m.Subsets = append(m.Subsets, p.subset())
	}
	for more := p.accept("DEFINE"); more; more = p.accept(",") {
		variable := p.name("a variable of the pattern")
		p.expect("AS", "write DEFINE A AS condition")
		m.Define = append(m.Define, Item{p.matchExpression(), variable})
	}
	p.expect(")", matchHint)
	return m
}

func (p *parser) matchExpression() *Expr {
	defer func(before bool) { p.inMatch = before }(p.inMatch)
	p.inMatch = true
	return p.expression()
}

func (p *parser) seesMatchValue() bool {
	next := p.ahead(1)
	prefix := (p.sees("RUNNING") || p.sees("FINAL")) && next.kind == wordToken && !reserved[next.key] && p.ahead(2).is("(")
	return p.inMatch && (prefix || p.sees("COUNT", "(") && p.ahead(3).is(".") && p.ahead(4).is("*"))
}

// matchValue reads COUNT(variable.*), or RUNNING or FINAL as a call of the call that follows it.
func (p *parser) matchValue() *Expr {
	t := p.take()
	if !t.is("COUNT") {
		return p.call(t.at, t.key, p.primary())
	}
	p.take()
	variable := p.name("a variable of the pattern")
	p.expectAll("write COUNT(A.*)", ".", "*", ")")
	return p.call(t.at, t.key, &Expr{Kind: Star, At: variable.At, Args: []*Expr{{Kind: Identifier, At: variable.At, Text: variable.Text}}})
}

func (p *parser) expectAll(hint string, keys ...string) {
	for _, key := range keys {
		p.expect(key, hint)
	}
}

func (p *parser) rowsPerMatch(m *Match) {
	const hint = "write ONE ROW PER MATCH or ALL ROWS PER MATCH, and then WITH TIMEOUT ROWS if need be"
	if m.AllRows = p.accept("ALL"); m.AllRows {
		p.expectAll(hint, "ROWS", "PER", "MATCH")
	} else if p.accept("ONE") {
		p.expectAll(hint, "ROW", "PER", "MATCH")
	}
	p.refuse("WITH UNMATCHED ROWS", "give the pattern an alternative that takes any row", "WITH", "UNMATCHED")
	if m.Timeouts = p.accept("WITH"); m.Timeouts {
		p.expectAll(hint, "TIMEOUT", "ROWS")
	}
}

func (p *parser) skip() Skip {
	const hint = "write AFTER MATCH SKIP and then PAST LAST ROW, TO NEXT ROW, TO FIRST variable or TO LAST variable"
	if p.expectAll(hint, "MATCH", "SKIP"); p.accept("PAST") {
		p.expectAll(hint, "LAST", "ROW")
		return Skip{To: SkipPastLastRow}
	}
	to := SkipToLast
	switch p.expect("TO", hint); {
	case p.accept("NEXT", "ROW"):
		return Skip{To: SkipToNextRow}
	case p.accept("FIRST"):
		to = SkipToFirst
	default:
		p.accept("LAST")
	}
	return Skip{to, p.name("a variable of the pattern")}
}

func (p *parser) subset() Subset {
	const hint = "write SUBSET U = (A, B)"
	subset := Subset{Name: p.name("the subset's name")}
	p.expect("=", hint)
	if subset.Variables = p.columnNames(); subset.Variables == nil {
		p.expected("its variables", hint)
	}
	return subset
}

// alternatives reads a group, from after its opening parenthesis.
func (p *parser) alternatives() *Pattern {
	defer p.descend()()
	group := &Pattern{At: p.peek().at, Alternatives: true, Least: 1, Most: 1}
	for more := true; more; more = p.accept("|") {
		run := &Pattern{At: p.peek().at, Least: 1, Most: 1}
		for more := true; more; more = p.seesName() || p.sees("(") || p.sees("{") {
			if part := p.quantified(); part.Variable == "" && !part.Alternatives && part.isOnce() {
				run.Parts = append(run.Parts, part.Parts...)
			} else {
				run.Parts = append(run.Parts, part)
			}
		}
		group.Parts = append(group.Parts, run.unwrapped())
	}
	p.refuseAnchor()
	p.expect(")", "a pattern has variables, the quantifiers * + ? {n} {n,} {n,m} and {,m}, parentheses and |")
	return group.unwrapped()
}

func (p *Pattern) isOnce() bool { return p.Least == 1 && p.Most == 1 }

func (p *Pattern) unwrapped() *Pattern {
	if len(p.Parts) == 1 && p.isOnce() {
		return p.Parts[0]
	}
	return p
}

// refuseAnchor also catches B$, which would otherwise be a variable's name.
func (p *parser) refuseAnchor() {
	if t := p.peek(); strings.HasSuffix(p.source.text[t.at:t.end], "$") || p.source.text[t.at:t.end] == "^" {
		p.fail(t.at, "^ and $ in a pattern are not supported", "a stream has no last row; for a key's first, test PREV(time) IS NULL")
	}
}

func (p *parser) quantified() *Pattern {
	p.refuseAnchor()
	p.refuse("PERMUTE", "list the orders: (A B | B A)", "PERMUTE", "(")
	p.refuse("an exclusion", "filter the result by CLASSIFIER()", "{", "-")
	part := &Pattern{At: p.peek().at, Least: 1, Most: 1}
	if p.accept("(") {
		if part = p.alternatives(); !part.isOnce() {
			part = &Pattern{At: part.At, Parts: []*Pattern{part}, Least: 1, Most: 1}
		}
	} else {
		part.Variable = p.name("a variable of the pattern").Text
	}
	switch {
	case p.accept("*"):
		part.Least, part.Most = 0, -1
	case p.accept("+"):
		part.Most = -1
	case p.accept("?"):
		part.Least = 0
	case !p.sees("{", "-") && p.accept("{"):
		part.Least, part.Most = p.repeats()
	default:
		return part
	}
	part.Reluctant = p.accept("?")
	return part
}

func (p *parser) repeats() (least, most int) {
	if !p.sees(",") {
		least = int(p.integer("a number of repeats", 0, maxRepeats))
	}
	switch {
	case !p.accept(","):
		most = least
	case p.sees("}"):
		most = -1
	default:
		most = int(p.integer("the most repeats", int64(least), maxRepeats))
	}
	if most == 0 {
		p.fail(p.peek().at, "this part of the pattern may never occur", "remove it")
	}
	p.expect("}", "write {n}, {n,}, {n,m} or {,m}")
	return least, most
}
