// Package infer writes a first job from a sample of a broker's messages or of files. It tries types
// and options on the decoders that will read them, so that it can't promise what they refuse.
package infer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/local"
)

// Request says what to look at.
type Request struct {
	Offered connectors.Set
	// Source is a broker's URL, or a path.
	Source  string
	Filters []string
	// Options are set on every table, and are not inferred.
	Options connectors.Options
	// Samples is how many messages or records to look at, or 0 for the most that is allowed.
	Samples int
	// Listen is how long to wait for messages.
	Listen time.Duration
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
	// Note tells the user something that is no part of the job.
	Note func(text string)
}

// Job returns the text of a job that has been checked.
func Job(ctx context.Context, r Request) (string, error) {
	find := r.fromFiles
	if strings.Contains(r.Source, "://") && !strings.HasPrefix(r.Source, "file://") {
		find = r.fromBroker
	} else if len(r.Filters) > 0 {
		return "", errors.New("files take one path: put a pattern in quotes, as in 'data/*.csv'; a broker's URL starts with mqtt://")
	}
	tables, err := find(ctx)
	if err != nil {
		return "", err
	}
	job := write(tables)
	if _, err := local.Check(r.Offered, "inferred.sql", job); err != nil {
		return "", fmt.Errorf("the job for this data is not valid: %w", err)
	}
	return job, nil
}

func (r Request) samples(most int) int {
	if r.Samples <= 0 {
		return most
	}
	return min(r.Samples, most)
}

func (r Request) format(name string) (codec.Format, bool) {
	return codec.Find(r.Offered.Formats, name)
}
