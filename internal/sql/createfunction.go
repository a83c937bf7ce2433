package sql

import (
	"fmt"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
)

// CreateFunction is CREATE FUNCTION Name [Signature] AS 'Code' LANGUAGE GO or WASM.
type CreateFunction struct {
	Name        Name // in upper case
	IfNotExists bool
	// Signature is nil for Go, whose types the program knows.
	Signature *Signature
	Code      Name
	Options   []Set
}

// Signature is (Parameters) RETURNS Result [STATE State]. With a State it is an aggregate's.
type Signature struct {
	Parameters []Parameter
	Result     column.Type
	State      *Parameter
}

// Parameter is a STRING in base64 if it is declared as BYTES.
type Parameter struct {
	column.Field
	Bytes bool
}

// String leaves out the parameters' names, which change nothing.
func (s *Signature) String() (text string) {
	for _, p := range s.Parameters {
		text += fmt.Sprintf(" %q %t,", p.Type, p.Bytes)
	}
	if text += fmt.Sprintf(" RETURNS %q", s.Result); s.State != nil {
		text += fmt.Sprintf(" STATE %q %t", s.State.Type, s.State.Bytes)
	}
	return text
}

func (*CreateFunction) statement() {}

func (p *parser) createFunction() *CreateFunction {
	const hint = "write CREATE FUNCTION name(x DOUBLE) RETURNS DOUBLE AS 'name@1' LANGUAGE WASM WITH ('wasm.module' = 'name.wasm'), " +
		"or CREATE FUNCTION name AS 'name@1' LANGUAGE GO"
	function := &CreateFunction{IfNotExists: p.accept("IF", "NOT", "EXISTS")}
	function.Name = p.name("a function's name")
	function.Name.Text = strings.ToUpper(function.Name.Text)
	language := "GO"
	if p.accept("(") {
		function.Signature, language = p.signature(hint), "WASM"
	}
	p.expect("AS", hint)
	function.Code = p.text("the name and version of its code", hint)
	p.expect("LANGUAGE", hint)
	for _, other := range []string{"JAVA", "SCALA", "PYTHON"} {
		p.refuse("LANGUAGE "+other, "write the function as a WebAssembly plug-in, or in Go with the package flow", other)
	}
	if language == "GO" && p.sees("WASM") {
		p.fail(function.Name.At, "a plug-in's parameters and result must be declared", hint)
	}
	p.expect(language, hint)
	if p.accept("WITH") {
		function.Options = p.options()
	}
	return function
}

func (p *parser) signature(hint string) *Signature {
	s := &Signature{}
	for more := !p.sees(")"); more; more = p.accept(",") {
		s.Parameters = append(s.Parameters, p.parameter(p.name("a parameter's name").Text))
	}
	p.expect(")", hint)
	p.expect("RETURNS", hint)
	if s.Result = p.parameter("").Type; p.accept("STATE") {
		s.State = new(p.parameter("state"))
	}
	return s
}

func (p *parser) parameter(name string) Parameter {
	if p.accept("BYTES") {
		return Parameter{column.Field{Name: name, Type: column.Type{Kind: column.String}}, true}
	}
	return Parameter{Field: column.Field{Name: name, Type: p.dataType()}}
}
