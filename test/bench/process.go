//go:build linux

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const mebibyte = 1 << 20

type process struct {
	name    string
	command *exec.Cmd
	// stdout and stderr name files, as a pipe would make the process wait for its reader.
	stdout, stderr string
	exited         chan struct{}
	// lifetime is set once it has exited.
	lifetime time.Duration
	// mayEnd says that its end is no accident.
	mayEnd bool
}

func (t *trial) start(env []string, program string, args ...string) (*process, error) {
	return t.startReading(nil, env, program, args...)
}

func (t *trial) startReading(stdin io.Reader, env []string, program string, args ...string) (*process, error) {
	p := &process{name: filepath.Base(program), command: exec.Command(program, args...), exited: make(chan struct{})}
	stem := filepath.Join(t.dir, fmt.Sprint(p.name, "-", len(t.processes)))
	p.stdout, p.stderr = stem+".out", stem+".log"
	stdout, err := os.Create(p.stdout)
	if err != nil {
		return nil, err
	}
	defer func() { _ = stdout.Close() }()
	stderr, err := os.Create(p.stderr)
	if err != nil {
		return nil, err
	}
	defer func() { _ = stderr.Close() }()

	// Every flag can come from the environment, and the user's own would change what is measured.
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "BLINKLIST_") })
	p.command.Dir, p.command.Env, p.command.Stdout, p.command.Stderr = t.dir, append(inherited, env...), stdout, stderr
	p.command.Stdin = stdin
	p.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL, Credential: t.owner}
	began := time.Now()
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.command.Wait()
		p.lifetime = time.Since(began)
		close(p.exited)
	}()
	t.processes = append(t.processes, p)
	return p, nil
}

// finish runs a program to its end. It gives the process even if that end is a failure.
func (t *trial) finish(env []string, program string, args ...string) (*process, error) {
	p, err := t.start(env, program, args...)
	if err != nil {
		return nil, err
	}
	p.mayEnd = true
	select {
	case <-p.exited:
	case <-t.ctx.Done():
		return nil, t.ctx.Err()
	case <-time.After(15 * patience):
		return nil, fmt.Errorf("%s did not end", p.name)
	}
	if state := p.command.ProcessState; !state.Success() {
		return p, fmt.Errorf("%s ended with %v", p.name, state)
	}
	return p, nil
}

func (p *process) pid() int { return p.command.Process.Pid }

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) died() bool { return !p.mayEnd && !p.running() }

// kill is kill -9, for the process and any children.
func (p *process) kill() {
	if p.mayEnd = true; p.running() {
		_ = syscall.Kill(-p.pid(), syscall.SIGKILL)
	}
	<-p.exited
}

// cpu is the user and system time so far. Once the process has ended, it includes its children's.
func (p *process) cpu() time.Duration {
	// This is clock_getcpuclockid(3). /proc counts in ticks of 10 ms, too coarse for short runs.
	var used unix.Timespec
	if p.running() && unix.ClockGettime(int32(^p.pid()<<3|2), &used) == nil {
		return time.Duration(used.Nano())
	}
	<-p.exited
	return p.command.ProcessState.UserTime() + p.command.ProcessState.SystemTime()
}

// writtenBytes counts the pages that the process has dirtied, without the file system's own journal.
func (p *process) writtenBytes() (float64, error) {
	proc, err := procfs.NewProc(p.pid())
	if err != nil {
		return 0, err
	}
	counts, err := proc.IO()
	return float64(counts.WriteBytes), err
}

// anonymousMiB leaves out mapped files, which the kernel can drop. It is 0 once the process has ended.
func (p *process) anonymousMiB() float64 {
	proc, err := procfs.NewProc(p.pid())
	if err != nil {
		return 0
	}
	status, _ := proc.NewStatus()
	return float64(status.RssAnon) / mebibyte
}

// watchMemory samples anonymous memory, of which the kernel keeps no peak.
func (p *process) watchMemory() (peakMiB func() float64) {
	stop, result := make(chan struct{}), make(chan float64, 1)
	go func() {
		peak := 0.0
		defer func() { result <- peak }()
		for tick := time.Tick(50 * time.Millisecond); ; {
			peak = max(peak, p.anonymousMiB())
			select {
			case <-tick:
			case <-stop:
				return
			case <-p.exited:
				return
			}
		}
	}()
	return func() float64 {
		close(stop)
		return <-result
	}
}
