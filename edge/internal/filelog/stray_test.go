package filelog

import (
	"math"
	"slices"
	"testing"

	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/statecodec"
)

// After a power cut, some file systems show blocks of a deleted file at the end of a growing one.
func TestStrayFrameAtTheEndIsNoCommit(t *testing.T) {
	var framer statecodec.Framer
	for name, stray := range map[string][]byte{
		"an old record":     appendRecord(nil, 2, 1, true, []byte("old")),
		"numbers that wrap": appendRecord(nil, 6, math.MaxUint64, true, nil),
	} {
		fs := disk.NewMemory()
		content := framer.Append(framer.Append(nil, format, appendRecord(nil, 5, 1, true, []byte("kept"))), format, stray)
		must(t, disk.Replace(fs, "log/00000000000000000005.log", content))
		log := open(t, fs, "log")
		if log.Next() != 6 {
			t.Errorf("%s: the next number is %d", name, log.Next())
			continue
		}
		must(t, log.Append([]byte("new")))
		if got := rest(t, open(t, fs, "log").Reader(5)); !slices.Equal(got, []string{"kept", "new"}) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
