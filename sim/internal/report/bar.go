package report

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	redrawEvery = 250 * time.Millisecond
	lineEvery   = 10 * time.Second
	barCells    = 24
	eraseLine   = "\r\x1b[K"
)

// Bar shows progress. On a terminal it redraws one line; elsewhere it prints a line now and then.
// It is safe for concurrent use, and keeps real time even when called in simulated time.
type Bar struct {
	out io.Writer
	// columns is zero unless out is a terminal.
	columns func() int
	clock   func() time.Duration

	mu             sync.Mutex
	began, printed time.Duration
	onScreen       bool
}

// NewBar returns a bar for work that begins now.
func NewBar(w *os.File) *Bar {
	columns := func() int { return terminalColumns(w) }
	if os.Getenv("TERM") == "dumb" {
		columns = func() int { return 0 }
	}
	return newBar(w, columns, realClock)
}

func newBar(out io.Writer, columns func() int, clock func() time.Duration) *Bar {
	now := clock()
	return &Bar{out: out, columns: columns, clock: clock, began: now, printed: now}
}

// Set says what share of the work is done, from 0 to 1. A failed write is ignored, as the work matters more.
func (b *Bar) Set(share float64, label string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.clock()
	if now-b.printed < redrawEvery {
		return
	}
	columns := b.columns()
	if columns == 0 && now-b.printed < lineEvery {
		return
	}
	b.printed = now
	share = clamp(share, 0, 1)
	text := fmt.Sprintf("%3d%%", int(share*100))
	if spent := (now - b.began).Seconds(); share > 0 && share < 1 && spent >= 1 {
		text += "  " + span(math.Ceil(spent*(1-share)/share)) + " left"
	}
	text = strings.TrimRight(text+"  "+label, " ")
	if columns == 0 {
		_, _ = io.WriteString(b.out, clip(text, screenWidth)+"\n")
		return
	}
	if columns >= 3*barCells {
		done := int(share * barCells)
		text = "[" + strings.Repeat("#", done) + strings.Repeat("-", barCells-done) + "] " + text
	}
	// Some terminals wrap as soon as the last column is written.
	text, _ = cutAt(visible(text), columns-1)
	_, _ = io.WriteString(b.out, eraseLine+text)
	b.onScreen = true
}

// Clear takes the bar off the screen until the next Set, so that something else can be printed.
func (b *Bar) Clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.onScreen {
		_, _ = io.WriteString(b.out, eraseLine)
		b.onScreen = false
	}
}

// clamp takes NaN for low.
func clamp(value, low, high float64) float64 {
	if value >= low {
		return min(value, high)
	}
	return low
}
