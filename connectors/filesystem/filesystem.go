// Package filesystem reads the records of local JSON Lines and CSV files, for `blinklist run` and for lookups.
package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/dialect"
)

// Connector returns the 'filesystem' connector. Files end, so they are no Source: Read reads them.
func Connector() connectors.Connector {
	options := []connectors.Option{{Name: "path", Required: true, Check: func(value string) error {
		_, err := localPath(value)
		return err
	}}}
	return connectors.Connector{Name: "filesystem", Source: &connectors.SourceSpec{Options: options}, Lookup: &connectors.Lookup{Options: options, NewFetcher: newFetcher}}
}

// Read passes on the records of the file that 'path' names, or of the files below that folder, in
// the order of their names. A batch is valid until each returns. An error from each ends the
// reading and is returned as it is.
func Read(ctx context.Context, options connectors.Options, each func(*Batch) error) error {
	path, err := localPath(options["path"])
	if err != nil {
		return fmt.Errorf("'path': %w", err)
	}
	var csv *dialect.Dialect
	if options["format"] == "csv" {
		d, err := dialect.New(options)
		if err != nil {
			return err
		}
		csv = &d
	}
	files, err := listFiles(path)
	if err != nil {
		return err
	}
	var batch Batch
	for _, file := range files {
		batch.File, batch.topic = file, []byte(file)
		if err := readFile(ctx, &batch, csv, each); err != nil {
			return err
		}
	}
	return nil
}

func localPath(value string) (string, error) {
	if value == "" {
		return "", errors.New("expected the path of a file or folder")
	}
	path, isURL := strings.CutPrefix(value, "file://")
	if !isURL {
		if strings.Contains(value, "://") {
			return "", errors.New("only local files are read: expected a path or a file:// URL")
		}
		return value, nil
	}
	if strings.HasPrefix(path, "localhost/") {
		path = strings.TrimPrefix(path, "localhost")
	}
	if unescaped, err := url.PathUnescape(path); err == nil {
		path = unescaped
	}
	return path, nil
}

func listFiles(path string) ([]string, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(path, "*?"):
		return nil, fmt.Errorf("%s: %w; patterns are not expanded, so set 'path' to the folder", path, fs.ErrNotExist)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w; set 'path' to a file or folder, absolute or from the working directory", path, fs.ErrNotExist)
	case err != nil:
		return nil, err
	case !info.IsDir():
		return []string{path}, nil
	}
	files, err := appendFolder(nil, path)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("the folder %s has no files to read; set 'path' to where the data is", path)
	}
	return files, err
}

func appendFolder(files []string, folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		switch path := filepath.Join(folder, entry.Name()); {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir():
			if files, err = appendFolder(files, path); err != nil {
				return nil, err
			}
		default:
			files = append(files, path)
		}
	}
	return files, nil
}

func readFile(ctx context.Context, b *Batch, csv *dialect.Dialect, each func(*Batch) error) error {
	file, err := os.Open(b.File)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // nothing was written
	text, err := openText(file)
	if err != nil {
		return fmt.Errorf("%s: %w", b.File, err)
	}
	records := splitter{text: text, csv: csv}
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
