// Package filesystem reads the records of local files: those that grow as a source, and whole ones for `blinklist run` and
// lookups. docs/files.md and docs/sources.md describe its rules.
package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/dialect"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/lookup/driver"
)

const skipOption = "skip-lines"

// Connector returns the 'filesystem' connector. Only files that are followed are a Source; Read reads those that end.
func Connector() connectors.Connector {
	options := []connectors.Option{{Name: "path", Required: true, Check: func(value string) error {
		_, err := localPath(value)
		return err
	}, Reaches: func(value string) connectors.Resource {
		path, _ := localPath(value)
		return connectors.IsFile(filepath.Clean(path)) // as a follower does
	}}, {Name: skipOption, Check: func(value string) error {
		_, err := parseSkip(value)
		return err
	}}}
	return connectors.Connector{Name: "filesystem", Source: sourceSpec(options), Lookup: driver.Lookup{Options: options, NewFetcher: newFetcher}}
}

// parseSkip returns -1 for an option that isn't set.
func parseSkip(value string) (int, error) {
	if value == "" {
		return -1, nil
	}
	lines, err := strconv.ParseUint(value, 10, 16)
	if err != nil {
		return 0, errors.New("expected a number of lines from 0 to 65535")
	}
	return int(lines), nil
}

// Read passes on the records of the files that 'path' names, in the order of their names. A batch is
// valid until each returns. An error from each ends the reading and is returned as it is.
// Given a table's columns, it finds their header in a CSV file, and leaves out a title above it.
//
// It is for Blinklist's own commands and not for users' programs, and may change in any release.
func Read(ctx context.Context, options connectors.Options, each func(*Batch) error, columns ...column.Field) error {
	path, err := localPath(options["path"])
	if err != nil {
		return fmt.Errorf("'path': %w", err)
	}
	t := table{columns: columns}
	if t.skip, err = parseSkip(options[skipOption]); err != nil {
		return fmt.Errorf("'%s': %w", skipOption, err)
	}
	if options["format"] == "csv" {
		d, err := dialect.New(options)
		if err != nil {
			return err
		}
		t.csv = &d
	}
	t.json = options["format"] == "json"
	files, err := listFiles(path)
	if err != nil {
		return err
	}
	var batch Batch
	for _, file := range files {
		batch.File, batch.topic = file, []byte(file)
		if err := t.readFile(ctx, &batch, each); err != nil {
			return err
		}
	}
	return nil
}

// table is what decides how its files are cut into records.
type table struct {
	columns []column.Field
	csv     *dialect.Dialect
	json    bool
	skip    int
}

func (t table) open(name string, file io.Reader) (*splitter, error) {
	text, marked, err := openText(file)
	if err == nil && marked && t.csv != nil && t.csv.Charset != nil {
		err = errors.New("a byte order mark says that this is Unicode: remove 'csv.charset'")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	start, err := text.Peek(text.Size()) // a failure shows again when these are read for good
	s := &splitter{text: text, opening: opening{through: t.skip}, document: t.json && t.skip <= 0 && isDocument(start, err != nil)}
	if t.csv != nil {
		own := *t.csv
		opening, line, err := readOpening(start, &own, t.columns, t.skip)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, line, err)
		}
		s.csv, s.opening = &own, opening
	}
	return s, nil
}

func (t table) readFile(ctx context.Context, b *Batch, each func(*Batch) error) error {
	file, err := os.Open(b.File)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // nothing was written
	records, err := t.open(b.File, file)
	if err != nil {
		return err
	}
	for more := true; more; {
		if err := ctx.Err(); err != nil {
			return err
		}
		b.reset()
		if more, err = records.fill(b); len(b.Records) > 0 {
			if err := each(b); err != nil {
				return err
			}
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", b.File, records.line, err)
		}
	}
	return nil
}
