//go:build linux || darwin

package report

import (
	"cmp"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// terminalColumns is zero if f is no terminal. A serial console may not know its width.
func terminalColumns(f *os.File) int {
	size, err := unix.IoctlGetWinsize(int(f.Fd()), unix.TIOCGWINSZ)
	if err != nil {
		return 0
	}
	return cmp.Or(int(size.Col), 80)
}

// realClock asks the kernel, as package time gives simulated time inside a simulation.
func realClock() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every kernel has this clock
	return time.Duration(now.Nano())
}
