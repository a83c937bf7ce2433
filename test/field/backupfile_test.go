package field

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

var recordBackup = flag.String("record-backup", "", "write testdata/backup-`RELEASE`.bin, which later releases must restore")

var recordedJob = readings + minutes + forwarded + upserted + `
CREATE MATERIALIZED VIEW leader AS SELECT device, SUM(v) AS total FROM readings GROUP BY device ORDER BY total DESC LIMIT 1;`

// The backup has commits, segments that none of them holds, a lane that has moved, and a sink with a backlog.
func TestRecordBackup(t *testing.T) {
	if *recordBackup == "" {
		t.Skip("needs -record-backup")
	}
	simulate(t, recordedJob, func(t *testing.T, f *fleet) {
		north, south := f.joinAt("north", "partials"), f.joinAt("south", "raw")
		north.read("a", 1)
		f.awaitRows("forwarded", "a,1")
		f.must(f.cloud.SetPartitions(t.Context(), 2))
		f.destination.setDown("forwarded", true)
		south.read("b", 2)
		f.pass(7 * time.Minute)
		north.read("a", 4)
		f.await(totals, "3,7")
		f.must(os.MkdirAll("testdata", 0o750))
		f.must(os.WriteFile(filepath.Join("testdata", "backup-"+*recordBackup+".bin"), f.backup(), 0o600))
	})
}

func recordedBackups(t *testing.T, kind string) map[string][]byte {
	paths, _ := filepath.Glob("testdata/" + kind + "-*.bin")
	if len(paths) == 0 {
		t.Fatal("there is no recorded backup")
	}
	files := map[string][]byte{}
	for _, path := range paths {
		var err error
		if files[filepath.Base(path)], err = os.ReadFile(path); err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func TestBackupOfEachReleaseIsRestored(t *testing.T) {
	for name, file := range recordedBackups(t, "backup") {
		t.Run(name, func(t *testing.T) {
			simulate(t, countAndSum, func(t *testing.T, f *fleet) {
				summary, err := cloud.CheckBackup(bytes.NewReader(file))
				f.must(err)
				if summary.Gateways != 2 || summary.Jobs != 1 || summary.Partitions != 2 || summary.Bytes != int64(len(file)) || summary.Made.Sub(dawn).Abs() > time.Hour {
					t.Fatalf("%+v", summary)
				}
				f.pass(summary.Made.Sub(f.now()))
				f.restoreFile(file)
				f.expect(byMinute, "0,2,true,[]; 7,1,false,[north,south]")
				f.expect("SELECT * FROM leader", "a,5")
				f.expect("SELECT name FROM _gateways ORDER BY name", "north; south")
				f.awaitRows("forwarded", "b,2; a,4")
				f.join("west").read("b", 8)
				f.await(totals, "4,15")
				f.await("SELECT * FROM leader", "b,10")
				f.expect("SELECT COUNT(*) FROM _rejects", "0")
			})
		})
	}
}

func TestBadBackupIsRefusedBeforeAnyWrite(t *testing.T) {
	good := recordedBackups(t, "backup")["backup-1.bin"]
	var frames [][]byte
	for rest := good; len(rest) > 0; {
		size := 13 + binary.LittleEndian.Uint32(rest[5:])
		frames, rest = append(frames, rest[:size]), rest[size:]
	}
	note := func(version byte, text string) []byte {
		return new(statecodec.Framer).Append(nil, statecodec.Format{Kind: 'Z', Version: version, Plain: true}, []byte(text))
	}
	refused := func(what string, file []byte, parts ...string) {
		t.Helper()
		store := &streamlog.Memory{}
		_, err := cloud.Restore(t.Context(), cloud.Config{Dir: "/cloud", Store: store}, bytes.NewReader(file))
		if names, _ := store.Names(t.Context()); err == nil || len(names) > 0 {
			t.Fatalf("%s: the error is %v, and the store has %v", what, err, names)
		}
		(&fleet{t: t}).contains("the error for "+what, err.Error(), parts...)
	}
	refused("an empty file", nil, "is empty")
	refused("a job", []byte(countAndSum), "no Blinklist backup")
	refused("gzip", append([]byte{0x1f, 0x8b, 8}, good...), "no Blinklist backup", "unpack")
	refused("a later release's", note(2, "?"), "newer release", "upgrade")
	refused("two in one", slices.Concat(good, good), "more follows its end")
	refused("one sent as text", bytes.ReplaceAll(good, []byte("\n"), []byte("\r\n")), "damaged")
	refused("a strange stream", slices.Concat(frames[0], note(1, `{"stream":{"name":"a.*"}}`)), "out of place")
	for i := range frames {
		refused(fmt.Sprint("no frame ", i), slices.Concat(slices.Delete(slices.Clone(frames), i, i+1)...), "damaged")
		refused(fmt.Sprint("frame twice ", i), slices.Concat(slices.Insert(slices.Clone(frames), i, frames[i])...), "damaged")
	}
	for at := 3; at < len(good); at += 1 + at/50 {
		refused(fmt.Sprint("a cut at ", at), good[:at], "cut short")
		flipped := slices.Clone(good)
		flipped[at] ^= 1 << (at % 8)
		refused(fmt.Sprint("a flip at ", at), flipped, "damaged")
	}
}
