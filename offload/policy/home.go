package policy

import (
	"fmt"
	"time"

	"github.com/blinklist/blinklist/offload"
)

const (
	firstHold  = 15 * time.Second
	tryAfter   = 30 * time.Second
	costMargin = 1.25

	// Shares of the CPU that the process would use at home. Each lies well under the share that it
	// takes to leave.
	smallShare = 0.4
	cheapShare = 0.15
	tinyShare  = 0.05
)

type tableMemory struct {
	home, halfway streak // at raw: it could go home, or as far as rows
	averages      [3]float64
}

// comeHome takes work back. It goes by spare cores and the remembered cost, and never by Waiting:
// offloading ends the waiting while the rival load is still there.
func (d *decision) comeHome() {
	r := returns{decision: d, needless: d.offloadIsNeedless(), hold: d.memory.cpu.backoff.wait(firstHold)}
	r.mayTry = d.memory.cpu.notFull.observe(d.spare >= d.Host.littleSpare(), d.elapsed, tryAfter) && d.memory.cpu.backoff.doublings == 0
	for t, q := range d.queries {
		r.query(t, q)
	}
	for i := range d.Tables {
		r.table(&d.Tables[i])
	}
}

// returns tracks one decision's moves towards home, which must fit together.
type returns struct {
	*decision
	needless bool
	mayTry   bool
	hold     time.Duration
	taken    float64 // cores
}

func (r *returns) query(t *Table, q *Query) {
	m, adds := r.memoryOf(t, q), cost{}.minus(q.toRows())
	why, hold := "", r.hold
	if !t.Raw && !q.Pinned && q.Cut == offload.Rows && adds.bytes <= r.headroom {
		why = r.cpuWelcome(adds.cpu)
		if m.shed != nil && (why != "" || r.isCheap(adds.cpu)) {
			why, hold = r.stateWelcome(q, m), m.backoff.wait(firstStateHold)
		}
	}
	if m.welcome.observe(why != "", r.elapsed, hold) && r.mayMove {
		r.moveQuery(t, q, offload.Partials, fmt.Sprintf("%s: partials take %s and rows %s", why, rate(q.PartialsBytes), rate(q.RowsBytes)))
		r.took(adds)
	}
}

func (r *returns) table(t *Table) {
	if !t.Raw || t.Pinned {
		return
	}
	m := r.memory.tables[t.ID]
	halfway := t.withCuts(func(q *Query) offload.Cut {
		if q.toRows().cpu < -trivialShare*r.Host.Used {
			return offload.Rows
		}
		return q.Cut
	})
	if !r.leaveRaw(t, r.home(t), &m.home, r.hold) && halfway.cost().bytes < fewerBytes*t.RawBytes {
		// Half a step waits longer, so that a gateway with room for the whole one makes one move.
		r.leaveRaw(t, halfway, &m.halfway, 2*r.hold)
	}
}

func (r *returns) leaveRaw(t *Table, target Table, welcome *streak, hold time.Duration) bool {
	why, adds := "", target.cost().minus(t.cost())
	if adds.bytes <= r.headroom {
		why = r.cpuWelcome(adds.cpu)
	}
	if !welcome.observe(why != "", r.elapsed, hold) || !r.mayMove {
		return false
	}
	r.change(t, target, fmt.Sprintf("%s: the table will take %s in place of %s", why, rate(target.cost().bytes), rate(t.RawBytes)))
	r.took(adds)
	return true
}

func (r *returns) took(adds cost) {
	r.taken += max(adds.cpu, 0)
	r.headroom -= max(adds.bytes, 0)
	r.memory.cpu.backoff.begin(r.Now)
	r.memory.cpu.notFull = streak{}
}

// cpuWelcome says why the gateway can take on so many more cores of work, or nothing if it can't.
func (r *returns) cpuWelcome(cores float64) string {
	h, wanted := r.Host, costMargin*(r.taken+cores)
	switch {
	case h.Spare >= wanted+h.littleSpare() && r.withinBudget(wanted) && !r.memory.cpu.overheated:
		return fmt.Sprintf("%.2f cores are spare, and the work needs %.2f", h.Spare, max(cores, 0))
	// Much of a process's CPU is overhead that shrinks as it gets busier, and part of the rival load
	// may be a cloud on the same machine. So half the room is worth one try.
	case r.mayTry && r.spare >= (r.taken+cores)/2+h.littleSpare() && r.withinBudget(wanted) && !r.memory.cpu.overheated:
		return fmt.Sprintf("%.2f cores are spare, which may do for work that needs %.2f", r.spare, max(cores, 0))
	case r.needless:
		return fmt.Sprintf("offloading saves only %.2f cores beside the %.2f in use", max(cores, 0), h.Used)
	}
	return ""
}

// isCheap reports whether taking on so many cores would give the CPU no reason to send them back.
func (r *returns) isCheap(cores float64) bool {
	return cores <= cheapShare*(r.Host.Used+cores) && r.withinBudget(costMargin*(r.taken+cores))
}

func (d *decision) withinBudget(cores float64) bool {
	return d.Budgets.CPU <= 0 || d.Host.Used+cores <= budgetAim*d.Budgets.CPU
}

// offloadIsNeedless reports whether all that is offloaded saves too little to be worth its bytes, so
// that it comes home even on a host that is always full or hot. It judges the whole, or many small
// savings would each be given up.
func (d *decision) offloadIsNeedless() bool {
	var saved, savedByQueries float64
	for i := range d.Tables {
		t := &d.Tables[i]
		home := d.home(t)
		saved += home.cost().cpu - t.cost().cpu
		savedByQueries += home.queryCPU() - t.queryCPU()
	}
	atHome := d.Host.Used + saved
	switch {
	case saved <= tinyShare*atHome:
		return true
	case !d.withinBudget(costMargin * saved):
		return false
	case saved < warmingCPU/2 && d.Host.Spare >= costMargin*saved+d.Host.littleSpare():
		return true // Only heat could be keeping it away.
	}
	return saved < smallShare*atHome && savedByQueries < cheapShare*atHome
}

// home returns the table as it would be with CPU to spare.
func (d *decision) home(t *Table) Table {
	return t.withCuts(func(q *Query) offload.Cut {
		if d.memoryOf(t, q).shed != nil {
			return q.Cut
		}
		return offload.Partials
	})
}
