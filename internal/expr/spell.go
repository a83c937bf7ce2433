package expr

import (
	"strings"
	"unicode"
)

// String spells the expression for people, roughly as SQL.
func (e *Expr) String() string {
	var text strings.Builder
	e.write(&text, false)
	return text.String()
}

func (e *Expr) brief() string {
	const most = 80
	text := e.String()
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return text
}

func (e *Expr) write(text *strings.Builder, nested bool) {
	list := func(open, separator, closing string, nest bool) {
		text.WriteString(open)
		for i, arg := range e.args {
			if i > 0 {
				text.WriteString(separator)
			}
			arg.write(text, nest)
		}
		text.WriteString(closing)
	}
	open, closing := "", ""
	if nested {
		open, closing = "(", ")"
	}
	switch {
	case len(e.args) == 0:
		text.WriteString(e.name)
	case e.name[0] == '.':
		list("", "", e.name, true)
	case e.name == "[]":
		list("", "[", "]", true)
	case strings.HasSuffix(e.name, "CAST"):
		list(e.name+"(", "", " AS "+e.Type.String()+")", false)
	case strings.HasSuffix(e.name, " DISTINCT"):
		list(strings.Replace(e.name, " ", "(", 1)+" ", ", ", ")", false)
	case e.branches:
		e.writeBranches(text)
	case len(e.args) == 1 && (strings.HasPrefix(e.name, "IS ") || strings.HasPrefix(e.name, "IN ")):
		list(open, "", " "+e.name+closing, true)
	case len(e.args) > 1 && (!unicode.IsLetter(rune(e.name[0])) || infixWords[e.name]):
		list(open, " "+e.name+" ", closing, true)
	default:
		list(e.name+"(", ", ", ")", false)
	}
}

var infixWords = map[string]bool{"AND": true, "OR": true, "LIKE": true, "IS DISTINCT FROM": true}

func (e *Expr) writeBranches(text *strings.Builder) {
	text.WriteString("CASE")
	for i, arg := range e.args {
		switch {
		case i == len(e.args)-1:
			text.WriteString(" ELSE ")
		case i%2 == 0:
			text.WriteString(" WHEN ")
		default:
			text.WriteString(" THEN ")
		}
		arg.write(text, false)
	}
	text.WriteString(" END")
}
