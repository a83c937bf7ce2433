// Package hardware is the storage under a simulated process: it can fail, lose power, and end the
// process at any durable step.
package hardware

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
)

// errDead is all that a killed process gets from its storage.
var errDead = errors.New("the process was killed")

// Life is one run of a process. Goroutines can't be killed, so a dead one is cut off from
// everything, and left to end by itself.
type Life struct {
	steps *Steps
	dead  atomic.Bool

	mutex  sync.Mutex
	severs []func()
}

// NewLife returns a life whose durable operations count as steps.
func NewLife(steps *Steps) *Life { return &Life{steps: steps} }

// Dead reports whether the process was killed.
func (l *Life) Dead() bool { return l.dead.Load() }

// AtDeath adds something that cuts the process off. It must not block.
func (l *Life) AtDeath(sever func()) {
	l.mutex.Lock()
	dead := l.Dead()
	l.severs = append(l.severs, sever)
	l.mutex.Unlock()
	if dead {
		sever()
	}
}

// Kill may be called from any goroutine, the process's own too.
func (l *Life) Kill() {
	l.mutex.Lock()
	l.dead.Store(true)
	severs := l.severs
	l.severs = nil
	l.mutex.Unlock()
	for _, sever := range severs {
		sever()
	}
}

// Write is durably, for a system outside the machine.
func (l *Life) Write(part string, operation func() error) error {
	return l.durably("write", part, operation)
}

// durably runs an operation on a part of the storage, between two steps.
func (l *Life) durably(action, part string, operation func() error) error {
	if !l.survives("before", action, part) {
		return errDead
	}
	if err := operation(); l.survives("after", action, part) {
		return err
	}
	return errDead
}

func (l *Life) survives(when, action, part string) bool {
	if !l.Dead() {
		for _, trap := range l.steps.take(part) {
			trap.spring(fmt.Sprintf("%s %s in %s", when, action, part))
		}
	}
	return !l.Dead()
}

// Steps counts a machine's durable steps, through all its lives, for the faults that wait for one.
type Steps struct {
	mutex sync.Mutex
	traps []*trap
}

type trap struct {
	part   string
	left   int
	spring func(step string)
}

// Await calls spring at the n-th step from now in a part, or in any if that is "". A part takes in
// those that add a number to its name, as the streams of the cloud's partitions do.
func (s *Steps) Await(n int, part string, spring func(step string)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.traps = append(s.traps, &trap{part, n, spring})
}

// Disarm drops the faults that still wait, and returns how many there were.
func (s *Steps) Disarm() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	waiting := len(s.traps)
	s.traps = nil
	return waiting
}

func (s *Steps) take(part string) (sprung []*trap) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	waiting := s.traps[:0]
	for _, t := range s.traps {
		if t.part == "" || t.part == strings.TrimRight(part, "0123456789") {
			t.left--
		}
		if t.left == 0 {
			sprung = append(sprung, t)
		} else {
			waiting = append(waiting, t)
		}
	}
	s.traps = waiting
	return sprung
}
