package gauge

import (
	"time"

	"github.com/prometheus/procfs"
)

// Process returns the CPU time and the resident bytes of this process. What can't be read is zero.
func Process() (cpu time.Duration, resident int64) {
	if self, err := procfs.Self(); err == nil {
		if stat, err := self.Stat(); err == nil {
			resident = int64(stat.ResidentMemory())
		}
	}
	return processCPU(), resident
}
