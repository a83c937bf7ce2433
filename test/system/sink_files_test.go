package system

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/connectortest"
	"github.com/blinklist/blinklist/connectors/filesink"
)

const rolloverOption = "sink.rolling-policy.rollover-interval"

func filesIn(folder, pattern string) (found []string) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if is, _ := filepath.Match(pattern, entry.Name()); is {
				found = append(found, path)
			}
		}
		return nil
	})
	return found
}

// A folder is reached by a symbolic link, and fails while that leads to a plain file, which also stops root.
func TestSinkFilesOnDisk(t *testing.T) {
	t.Parallel()
	folder, obstacle, link := t.TempDir(), write(t, "obstacle", ""), filepath.Join(t.TempDir(), "link")
	lead := func(link, to string) {
		must(t, os.Symlink(to, link+".new"))
		must(t, os.Rename(link+".new", link))
	}
	lead(link, folder)
	// The cloud's files are by device, and each round has one that can be held back.
	byDevice := filepath.Join(folder, "killedfalse")
	held, behind := filepath.Join(byDevice, "d0"), filepath.Join(byDevice, "behind d0")
	must(t, os.MkdirAll(behind, 0o700))
	lead(held, behind)
	interrupt := func(step int) (<-chan struct{}, func()) {
		lead(held, obstacle)
		reached, before := make(chan struct{}), len(filesIn(byDevice, "part-*"))
		go func() {
			defer close(reached)
			for poll := time.Tick(time.Millisecond); len(filesIn(byDevice, "part-*")) < before+step && t.Context().Err() == nil; {
				<-poll
			}
		}()
		return reached, func() {
			must(t, os.WriteFile(filepath.Join(byDevice, ".blinklist-draft-CUT"), []byte("as the kill may have left it"), 0o600))
			lead(held, behind)
		}
	}
	exercise(t, destination{interrupt: interrupt, steps: []int{1, 15}, Destination: connectortest.Destination{
		Connector: connectors.Connector{Name: "filesystem", Sink: filesink.Spec()},
		SetDown:   func(down bool) { lead(link, map[bool]string{false: folder, true: obstacle}[down]) },
		Target: func(t *testing.T, name string, _ bool) connectortest.Target {
			below := "{ts|yyyy-MM-dd}"
			if name == filepath.Base(byDevice) {
				below = "{device}"
			}
			return connectortest.Target{
				Options: connectors.Options{"path": filepath.Join(link, name, below), "sink.compression": "gzip", rolloverOption: "200 ms"},
				Read:    func() []connectortest.Reading { return readGzippedLines(t, filepath.Join(folder, name)) },
			}
		},
	}})
	if litter := filesIn(folder, ".*"); litter != nil {
		t.Errorf("the crashes have left %q", litter)
	}
}

// readGzippedLines fails on a file that is not whole.
func readGzippedLines(t *testing.T, folder string) []connectortest.Reading {
	var got inbox
	for _, name := range filesIn(folder, "[^.]*") {
		data, err := os.ReadFile(name)
		must(t, err)
		unpacker, err := gzip.NewReader(bytes.NewReader(data))
		must(t, err)
		text, err := io.ReadAll(unpacker)
		must(t, err)
		for line := range bytes.Lines(text) {
			got.take(t, line)
		}
	}
	return got.read()
}

func TestSinkFilesAreReadBack(t *testing.T) {
	t.Parallel()
	const columns = "(s STRING, b BOOLEAN, n BIGINT, f FLOAT, x DOUBLE, d DECIMAL(30, 4), dt DATE, tm TIME(3), ts TIMESTAMP(6))"
	table := func(name, path, options string) string {
		return "CREATE TABLE " + name + columns + " WITH ('connector' = 'filesystem', 'path' = '" + path + "', " + options + ");\n"
	}
	run := func(job string) string {
		rows := strings.SplitAfter(start(t, nil, "blinklist", "run", "--format", "jsonl", write(t, "job.sql", job)).output(), "\n")
		return strings.Join(slices.Sorted(slices.Values(rows)), "")
	}
	input := table("input", write(t, "input.jsonl", `
{"s":"a,b;\"c\" 'd'\r\n温度","b":true,"n":-9223372036854775808,"f":0.1,"x":1e-300,"d":-12345678901234567890.0001,"dt":"1969-12-31","tm":"23:59:59.999","ts":"2024-02-29T01:02:03.000004Z"}
{"s":" padded ","b":false,"n":0,"x":21.5,"d":0}
{"s":"# no comment","n":1}
{"s":"","n":2}
{"s":"NA","n":3}
{"n":4}
`), "'format' = 'json'")
	want := run(input + "SELECT * FROM input")
	contains(t, want, `"d":-12345678901234567890.0001`, `"tm":"23:59:59.999"`)
	for _, c := range []struct{ format, sink string }{
		{"'format' = 'json'", ""},
		{"'format' = 'csv', 'csv.allow-comments' = 'true'", ", 'sink.compression' = 'gzip'"},
		{"'format' = 'csv', 'csv.field-delimiter' = ':', 'csv.quote-character' = '''', 'csv.null-literal' = 'NA'", ""},
	} {
		folder := t.TempDir()
		job := input + table("saved", folder+"/{b}/{s}", c.format+c.sink) + "INSERT INTO saved SELECT * FROM input"
		equal(t, run(job), "")
		equal(t, run(table("saved", folder, c.format)+"SELECT * FROM saved"), want)
	}
}
