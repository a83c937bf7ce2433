package dataflow

import (
	"math"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/statecodec"
)

// join gives matches as their rows come, and the rows with no match when it is flushed.
// An interval join's keys start with a stretch of time, so a row meets only those near it.
type join struct {
	node
	*plan.Join
	sides      [2]joinSide
	conditions []*expr.Evaluator
	// pairs are the candidates whose conditions have yet to be tested.
	pairs      *column.Batch
	candidates []candidate

	key, packed []byte
	wanted      []bool
}

type joinSide struct {
	store keyed.Store[joinRows, *joinRows]
	keys  []*expr.Evaluator
	// first and end are where its columns are in the output.
	first, end int
	// tracked says that the output depends on whether its rows have a match.
	tracked bool
}

type joinRows struct {
	bag[joinRow]
	// retracted says that some count may have fallen to zero.
	retracted bool
}

type joinRow struct {
	count, matches int64
	// shown is how often the output has it without a match; or, negated, marked as matched.
	shown int64
	// until is when it has all its matches, or never.
	until int64
}

type candidate struct {
	own, other       *joinRows
	ownRow, otherRow int
	weight           int64
	isNew            bool
}

func newJoin(n node, p *plan.Join) *join {
	j, first := &join{node: n, Join: p, conditions: expr.NewEvaluators(p.Conditions)}, 0
	for i, input := range n.plan.Inputs {
		j.sides[i] = joinSide{keys: expr.NewEvaluators(p.Keys[i]), first: first, end: first + len(input.Columns), tracked: p.Outer[i] || p.Mark && i == 0}
		first, n.stores = j.sides[i].end, append(n.stores, &j.sides[i].store)
	}
	j.pairs = column.NewBatch(n.plan.Columns[:first])
	return j
}

func (j *join) push(input int, b *column.Batch) {
	side, keys := &j.sides[input], []*column.Vector{}
	j.wanted = append(j.wanted[:0], slices.Repeat([]bool{true}, b.Len)...)
	for _, key := range side.keys {
		keys = append(keys, key.Evaluate(b, j.wanted, j.report))
	}
	// A row is kept to be matched, shown or retracted later.
	keeps := side.tracked || j.plan.Inputs[input].Changes != plan.Appends || !j.isFinished(j.plan.Inputs[1-input])
	for row := range b.Len {
		if j.abandoned != nil && j.abandoned() {
			break
		}
		stretch, low, high, until := j.place(input, b, keys, row)
		if slices.ContainsFunc(keys, func(v *column.Vector) bool { return v.Nulls[row] }) {
			low, high = 1, 0
		}
		if low > high && !side.tracked || j.isClosed(min(until, j.firstMatchGoes(input, b, row))) {
			continue
		}
		c, known := candidate{weight: 1}, true
		if keeps {
			c, known = j.keep(input, side.store.Edit(j.keyOf(stretch, keys, row)), b, row, until)
		}
		for ; known && low <= high; low++ {
			j.probe(input, c, j.keyOf(low, keys, row), b, row)
		}
	}
	j.test()
	j.out.flush()
}

// place returns a row's stretch of time, the stretches that can hold its matches, and when it has them all.
func (j *join) place(input int, b *column.Batch, keys []*column.Vector, row int) (stretch, low, high, until int64) {
	t := j.Interval
	if t == nil {
		_, until = plan.Span(j.Until, keys, row)
		return 0, 0, 0, until
	}
	times := b.Columns[t.Times[input].Column]
	if times.Nulls[row] {
		return math.MinInt64, 1, 0, never
	}
	at, length, earliest, latest := times.Ints[row], max(t.High-t.Low, 1e6), t.Low, t.High
	if input == 1 {
		earliest, latest = -t.High, -t.Low
	}
	return expr.FloorDiv(at, length), expr.FloorDiv(at+earliest, length), expr.FloorDiv(at+latest, length), at + t.Times[input].After
}

// firstMatchGoes returns when an interval join forgets the earliest row that a row can match, or never.
func (j *join) firstMatchGoes(input int, b *column.Batch, row int) int64 {
	t := j.Interval
	if t == nil || b.Columns[t.Times[input].Column].Nulls[row] {
		return never
	}
	return b.Columns[t.Times[input].Column].Ints[row] + [2]int64{t.Low, -t.High}[input] + t.Times[1-input].After
}

func (j *join) keyOf(stretch int64, keys []*column.Vector, row int) []byte {
	j.key = column.AppendRowKey(column.AppendIntKey(j.key[:0], stretch), keys, row)
	return j.key
}

// keep counts a row in its own side. One that takes back a row which has expired is not known.
func (j *join) keep(input int, e *keyed.Entry[joinRows], b *column.Batch, row int, until int64) (c candidate, known bool) {
	c, j.packed = candidate{own: &e.Value, ownRow: -1, weight: column.Weight(b.Retracts, row)}, column.Pack(j.packed[:0], b.Columns, row)
	if j.plan.Inputs[input].Changes != plan.Appends {
		c.ownRow = c.own.find(j.packed)
	}
	if c.isNew = c.ownRow < 0; c.weight < 0 && (c.isNew || c.own.rows[c.ownRow].value.count == 0) {
		return c, false
	}
	if c.isNew {
		c.ownRow = c.own.add(string(j.packed))
	}
	held := &c.own.rows[c.ownRow].value
	held.count, held.until, c.own.retracted = held.count+c.weight, until, c.own.retracted || c.weight < 0
	if e.Closes == never || until > e.Closes {
		e.Closes = until
	}
	return c, true
}

// probe pairs a row with the other side's rows of one key.
func (j *join) probe(input int, c candidate, key []byte, b *column.Batch, row int) {
	own, other := &j.sides[input], &j.sides[1-input]
	e := other.store.Find(key)
	if e == nil {
		return
	}
	if c.other = &e.Value; other.tracked {
		other.store.Edit(key)
	}
	for c.otherRow = range c.other.rows {
		packed := c.other.rows[c.otherRow].packed
		column.Unpack(packed, j.pairs.Columns[other.first:other.end])
		for i, v := range b.Columns {
			j.pairs.Columns[own.first+i].AppendFrom(v, row)
		}
		j.candidates = append(j.candidates, c)
		if j.pairs.Len++; j.pairs.Len == batchRows || j.pairs.Size() >= batchBytes {
			j.test()
		}
	}
}

// test counts and gives the candidates that meet the conditions.
func (j *join) test() {
	passes, plain, pairBytes := slices.Repeat([]bool{true}, j.pairs.Len), !j.Mark, j.pairs.Size()
	for _, condition := range j.conditions {
		values := condition.Evaluate(j.pairs, passes, j.report)
		for i := range passes {
			passes[i] = passes[i] && expr.IsTrue(values, i)
		}
	}
	for i, c := range j.candidates {
		other := &c.other.rows[c.otherRow].value
		if plain = plain && passes[i] && c.weight*other.count == 1; !passes[i] {
			continue
		}
		if other.matches += c.weight; c.isNew {
			c.own.rows[c.ownRow].value.matches += other.count
		}
	}
	if plain && j.pairs.Len > 0 {
		j.out.flush()
		j.out.next(j.pairs)
	}
	for i := 0; i < len(passes) && !plain && !j.Mark; i++ {
		c := j.candidates[i]
		for n := c.other.rows[c.otherRow].value.count; passes[i] && n > 0; n-- {
			for at, v := range j.pairs.Columns {
				j.out.Columns[at].AppendFrom(v, i)
			}
			j.out.end(c.weight < 0, pairBytes/len(passes))
		}
	}
	j.pairs.Reset()
	j.candidates = j.candidates[:0]
}

func (j *join) flush() {
	for input := range j.sides {
		side := &j.sides[input]
		if j.ended && !side.tracked { // it has nothing to give, so its keys needn't be visited
			side.store = keyed.Store[joinRows, *joinRows]{}
		}
		side.store.Settle(j.time, func(e *keyed.Entry[joinRows]) bool {
			if e.Due = never; side.tracked || e.Value.retracted {
				j.settle(input, e)
			}
			return len(e.Value.rows) > 0 && e.Closes > j.time.Closed && !j.ended
		})
		now, life := j.expiry(input)
		side.store.Expire(now, life, func(e *keyed.Entry[joinRows]) bool { return e.Closes == never })
	}
	j.out.flush()
}

// settle shows the rows whose lack of a match, or whose mark, has changed, and forgets those that are gone.
func (j *join) settle(input int, e *keyed.Entry[joinRows]) {
	rows := &e.Value
	for i := len(rows.rows) - 1; i >= 0; i-- {
		row, wanted := &rows.rows[i].value, int64(0)
		switch waits := row.until != never && row.until > j.time.Mark && (j.Interval != nil || j.Waits); {
		case !j.sides[input].tracked:
		case row.matches > 0 && j.Mark:
			wanted = -row.count
		case row.matches > 0:
		case waits && row.shown <= 0:
			e.Due = min(e.Due, row.until)
		default:
			wanted = row.count
		}
		if j.show(input, rows.rows[i].packed, row, wanted); row.count == 0 {
			rows.remove(i)
		}
	}
	rows.retracted = false
}

// show moves a row's shown to what is wanted, one row of output at a time.
func (j *join) show(input int, packed string, row *joinRow, wanted int64) {
	for side := &j.sides[input]; row.shown != wanted; {
		step := int64(1)
		if wanted < row.shown {
			step = -1
		}
		retract, matched := row.shown*step < 0, min(row.shown, row.shown+step) < 0
		column.UnpackOrNulls("", j.out.Columns[:side.first])
		column.Unpack(packed, j.out.Columns[side.first:side.end])
		if column.UnpackOrNulls("", j.out.Columns[side.end:j.sides[1].end]); j.Mark {
			j.out.Columns[j.sides[1].end].AppendBool(matched)
		}
		j.out.end(retract, len(packed))
		row.shown += step
	}
}

func (r *joinRows) Save(w *statecodec.Writer) {
	writeList(w, r.rows, func(row bagged[joinRow]) {
		w.Text(row.packed)
		for _, n := range [...]int64{row.value.count, row.value.matches, row.value.shown, row.value.until ^ never} {
			w.Int(n)
		}
	})
}

func (r *joinRows) Load(from *statecodec.Reader) {
	for range from.Count() {
		i := r.add(from.Text())
		r.rows[i].value = joinRow{from.Int(), from.Int(), from.Int(), from.Int() ^ never}
	}
}
