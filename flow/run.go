package flow

import (
	"context"
	"io"
	"os"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/local"
)

// Run runs the whole job in this process, as `blinklist run` does: over files to their ends, and over
// other sources until ctx ends. It writes the final SELECT, or else the views, as "table", "csv" or
// "jsonl". Rejects go to standard error.
func (j *Job) Run(ctx context.Context, offered connectors.Set, format string, out io.Writer) error {
	text, err := j.SQL()
	if err != nil {
		return err
	}
	job, lookups, err := local.Compile(offered, j.file(), text)
	if err != nil {
		return err
	}
	return local.Run(ctx, job, lookups, format, "auto", out, os.Stderr)
}

// Check validates the job against the connectors, and tells what runs where, as `blinklist check` does.
func (j *Job) Check(offered connectors.Set) (string, error) {
	text, err := j.SQL()
	if err != nil {
		return "", err
	}
	return local.Check(offered, j.file(), text)
}
