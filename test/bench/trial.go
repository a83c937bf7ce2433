//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// patience only ends a wait that would otherwise hang.
const patience = time.Minute

// A trial is one run of one contender, with a folder and processes of its own.
type trial struct {
	*bench
	who       contender
	rows      []*row
	ctx       context.Context
	cancel    context.CancelFunc
	dir       string
	processes []*process
	// owner is the user of its processes, unless nil.
	owner *syscall.Credential
}

func (t *trial) close() {
	t.cancel()
	for _, p := range slices.Backward(t.processes) {
		p.kill()
	}
	_ = os.RemoveAll(t.dir)
}

// own closes a socket when the trial ends or is interrupted, which also frees whoever waits on it.
func (t *trial) own(socket io.Closer) { context.AfterFunc(t.ctx, func() { _ = socket.Close() }) }

func (t *trial) record(r *row, value float64) {
	log.Printf("%s: %s: %s", t.who, r.title, number(value))
	t.add(r, t.who, value)
}

// judge takes the outcome of a check. A wrong result still has its figure shown.
func (t *trial) judge(err error) {
	if err != nil {
		t.fault("wrong result", err)
	}
}

func (t *trial) fault(kind string, err error) {
	err = fmt.Errorf("%s, %q: %s: %w", t.who, t.rows[0].title, kind, err)
	log.Print(err)
	t.remark(t.who, t.rows, kind)
	t.explain(t.who, err)
}

// write puts files, given by name, in the trial's folder, which is its processes' working folder.
func (t *trial) write(files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(t.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) sleep(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-t.ctx.Done():
		return t.ctx.Err()
	}
}

// await asks until there is no error, and gives up early if a process has died.
func (t *trial) await(every, limit time.Duration, ask func() error) error {
	for deadline := time.Now().Add(limit); ; {
		err := ask()
		if err == nil {
			return nil
		}
		for _, p := range t.processes {
			if p.died() {
				return fmt.Errorf("%s ended with %v: %w", p.name, p.command.ProcessState, err)
			}
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", limit, err)
		}
		if err := t.sleep(every); err != nil {
			return err
		}
	}
}

func (t *trial) logTails() string {
	var tails strings.Builder
	for _, p := range t.processes {
		text, _ := os.ReadFile(p.stderr)
		fmt.Fprintf(&tails, "\n--- %s\n%s", p.name, text[max(0, len(text)-1500):])
	}
	return tails.String()
}

// client ignores any proxy of the environment.
var client = &http.Client{Transport: &http.Transport{}, Timeout: patience}

// call makes a GET, or a POST if there is a body.
func (t *trial) call(address, path, token string, body []byte) ([]byte, error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.ctx, method, "http://"+address+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, bytes.TrimSpace(answer))
	}
	return answer, err
}

func (t *trial) awaitOK(address, path string) error {
	return t.await(2*time.Millisecond, patience, func() error {
		_, err := t.call(address, path, "", nil)
		return err
	})
}

var (
	portOffset = rand.Uint32N(portCount)
	portsTaken atomic.Uint32
)

// The ports lie below those that the kernel hands out, so no connection takes one before its server starts.
const firstPort, portCount = 20_000, 12_000

// freeAddress returns a loopback address that is free for both TCP and UDP.
func freeAddress() (address string) {
	for range portCount {
		address = fmt.Sprint("127.0.0.1:", firstPort+(portOffset+portsTaken.Add(1))%portCount)
		if tcp, err := net.Listen("tcp", address); err == nil {
			udp, err := net.ListenPacket("udp", address)
			if _ = tcp.Close(); err == nil {
				_ = udp.Close()
				break
			}
		}
	}
	return address // if none is free, its server will say so
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
