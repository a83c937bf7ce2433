package filesystem

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/statecodec"
)

const (
	// A State is these two bytes, the hash of 'path', and then positions, of which a file's last one holds.
	stateKind, stateVersion = 'F', 1

	markBytes = 256
)

// mark recognises a file by the bytes before an offset. The zero one holds in every file.
type mark struct {
	end  int64
	hash uint64
}

// markAt returns errChanged if the file is too short.
func markAt(file io.ReaderAt, end int64) (mark, error) {
	if end == 0 {
		return mark{}, nil
	}
	var buffer [markBytes]byte
	before := buffer[:min(end, markBytes)]
	_, err := file.ReadAt(before, end-int64(len(before)))
	if errors.Is(err, io.EOF) {
		err = errChanged
	}
	return mark{end, xxhash.Sum64(before)}, err
}

// checkMarks returns errChanged unless they all hold.
func checkMarks(file io.ReaderAt, marks ...mark) error {
	for _, m := range marks {
		if now, err := markAt(file, m.end); err != nil || now != m {
			return cmp.Or(err, errChanged)
		}
	}
	return nil
}

// position is what is stored of one file.
type position struct {
	id uint64
	// name is the path that it was first seen under, and its messages' topic. at is empty once it is gone.
	name, at string
	// inode is a hint, as a new file may get it, and some file systems give out new ones at each mount.
	inode uint64
	// first is after its first message, and last is where reading goes on.
	first, last mark
	// The CSV header in force lies between these.
	headerFrom, headerTo int64
	skippedLines         int
	// refused says that it isn't text.
	refused bool
}

// followed is a file with what is known of it in this run.
type followed struct {
	position
	file *os.File // nil unless it is kept open
	// found is how this poll found it, and read how it was when it was last read to its end.
	found, read fs.FileInfo
	// size is what it had when it was last found.
	size int64
	// since is when it was so read, or went.
	since  time.Time
	warned bool
}

func (f *followed) close() {
	if f.file != nil {
		_ = f.file.Close() // nothing was written
		f.file = nil
	}
}

// positions are a follower's files, in the order in which they were found.
type positions struct {
	files    []*followed
	lastID   uint64
	pathHash uint64
	changed  map[uint64]*followed
	// room is how much may be appended to the State before it is written anew.
	room int
}

func (p *positions) touch(f *followed) { p.changed[f.id] = f }

// drop forgets a file. A position with no name says so in the State.
func (p *positions) drop(f *followed) {
	f.close()
	p.files = slices.DeleteFunc(p.files, func(other *followed) bool { return other == f })
	p.touch(&followed{position: position{id: f.id}})
}

// change returns what the State lacks, or all of it. It is nil if nothing has changed.
func (p *positions) change() (state []byte, appends bool) {
	if len(p.changed) == 0 {
		return nil, false
	}
	var w statecodec.Writer
	for _, id := range slices.Sorted(maps.Keys(p.changed)) {
		p.changed[id].write(&w)
	}
	clear(p.changed)
	if p.room -= len(w.Data); p.room >= 0 {
		return w.Data, true
	}
	w.Data = append(w.Data[:0], stateKind, stateVersion)
	w.Fixed(p.pathHash)
	for _, f := range p.files {
		f.write(&w)
	}
	p.room = len(w.Data) / 2
	return w.Data, false
}

func (p position) write(w *statecodec.Writer) {
	w.Uint(p.id)
	w.Text(p.name)
	if w.Bool(p.at == p.name); p.at != p.name {
		w.Text(p.at)
	}
	w.Uint(p.inode)
	for _, m := range []mark{p.first, p.last} {
		w.Int(m.end)
		w.Fixed(m.hash)
	}
	w.Int(p.headerFrom)
	w.Int(p.headerTo)
	w.Int(int64(p.skippedLines))
	w.Bool(p.refused)
}

func readPosition(r *statecodec.Reader) position {
	p := position{id: r.Uint(), name: r.Text()}
	if p.at = p.name; !r.Bool() {
		p.at = r.Text()
	}
	p.inode, p.first, p.last = r.Uint(), mark{r.Int(), r.Fixed()}, mark{r.Int(), r.Fixed()}
	p.headerFrom, p.headerTo, p.skippedLines, p.refused = r.Int(), r.Int(), int(r.Int()), r.Bool()
	return p
}

// restore takes the files of another path for gone, so those that this one names too go on where they were.
func (p *positions) restore(state []byte, path string) error {
	p.pathHash, p.changed = xxhash.Sum64String(path), map[uint64]*followed{}
	if len(state) < 2 || state[0] != stateKind { // it is new, or the table had another connector
		return nil
	}
	if state[1] != stateVersion {
		return fmt.Errorf("the files' positions were %w", statecodec.ErrNewer)
	}
	r := statecodec.NewReader(state[2:])
	samePath, latest := r.Fixed() == p.pathHash, map[uint64]position{}
	for r.Left() > 0 && r.Err() == nil {
		one := readPosition(r)
		latest[one.id], p.lastID = one, max(p.lastID, one.id)
	}
	for _, id := range slices.Sorted(maps.Keys(latest)) {
		if f := (&followed{position: latest[id], since: time.Now()}); f.name != "" {
			if p.files = append(p.files, f); !samePath {
				f.at = ""
			}
		}
	}
	return r.Err()
}
