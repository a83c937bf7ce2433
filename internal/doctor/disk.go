package doctor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"

	"github.com/blinklist/blinklist/internal/gauge"
)

// slowSync is where a broker's usual in-flight window of 20 gives under 200 messages a second.
const slowSync = 100 * time.Millisecond

// Disk examines a data folder, or the place where it is to be made.
func Disk(dir string, budget int64) []Finding {
	f := &findings{area: "disk"}
	existing, _ := filepath.Abs(dir)
	for _, err := os.Stat(existing); errors.Is(err, fs.ErrNotExist); _, err = os.Stat(existing) {
		existing = filepath.Dir(existing)
	}
	if took, err := timeSyncs(existing); err != nil {
		f.add(Failure, "%s can't be written: %v; give --data a folder on a writable partition, and run this as the gateway's user", dir, err)
	} else if took > slowSync {
		f.add(Warning, "a sync takes %s, so few messages a second get through; raise the broker's in-flight limit, or use a better card", spell(took))
	} else {
		f.add(Fine, "%s can be written, and a sync takes %s", dir, spell(took))
	}
	if real, err := filepath.EvalSymlinks(existing); err == nil {
		mounts, _ := procfs.GetMounts() // not on every system
		f.checkMount(real, mounts)
	}
	if free := gauge.New(existing).Read().DiskFree; free >= 0 {
		if room := free + sizeOf(dir); room < budget {
			f.add(Warning, "there is room for %s, less than the budget of %s, so an outage fills it sooner; free some space, or lower --disk",
				humanize.IBytes(uint64(room)), humanize.IBytes(uint64(budget)))
		} else {
			f.add(Fine, "%s are free, for a budget of %s", humanize.IBytes(uint64(free)), humanize.IBytes(uint64(budget)))
		}
	}
	return f.all
}

// timeSyncs returns the median of a few.
func timeSyncs(dir string) (time.Duration, error) {
	file, err := os.CreateTemp(dir, "doctor-*")
	if err != nil {
		return 0, err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	times := make([]time.Duration, 9)
	for i := range times {
		began := time.Now()
		if _, err = file.Write(make([]byte, 4096)); err == nil {
			err = file.Sync()
		}
		if times[i] = time.Since(began); err != nil {
			return 0, err
		}
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

func (f *findings) checkMount(dir string, mounts []*procfs.MountInfo) {
	var on *procfs.MountInfo
	for _, m := range mounts {
		if strings.HasPrefix(dir+"/", strings.TrimSuffix(m.MountPoint, "/")+"/") && (on == nil || len(m.MountPoint) >= len(on.MountPoint)) {
			on = m
		}
	}
	if on == nil {
		return
	}
	_, noBarrier := on.SuperOptions["nobarrier"]
	switch {
	case on.FSType == "tmpfs" || on.FSType == "ramfs":
		f.add(Failure, "it is in memory (%s), so a reboot loses the backlog and the gateway's key; put --data on a disk", on.FSType)
	case on.FSType == "overlay":
		f.add(Warning, "it is on an overlay, which a reboot or a new container may empty; put --data on a partition or a volume of its own")
	case on.FSType == "vfat" || on.FSType == "exfat" || on.FSType == "ext2":
		f.add(Warning, "a power cut can ruin %s, which has no journal; put --data on ext4 or f2fs", on.FSType)
	case noBarrier || on.SuperOptions["barrier"] == "0":
		f.add(Warning, "it is mounted without barriers, so a power cut can lose what was synced; remove that option")
	}
}

func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // what can't be read counts as empty
		if err == nil {
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
