package custom

import (
	"fmt"
	"time"
	"unsafe"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/twin"
)

// Peer is a twin.Peer with Go values.
type Peer[Shared, Result any] struct {
	Name, Kind string
	Weight     float64
	Gateway    string
	UpdatedAt  time.Time
	Shared     Shared
	Result     *Result
}

// computer is a twin.Code. Each call gets values of its own, so nothing that it does to them reaches another.
type computer[Shared, Result any] struct {
	compute                func(self Peer[Shared, Result], linked []Peer[Shared, Result]) (Result, error)
	claims, shared, result *packer
	peers                  []Peer[Shared, Result]
	results                []Result
	computed               Result
}

func (c *computer[Shared, Result]) Claims(packed string) (claims twin.Claims) {
	_ = c.claims.unpackWhole(packed, unsafe.Pointer(&claims)) // every value of their SQL type fits
	return claims
}

func (c *computer[Shared, Result]) Compute(self twin.Peer, linked []twin.Peer) (result string, err error) {
	defer recovering(&err)
	n := len(linked)
	c.peers, c.results = append(c.peers[:0], make([]Peer[Shared, Result], n+1)...), append(c.results[:0], make([]Result, n+1)...)
	for i := range c.peers {
		from := &self
		if i < n {
			from = &linked[i]
		}
		if err := c.read(from, &c.peers[i], &c.results[i]); err != nil {
			return "", err
		}
	}
	if c.computed, err = c.compute(c.peers[n], c.peers[:n:n]); err != nil {
		return "", plain(err)
	}
	if result, err = c.result.packWhole(unsafe.Pointer(&c.computed)); len(result) > twin.MaxValueBytes {
		err = errTwinTooLarge
	}
	if err != nil {
		return "", fmt.Errorf("its result is NULL: %w", err)
	}
	return result, nil
}

func (c *computer[Shared, Result]) read(from *twin.Peer, to *Peer[Shared, Result], result *Result) error {
	to.Name, to.Kind, to.Weight, to.Gateway = from.Name, from.Kind.String(), from.Weight, from.Gateway
	if from.Time != twin.Unheard {
		to.UpdatedAt = timeOf(from.Time)
	}
	if from.Result != "" {
		to.Result = result
	}
	if err := c.result.unpackWhole(from.Result, unsafe.Pointer(result)); err != nil {
		return err
	}
	return c.shared.unpackWhole(from.Shared, unsafe.Pointer(&to.Shared))
}

// packWhole returns a value as one column, in the form of a twin.Code.
func (p *packer) packWhole(from unsafe.Pointer) (string, error) {
	defer p.whole.Truncate(0)
	if err := p.write(p.whole, from); err != nil || p.whole.Nulls[0] {
		return "", err
	}
	return string(p.whole.AppendExactKey(make([]byte, 0, 256), 0)), nil
}

// unpackWhole fills a zero value from what packWhole gave.
func (p *packer) unpackWhole(packed string, to unsafe.Pointer) error {
	if packed == "" {
		return nil
	}
	defer p.whole.Truncate(0)
	column.Unpack(packed, []*column.Vector{p.whole})
	return p.read(p.whole, 0, to)
}
