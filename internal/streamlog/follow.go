package streamlog

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/blinklist/blinklist/internal/wake"
)

const (
	pullRecords, pullBytes = 1000, 4 << 20
	// inboxMessages holds a whole pull with its heartbeats.
	inboxMessages = 2 * pullRecords
	// A pull lasts some heartbeats, and a consumer that misses a few is replaced.
	beatsInPull, beatsMissed = 10, 3
	sharedBeat               = 500 * time.Millisecond
	// embeddedBeat is long, as that server doesn't die alone, and should cost nothing while idle.
	embeddedBeat = time.Minute
	// beatsUnused is how long a server keeps a consumer that nobody pulls from.
	beatsUnused = 20
)

// follower reads through a consumer in one server's memory, and replaces it at the first doubt. The
// position is kept here alone, so nothing is acknowledged or replicated.
type follower struct {
	*natsStream
	each  func(Record) error
	after uint64
	beat  time.Duration
	// heard is when a consumer last proved to work.
	heard time.Time

	consumer string
	inbox    *nats.Subscription
	// delivered counts the records from this consumer. It numbers them, which shows a loss.
	delivered uint64
}

func (s *natsStream) Follow(ctx context.Context, after uint64, each func(Record) error) error {
	f := &follower{natsStream: s, each: each, after: after, beat: embeddedBeat, heard: time.Now()}
	if s.log.Shared() {
		f.beat = sharedBeat
	}
	return f.run(ctx)
}

func (f *follower) run(ctx context.Context) error {
	for {
		err := f.consume(ctx)
		if own, ok := err.(finalError); ok { //nolint:errorlint // Only pass's own wrapping is taken off.
			return own.error
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case isFinal(err):
			return f.failed("following", err)
		case time.Since(f.heard) > patience:
			return f.failed("following", fmt.Errorf("gave up after %v: %w", patience, f.log.explain(err)))
		}
		f.log.moveIfStuck(f.heard)
		wake.After(ctx, retryPause)
	}
}

// consume reads through one new consumer until that fails.
func (f *follower) consume(ctx context.Context) (err error) {
	if f.inbox, err = f.log.conn.SubscribeSync(f.log.conn.NewInbox()); err != nil {
		return err
	}
	f.consumer, f.delivered = rand.Text(), 0
	defer func() {
		// Should these be lost, the server deletes the consumer by itself. It ignores a request that wants no reply.
		_ = f.inbox.Unsubscribe()
		_ = f.log.conn.PublishRequest("$JS.API.CONSUMER.DELETE."+f.name+"."+f.consumer, f.inbox.Subject, nil)
	}()
	for err = f.create(ctx); err == nil; {
		before := f.delivered
		if err = f.pull(ctx); err == nil && f.delivered == before && f.log.Shared() {
			err = f.checkNotBehind(ctx)
		}
	}
	return err
}

// create gives up soon, since the consumer may have been put on a server that is not yet known to be dead.
func (f *follower) create(ctx context.Context) error {
	wait := 2 * f.beat
	if time.Since(f.heard) > isolation {
		wait *= 3 // or the servers are slow
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	_, err := ask[struct{}](ctx, f.log, "CONSUMER.CREATE."+f.name+"."+f.consumer, map[string]any{
		"stream_name": f.name,
		"config": jetstream.ConsumerConfig{
			Name: f.consumer, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: f.after + 1,
			AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: beatsUnused * f.beat,
		},
	})
	return asSilence(err)
}

func asSilence(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return errSilent
	}
	return err
}

// pull asks for a batch, and passes on its records as they come.
func (f *follower) pull(ctx context.Context) error {
	room := max(pullBytes, 2*int(f.log.conn.MaxPayload()))
	request, err := json.Marshal(server.JSApiConsumerGetNextRequest{Batch: pullRecords, MaxBytes: room, Heartbeat: f.beat, Expires: beatsInPull * f.beat})
	if err == nil {
		err = f.log.conn.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+f.name+"."+f.consumer, f.inbox.Subject, request)
	}
	for err == nil && room > 0 { // no status ends a batch that fits exactly
		var message *nats.Msg
		waiting, cancel := context.WithTimeout(ctx, beatsMissed*f.beat)
		message, err = f.inbox.NextMsgWithContext(waiting)
		if cancel(); err != nil {
			return asSilence(err)
		}
		switch status := message.Header.Get("Status"); {
		case status == "":
			room -= message.Size()
			err = f.pass(message)
		case status == "100":
			if message.Header.Get(server.JSLastConsumerSeq) != strconv.FormatUint(f.delivered, 10) {
				return errLost
			}
		case message.Header.Get(server.JSPullRequestPendingMsgs) != "":
			f.heard = time.Now()
			return nil // the batch is full, or its time is up
		default:
			return fmt.Errorf("the consumer has ended: %s", cmp.Or(message.Header.Get("Description"), status))
		}
		if err == nil {
			f.heard = time.Now()
		}
	}
	return err
}

var errLost = errors.New("records were lost on their way")

func (f *follower) pass(message *nats.Msg) error {
	metadata, err := message.Metadata()
	if err != nil {
		return err
	}
	if f.delivered++; metadata.Sequence.Consumer != f.delivered {
		return errLost
	}
	if metadata.Sequence.Stream <= f.after {
		return nil // a replica that was behind has started early
	}
	f.after = metadata.Sequence.Stream
	if err := f.each(Record{f.after, strings.TrimPrefix(message.Subject, f.prefix), message.Data}); err != nil {
		return finalError{err}
	}
	return nil
}

// checkNotBehind tells an idle stream from a consumer on a replica that hears nothing new.
func (f *follower) checkNotBehind(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, f.beat)
	defer cancel()
	if next, err := f.find(ctx, f.next("*", f.after)); err == nil && next.Sequence > 0 {
		return errors.New("the consumer's replica is behind")
	}
	return nil
}
