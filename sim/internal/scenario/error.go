package scenario

import (
	"errors"
	"fmt"

	"github.com/blinklist/blinklist/internal/sql"
)

// Error returns a mistake at a line of the scenario's file, or in all of it if line is zero.
func (s *Scenario) Error(line int, message, hint string) error {
	return mistake(s.Path, line, message, hint)
}

func mistake(file string, line int, message, hint string) error {
	if line > 0 {
		file = fmt.Sprintf("%s:%d", file, line)
	}
	return fmt.Errorf("%s: %s\nhint: %s", file, message, hint)
}

// inlineJob says where a job's text lies in the scenario. It is zero for a job with a file of its own.
type inlineJob struct {
	// path is the scenario's, and line that of the key's value.
	path string
	line int
	// literal says that the text follows it line for line, after indent spaces.
	literal bool
	indent  int
}

// JobError makes a mistake in a job that is written out in the scenario cite the scenario's line.
// It returns any other error as it is.
func (s Script) JobError(err error) error {
	var inJob *sql.Error
	if s.inline.line == 0 || !errors.As(err, &inJob) || inJob.File != s.JobFile {
		return err
	}
	moved := *inJob
	moved.File, moved.Line = s.inline.path, s.inline.line
	if s.inline.literal {
		moved.Line += inJob.Line
		moved.Column += s.inline.indent
	}
	return &moved
}
