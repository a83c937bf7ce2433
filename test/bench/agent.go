//go:build linux

package main

import (
	"errors"
	"time"
)

// An agent is a running contender that takes the workload from a broker.
type agent struct {
	process *process
	broker  *broker
	// finished gives nil once the last result is out. It costs the agent's process nothing.
	finished func(*traffic) error
	check    func(*traffic) error
	// linkBytes counts what has crossed the agent's link so far. It is nil if there is none.
	linkBytes func() (float64, error)
	// holdsBack is how long the agent keeps a result by design, which is not falling behind.
	holdsBack time.Duration
}

type starter func(*trial, workload) (*agent, error)

// usage is what an agent took, from the first message to the last result.
type usage struct {
	cpu, brokerCPU       time.Duration
	peakMiB              float64
	linkBytes, diskBytes float64
	// sent has the time of each message.
	sent []time.Time
}

func (a *agent) used() (u usage, err error) {
	u.cpu, u.brokerCPU = a.process.cpu(), a.broker.cpu()
	if u.diskBytes, err = a.process.writtenBytes(); err == nil && a.linkBytes != nil {
		u.linkBytes, err = a.linkBytes()
	}
	return u, err
}

// drive publishes the load, waits for the agent's result and checks it.
func (t *trial) drive(a *agent, load *traffic) (usage, error) {
	// What follows a start, such as the end of a handshake, is no message's cost.
	if err := t.sleep(300 * time.Millisecond); err != nil {
		return usage{}, err
	}
	before, err := a.used()
	if err != nil {
		return usage{}, err
	}
	peakMiB := a.process.watchMemory()
	sent, err := t.publish(a.broker, &load.script)
	if err != nil {
		return usage{}, err
	}
	err = t.await(100*time.Millisecond, patience+a.holdsBack, func() error { return a.finished(load) })
	if err != nil && (!errors.Is(err, errUnfinished) || a.process.died()) {
		return usage{}, err
	}
	// An agent that falls behind reads larger batches, so its figures are not those of this rate.
	if late := time.Since(sent[0]) - load.length - a.holdsBack; err == nil && late > 2*time.Second+load.length/20 {
		t.remark(t.who, t.rows, "fell behind")
	}
	after, err := a.used()
	if err != nil {
		return usage{}, err
	}
	u := usage{
		cpu: after.cpu - before.cpu, brokerCPU: after.brokerCPU - before.brokerCPU, peakMiB: peakMiB(),
		linkBytes: after.linkBytes - before.linkBytes, diskBytes: after.diskBytes - before.diskBytes, sent: sent,
	}
	t.judge(a.check(load))
	return u, nil
}

func (t *trial) startAndDrive(start starter, w workload) (usage, error) {
	a, err := start(t, w)
	if err != nil {
		return usage{}, err
	}
	return t.drive(a, w.traffic())
}

func microsEach(cpu time.Duration, count int) float64 { return cpu.Seconds() * 1e6 / float64(count) }
