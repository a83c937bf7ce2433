package policy

import (
	"slices"

	"github.com/blinklist/blinklist/offload"
)

// Guesses for what was never measured. They are hopeful about CPU, where a wrong guess costs one
// move, and wary about bytes, which can't be taken back.
const (
	guessedRowsShare = 0.25    // of the CPU that partials take
	guessedRawFactor = 30      // times the bytes of partials
	guessedRawLeast  = 1 << 20 // bytes a second
)

// cost is in cores and bytes a second.
type cost struct{ cpu, bytes float64 }

func (c cost) plus(o cost) cost  { return cost{c.cpu + o.cpu, c.bytes + o.bytes} }
func (c cost) minus(o cost) cost { return cost{c.cpu - o.cpu, c.bytes - o.bytes} }

func (q Query) costAt(cut offload.Cut) cost {
	if cut == offload.Rows {
		return cost{q.RowsCPU, q.RowsBytes}
	}
	return cost{q.PartialsCPU, q.PartialsBytes}
}

// toRows is what a move from partials to rows adds.
func (q Query) toRows() cost { return q.costAt(offload.Rows).minus(q.costAt(offload.Partials)) }

func (t Table) cost() cost {
	if t.Raw && t.MustDecode {
		return cost{t.DecodeCPU + t.RawCPU, t.RawBytes}
	}
	if t.Raw {
		return cost{t.RawCPU, t.RawBytes}
	}
	sum := cost{cpu: t.DecodeCPU}
	for _, q := range t.Queries {
		sum = sum.plus(q.costAt(q.Cut))
	}
	return sum
}

// queryCPU is the part of the table's cost that its queries have.
func (t Table) queryCPU() float64 {
	if t.Raw {
		return 0
	}
	return t.cost().cpu - t.DecodeCPU
}

// asRaw returns the table as it would be at raw.
func (t Table) asRaw() Table {
	t.Raw = t.Raw || !t.Pinned
	return t
}

// withCuts returns the table as it would be off raw with the cuts picked, as far as pins allow.
func (t Table) withCuts(pick func(*Query) offload.Cut) Table {
	if t.Raw && t.Pinned {
		return t
	}
	t.Raw, t.Queries = false, slices.Clone(t.Queries)
	for i := range t.Queries {
		if q := &t.Queries[i]; !q.Pinned {
			q.Cut = pick(q)
		}
	}
	return t
}

func total(tables []Table) (sum cost) {
	for _, t := range tables {
		sum = sum.plus(t.cost())
	}
	return sum
}

// guessMissing fills in the figures that are not measured.
func guessMissing(tables []Table) {
	for i := range tables {
		t := &tables[i]
		partialsBytes := 0.0
		for j := range t.Queries {
			q := &t.Queries[j]
			guess(&q.PartialsCPU, 0)
			guess(&q.RowsCPU, guessedRowsShare*q.PartialsCPU)
			guess(&q.PartialsBytes, 0)
			partialsBytes += q.PartialsBytes
		}
		guess(&t.DecodeCPU, 0)
		guess(&t.RawCPU, 0)
		guess(&t.RawBytes, max(guessedRawLeast, guessedRawFactor*partialsBytes))
		for j := range t.Queries {
			guess(&t.Queries[j].RowsBytes, t.RawBytes)
		}
	}
}

func guess(figure *float64, value float64) {
	if !isMeasured(*figure) {
		*figure = value
	}
}
