package ledger

import (
	"runtime"
	"slices"

	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/parallel"
)

// A batch goes through four steps. In each, no two tasks share anything that either changes:
//
//	declare  by event      each names its rows
//	resolve  by key group  those are found in the tables, and copied
//	execute  by level      an event's level is after that of every earlier one that it conflicts with
//	settle   by key group  the tables take the copies back

// workerEvents are the fewest that pay for waking another core.
const workerEvents = 256

// schedule is a batch's working memory.
type schedule struct {
	workers [keyGroups]worker
	groups  [keyGroups]group
	// order has the events by level, and ends says where each level ends in it.
	order, ends []int32
}

// worker has what a run of events has declared.
type worker struct {
	cells    []*workingCell
	accesses [keyGroups][]access
}

// access is a declared row, and where its cell is wanted.
type access struct {
	table *Table
	key   []byte
	cell  **workingCell
	hash  uint32
	// fetched is only a place for what fetchAhead reads.
	fetched uint32
}

// group has the rows of one key group that the batch has declared, each once, and the earlier values of those that are watched.
type group struct {
	touched []touch
	// copies has one of each touched cell, for the batch to work on. They are on a few pages of memory, and the cells on thousands.
	copies  []workingCell
	earlier []byte
}

type workingCell struct {
	cell
	// The first level that is after its last writer, and the first that is after all of its users.
	afterWriter, afterUsers int32
}

type touch struct {
	table *Table
	cell  *cell
	// longBytes and earlier are from before the batch.
	longBytes int
	earlier   []byte
}

// workersFor returns how many share so many events.
func (l *Ledger) workersFor(events int) int {
	if l.Serial || events < 2*workerEvents {
		return 1
	}
	return min(events/workerEvents, runtime.GOMAXPROCS(0), keyGroups)
}

// share divides so many events among the workers.
func (l *Ledger) share(events int, work func(worker, from, to int)) {
	if workers := l.workersFor(events); workers == 1 {
		work(0, 0, events)
	} else {
		parallel.Each(workers, func(i int) { work(i, events*i/workers, events*(i+1)/workers) })
	}
}

func (l *Ledger) eachGroup(sideBySide bool, work func(group int)) {
	if sideBySide && l.workersFor(len(l.events)) > 1 {
		parallel.Each(keyGroups, work)
		return
	}
	for i := range keyGroups {
		work(i)
	}
}

func (s *stream) tx(worker int) *custom.Tx {
	if s.txs[worker] == nil {
		s.txs[worker] = s.Function.Transaction.NewTx()
	}
	return s.txs[worker]
}

func (l *Ledger) declare() {
	l.share(len(l.events), func(worker, from, to int) {
		w := &l.workers[worker]
		w.cells = w.cells[:0]
		for i := from; i < to; i++ {
			e := &l.events[i]
			s := e.stream
			if s.places[e.row], e.aborted = int32(i), s.unfit; e.aborted == nil {
				e.rows, e.aborted = s.calls.Declare(s.tx(worker), s.args.Columns, int(e.row))
			}
			if e.aborted != nil {
				e.rows = nil
			}
			first := len(w.cells)
			w.cells = slices.Grow(w.cells, len(e.rows))[:first+len(e.rows)]
			e.cells = w.cells[first:]
			for j := range e.rows {
				row := &e.rows[j]
				list := &w.accesses[groupOf(row.Key)]
				*list = append(*list, access{table: s.tables[row.Table], key: row.Key, cell: &e.cells[j], hash: hashOf(row.Key)})
			}
		}
	})
}

func (l *Ledger) resolve() {
	inMemory := true // the tables' shelter is for one goroutine
	for _, t := range l.Tables {
		inMemory = inMemory && t.evictedBytes == 0
	}
	workers := l.workers[:l.workersFor(len(l.events))]
	l.eachGroup(inMemory, func(i int) {
		accesses := 0
		for w := range workers {
			accesses += len(workers[w].accesses[i])
		}
		l.groups[i].copies = slices.Grow(l.groups[i].copies, accesses) // so that none moves
		for w := range workers {
			list := &workers[w].accesses[i]
			for some := range slices.Chunk(*list, fetchedAtOnce) {
				fetchAhead(i, some)
				for j := range some {
					*some[j].cell = l.find(i, &some[j])
				}
			}
			*list = (*list)[:0]
		}
	})
}

const fetchedAtOnce = 128

// fetchAhead brings slots and then cells into the cache. No read waits for the one before, so their misses overlap.
func fetchAhead(group int, accesses []access) {
	for i := range accesses {
		a := &accesses[i]
		a.fetched = a.table.groups[group].likeliest(a.hash).cell
	}
	for i := range accesses {
		if a := &accesses[i]; a.fetched != 0 {
			a.fetched = a.table.groups[group].cell(a.fetched - 1).usedAt
		}
	}
}

func (l *Ledger) find(group int, a *access) *workingCell {
	c, g := a.table.cellOf(group, a.key, a.hash), &l.groups[group]
	if c.copied == 0 {
		first := len(g.earlier)
		if len(l.Watched) > 0 {
			g.earlier = append(g.earlier, c.value()...)
		}
		g.touched, g.copies = append(g.touched, touch{a.table, c, c.longBytes(), g.earlier[first:]}), append(g.copies, workingCell{cell: *c})
		c.copied = int32(len(g.copies))
	}
	return &g.copies[c.copied-1]
}

func (l *Ledger) execute() {
	if l.Serial {
		for i := range l.events {
			l.events[i].run(0)
		}
		return
	}
	l.sortByLevel()
	var level []int32
	work := func(worker, from, to int) {
		for _, i := range level[from:to] {
			l.events[i].run(worker)
		}
	}
	start := int32(0)
	for _, end := range l.ends {
		level, start = l.order[start:end], end
		l.share(len(level), work)
	}
}

// sortByLevel puts an event after the last writer of each row that it reads, and after all users of each that it writes.
func (l *Ledger) sortByLevel() {
	counts := l.ends[:0]
	for i := range l.events {
		e := &l.events[i]
		for j, held := range e.cells {
			if e.level = max(e.level, held.afterWriter); e.rows[j].Writes {
				e.level = max(e.level, held.afterUsers)
			}
		}
		for j, held := range e.cells {
			if held.afterUsers = max(held.afterUsers, e.level+1); e.rows[j].Writes {
				held.afterWriter = e.level + 1
			}
		}
		if int(e.level) == len(counts) {
			counts = append(counts, 0)
		}
		counts[e.level]++
	}
	next := int32(0)
	for level, count := range counts {
		counts[level], next = next, next+count
	}
	l.order, l.ends = slices.Grow(l.order[:0], len(l.events))[:len(l.events)], counts
	for i := range l.events {
		place := &l.ends[l.events[i].level]
		l.order[*place] = int32(i)
		*place++
	}
}

func (e *event) run(worker int) {
	if e.aborted != nil {
		return
	}
	for j, held := range e.cells {
		e.rows[j].Value = held.value()
	}
	if e.result, e.aborted = e.stream.calls.Run(e.stream.tx(worker), int(e.row), e.rows); e.aborted != nil {
		return
	}
	for j, held := range e.cells {
		if row := &e.rows[j]; row.Changed && string(row.Value) != string(held.value()) {
			held.fill(held.key(), row.Value)
			held.changed = true
		}
	}
}

func (l *Ledger) settle() {
	l.eachGroup(true, func(i int) {
		g := &l.groups[i]
		for j, t := range g.touched { // by itself, so that the misses of the cache overlap
			*t.cell = g.copies[j].cell
		}
		for _, t := range g.touched {
			t.table.settle(i, t.cell, t.longBytes, l.now)
		}
		clear(g.touched)
		clear(g.copies)
		g.touched, g.copies, g.earlier = g.touched[:0], g.copies[:0], g.earlier[:0]
	})
}
