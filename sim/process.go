package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/blinklist/blinklist/sim/internal/report"
)

const (
	// hangTimeout is the real time after which a run that has come to no new sample counts as hung.
	hangTimeout = 5 * time.Minute
	// maxTraceBytes of what a failed worker printed are kept, and the first traceLines are shown.
	maxTraceBytes = 4 << 20
	traceLines    = 30
)

// carryOut starts a worker and waits for its result.
func (o order) carryOut(ctx context.Context, worker []string, progress func(float64)) (*report.Result, error) {
	var err error
	if o.Dir, err = os.MkdirTemp("", "blinklist-sim-"); err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(o.Dir) }()
	input, _ := json.Marshal(o) // strings and numbers only
	var trace head
	command := exec.CommandContext(ctx, worker[0], worker[1:]...)
	command.Stdin, command.Stderr = bytes.NewReader(input), &trace
	lines, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting a worker: %w", err)
	}
	began := time.Now()
	var hung atomic.Bool
	watchdog := time.AfterFunc(hangTimeout, func() {
		hung.Store(true)
		_ = command.Process.Signal(syscall.SIGQUIT) // it prints its goroutines and ends
	})
	defer watchdog.Stop()
	var last news
	for decoder := json.NewDecoder(lines); decoder.Decode(&last) == nil; watchdog.Reset(hangTimeout) {
		progress(last.Share)
	}
	_, _ = io.Copy(io.Discard, lines)
	exit := command.Wait()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case last.Error != "":
		return nil, errors.New(last.Error)
	case last.Result == nil && trace.Len() == 0:
		return nil, fmt.Errorf("the run of seed %d was ended from outside (%w); it may have run out of memory", o.Seed, exit)
	case last.Result == nil:
		last.Result = o.failure(hung.Load(), trace.String())
	}
	last.Result.Elapsed = time.Since(began).Round(time.Millisecond).Seconds()
	return last.Result, nil
}

// failure is the result of a run that panicked or hung.
func (o order) failure(hung bool, trace string) *report.Result {
	detail := "the code under test panicked:\n"
	if hung {
		detail = fmt.Sprintf("simulated time stood still for %s:\n", hangTimeout)
	}
	lines := strings.SplitAfterN(trace, "\n", traceLines+1)
	detail += strings.Join(lines[:min(len(lines), traceLines)], "")
	if file, err := os.CreateTemp("", "blinklist-sim-*.trace"); err == nil {
		if _, err = file.WriteString(trace); errors.Join(err, file.Close()) == nil {
			detail += "The rest is in " + file.Name()
		}
	}
	return &report.Result{
		Version: report.Version, Scenario: strings.TrimSuffix(filepath.Base(o.Path), filepath.Ext(o.Path)), Seed: o.Seed,
		Breaches: []report.Breach{{Guarantee: report.KeepsRunning, Detail: detail}},
		Notes:    []string{}, Views: []report.View{}, Gateways: []report.Gateway{}, Faults: []report.Fault{},
	}
}

// head keeps the start of what is written to it.
type head struct{ strings.Builder }

func (h *head) Write(data []byte) (int, error) {
	_, _ = h.Builder.Write(data[:min(len(data), maxTraceBytes-h.Len())]) // it never fails
	return len(data), nil
}
