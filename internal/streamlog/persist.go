package streamlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// patience is how long an operation may take in all. An election takes 4 to 9 s, and may need a second round.
	patience = 30 * time.Second
	// retryPause follows an attempt that has failed.
	retryPause = 200 * time.Millisecond
	// isolation is how long nothing may get done before our own server is suspected of being cut off from the others.
	isolation = 10 * time.Second
)

// pace is how long an attempt may be silent before another starts, and how long they may all take.
type pace struct{ silence, limit time.Duration }

var (
	quickly = pace{time.Second, patience}
	// slowly is for what makes a server work.
	slowly = pace{2 * time.Second, patience}
)

var errSilent = errors.New("no server has answered")

// finalError is one that another attempt would not mend.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

func isFinal(err error) bool {
	_, marked := errors.AsType[finalError](err)
	return marked || errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrBadSubject)
}

// persist makes attempts until one succeeds or fails for good. A silent attempt is not given up when
// the next starts, as its server may be only slow: so attempts overlap, and must be safe to repeat.
func persist[T any](ctx context.Context, j *JetStream, pace pace, attempt func(context.Context) (T, error)) (none T, _ error) {
	attempts, cancel := context.WithTimeout(ctx, pace.limit)
	defer cancel()
	if !j.Shared() {
		return attempt(attempts) // nothing is lost on the way, and no other server takes over
	}
	type outcome struct {
		value T
		err   error
	}
	outcomes, next, started, cause := make(chan outcome), time.NewTimer(0), time.Now(), errSilent
	defer next.Stop()
	for attempts.Err() == nil {
		select {
		case <-attempts.Done():
		case <-next.C:
			j.moveIfStuck(started)
			next.Reset(pace.silence)
			go func() {
				value, err := attempt(attempts)
				select {
				case outcomes <- outcome{value, err}:
				case <-attempts.Done():
				}
			}()
		case o := <-outcomes:
			if o.err == nil || isFinal(o.err) {
				return o.value, o.err
			}
			if attempts.Err() == nil {
				cause = o.err
			}
			next.Reset(retryPause)
		}
	}
	if ctx.Err() != nil {
		return none, fmt.Errorf("%w: %w", ctx.Err(), j.explain(cause))
	}
	return none, fmt.Errorf("gave up after %v: %w", pace.limit, j.explain(cause))
}

// moveIfStuck tries another server. One that is cut off from its cluster still answers pings.
func (j *JetStream) moveIfStuck(since time.Time) {
	now, moved := time.Now(), j.moved.Load()
	if now.Sub(since) < isolation || moved != nil && now.Sub(*moved) < isolation {
		return
	}
	if j.conn.ConnectedClusterName() != "" && j.moved.CompareAndSwap(moved, &now) {
		_ = j.conn.ForceReconnect() // it fails only once the connection is closed
	}
}

// explain adds the way out.
func (j *JetStream) explain(err error) error {
	switch last := j.conn.LastError(); {
	case !j.conn.IsConnected() && last != nil:
		return fmt.Errorf("no NATS server is connected: %w", adviseOnConnecting(last))
	case !j.conn.IsConnected():
		return fmt.Errorf("no NATS server is connected: %w", adviseOnConnecting(nats.ErrNoServers))
	case errors.Is(err, errSilent) && errors.Is(last, nats.ErrPermissionViolation):
		return fmt.Errorf("%w, and the last complaint was %w; grant the NATS user the subjects that docs/jetstream.md lists", err, last)
	case refused(err, server.JSClusterNoPeersErrF):
		return fmt.Errorf("%w; three replicas need three JetStream servers with room in the cluster", err)
	case refused(err, server.JSNotEnabledErr, server.JSNotEnabledForAccountErr):
		return errNoJetStream
	case refused(err, server.JSClusterNotAvailErr), errors.Is(err, errSilent), errors.Is(err, errNoLeader), errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("%w; check that most of the NATS servers run and reach one another", err)
	}
	return err
}
