package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/internal/upgrade"
)

// A launcher starts releases that are years newer than itself, so these never change. A release gets the launcher's
// arguments, and its Brief in briefVariable. On reportFile it says what it would tell systemd, and proven.
const (
	briefVariable = "BLINKLIST_LAUNCHED"
	reportFile    = 3
	proven        = "PROVEN=1"
	restartStatus = 75
)

const (
	// startTimeout has room for the longest replay of a journal.
	startTimeout = 15 * time.Minute
	hangTimeout  = 2 * time.Minute
	stopTimeout  = 30 * time.Second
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
}

// child is a downloaded release that runs.
type child struct {
	command *exec.Cmd
	lines   chan string
	// exited is closed once lastWords is final.
	exited    chan struct{}
	lastWords string
}

func startChild(choice upgrade.Choice) (*child, error) {
	if err := os.Chmod(choice.Path, 0o700); err != nil {
		slog.Warn("the release's mode could not be set", "error", err)
	}
	reports, reporting, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = reporting.Close() }()
	brief, _ := json.Marshal(choice.Brief) // strings and numbers only
	c := &child{command: exec.Command(choice.Path, os.Args[1:]...), lines: make(chan string), exited: make(chan struct{})}
	c.command.Env = append(slices.DeleteFunc(os.Environ(), isSystemds), briefVariable+"="+string(brief))
	c.command.Stdout, c.command.Stderr, c.command.ExtraFiles = os.Stdout, c, []*os.File{reporting}
	c.command.SysProcAttr, c.command.WaitDelay = childAttributes(), time.Second
	if err := c.command.Start(); err != nil {
		return nil, errors.Join(err, reports.Close())
	}
	go func() {
		_ = c.command.Wait() // its ProcessState tells
		close(c.exited)
		_ = reports.Close()
	}()
	go c.read(reports)
	return c, nil
}

func isSystemds(variable string) bool {
	return strings.HasPrefix(variable, "NOTIFY_SOCKET=") || strings.HasPrefix(variable, "WATCHDOG_")
}

func (c *child) read(reports io.Reader) {
	for lines := bufio.NewScanner(reports); lines.Scan(); {
		select {
		case c.lines <- lines.Text():
		case <-c.exited:
		}
	}
}

// Write passes the child's log on, and keeps the line that says why it ends.
func (c *child) Write(data []byte) (int, error) {
	for line := range strings.Lines(string(data)) {
		for _, start := range []string{"error: ", "panic: ", "fatal error: "} {
			if strings.HasPrefix(line, start) && c.lastWords == "" {
				c.lastWords = fmt.Sprintf("; %.300s", strings.TrimSpace(line))
			}
		}
	}
	_, _ = os.Stderr.Write(data) // a log that can't be written must not stop the gateway
	return len(data), nil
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
	var feed, trialOver <-chan time.Time
	if systemd.Patience > 0 {
		feed = time.Tick(systemd.Patience / 8)
	}
	if choice.OnTrial {
		trialOver = time.After(r.trial)
	}
	silence, status := time.NewTimer(startTimeout), ""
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
				silence.Reset(hangTimeout)
			case line == proven && end.onTrial && killing == nil:
				accept()
				end.onTrial, trialOver = false, nil
			}
		case <-feed:
			systemd.Say(cli.Alive)
		case <-silence.C:
			stop(failed, "it hung", syscall.SIGQUIT) // which logs where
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
