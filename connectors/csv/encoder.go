package csv

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/dialect"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/output"
)

const formulasOption = "csv.escape-formulas"

// forWriting are the options that the encoder honours, or that what it writes agrees with.
var forWriting = []string{
	"csv.field-delimiter", "csv.quote-character", decimalOption, nullOption, formulasOption,
	summaryOption, "csv.allow-comments", "csv.ignore-parse-errors",
}

func newEncoder(_ []column.Field, options connectors.Options) (codec.Encoder, error) {
	if err := scalar.Check(knownOptions(), options); err != nil {
		return nil, err
	}
	for _, option := range slices.Sorted(maps.Keys(options)) {
		if strings.HasPrefix(option, name+".") && !slices.Contains(forWriting, option) {
			return nil, fmt.Errorf("'%s' applies only to reading: CSV is written in UTF-8, with times as ISO 8601 in UTC; "+
				"remove the option, or select the value as a STRING", option)
		}
	}
	syntax, err := dialect.New(options)
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(options[nullOption], string([]byte{syntax.Delimiter, syntax.Quote, '\r', '\n'})) {
		return nil, fmt.Errorf("'%s' is written without quotes, so it can't hold the delimiter, the quote or a line break", nullOption)
	}
	return &output.CSV{
		Delimiter: syntax.Delimiter, Quote: syntax.Quote, Null: options[nullOption],
		DecimalComma: options[decimalOption] == ",", KeepFormulas: strings.EqualFold(options[formulasOption], "false"),
	}, nil
}
