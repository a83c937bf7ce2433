// Package dialect knows where CSV's cells and records end, and which record is a header. The format
// and the file reader, which cuts a file into records, must agree on that.
package dialect

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
)

const (
	delimiterOption = "csv.field-delimiter"
	quoteOption     = "csv.quote-character"
	commentsOption  = "csv.allow-comments"
	charsetOption   = "csv.charset"
	trimOption      = "csv.trim-spaces"
)

// All of these write ASCII as UTF-8 does, so records can be cut before they are decoded.
var charsets = map[string]*charmap.Charmap{
	"utf-8": nil, "windows-1250": charmap.Windows1250, "windows-1251": charmap.Windows1251, "windows-1252": charmap.Windows1252,
	"iso-8859-1": charmap.ISO8859_1, "iso-8859-15": charmap.ISO8859_15,
}

// Dialect is one way of writing CSV. A quote has its meaning only at the start of a cell, spaces
// aside, and is doubled inside a quoted one.
type Dialect struct {
	Delimiter, Quote byte
	// Settled says that the table or a sep= line has named the delimiter. Otherwise a header may show another.
	Settled bool
	// Comments says that a record that starts with # is ignored up to the end of its line.
	Comments bool
	// Charset is nil for UTF-8.
	Charset *charmap.Charmap

	trim, keepSpaces bool
}

// Options returns the options that New reads.
func Options() []connectors.Option {
	return []connectors.Option{
		{Name: delimiterOption, Check: checkCharacter},
		{Name: quoteOption, Check: checkCharacter},
		{Name: commentsOption, Check: scalar.OneOf("true", "false")},
		{Name: trimOption, Check: scalar.OneOf("true", "false")},
		{Name: charsetOption, Check: scalar.OneOf("utf-8", "windows-1250", "windows-1251", "windows-1252", "iso-8859-1", "iso-8859-15")},
	}
}

// New returns the dialect that a table's options describe.
func New(options connectors.Options) (Dialect, error) {
	if err := scalar.Check(Options(), options); err != nil {
		return Dialect{}, err
	}
	d := Dialect{
		Delimiter: ',', Quote: '"', Comments: strings.EqualFold(options[commentsOption], "true"),
		Charset: charsets[strings.ToLower(options[charsetOption])],
		trim:    strings.EqualFold(options[trimOption], "true"), keepSpaces: strings.EqualFold(options[trimOption], "false"),
	}
	if c, ok := character(options[delimiterOption]); ok {
		d.Delimiter, d.Settled = c, true
	}
	if c, ok := character(options[quoteOption]); ok {
		d.Quote = c
	}
	if d.Delimiter == d.Quote {
		return Dialect{}, errors.New("'" + delimiterOption + "' and '" + quoteOption + "' must differ")
	}
	return d, nil
}

// TakeSepLine reports whether text starts with Excel's line that names the delimiter, such as sep=;
// and obeys it, unless the delimiter is settled.
func (d *Dialect) TakeSepLine(text []byte) (rest []byte, found bool) {
	if len(text) < 5 || text[3] != '=' || !bytes.EqualFold(text[:3], []byte("sep")) || len(text) > 5 && !isBreak(text[5]) {
		return text, false
	}
	c, ok := character(string(text[4:5]))
	if !ok || c == d.Quote {
		return text, false
	}
	if !d.Settled {
		d.Delimiter, d.Settled = c, true
	}
	return text[5:], true
}

// UTF8 returns text in UTF-8.
func (d *Dialect) UTF8(text []byte) []byte {
	if d.Charset != nil {
		text, _ = d.Charset.NewDecoder().Bytes(text) // every byte has a meaning
	}
	return text
}

// Pads reports whether c is a space that may stand around a quoted cell.
func (d *Dialect) Pads(c byte) bool { return c == ' ' && d.Delimiter != ' ' && d.Quote != ' ' }

func character(value string) (byte, bool) {
	if value == `\t` {
		return '\t', true
	}
	if len(value) != 1 {
		return 0, false
	}
	return value[0], value[0] < utf8.RuneSelf && value != "\r" && value != "\n"
}

func checkCharacter(value string) error {
	if _, ok := character(value); !ok {
		return errors.New(`expected one ASCII character other than a line break, or '\t' for a tab`)
	}
	return nil
}
