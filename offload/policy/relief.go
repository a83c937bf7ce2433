package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/offload"
)

const (
	shortFor = 4 * time.Second
	hotFor   = 30 * time.Second // heat follows load slowly

	realWaiting = 0.2 // cores
	fullShare   = 0.9 // of its cores: a process that uses this much needs no rival to be starved
	budgetAim   = 0.9 // of the CPU budget
	catchingUp  = 2   // times the message rate

	hotWithin   = 5   // degrees of the limit
	cooledBelow = 12  // degrees under the limit
	warmingCPU  = 0.1 // cores; saving less cools nothing

	// Shares of the CPU that the process uses.
	halfShare    = 0.5
	costlyShare  = 0.25
	trivialShare = 0.02
)

type cpuMemory struct {
	starved, overBudget, hot, cool, notFull streak
	overheated                              bool // it was too hot, and has not cooled yet
	backoff                                 backoff
}

// littleSpare is the number of spare cores below which the host counts as full.
func (h Host) littleSpare() float64 { return 0.1 * min(h.Cores, 2) }

func (h Host) starved() bool {
	return h.Spare < h.littleSpare() && (h.Waiting >= realWaiting || h.Used >= fullShare*h.Cores)
}

// relieve moves work to the cloud when the CPU is short. A streak counts only the time in which a
// move was worth making too, so one odd figure on a busy host moves nothing.
func (d *decision) relieve() {
	m, h := &d.memory.cpu, d.Host
	var forStarving, forBudget, forHeat []step
	if h.starved() {
		// A starved gateway may be falling behind, and then takes messages faster once it is relieved.
		bytes := total(d.Tables).bytes
		forStarving = d.worthwhile(0, max((bytes+d.headroom)/catchingUp-bytes, 0))
	}
	aboveBudget := d.Budgets.CPU > 0 && h.Used > d.Budgets.CPU
	if aboveBudget {
		if forBudget = d.save(h.Used-budgetAim*d.Budgets.CPU, d.headroom); forBudget == nil {
			forBudget = d.save(costlyShare*h.Used, d.headroom)
		}
	}
	if h.CelsiusLimit > 0 && h.Celsius >= h.CelsiusLimit-hotWithin {
		forHeat, m.overheated = d.worthwhile(warmingCPU, d.headroom), true
	}
	if m.cool.observe(h.CelsiusLimit <= 0 || h.Celsius <= h.CelsiusLimit-cooledBelow, d.elapsed, hotFor) {
		m.overheated = false
	}
	starved := m.starved.observe(forStarving != nil, d.elapsed, shortFor)
	overBudget := m.overBudget.observe(forBudget != nil, d.elapsed, shortFor)
	hot := m.hot.observe(forHeat != nil, d.elapsed, hotFor)
	switch {
	case !d.mayMove || d.resting():
	case starved:
		why := fmt.Sprintf("the gateway is starved of CPU (%.2f cores spare, %.2f waited for)", h.Spare, h.Waiting)
		if aboveBudget { // this will keep the query away once the host has room again
			why += fmt.Sprintf(" and over its CPU budget of %.2f cores", d.Budgets.CPU)
		}
		d.take(forStarving, why)
	case overBudget:
		d.take(forBudget, fmt.Sprintf("the gateway is over its CPU budget of %.2f cores", d.Budgets.CPU))
	case hot:
		d.take(forHeat, fmt.Sprintf("the CPU is at %.0f °C, with a limit of %.0f °C", h.Celsius, h.CelsiusLimit))
	}
}

// worthwhile returns steps that halve the process's CPU use. A smaller saving is worth its bytes
// only where the queries are costly: every gateway decodes, and most keep up.
func (d *decision) worthwhile(leastCores, headroom float64) []step {
	if steps := d.save(max(halfShare*d.Host.Used, leastCores), headroom); steps != nil {
		return steps
	}
	queryCPU := 0.0
	for _, t := range d.Tables {
		queryCPU += t.queryCPU()
	}
	if queryCPU < costlyShare*d.Host.Used {
		return nil
	}
	return d.save(max(costlyShare*d.Host.Used, leastCores), headroom)
}

func (d *decision) take(steps []step, why string) {
	adds := sum(steps)
	reason := fmt.Sprintf("%s, and offloading saves %.2f of the %.2f cores that it uses, sending %s in place of %s",
		why, -adds.cpu, d.Host.Used, rate(total(d.Tables).bytes+adds.bytes), rate(total(d.Tables).bytes))
	for _, s := range steps {
		if s.query != nil {
			d.moveQuery(s.table, s.query, offload.Rows, reason)
		} else {
			d.change(s.table, s.table.asRaw(), reason)
		}
	}
	m := &d.memory.cpu
	m.starved, m.overBudget, m.hot, m.notFull = streak{}, streak{}, streak{}, streak{}
	m.backoff.undo(d.Now)
}

// step is a query's move to rows, or with no query a table's move to raw.
type step struct {
	table *Table
	query *Query
	adds  cost
}

func sum(steps []step) (adds cost) {
	for _, s := range steps {
		adds = adds.plus(s.adds)
	}
	return adds
}

// The orders in which steps are tried. The thriftiest can use up the link and still fall short.
func thriftiest(a, b step) int {
	return cmp.Compare(a.adds.bytes/-a.adds.cpu, b.adds.bytes/-b.adds.cpu)
}
func biggest(a, b step) int { return cmp.Compare(a.adds.cpu, b.adds.cpu) }

// save returns steps that save so many cores and add no more bytes than the headroom, or nil.
// It takes a table to raw only if rows are not enough.
func (d *decision) save(cores, headroom float64) []step {
	if cores <= 0 {
		return nil
	}
	rows, raw := d.steps()
	for _, tables := range [][]step{nil, raw} {
		for _, order := range []func(a, b step) int{thriftiest, biggest} {
			slices.SortStableFunc(rows, order)
			slices.SortStableFunc(tables, order)
			if steps := combine(tables, rows, cores, headroom); steps != nil {
				return prune(steps, cores)
			}
		}
	}
	return nil
}

// steps lists the moves that would each save more than a trifle.
func (d *decision) steps() (rows, raw []step) {
	trifle := trivialShare * d.Host.Used
	for t, q := range d.queries {
		if adds := q.toRows(); !t.Raw && !q.Pinned && q.Cut != offload.Rows && -adds.cpu > trifle {
			rows = append(rows, step{t, q, adds})
		}
	}
	for i := range d.Tables {
		t := &d.Tables[i]
		if adds := t.asRaw().cost().minus(t.cost()); -adds.cpu > trifle {
			raw = append(raw, step{t, nil, adds})
		}
	}
	return rows, raw
}

// combine takes more and more of the tables to raw, until the other tables' rows make up the rest.
func combine(tables, rows []step, cores, headroom float64) []step {
	var raw []step
	for {
		steps, adds := slices.Clone(raw), sum(raw)
		for _, s := range rows {
			isRaw := slices.ContainsFunc(raw, func(r step) bool { return r.table == s.table })
			if -adds.cpu < cores && !isRaw && adds.bytes+s.adds.bytes <= headroom {
				steps, adds = append(steps, s), adds.plus(s.adds)
			}
		}
		if -adds.cpu >= cores {
			return steps
		}
		room := headroom - sum(raw).bytes
		next := slices.IndexFunc(tables, func(s step) bool { return s.adds.bytes <= room })
		if next < 0 {
			return nil
		}
		raw, tables = append(raw, tables[next]), tables[next+1:]
	}
}

// prune drops the steps that later ones made needless, dearest first.
func prune(steps []step, cores float64) []step {
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(b.adds.bytes, a.adds.bytes) })
	adds := sum(steps)
	var needed []step
	for _, s := range steps {
		if without := adds.minus(s.adds); -without.cpu >= cores && s.adds.bytes >= 0 {
			adds = without
		} else {
			needed = append(needed, s)
		}
	}
	return needed
}
