// Package filesink writes rolling files to a folder or to S3. It is apart from the filesystem package, which
// gateways link. docs/file-sinks.md describes its files and options.
package filesink

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/connectors/internal/template"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/spelling"
)

const (
	pathOption     = "path"
	intervalOption = "sink.rolling-policy.rollover-interval"
	sizeOption     = "sink.rolling-policy.file-size"
	foldersOption  = "sink.max-folders"
	headerOption   = "sink.header"
	gzipOption     = "sink.compression"
	codecOption    = "parquet.compression"

	defaultInterval, defaultSize, defaultFolders = "5 min", "16MiB", "10000"
	// A write's rows are in memory, at several times this size.
	maxSize = 128 << 20
)

// Spec returns the side of the 'filesystem' connector that writes.
func Spec() *connectors.SinkSpec {
	return &connectors.SinkSpec{
		Options: knownOptions(), Formats: []string{"json", "csv", "parquet"}, Appends: true, Guarantee: guarantee, New: newSink,
	}
}

func knownOptions() []connectors.Option {
	return append(bucketOptions(),
		connectors.Option{Name: pathOption, Required: true, Check: func(value string) error {
			_, _, err := splitPath(value)
			return err
		}},
		connectors.Option{Name: intervalOption, Check: checkInterval},
		connectors.Option{Name: "sink.rolling-policy.check-interval", Check: checkInterval}, // a timer needs none
		connectors.Option{Name: sizeOption, Check: func(value string) error {
			if size, err := spelling.Size(value); err != nil || size > maxSize {
				return errors.New("expected a size such as '16MiB', up to 128MiB, as a file's rows are gathered in memory")
			}
			return nil
		}},
		connectors.Option{Name: foldersOption, Check: func(value string) error {
			if n, err := strconv.Atoi(value); err != nil || n < 1 {
				return errors.New("expected a number of folders, such as '50000'")
			}
			return nil
		}},
		connectors.Option{Name: headerOption, Check: scalar.OneOf("true", "false")},
		connectors.Option{Name: gzipOption, Check: scalar.OneOf("none", "gzip")},
		connectors.Option{Name: codecOption, Check: scalar.OneOf(slices.Sorted(maps.Keys(codecs))...)},
	)
}

func checkInterval(value string) error {
	if _, ok := plan.ParseDuration(value); !ok {
		return errors.New("expected a duration such as '30 s' or '10 min'")
	}
	return nil
}

func guarantee(config connectors.Config) (_ string, err error) {
	options := config.Options
	if strings.Contains(options[pathOption], "${") {
		_, err = template.Parse(options[pathOption], config.Columns)
	} else {
		_, err = newLayout(config)
	}
	if err == nil {
		err = checkFormat(config)
	}
	return "exactly once, in whole files; a row waits up to " + cmp.Or(options[intervalOption], defaultInterval) + " for its file", err
}

func newSink(config connectors.Config) (connectors.Sink, error) {
	options := config.Options
	if err := cmp.Or(scalar.Check(knownOptions(), options), checkFormat(config)); err != nil {
		return nil, err
	}
	s := &sink{written: map[string]bool{}}
	s.wait, _ = plan.ParseDuration(cmp.Or(options[intervalOption], defaultInterval))
	s.maxFolders, _ = strconv.Atoi(cmp.Or(options[foldersOption], defaultFolders))
	size, _ := spelling.Size(cmp.Or(options[sizeOption], defaultSize))
	s.bytes = int(size)
	var err error
	if s.layout, err = newLayout(config); err != nil {
		return nil, err
	}
	if s.format, err = newFormat(config); err != nil {
		return nil, err
	}
	if s.store = (&directory{base: s.layout.base}); s.layout.bucket != "" {
		s.store, err = newBucket(s.layout.bucket, config)
	}
	return s, err
}
