package filesystem

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/connectortest"
)

// followRig polls a folder by hand, and stores what a gateway would.
type followRig struct {
	t      *testing.T
	dir    string
	config connectors.Config
	source *follower
	// storing is how many more events are stored before a crash; all if it is negative.
	storing             int
	lines, topics, gaps []string
}

// newFollowRig takes further options as pairs of name and value.
func newFollowRig(t *testing.T, path string, pairs ...string) *followRig {
	r := &followRig{t: t, dir: t.TempDir()}
	r.config.Columns = []connectors.Column{{Name: "id"}, {Name: "note"}}
	r.config.Options = connectors.Options{"path": r.path(path), "source.monitor-interval": "10 ms", "format": "json"}
	for pair := range slices.Chunk(pairs, 2) {
		r.config.Options[pair[0]] = pair[1]
	}
	r.restart()
	t.Cleanup(r.closeFiles)
	return r
}

func (r *followRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *followRig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *followRig) append(name, text string) {
	file, err := os.OpenFile(r.path(name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	r.must(err)
	_, err = file.WriteString(text)
	r.must(err)
	r.must(file.Close())
}

func (r *followRig) rename(from, to string) { r.must(os.Rename(r.path(from), r.path(to))) }

func (r *followRig) copy(from, to string) {
	text, err := os.ReadFile(r.path(from))
	r.must(err)
	r.append(to, string(text))
}

func (r *followRig) truncate(name string) { r.must(os.Truncate(r.path(name), 0)) }

func (r *followRig) closeFiles() {
	for i := 0; r.source != nil && i < len(r.source.files); i++ {
		r.source.files[i].close()
	}
}

func (r *followRig) restart() {
	r.closeFiles()
	source, err := newFollower(r.config)
	r.must(err)
	r.source, r.storing = source.(*follower), -1
	r.source.handle = func(e connectors.Event) {
		if r.storing == 0 {
			return
		}
		if r.storing--; !e.Appends {
			r.config.State = nil
		}
		r.config.State = append(r.config.State, e.State...)
		for _, m := range e.Messages {
			r.lines, r.topics = append(r.lines, string(m.Payload)), append(r.topics, filepath.Base(string(m.Topic)))
		}
		if e.Gap != "" {
			r.gaps = append(r.gaps, e.Gap)
		}
	}
}

func (r *followRig) poll() {
	r.t.Helper()
	found, err := listFollowed(r.source.path)
	r.must(err)
	r.must(r.source.poll(r.t.Context(), found))
}

// expect polls twice, and wants these new lines and no gap.
func (r *followRig) expect(want ...string) {
	r.t.Helper()
	r.poll()
	r.poll()
	if !slices.Equal(r.lines, want) || len(r.gaps) > 0 {
		r.t.Fatalf("got %.99q with the gaps %q, want %.99q", r.lines, r.gaps, want)
	}
	r.lines = nil
}

func (r *followRig) expectGap(words string) {
	r.t.Helper()
	if r.poll(); len(r.gaps) != 1 || !strings.Contains(r.gaps[0], words) {
		r.t.Fatalf("got the gaps %q, want one with %q", r.gaps, words)
	}
	r.gaps = nil
}

func TestFollowerPassesTheSuite(t *testing.T) {
	connectortest.TestSource(t, Connector().Source, func(t *testing.T) connectortest.Sender {
		r := newFollowRig(t, "logs/app.log")
		r.must(os.Mkdir(r.path("logs"), 0o700))
		return connectortest.Sender{
			Config: r.config, Send: func(lines ...string) { r.append("logs/app.log", strings.Join(lines, "\n")+"\n") },
			Down: func() { r.rename("logs", "away") }, Up: func() { r.rename("away", "logs") },
		}
	})
}

func TestLastLineWaitsForItsEnd(t *testing.T) {
	r := newFollowRig(t, "a")
	r.expect()
	r.append("a", "\ufeff1\r\n \n\n12")
	r.expect("1")
	r.restart()
	r.append("a", "34\r")
	r.expect("1234")
	r.append("a", "\n"+`{"a":{}`)
	r.expect()
	r.append("a", "}")
	r.expect(`{"a":{}}`)
	r.append("a", "\n\x00\x00\x005\n67")
	r.expect("5")
	r.must(os.Remove(r.path("a")))
	r.expectGap("last 2 bytes were not read")
}

func TestEachCSVMessageHasItsHeader(t *testing.T) {
	r := newFollowRig(t, "*.csv", "format", "csv", "csv.allow-comments", "true")
	r.append("a.csv", "# it's \"a log\nNote;ID\r\n\"x\n")
	r.expect()
	r.restart()
	r.append("a.csv", "y\";1\r\nz;\"2\n\"\nid;note\n3;w\n")
	r.expect("Note;ID\n\"x\ny\";1", "Note;ID\nz;\"2\n\"", "id;note\n3;w")
	r.restart()
	r.append("a.csv", "4;v\n")
	r.append("b.csv", "5,bare\n6,too\n")
	r.expect("id;note\n4;v", "5,bare", "6,too")
	r.append("c.csv", "id,nose\n7,u\n")
	r.expect("id,nose\n7,u")
	r.append("d.csv", "sep=;\n8;t\n")
	r.expect("sep=;\n8;t")

	r = newFollowRig(t, "a.csv", "format", "csv", "skip-lines", "2")
	r.append("a.csv", "\"Title\r\n")
	r.expect()
	r.restart()
	r.append("a.csv", "1,2\r\nid,note\r\n3,4\r\n")
	r.expect("id,note\n3,4")
}

func TestOpenQuoteSwallowsOnlySoMuch(t *testing.T) {
	r := newFollowRig(t, "a", "format", "csv")
	r.append("a", "1,\"open\n"+strings.Repeat("x", connectors.MaxPayloadBytes)+"\n2,b\n")
	if r.poll(); len(r.lines) != 2 || len(r.lines[0]) != connectors.MaxPayloadBytes || r.lines[1] != "2,b" {
		t.Fatalf("got %.20q", r.lines)
	}
}

func TestRotation(t *testing.T) {
	for _, path := range []string{"app.log", "app.log*", "."} {
		t.Run(path, func(t *testing.T) {
			r := newFollowRig(t, path)
			r.append("app.log", "1\n")
			r.expect("1")

			r.append("app.log", "2\n")
			r.rename("app.log", "app.log.1")
			r.append("app.log", "3\n")
			r.restart()
			r.expect("2", "3")
			r.append("app.log.1", "4\n") // its writer still has it open
			r.expect("4")

			r.append("app.log", "5\n")
			r.rename("app.log.1", "app.log.2")
			r.copy("app.log", "app.log.1")
			r.append("app.log", "6\n") // too late for the copy
			r.expect("5", "6")
			r.truncate("app.log")
			r.append("app.log", "7, which is longer than all before\n")
			r.expect("7, which is longer than all before")

			r.append("app.log", "8\n")
			r.must(os.Remove(r.path("app.log")))
			r.append("app.log", "9\n")
			r.expect("8", "9")
			if topics := slices.Compact(r.topics); len(topics) != 1 || topics[0] != "app.log" {
				t.Errorf("got the topics %q", topics)
			}

			r.truncate("app.log")
			r.append("app.log", "10\n")
			r.expectGap("was truncated or replaced")
			r.expect("10")
		})
	}
}

func TestEachLineCountsOnceThroughRotationsAndCrashes(t *testing.T) {
	for seed := range uint64(20) {
		r, random := newFollowRig(t, "app.log*"), rand.New(rand.NewPCG(seed, 1))
		var want []string
		stir := func() {
			if random.IntN(4) == 0 {
				r.storing = random.IntN(3)
				r.poll()
				r.restart()
			} else if random.IntN(2) == 0 {
				r.poll()
			}
		}
		for rotation := range 12 {
			for range random.IntN(4) {
				line := fmt.Sprintf("%04d%s", len(want), strings.Repeat("x", random.IntN(400)))
				cut := random.IntN(len(line))
				r.append("app.log", line[:cut])
				stir()
				r.append("app.log", line[cut:]+"\n")
				stir()
				want = append(want, line)
			}
			r.append("app.log", "")
			for old := rotation; old > 0; old-- {
				r.rename(fmt.Sprint("app.log.", old), fmt.Sprint("app.log.", old+1))
			}
			if stir(); random.IntN(2) == 0 {
				r.rename("app.log", "app.log.1")
			} else {
				r.append("app.log.1", "")
				stir()
				r.copy("app.log", "app.log.1")
				stir()
				r.truncate("app.log")
			}
			stir()
		}
		r.poll()
		if slices.Sort(r.lines); !slices.Equal(r.lines, want) || len(r.gaps) > 0 {
			t.Fatalf("seed %d: got %.4q with the gaps %q, want %d lines", seed, r.lines, r.gaps, len(want))
		}
	}
}

func TestFileKeepsItsPosition(t *testing.T) {
	r := newFollowRig(t, "a.log")
	r.append("a.log", "1\n")
	r.expect("1")

	r.copy("a.log", ".new") // as an editor or rsync saves it
	r.append(".new", "2\n")
	r.rename(".new", "a.log")
	r.expect("2")

	r.rename("a.log", ".away")
	r.expect()
	r.restart()
	r.append(".away", "3\n")
	r.rename(".away", "a.log")
	r.expect("3")

	r.append("b.log", "4\n")
	r.must(os.Symlink("b.log", r.path("current.log")))
	r.config.Options["path"] = r.path("*.log")
	r.restart()
	r.expect("4")

	r.append("a.log", "5\n")
	r.config.Options["path"] = r.path("b.log")
	r.restart()
	r.expect()
}

func TestCopyThatStaysIsAFileOfItsOwn(t *testing.T) {
	r := newFollowRig(t, ".")
	r.append("a.log", "1\n")
	r.copy("a.log", "a-2.log")
	r.copy("a.log", "other.log")
	r.expect("1", "1")
	r.source.copies[r.path("a-2.log")] = time.Now().Add(-copyWait)
	r.expect("1")
}

func TestWhatCannotBeFollowedIsNamed(t *testing.T) {
	r := newFollowRig(t, ".")
	r.append("a.gz", gzipped(t, "1\n"))
	r.append("b", "2\n")
	r.expectGap("a.gz is not read")
	r.restart()
	r.expect("2")

	for path, words := range map[string]string{r.path("no/such"): "make that folder", r.path("no/*.log"): "make that folder", os.DevNull: "device"} {
		if _, err := listFollowed(path); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", path, err, words)
		}
	}
}

func TestStateStaysSmall(t *testing.T) {
	r := newFollowRig(t, ".")
	for i := range 300 {
		name := fmt.Sprint("file", i/3)
		r.append(name, fmt.Sprintln(i))
		r.poll()
	}
	open := slices.DeleteFunc(slices.Clone(r.source.files), func(f *followed) bool { return f.file == nil })
	if copies := bytes.Count(r.config.State, []byte(r.dir)); copies > 150 || len(open) != maxOpenFiles || len(r.lines) != 300 {
		t.Errorf("100 files have %d positions, %d are open, and gave %d lines", copies, len(open), len(r.lines))
	}
	for i := 1; i < 100; i++ {
		r.must(os.Remove(r.path(fmt.Sprint("file", i))))
	}
	r.lines = nil
	r.expect()
	for _, f := range r.source.files {
		f.since = f.since.Add(-goneWait)
	}
	r.expect()
	if r.restart(); len(r.source.files) != 1 {
		t.Errorf("%d files are remembered", len(r.source.files))
	}
}

func TestFileThatGoesWhileItWaitsIsAGap(t *testing.T) {
	r := newFollowRig(t, ".")
	r.append("a", "1\n")
	r.append("b", "22\n")
	store := r.source.handle
	r.source.handle = func(e connectors.Event) { // as while a full disk holds up the first file
		r.must(os.RemoveAll(r.path("b")))
		store(e)
	}
	found, err := listFollowed(r.source.path)
	if r.must(err); !errors.Is(r.source.poll(t.Context(), found), errChanged) {
		t.Fatal("the second file was not missed")
	}
	r.expectGap("b went before its last 3 bytes were read")
	r.expect("1")
}

func TestRenamedFileKeepsItsPositionUnderANewInode(t *testing.T) {
	r := newFollowRig(t, "*.log")
	r.append("current.log", "1\n")
	r.expect("1")
	r.rename("current.log", "monday.log")
	r.expect()
	r.copy("monday.log", ".new") // as when a FAT disk is mounted again
	r.rename(".new", "monday.log")
	r.restart()
	r.expect()
}
