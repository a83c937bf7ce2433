package sql

import (
	"fmt"
	"strconv"
	"strings"
)

// reserved words are names only in backticks. There are few, since sensors' fields have common names.
var reserved = wordSet(`AND AS BETWEEN BY CASE CREATE DISTINCT ELSE FALSE FROM GROUP HAVING IN INSERT IS JOIN
	LIKE NOT NULL OR ORDER SELECT THEN TRUE UNION WHEN WHERE`)

// followers may come after a value or a table, so they are aliases only after AS.
var followers = wordSet(`CROSS EMIT EXCEPT FETCH FOR FULL INNER INTERSECT LATERAL LEFT LIMIT MATCH_RECOGNIZE MINUS
	NATURAL OFFSET ON QUALIFY RIGHT SET TABLESAMPLE USING WINDOW WITH`)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// parser keeps its first error and then sees only the end of the text, so every loop ends
// and callers need not check. What it returns after an error is never used.
type parser struct {
	source *Source
	next   int
	depth  int
	err    error
	// statementHint says which statements the text may have.
	statementHint string
	// namedWindows are the uses of OVER name that wait for their query's WINDOW clause.
	namedWindows []namedWindow
	// inMatch says that values are those of MEASURES or DEFINE.
	inMatch bool
	// inColumn says that a type is that of a table's column.
	inColumn bool
}

// Parse returns the statements of a job.
func Parse(source *Source) ([]Statement, error) {
	return parse(source, "a job is made of CREATE TABLE, CREATE [MATERIALIZED] VIEW, CREATE FUNCTION, CREATE LEDGER, INSERT INTO, SET and a final SELECT")
}

// ParseSelect returns a source's one SELECT. The hint is for a source that is anything else.
func ParseSelect(source *Source, hint string) (*Select, error) {
	statements, err := parse(source, hint)
	if err != nil {
		return nil, err
	}
	if len(statements) != 1 {
		return nil, source.Error(0, fmt.Sprintf("a query is one statement, and here are %d", len(statements)), hint)
	}
	query, isSelect := statements[0].(*Select)
	if !isSelect {
		return nil, source.Error(0, "this is not a SELECT", hint)
	}
	return query, nil
}

func parse(source *Source, statementHint string) ([]Statement, error) {
	p := &parser{source: source, statementHint: statementHint}
	statements := p.statements()
	if p.err != nil {
		return nil, p.err
	}
	return statements, nil
}

func (p *parser) peek() token { return p.ahead(0) }

func (p *parser) ahead(n int) token {
	return p.source.tokens[min(p.next+n, len(p.source.tokens)-1)]
}

func (p *parser) take() token {
	t := p.peek()
	p.next++
	return t
}

// sees reports whether the next tokens are these keywords or symbols.
func (p *parser) sees(keys ...string) bool {
	for i, key := range keys {
		if !p.ahead(i).is(key) {
			return false
		}
	}
	return true
}

func (p *parser) accept(keys ...string) bool {
	if !p.sees(keys...) {
		return false
	}
	p.next += len(keys)
	return true
}

func (p *parser) expect(key, hint string) {
	if p.accept(key) {
		return
	}
	if len(key) <= 1 {
		key = strconv.Quote(key)
	}
	p.expected(key, hint)
}

func (p *parser) fail(at Position, message, hint string) {
	if p.err == nil {
		p.err = p.source.Error(at, message, hint)
	}
	p.next = len(p.source.tokens)
}

// expected fails at the next token, which it quotes only where that can't give a secret away.
func (p *parser) expected(what, hint string) {
	if p.err != nil {
		return
	}
	t, message := p.peek(), "expected "+what
	switch {
	case t.kind == invalidToken:
		message, hint = t.text, t.hint
	case t.kind == endToken:
		message += ", but the text ends"
	case t.kind == stringToken:
		message += ", found a string"
	case !p.source.secret(t.at):
		message += fmt.Sprintf(", found %.40q", t.text)
	}
	p.fail(t.at, message, hint)
}

// refuse fails if the next tokens start a feature that the engine lacks.
func (p *parser) refuse(feature, hint string, keys ...string) {
	if p.sees(keys...) {
		p.fail(p.peek().at, feature+" is not supported", hint)
	}
}

// descend counts a level of nesting, until the result is called.
func (p *parser) descend() (ascend func()) {
	if p.depth++; p.depth > MaxDepth {
		p.tooDeep(p.peek().at)
	}
	return func() { p.depth-- }
}

func (p *parser) tooDeep(at Position) {
	p.fail(at, fmt.Sprintf("the SQL is nested more than %d deep", MaxDepth), "simplify it, or move a part into a view")
}

func (p *parser) seesName() bool {
	t := p.peek()
	return t.kind == quotedToken || t.kind == wordToken && !reserved[t.key]
}

func (p *parser) name(what string) Name {
	if !p.seesName() {
		hint := "a name starts with a letter, or is in backticks"
		if reserved[p.peek().key] {
			hint = "a keyword is a name only in backticks"
		} else if p.sees(")") {
			hint = "remove the comma before the parenthesis, if there is one"
		}
		p.expected(what, hint)
	}
	t := p.take()
	return Name{t.at, t.text}
}

// anyName reads a name where no keyword could stand.
func (p *parser) anyName(what string) Name {
	if t := p.peek(); t.kind == wordToken {
		return Name{p.take().at, t.text}
	}
	return p.name(what)
}

// columnNames reads a list of names in parentheses, if one follows.
func (p *parser) columnNames() (names []Name) {
	if p.sees("(", "SELECT") || !p.accept("(") {
		return nil
	}
	for more := true; more; more = p.accept(",") {
		names = append(names, p.name("a column's name"))
	}
	p.expect(")", "separate the names with commas")
	return names
}

func (p *parser) text(what, hint string) Name {
	if p.peek().kind != stringToken {
		p.expected(what+" in single quotes", hint)
	}
	t := p.take()
	return Name{t.at, t.text}
}

func (p *parser) integer(what string, least, most int64) int64 {
	hint := fmt.Sprintf("write a whole number from %d to %d", least, most)
	value, err := strconv.ParseInt(p.peek().text, 10, 64)
	if p.peek().kind != numberToken || err != nil || value < least || value > most {
		p.expected(what, hint)
		return least
	}
	p.take()
	return value
}
