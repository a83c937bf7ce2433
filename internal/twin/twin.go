// Package twin keeps a graph of digital twins. Each twin reports a value and says how it links, and the graph works out
// the links and each twin's result. Those are a function of the reports in force, whatever their history. It does no I/O
// and reads no clock.
package twin

import (
	"math"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/keyed"
)

// Limits, beside those of a Logic.
const (
	MaxNameBytes = 255
	// MaxValueBytes bounds a packed result, and a packed value together with its claims.
	MaxValueBytes = 32 << 10
	MaxRounds     = 64
	MaxLinks      = 1024
	MaxChildren   = 4096
	MaxParents    = 16
	// Each member of a cell or a group is compared with every other, so only the first by name take part.
	MaxInCell  = 1024
	MaxInGroup = 256
)

// Unheard is the time of a twin that has no report, as it is only a parent.
const Unheard = math.MaxInt64

// Kind says why one twin sees another.
type Kind uint8

// The kinds, in the order of a twin's links. Their values are stored.
const (
	Self Kind = iota
	Named
	Child
	Near
	Correlated
)

func (k Kind) String() string { return [...]string{"", "named", "child", "near", "correlated"}[k] }

// Logic is one kind of twin.
type Logic struct {
	// Rounds is how often a result is computed again from those of the round before.
	Rounds int
	// MaxLinks bounds a twin's links of each kind but Child, and MaxRadius its nearness, in metres.
	MaxLinks  int
	MaxRadius float64

	Shared, Result column.Type
	// NewCode returns the user's code, for one goroutine.
	NewCode func() Code
}

// Code takes and gives values as column.Pack has them. An empty one is NULL.
type Code interface {
	Claims(packed string) Claims
	Compute(self Peer, linked []Peer) (result string, err error)
}

// Peer is a twin as Compute sees it.
type Peer struct {
	Name, Gateway  string
	Kind           Kind
	Weight         float64
	Time           int64
	Shared, Result string
}

// Report is what a twin's own events have made of it.
type Report struct {
	// Life is how long after Time it expires, or 0 if it never does.
	Time, Life              int64
	Gateway, Shared, Claims string
}

// ends returns when it expires, or keyed.Never.
func (r Report) ends() int64 {
	if end := r.Time + r.Life; r.Life > 0 && end > r.Time {
		return end
	}
	return keyed.Never
}
