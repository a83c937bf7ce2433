package edge

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/release"
	"github.com/blinklist/blinklist/internal/upgrade"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// partBytes bounds what is in memory of a download, and what damage to one of its files costs.
const partBytes = 256 << 10

var downloadFormat = statecodec.Format{Kind: 'U', Version: 1, MaxBytes: offload.MaxReleaseWant, Plain: true}

// download is a release on its way. Its packed bytes are in parts, each named after its offset and made of
// frames, so a torn write costs only itself. The binary has its name only once it is whole and checked.
type download struct {
	release.Release
	have       int64
	unpacked   bool
	rangeBytes int64
	// damaged counts the times that all had come, and was wrong.
	damaged int
	part    disk.File
	partAt  int64
}

func (d *download) partPrefix() string { return d.Packed.SHA256[:16] + "." }

func (d *download) partFile(offset int64) string {
	return fmt.Sprintf("%s%09d", d.partPrefix(), offset)
}

func (d *download) percent() int {
	if d.unpacked {
		return 100
	}
	return int(10*d.have/d.Packed.Bytes) * 10
}

func (d *download) sync() error {
	if d.part == nil {
		return nil
	}
	return d.part.Sync()
}

func (d *download) closePart() error {
	if d == nil || d.part == nil {
		return nil
	}
	part := d.part
	d.part = nil
	return errors.Join(part.Sync(), part.Close())
}

// adopt goes on with whatever an earlier run has left of a release, and deletes any other's.
func (u *upgrader) adopt(r release.Release) {
	_ = u.download.closePart()
	d := &download{Release: r, rangeBytes: leastRangeBytes}
	u.download = d
	u.sweep(func(name string) bool {
		d.unpacked = d.unpacked || name == upgrade.BinaryFile(r.Manifest)
		return name == upgrade.BinaryFile(r.Manifest) || strings.HasPrefix(name, d.partPrefix())
	})
	d.have, _ = io.Copy(io.Discard, &partReader{upgrader: u})
}

// discard deletes all but the binaries that the launcher needs.
func (u *upgrader) discard() {
	if d := u.download; d != nil {
		_ = d.closePart()
		d.have, d.unpacked = 0, false
	}
	u.sweep(func(string) bool { return false })
}

func (u *upgrader) sweep(wanted func(name string) bool) {
	files, _ := u.files.FS.List(u.files.Dir)
	for _, file := range files {
		if !wanted(file.Name) && !u.isLaunchers(file.Name) {
			_ = u.files.FS.Remove(u.files.Path(file.Name)) // what stays is counted
		}
	}
	u.measure()
}

func (u *upgrader) isLaunchers(name string) bool {
	return strings.HasPrefix(name, upgrade.LedgerFile) || slices.Contains(u.Keep, name)
}

// measure takes what the folder holds out of the disk budget.
func (u *upgrader) measure() {
	var all, kept int64
	files, _ := u.files.FS.List(u.files.Dir)
	for _, file := range files {
		if all += file.Size; u.isLaunchers(file.Name) {
			kept += file.Size
		}
	}
	u.kept = kept
	u.stored.Store(all)
	u.reserved.Store(all)
}

// fits checks that releases and the backlog together take no more than half of the disk budget.
func (u *upgrader) fits(bytes int64) error {
	if u.crowdedOut.Swap(false) {
		return errors.New("the file system is full")
	}
	if need, budget := u.kept+bytes, u.wholeDisk(); need+u.outboxBytes() > budget/2 {
		return fmt.Errorf("releases need %s, and may share only half of the disk budget with the backlog; "+
			"let that drain, raise --disk, or free space on the file system", humanize.IBytes(uint64(need)))
	}
	return nil
}

// reserve has history make room for the download, which itself gives way to a backlog.
func (u *upgrader) reserve() error {
	need := u.download.Binary.Bytes + u.download.Packed.Bytes
	if err := u.fits(need); err != nil {
		if u.reserved.Load() > u.kept {
			u.discard()
		}
		return err
	}
	if u.reserved.Swap(u.kept+need) != u.kept+need {
		u.news.Raise()
	}
	return nil
}

func (u *upgrader) store(data []byte) (err error) {
	d := u.download
	if d.have-d.partAt >= partBytes {
		err = d.closePart()
	}
	if d.part == nil && err == nil {
		var part disk.File
		if part, err = u.files.FS.Create(u.files.Path(d.partFile(d.have))); err == nil {
			d.part, d.partAt, err = part, d.have, u.files.FS.Sync(u.files.Dir)
		}
	}
	if err == nil {
		_, err = d.part.Write(u.framer.Append(nil, downloadFormat, data))
	}
	if err != nil {
		_ = d.closePart()
		return err
	}
	d.have += int64(len(data))
	u.stored.Add(int64(len(data)))
	return nil
}

// partReader reads a download up to its first gap.
type partReader struct {
	*upgrader
	offset int64
	unread bytes.Buffer
}

func (r *partReader) Read(buffer []byte) (int, error) {
	if r.unread.Len() == 0 {
		frames, _ := r.files.FS.Read(r.files.Path(r.download.partFile(r.offset)), 0)
		for {
			data, size, err := r.framer.Read(frames, downloadFormat)
			if err != nil {
				break
			}
			r.unread.Write(data)
			frames, r.offset = frames[size:], r.offset+int64(len(data))
		}
	}
	return r.unread.Read(buffer)
}

// unpack replaces the parts with the binary.
func (u *upgrader) unpack() error {
	d := u.download
	_ = d.closePart() // the check shows what came of it
	if d.have, _ = io.Copy(io.Discard, &partReader{upgrader: u}); d.have < d.Packed.Bytes {
		return errors.New("some of the download was damaged on the disk, and is fetched again")
	}
	if err := d.Packed.Check(&partReader{upgrader: u}); err != nil {
		d.damaged++
		u.discard()
		return fmt.Errorf("the download was discarded: %w", err)
	}
	name := upgrade.BinaryFile(d.Manifest)
	err := disk.ReplaceWith(u.files.FS, u.files.Path(name), func(to io.Writer) error { return d.Unpack(&partReader{upgrader: u}, to) })
	d.unpacked = err == nil
	u.sweep(func(file string) bool { return file == name || !d.unpacked && strings.HasPrefix(file, d.partPrefix()) })
	if err != nil {
		return fmt.Errorf("the release can't be unpacked: %w", err)
	}
	return nil
}
