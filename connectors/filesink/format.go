package filesink

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/csv"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

// format makes a file's bytes. Several goroutines may use it.
type format struct {
	extension string
	encode    func([]*connectors.Row) ([]byte, error)
}

// checkFormat refuses an option that the table's format would ignore.
func checkFormat(config connectors.Config) error {
	switch options, name := config.Options, config.Options["format"]; {
	case options[headerOption] != "" && name != "csv":
		return fmt.Errorf("'%s' applies only to the format 'csv'; remove it", headerOption)
	case options[codecOption] != "" && name != "parquet":
		return fmt.Errorf("'%s' applies only to the format 'parquet'; set '%s' = 'gzip'", codecOption, gzipOption)
	case options[gzipOption] != "" && name == "parquet":
		return fmt.Errorf("a Parquet file is compressed inside; set '%s' in place of '%s'", codecOption, gzipOption)
	case name == "parquet":
		_, err := groupOf(config.Columns)
		return err
	}
	return nil
}

func newFormat(config connectors.Config) (f format, err error) {
	options := config.Options
	if options["format"] == "parquet" {
		return newParquet(config)
	}
	var header []byte
	if f.extension = ".jsonl"; options["format"] == "csv" {
		if f.extension = ".csv"; !strings.EqualFold(options[headerOption], "false") {
			header, err = csvHeader(config)
		}
	}
	f.encode = func(rows []*connectors.Row) ([]byte, error) { return lines(header, rows), nil }
	if strings.EqualFold(options[gzipOption], "gzip") {
		f.extension += ".gz"
		f.encode = func(rows []*connectors.Row) ([]byte, error) { return gzipped(lines(header, rows)) }
	}
	return f, err
}

// csvHeader spells the columns' names as a row of text.
func csvHeader(config connectors.Config) ([]byte, error) {
	fields := make([]column.Field, len(config.Columns))
	for i := range fields {
		fields[i].Type.Kind = column.String
	}
	encoder, err := codec.Of(csv.Format()).NewEncoder(fields, config.Options)
	if err != nil {
		return nil, err
	}
	names := column.NewBatch(fields)
	for i, c := range config.Columns {
		names.Columns[i].AppendString(c.Name)
	}
	return append(encoder.Append(nil, names, 0), '\n'), nil
}

func lines(header []byte, rows []*connectors.Row) []byte {
	size := len(header)
	for _, row := range rows {
		size += len(row.Payload) + 1
	}
	text := append(make([]byte, 0, size), header...)
	for _, row := range rows {
		text = append(append(text, row.Payload...), '\n')
	}
	return text
}

func gzipped(text []byte) ([]byte, error) {
	var file bytes.Buffer
	packer := gzip.NewWriter(&file)
	if _, err := packer.Write(text); err != nil {
		return nil, err
	}
	err := packer.Close()
	return file.Bytes(), err
}
