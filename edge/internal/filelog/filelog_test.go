package filelog

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/statecodec"
)

var format = statecodec.Format{Kind: 'T', Version: 1, MaxBytes: 1 << 10}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, fs disk.FS, dir string) *Log {
	t.Helper()
	log, _, err := Open(Config{FS: fs, Dir: dir, Format: format, Framer: &statecodec.Framer{}, FileBytes: 110})
	must(t, err)
	t.Cleanup(log.Close)
	return log
}

// rest returns what a reader has left, with "-" for each missing record.
func rest(t *testing.T, r *Reader) (records []string) {
	t.Helper()
	for {
		record, more, err := r.Next()
		if must(t, err); !more {
			return records
		}
		if record.Missing == 0 {
			records = append(records, string(record.Data))
		}
		records = append(records, slices.Repeat([]string{"-"}, int(record.Missing))...)
	}
}

func TestReadTrimAndReopen(t *testing.T) {
	for name, fs := range map[string]disk.FS{"real": disk.OS{}, "memory": disk.NewMemory()} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			log := open(t, fs, dir)
			follower := log.Reader(1)
			for _, letter := range "abcdefghijklmnopqrst" {
				must(t, log.Append([]byte{byte(letter)}))
				if got := rest(t, follower); !slices.Equal(got, []string{string(letter)}) {
					t.Fatalf("the follower got %q after %c", got, letter)
				}
			}
			must(t, log.Trim(10)) // a file holds seven records
			if got := strings.Join(rest(t, open(t, fs, dir).Reader(1)), ""); got != "-------hijklmnopqrst" {
				t.Fatal(got)
			}
			must(t, log.Trim(1000))
			if got := strings.Join(rest(t, open(t, fs, dir).Reader(14)), ""); got != "-opqrst" {
				t.Fatal(got)
			}
		})
	}
}

// A commit that returned survives. One that failed is there whole or not at all.
func TestCommitsAreAtomicThroughFailuresAndPowerCuts(t *testing.T) {
	for seed := range uint64(200) {
		random, fs := rand.New(rand.NewPCG(seed, 0)), disk.NewMemory()
		log := open(t, fs, "/log")
		var committed []string
		for step := range 40 {
			var records [][]byte
			attempt := slices.Clone(committed)
			for i := range 1 + random.IntN(3) {
				records = append(records, fmt.Appendf(nil, "%d.%d", step, i))
				attempt = append(attempt, string(records[i]))
			}
			failures := [][2]error{{}, {}, {syscall.ENOSPC, nil}, {nil, syscall.EIO}}[random.IntN(4)]
			fs.Fail(failures[0], failures[1])
			if err := log.Append(records...); err == nil {
				committed = attempt
			}
			if fs.Fail(nil, nil); random.IntN(3) == 0 {
				fs = fs.CutPower(func(unsynced int) int { return random.IntN(unsynced + 1) })
				log = open(t, fs, "/log")
			}
			if got := rest(t, log.Reader(1)); !slices.Equal(got, committed) {
				t.Fatalf("seed %d, step %d: the log has %q; want %q", seed, step, got, committed)
			}
		}
	}
}

func TestTornCommitIsHiddenAtEveryLength(t *testing.T) {
	fs := disk.NewMemory()
	log := open(t, fs, "/log")
	must(t, log.Append([]byte("kept")))
	whole := int(log.Size())
	must(t, log.Append([]byte("torn"), []byte("too")))
	data, err := fs.Read(log.path(file{first: 1}), 0)
	must(t, err)
	for size := whole; size < len(data); size++ {
		fs := disk.NewMemory()
		must(t, disk.Replace(fs, log.path(file{first: 1}), data[:size]))
		must(t, open(t, fs, "/log").Append([]byte("next")))
		if got := strings.Join(rest(t, open(t, fs, "/log").Reader(1)), " "); got != "kept next" {
			t.Fatalf("cut to %d bytes, the log has %q", size, got)
		}
	}
}

func TestFlippedBitCostsOneRecord(t *testing.T) {
	fs := disk.NewMemory()
	log := open(t, fs, "/log")
	for _, record := range []string{"a", "b", "c"} {
		must(t, log.Append([]byte(record)))
	}
	data, err := fs.Read(log.path(file{first: 1}), 0)
	must(t, err)
	for bit := 8 * len(data) / 3; bit < 16*len(data)/3; bit++ {
		damaged := bytes.Clone(data)
		damaged[bit/8] ^= 1 << (bit % 8)
		must(t, disk.Replace(fs, log.path(file{first: 1}), damaged))
		if got := strings.Join(rest(t, open(t, fs, "/log").Reader(1)), ""); got != "a-c" {
			t.Fatalf("with bit %d flipped, the log has %q", bit, got)
		}
	}
}

func TestNewerFormatIsNotTakenForDamage(t *testing.T) {
	config := Config{FS: disk.NewMemory(), Dir: "/log", Format: statecodec.Format{Kind: 'T', Version: 2}, Framer: &statecodec.Framer{}}
	log, _, err := Open(config)
	must(t, err)
	must(t, log.Append([]byte("a")))
	config.Format = format
	if _, _, err := Open(config); !errors.Is(err, statecodec.ErrNewer) {
		t.Fatal(err)
	}
}

// failingAfter lets so many changes of the folder through, and refuses the rest.
type failingAfter struct {
	*disk.Memory
	left int
}

func (f *failingAfter) try(change func() error) error {
	if f.left--; f.left < 0 {
		return syscall.EIO
	}
	return change()
}

func (f *failingAfter) Sync(path string) error {
	return f.try(func() error { return f.Memory.Sync(path) })
}

func (f *failingAfter) Remove(path string) error {
	return f.try(func() error { return errors.Join(f.Memory.Remove(path), f.Memory.Sync("log")) })
}

func (f *failingAfter) Rename(from, to string) error {
	return f.try(func() error { return f.Memory.Rename(from, to) })
}

func TestReplacementIsAtomicWhereverItIsInterrupted(t *testing.T) {
	const before, after = "abcdefgZopqrst", "abcdefgXYt"
	seen := map[string]bool{}
	for steps := range 6 {
		for _, powerCut := range []bool{false, true} {
			fs := &failingAfter{disk.NewMemory(), 1000}
			log := open(t, fs, "log")
			for _, letter := range "abcdefghijklmnopqrst" {
				if letter == 't' {
					must(t, log.roll())
				}
				must(t, log.Append([]byte{byte(letter)}))
			}
			must(t, log.Replace(8, 15, [][]byte{[]byte("Z")}))
			fs.left = steps
			err := log.Replace(8, 20, [][]byte{[]byte("X"), []byte("Y")})
			left := fs.Memory
			if powerCut {
				left = left.CutPower(func(int) int { return 0 })
			}
			log = open(t, left, "log")
			got := strings.Join(rest(t, log.Reader(1)), "")
			if seen[got] = true; got != after && (err == nil || got != before) {
				t.Fatalf("after %d steps (%v), power cut %t: %s", steps, err, powerCut, got)
			}
			if files, _ := left.List("log"); len(files) != len(log.Extents()) || log.Next() != 21 {
				t.Fatalf("after %d steps the next number is %d, and these files are left: %v", steps, log.Next(), files)
			}
			if record, _, _ := log.Reader(12).Next(); got == after && (record.Number != 9 || record.Span != 11) {
				t.Fatalf("number 12 is taken by %+v", record)
			}
		}
	}
	if len(seen) != 2 {
		t.Fatalf("only these outcomes were seen: %v", seen)
	}
}
