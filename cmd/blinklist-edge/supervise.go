package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/internal/upgrade"
)

// A launcher starts releases that are years newer than itself, so these never change. A release gets the launcher's
// arguments, and its Brief in briefVariable. On reportFile it says what it would tell systemd, ready and proven.
const (
	briefVariable = "BLINKLIST_LAUNCHED"
	reportFile    = 3
	ready         = "X_READY=1"
	proven        = "X_PROVEN=1"
	restartStatus = 75
)

const (
	hangTimeout = 2 * time.Minute
	stopTimeout = 30 * time.Second
	// idleTrialTimeout ends a trial in which no messages are taken, as a broker queues only so many.
	idleTrialTimeout = time.Minute
)

// runLaunched is the downloaded release's side.
func (r *runner) runLaunched(ctx context.Context, brief string) error {
	agent := &upgrade.Agent{}
	if err := json.Unmarshal([]byte(brief), &agent.Brief); err != nil {
		return fmt.Errorf("%s is for the program's own use; unset it (%w)", briefVariable, err)
	}
	syscall.CloseOnExec(reportFile)
	err := r.serve(ctx, cli.Supervisor{To: os.NewFile(reportFile, "launcher"), Patience: min(hangTimeout, r.trial)}, agent)
	if errors.Is(err, errRestart) {
		os.Exit(restartStatus)
	}
	return err
}

type endKind int

const (
	// stopped is on purpose.
	stopped endKind = iota
	undecided
	failed
)

// ending is how a release's run has ended.
type ending struct {
	kind    endKind
	reason  string
	onTrial bool
	// worked is from the end of its start to its last sign of life, so the time that it hung is no part of it.
	worked time.Duration
}

// supervise runs a release until it ends, hangs, or is out of time. It feeds systemd's watchdog only while its own is fed.
func (r *runner) supervise(ctx context.Context, systemd cli.Supervisor, choice upgrade.Choice, accept func()) ending {
	runtime.LockOSThread() // the child is killed when the thread that started it ends
	defer runtime.UnlockOSThread()
	slog.Info("starting a downloaded release", "release", choice.Version, "on_trial", choice.OnTrial)
	end := ending{kind: failed, onTrial: choice.OnTrial}
	c, err := startChild(choice)
	if err != nil {
		end.reason = cmp.Or(obstacleIn(r.config.Dir), "it could not be started: "+err.Error())
		return end
	}
	// From here on this process answers for the gateway, whose start may take longer than systemd would wait.
	systemd.Say(cli.Started)
	var feed, trialOver, unready <-chan time.Time
	if systemd.Patience > 0 {
		feed = time.Tick(systemd.Patience / 8)
	}
	var started time.Time
	silence, status := time.NewTimer(startTimeout), ""
	if choice.OnTrial {
		trialOver, unready = time.After(r.trial), time.After(idleTrialTimeout)
	}
	// Once it is told to stop, the verdict stands however it does that.
	var killing <-chan time.Time
	stop := func(kind endKind, reason string, signal syscall.Signal) {
		if killing == nil {
			end.kind, end.reason, killing = kind, reason, time.After(min(stopTimeout, r.trial))
			_ = c.command.Process.Signal(signal) // it fails if it has just ended
		}
	}
	for done := ctx.Done(); ; {
		select {
		case line := <-c.lines:
			switch text, isStatus := strings.CutPrefix(line, cli.Status); {
			case isStatus:
				status = text
				systemd.Say(cli.Status + choice.Version + ": " + text)
			case line == cli.Started || line == cli.Alive:
				if silence.Reset(hangTimeout); started.IsZero() {
					started = time.Now()
				}
				end.worked = time.Since(started)
			case line == ready:
				unready = nil
			case line == proven && end.onTrial && killing == nil:
				accept()
				end.onTrial, trialOver, unready = false, nil, nil
			}
		case <-feed:
			systemd.Say(cli.Alive)
		case <-silence.C:
			stop(failed, "it hung", syscall.SIGQUIT) // which logs where
		case <-unready:
			if status == "" {
				stop(failed, "it hung as it started", syscall.SIGQUIT)
			} else {
				stop(undecided, "it was not ready within a minute ("+status+")", syscall.SIGTERM)
			}
		case <-trialOver:
			stop(undecided, fmt.Sprintf("it had not proven itself within %s (%s)", r.trial, cmp.Or(status, "it never finished starting")), syscall.SIGTERM)
		case <-done:
			done = nil
			stop(stopped, "", syscall.SIGTERM)
		case <-killing:
			_ = c.command.Process.Kill()
		case <-c.exited:
			switch {
			case killing != nil:
			case c.command.ProcessState.ExitCode() != restartStatus || status == "":
				end.reason = fmt.Sprintf("it ended with %s%s", c.command.ProcessState, c.lastWords)
			case end.onTrial:
				end.kind, end.reason = undecided, "the upgrade was called off"
			default:
				end.kind = stopped
			}
			return end
		}
	}
}
