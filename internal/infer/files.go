package infer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/filesystem"
)

const (
	maxRecords     = 1_000_000
	maxRecordBytes = 256 << 20
	// firstRecords show the format and its layout.
	firstRecords = 100
)

var errEnough = errors.New("enough")

func (r Request) fromFiles(ctx context.Context) ([]*table, error) {
	f := &feed{options: connectors.Options{"connector": "filesystem", "path": r.Source}}
	maps.Copy(f.options, r.Options)
	var err error
	if f.first, err = firstLines(ctx, r.Source); err != nil {
		return nil, err
	}
	if len(f.first) == 0 {
		return nil, fmt.Errorf("%s has no records", r.Source)
	}
	f.read = func(ctx context.Context, options connectors.Options, columns []field, each func([]byte, bool)) error {
		file, size := "", 0
		f.records = 0
		err := filesystem.Read(ctx, options, func(b *filesystem.Batch) error {
			for _, record := range b.Records {
				if f.partial = f.records == r.samples(maxRecords) || size > maxRecordBytes; f.partial {
					return errEnough
				}
				each(record.Payload, b.File != file)
				file, size, f.records = b.File, size+len(record.Payload), f.records+1
			}
			return nil
		}, columns...)
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	}
	t, err := r.tableOf(ctx, r.formatOfFile(f.first), f)
	if err != nil {
		return nil, err
	}
	if t.about = "From all the records."; f.partial {
		t.about = fmt.Sprintf("From the first %d record(s); later ones may not fit.", f.records)
	}
	t.name, _, _ = strings.Cut(filepath.Base(r.Source), ".")
	if strings.ContainsAny(t.name, "*?[") {
		t.name = filepath.Base(filepath.Dir(r.Source))
	}
	return []*table{t}, nil
}

// firstLines returns the start of the first file that has any.
func firstLines(ctx context.Context, path string) (lines [][]byte, err error) {
	file := ""
	err = filesystem.Read(ctx, connectors.Options{"path": path}, func(b *filesystem.Batch) error {
		for i, record := range b.Records {
			if file != "" && b.File != file || b.Lines[i] > firstRecords {
				return errEnough
			}
			file, lines = b.File, append(slices.Concat(lines, make([][]byte, b.Lines[i]-1-len(lines))), bytes.Clone(record.Payload))
		}
		return nil
	})
	if len(lines) > 0 || errors.Is(err, errEnough) { // a failure further on shows again when all is read
		return lines, nil
	}
	// JSON on one line may be too long to read as a line.
	if asJSON := filesystem.Read(ctx, connectors.Options{"path": path, "format": "json"}, func(b *filesystem.Batch) error {
		lines = [][]byte{bytes.Clone(b.Records[0].Payload)}
		return errEnough
	}); errors.Is(asJSON, errEnough) {
		return lines, nil
	}
	return nil, err
}
