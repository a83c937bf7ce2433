package pattern

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// maxSize bounds an automaton's nodes, and its moves.
const maxSize = 50_000

// Automaton is a compiled pattern.
type Automaton struct {
	// Variables are in the order in which the pattern first names them.
	Variables []string
	// Unbounded says that a match may have any number of rows.
	Unbounded bool
	// plain says that Flink can run the pattern, so that its rules hold and not the standard's: a greedy
	// variable never gives a row back, and of the matches from one row the first to end wins.
	plain bool
	// states[0] is the start.
	states []state
}

// state is a place between two rows.
type state struct {
	// moves are in order of preference. All are preferred to ending here.
	moves   []move
	accepts bool
}

// move takes a row that fits its variable, and none of those that it is barred by.
type move struct {
	variable, to int
	barredBy     Set
}

// node is a step of the pattern with its repeats written out. One with no next node is the end.
type node struct {
	// takes is a variable, or -1.
	takes    int
	barredBy Set
	next     []*node
}

// builder turns a pattern into nodes, and those into states.
type builder struct {
	*Automaton
	size int
	// entries has the node of each state, and numbers is the reverse.
	entries []*node
	numbers map[*node]int
}

// Compile returns a pattern's automaton, or an *expr.Error.
func Compile(p *sql.Pattern) (*Automaton, error) {
	b := &builder{Automaton: &Automaton{plain: isPlain(p)}, numbers: map[*node]int{}}
	if err := b.check(p); err != nil {
		return nil, err
	}
	if canBeEmpty(p) {
		return nil, &expr.Error{Message: "this pattern can match no rows at all", Hint: "make at least one variable required, as with + in place of *"}
	}
	b.number(b.repeated(p, b.node(-1)))
	for i := 0; i < len(b.entries) && b.size <= maxSize; i++ {
		var s state
		b.follow(&s, b.entries[i], 0, map[*node]bool{})
		b.states = append(b.states, s)
	}
	if b.size > maxSize {
		return nil, &expr.Error{Message: "this pattern is too large with its repeats written out", Hint: "repeat with + or *, and test COUNT in DEFINE"}
	}
	return b.Automaton, nil
}

// check collects the variables.
func (b *builder) check(p *sql.Pattern) error {
	b.Unbounded = b.Unbounded || p.Most < 0
	if p.Variable != "" && !slices.Contains(b.Variables, p.Variable) {
		b.Variables = append(b.Variables, p.Variable)
	}
	if len(b.Variables) > maxVariables {
		return &expr.Error{Message: fmt.Sprintf("a pattern has at most %d variables", maxVariables), Hint: "use one variable in several places"}
	}
	if (p.Least != 1 || p.Most != 1) && partsCanBeEmpty(p) {
		return &expr.Error{Message: "a group with a quantifier must take at least one row", Hint: "write (A+ B?)* or (A | B)*, and not (A* B?)*"}
	}
	for _, part := range p.Parts {
		if err := b.check(part); err != nil {
			return err
		}
	}
	return nil
}

func canBeEmpty(p *sql.Pattern) bool { return p.Least == 0 || partsCanBeEmpty(p) }

func partsCanBeEmpty(p *sql.Pattern) bool {
	if p.Alternatives {
		return slices.ContainsFunc(p.Parts, canBeEmpty)
	}
	return p.Variable == "" && !slices.ContainsFunc(p.Parts, func(part *sql.Pattern) bool { return !canBeEmpty(part) })
}

// isGreedy is as in Flink, where ? is not.
func isGreedy(p *sql.Pattern) bool { return !p.Reluctant && p.Least != p.Most && p.Most != 1 }

// isPlain reports whether a pattern is a list of variables, without ??, that has a required one after every greedy one.
func isPlain(p *sql.Pattern) bool {
	parts, closed := p.Parts, false
	if p.Variable != "" {
		parts = []*sql.Pattern{p}
	} else if p.Alternatives || p.Least != 1 || p.Most != 1 {
		return false
	}
	for _, part := range slices.Backward(parts) {
		if part.Variable == "" || isGreedy(part) && !closed || part.Reluctant && part.Least == 0 && part.Most == 1 {
			return false
		}
		closed = closed || part.Least > 0
	}
	return true
}

func (b *builder) node(takes int, next ...*node) *node {
	b.size++
	return &node{takes: takes, next: next}
}

// repeated returns the start of a pattern with its quantifier, which leads on to exit.
func (b *builder) repeated(p *sql.Pattern, exit *node) *node {
	if b.plain && isGreedy(p) {
		exit = b.node(-1, exit)
		exit.barredBy = Only(slices.Index(b.Variables, p.Variable))
	}
	choices := func(again *node) []*node {
		if p.Reluctant && !b.plain {
			return []*node{exit, again}
		}
		return []*node{again, exit}
	}
	start := exit
	if p.Most < 0 {
		start = b.node(-1)
		start.next = choices(b.once(p, start))
	}
	for i := p.Least; i < p.Most && b.size <= maxSize; i++ {
		start = b.node(-1, choices(b.once(p, start))...)
	}
	for i := 0; i < p.Least && b.size <= maxSize; i++ {
		start = b.once(p, start)
	}
	return start
}

func (b *builder) once(p *sql.Pattern, exit *node) *node {
	if p.Variable != "" {
		return b.node(slices.Index(b.Variables, p.Variable), exit)
	}
	if p.Alternatives {
		fork := b.node(-1)
		for _, part := range p.Parts {
			fork.next = append(fork.next, b.repeated(part, exit))
		}
		return fork
	}
	for _, part := range slices.Backward(p.Parts) {
		exit = b.repeated(part, exit)
	}
	return exit
}

func (b *builder) number(entry *node) int {
	number, known := b.numbers[entry]
	if !known {
		number = len(b.entries)
		b.numbers[entry], b.entries = number, append(b.entries, entry)
	}
	return number
}

// follow adds to a state what can be reached from a node before a row is taken.
func (b *builder) follow(s *state, n *node, barredBy Set, seen map[*node]bool) {
	if s.accepts || seen[n] {
		return
	}
	seen[n], s.accepts = true, n.next == nil
	if n.takes >= 0 {
		b.size++
		s.moves = append(s.moves, move{n.takes, b.number(n.next[0]), barredBy})
		return
	}
	for _, next := range n.next {
		b.follow(s, next, barredBy|n.barredBy, seen)
	}
}
