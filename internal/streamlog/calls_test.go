package streamlog

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/blinklist/blinklist/internal/wake"
)

func serve(t *testing.T, log Log, answer Answerer) (stop func()) {
	stop, err := log.Serve("node", answer)
	must(t, err)
	t.Cleanup(stop)
	return stop
}

// hang starts a call whose answer waits for its context to end, and returns once that answer runs.
func hang(ctx context.Context, t *testing.T, caller, callee Log) (stop func(), ended <-chan struct{}, result <-chan error) {
	started, over, returned := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	stop = serve(t, callee, func(ctx context.Context, _ []byte) []byte {
		close(started)
		<-ctx.Done()
		close(over)
		return []byte("cut short")
	})
	go func() {
		_, err := caller.Call(ctx, "node", nil)
		returned <- err
	}()
	<-started
	return stop, over, returned
}

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func TestCallsCarryAnswersOfAnySize(t *testing.T) {
	all := make([]byte, 10*answerPieceBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(all)
	eachLog(t, func(t *testing.T, log Log) {
		serve(t, log, func(_ context.Context, request []byte) []byte { return all[:min(len(all), len(request)*64)] })
		for _, size := range []int{0, 1, answerPieceBytes / 64, answerPieceBytes/64 + 1, MaxRequestBytes} {
			answer, err := log.Call(t.Context(), "node", all[:size])
			if err != nil || !bytes.Equal(answer, all[:min(len(all), size*64)]) {
				t.Fatalf("a request of %d bytes got %d: %v", size, len(answer), err)
			}
		}
		_, err := log.Call(t.Context(), "node", all[:MaxRequestBytes+1])
		wantError(t, err, "may have 1024000 bytes")
	})
}

func TestAnAnswerEndsWhenItsCallerGivesUp(t *testing.T) {
	eachLog(t, func(t *testing.T, log Log) {
		ctx, cancel := context.WithCancel(t.Context())
		_, ended, result := hang(ctx, t, log, log)
		cancel()
		wantIs(t, <-result, context.Canceled)
		<-ended
	})
}

func TestStopEndsAnswersAndTakesNoMore(t *testing.T) {
	t.Parallel()
	eachLog(t, func(t *testing.T, log Log) {
		stop, ended, result := hang(t.Context(), t, log, log)
		stop()
		select {
		case <-ended:
		default:
			t.Fatal("stop did not wait for the answer")
		}
		wantIs(t, <-result, ErrNoAnswer)
		_, err := log.Call(t.Context(), "node", nil)
		wantIs(t, err, ErrNoAnswer)
	})
}

func TestARepeatedStepStartsNoSecondAnswer(t *testing.T) {
	j := connect(t, lone(t))
	var answers atomic.Int64
	count := func(context.Context, []byte) []byte { return []byte{byte(answers.Add(1))} }
	stop := serve(t, j, count)
	opened, err := j.callStep(t.Context(), callMessage("node", stepOpen, ""))
	must(t, err)
	start := callMessage("node", stepStart, string(opened.Data))
	start.Header.Set(offsetHeader, "0")
	for range 2 {
		_, err = j.callStep(t.Context(), start)
		must(t, err)
	}
	stop()
	serve(t, j, count)
	_, err = j.callStep(t.Context(), start)
	wantIs(t, err, ErrNoAnswer)
	must(t, expect("answers", answers.Load(), 1, nil))
}

func TestCallsTellSlowFromGone(t *testing.T) {
	if testing.Short() {
		t.Skip("silence takes seconds to notice")
	}
	t.Parallel()
	pair := func(t *testing.T) (caller, callee *JetStream) {
		remote := lone(t)
		return connect(t, remote), connect(t, remote)
	}
	together(t, map[string]func(*testing.T){
		"a long answer": func(t *testing.T) {
			caller, callee := pair(t)
			serve(t, callee, func(ctx context.Context, request []byte) []byte {
				wake.After(ctx, ticketLife+time.Second)
				return request
			})
			answer, err := caller.Call(t.Context(), "node", []byte("late"))
			must(t, expect("the answer", string(answer), "late", err))
		},
		"the caller dies": func(t *testing.T) {
			caller, callee := pair(t)
			_, ended, result := hang(t.Context(), t, caller, callee)
			caller.Close()
			wantIs(t, <-result, ErrNoAnswer)
			<-ended
		},
		"the callee dies": func(t *testing.T) {
			caller, callee := pair(t)
			_, _, result := hang(t.Context(), t, caller, callee)
			callee.Close()
			wantIs(t, <-result, ErrNoAnswer)
		},
		"the callee is paused": func(t *testing.T) {
			caller, callee := pair(t)
			_, _, result := hang(t.Context(), t, caller, callee)
			_, err := caller.conn.Subscribe(callPrefix+"node", func(*nats.Msg) {}) // to a server, it still listens
			must(t, errors.Join(err, caller.conn.Flush()))
			callee.Close()
			wantError(t, <-result, "was silent")
		},
	})
}
