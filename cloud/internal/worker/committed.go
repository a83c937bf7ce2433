package worker

import (
	"context"
	"errors"
	"strings"

	"github.com/blinklist/blinklist/cloud/internal/commits"
	"github.com/blinklist/blinklist/cloud/internal/outflow"
)

// CommittedSinks returns the queues of a commit, with no plans. It reads little, as each layer has them all before any view.
func CommittedSinks(ctx context.Context, commit *commits.Store) (queues []*outflow.Queue, err error) {
	errPast := errors.New("past the sinks")
	err = commit.Load(ctx, func(key string, value []byte) error {
		switch {
		case strings.HasPrefix(key, "view/"):
			return errPast
		case strings.HasPrefix(key, sinkPrefix):
			queues = append(queues, &outflow.Queue{})
			return queues[len(queues)-1].Load(value)
		}
		return nil
	})
	if errors.Is(err, errPast) {
		err = nil
	}
	return queues, err
}
