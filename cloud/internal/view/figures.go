package view

import (
	"math"
	"time"

	"github.com/blinklist/blinklist/internal/watermark"
)

// rateMemory is the time after which a count weighs 1/e in a Rate.
const rateMemory = float64(20 * time.Second / time.Microsecond)

// Rate follows how often something happens. It is only for people to watch, and is not stored.
type Rate struct {
	weight float64
	at     int64
}

// Add counts some.
func (r *Rate) Add(count int, now int64) {
	r.weight, r.at = r.faded(now)+float64(count), max(r.at, now)
}

// PerSecond returns the recent average.
func (r *Rate) PerSecond(now int64) float64 { return r.faded(now) / rateMemory * 1e6 }

func (r *Rate) faded(now int64) float64 {
	return r.weight * math.Exp(-float64(max(0, now-r.at))/rateMemory)
}

// Slowest returns the sender with the lowest watermark among those that windows wait for, if there is one.
func (v *View) Slowest() (name string, mark int64) {
	mark = math.MaxInt64
	for _, m := range v.members {
		waited := m.RemovedAt == 0 && !m.Idle && m.Watermark != watermark.None
		if waited && (m.Watermark < mark || m.Watermark == mark && m.Name < name) {
			name, mark = m.Name, m.Watermark
		}
	}
	return name, mark
}
