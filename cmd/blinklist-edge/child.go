package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/upgrade"
)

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
